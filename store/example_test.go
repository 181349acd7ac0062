package store_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/store"
	"github.com/inspect-receipts/receipt/store/dir"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "receipts"))
	defer os.RemoveAll(folder)
	issuer := must(receipt.NewIssuer(signer.FromSeed([32]byte{1}), receipt.Options{}))

	s := must(dir.Open(folder, dir.Options{}))
	recorder := must(store.NewRecorder(s, issuer, store.Options{Ledger: "main"}))
	eval := must(evallog.Read(ctx, "../testdata/logs/arithmetic.eval", evallog.Options{}))
	must(recorder.Task(ctx, &eval.EvalLog))
	must(recorder.Task(ctx, &eval.EvalLog)) // the same claim, so nothing is issued
	head := must(recorder.CloseRun(ctx, eval.RunID, ""))

	fmt.Println(head.Chain, head.Seq, head.Kind, len(head.Logs))
	// Output: ledger:main 1 run 1
}
