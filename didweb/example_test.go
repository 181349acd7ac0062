package didweb_test

import (
	"fmt"
	"log"
	"time"

	"github.com/inspect-receipts/receipt/didweb"
	"github.com/inspect-receipts/receipt/signer"
)

// Publish a key, replace it, and revoke the old one.
func Example() {
	old, next := signer.FromSeed([32]byte{1}), signer.FromSeed([32]byte{2})

	doc, err := didweb.NewDocument("did:web:lab.example")
	if err != nil {
		log.Fatal(err)
	}
	if doc, err = doc.WithKey(old.Public(), "2024"); err != nil {
		log.Fatal(err)
	}
	if doc, err = doc.WithKey(next.Public(), "2025"); err != nil {
		log.Fatal(err)
	}
	if doc, err = doc.WithRevocation("2024", time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("serve it at", doc.URL())

	keys, err := didweb.ParseKeys(doc.Bytes())
	if err != nil {
		log.Fatal(err)
	}
	for _, k := range keys {
		fmt.Println(k.ID, "revoked:", !k.Revoked.IsZero())
	}
	// Output:
	// serve it at https://lab.example/.well-known/did.json
	// did:web:lab.example#2024 revoked: true
	// did:web:lab.example#2025 revoked: false
}
