package receipt_test

import (
	"context"
	"fmt"
	"log"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/signer"
)

// A platform other than Inspect fills in the EvalLog itself, and here chains a
// run receipt to the task receipt by hand.
func Example() {
	ctx := context.Background()
	key := signer.FromSeed([32]byte{1}) // in earnest, file.Open or keyuri.Open
	issuer, err := receipt.NewIssuer(key, receipt.Options{DID: "did:web:lab.example", KeyID: "keys-1"})
	if err != nil {
		log.Fatal(err)
	}

	task, err := issuer.Task(ctx, &receipt.EvalLog{
		Version: 2, Status: "success", EvalID: "e1", RunID: "r1", Task: "sums", Model: "example/model",
		Results: &receipt.Results{TotalSamples: 4, CompletedSamples: 4, Scores: []receipt.Score{
			{Name: "match", Scorer: "match", Metrics: map[string]receipt.Scalar{"accuracy": receipt.Float(0.75)}},
		}},
	}, receipt.Link{Chain: "r1"})
	if err != nil {
		log.Fatal(err)
	}
	run, err := issuer.Run(ctx, receipt.Run{ID: "r1", Logs: task.Logs}, task.Next())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(task.FileName(), task.KeyID)
	fmt.Println(run.FileName(), run.Seq, run.Prev == task.ContentID)
	// Output:
	// task-e1.receipt.json did:web:lab.example#keys-1
	// run-r1.receipt.json 1 true
}

func ExampleCanonicalize() {
	for _, form := range []receipt.Form{receipt.Python, receipt.JCSEscaped, receipt.JCS} {
		out, err := receipt.Canonicalize([]byte(`{"é": 1.0, "a": 0.00001}`), form)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(string(out))
	}
	// Output:
	// {"a":1e-05,"é":1.0}
	// {"a":0.00001,"\u00e9":1}
	// {"a":0.00001,"é":1}
}
