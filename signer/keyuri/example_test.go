package keyuri_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/inspect-receipts/receipt/signer/keyuri"
)

func ExampleOpen() {
	key, err := keyuri.Open(context.Background(), os.Getenv("INSPECT_RECEIPTS_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	defer key.Close()
	fmt.Printf("%v has the public key %x\n", key, key.Public())
}

func ExampleRedact() {
	fmt.Println(keyuri.Redact("pkcs11:token=lab;object=receipts?module-path=/usr/lib/vendor.so&pin-value=1234"))
	// Output: pkcs11:token=lab;object=receipts
}
