package rfc3161_test

import (
	"context"
	"fmt"
	"log"

	"github.com/inspect-receipts/receipt/anchor/rfc3161"
	saved "github.com/inspect-receipts/receipt/internal/conformance/anchors"
	"github.com/inspect-receipts/receipt/verifier"
)

func ExampleChecker() {
	roots, err := rfc3161.ParseRoots(saved.File("tsa-root.pem"))
	if err != nil {
		log.Fatal(err)
	}
	checker := rfc3161.NewChecker(roots...)
	keys, err := verifier.ParseKeys(saved.File("issuer.pub"))
	if err != nil {
		log.Fatal(err)
	}
	v, err := verifier.New(verifier.Options{
		Trust:         []verifier.KeyResolver{keys},
		Anchors:       []verifier.AnchorChecker{checker},
		RequireAnchor: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	result := v.Verify(context.Background(), saved.File("timestamp.receipt.json"))
	fmt.Println(result.Verdict, "timed:", !result.ExistedBy.IsZero())
	// Output: VALID timed: true
}
