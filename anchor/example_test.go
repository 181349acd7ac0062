package anchor_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/anchor"
	"github.com/inspect-receipts/receipt/anchor/rfc3161"
	"github.com/inspect-receipts/receipt/signer"
)

// A service that fails costs the anchor, and never the receipt.
func ExampleAdd() {
	ctx := context.Background()
	issuer, err := receipt.NewIssuer(signer.FromSeed([32]byte{1}), receipt.Options{})
	if err != nil {
		log.Fatal(err)
	}
	r, err := issuer.Run(ctx, receipt.Run{ID: "nightly"}, receipt.Link{})
	if err != nil {
		log.Fatal(err)
	}

	broken := httptest.NewServer(http.NotFoundHandler())
	defer broken.Close()
	tsa, err := rfc3161.NewClient(broken.URL, nil)
	if err != nil {
		log.Fatal(err)
	}
	r, err = anchor.Add(ctx, r, tsa)
	fmt.Println("failed:", err != nil)
	fmt.Println("run:", r.RunID, "anchors:", len(r.Anchors))
	// Output:
	// failed: true
	// run: nightly anchors: 0
}
