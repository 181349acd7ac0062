// Quickstart signs a real Inspect log, verifies the receipt, and shows what
// editing a score does. From the top of the checkout:
//
//	go run ./examples/quickstart
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer/file"
	"github.com/inspect-receipts/receipt/verifier"
)

const logPath = "testdata/logs/arithmetic.json"

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "quickstart")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// The lab makes a key and signs its log.
	key, err := file.Create(filepath.Join(dir, "lab.key"))
	if err != nil {
		return err
	}
	issuer, err := receipt.NewIssuer(key, receipt.Options{})
	if err != nil {
		return err
	}
	evalLog, err := evallog.Read(ctx, logPath, evallog.Options{})
	if err != nil {
		return err
	}
	r, err := issuer.Task(ctx, &evalLog.EvalLog, receipt.Link{})
	if err != nil {
		return err
	}
	fmt.Printf("Signed %s, accuracy %s.\n", logPath, evalLog.Results.Scores[0].Metrics["accuracy"])

	// A stranger, who has only the public key, checks the receipt.
	v, err := verifier.New(verifier.Options{Trust: []verifier.KeyResolver{verifier.Keys{{Public: key.Public()}}}})
	if err != nil {
		return err
	}
	result := v.Verify(ctx, r.Bytes())
	if result.Err != nil {
		return result.Err
	}
	fmt.Printf("The receipt as issued:\n  %s — signed by %s\n", result.Verdict, result.Key.ID)

	edited := v.Verify(ctx, bytes.Replace(r.Bytes(), []byte("0.75"), []byte("0.95"), 1))
	fmt.Printf("With accuracy 0.95 in the receipt:\n  %s — %v\n", edited.Verdict, edited.Err)

	original, err := os.ReadFile(logPath)
	if err != nil {
		return err
	}
	raised := bytes.Replace(original, []byte(`"value": 0.75`), []byte(`"value": 0.95`), 1)
	if evalLog, err = evallog.ReadAt(ctx, bytes.NewReader(raised), int64(len(raised)), evallog.Options{}); err != nil {
		return err
	}
	mismatch := evalLog.Match(result.Receipt)
	fmt.Printf("With accuracy 0.95 in the log:\n  %s — %v\n", verifier.VerdictOf(mismatch), mismatch)
	return nil
}
