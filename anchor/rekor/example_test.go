package rekor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/inspect-receipts/receipt/anchor/rekor"
	saved "github.com/inspect-receipts/receipt/internal/conformance/anchors"
	"github.com/inspect-receipts/receipt/verifier"
)

func ExampleChecker() {
	logKeys, err := rekor.ParseKeys(saved.File("log.pub"))
	if err != nil {
		log.Fatal(err)
	}
	checker, err := rekor.NewChecker(logKeys...)
	if err != nil {
		log.Fatal(err)
	}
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
	result := v.Verify(context.Background(), saved.File("rekor.receipt.json"))
	fmt.Println(result.Verdict, result.Anchors[0].Source)
	// Output: VALID rekor.test, entry 2
}
