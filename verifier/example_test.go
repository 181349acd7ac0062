package verifier_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/inspect-receipts/receipt/verifier"
)

func Example() {
	publicKey, err := os.ReadFile("../testdata/saved/lab.key.pub")
	if err != nil {
		log.Fatal(err)
	}
	keys, err := verifier.ParseKeys(publicKey)
	if err != nil {
		log.Fatal(err)
	}
	v, err := verifier.New(verifier.Options{Trust: []verifier.KeyResolver{keys}})
	if err != nil {
		log.Fatal(err)
	}

	file, err := os.ReadFile("../testdata/saved/task.receipt.json")
	if err != nil {
		log.Fatal(err)
	}
	result := v.Verify(context.Background(), file)
	if result.Err != nil {
		log.Fatal(result.Verdict, result.Err)
	}
	claimed := result.Receipt.Logs[0].EvalLog()
	fmt.Println(result.Verdict, claimed.Task, claimed.Results.Scores[0].Metrics["accuracy"])
	// Output: VALID arithmetic 0.75
}

// An audit checks a folder's receipts as chains, and against the logs that they were issued for.
func ExampleVerifier_Audit() {
	publicKey, err := os.ReadFile("../testdata/saved/lab.key.pub")
	if err != nil {
		log.Fatal(err)
	}
	keys, err := verifier.ParseKeys(publicKey)
	if err != nil {
		log.Fatal(err)
	}
	v, err := verifier.New(verifier.Options{Trust: []verifier.KeyResolver{keys}})
	if err != nil {
		log.Fatal(err)
	}

	inputs, err := verifier.Dir("../testdata/saved/chain")
	if err != nil {
		log.Fatal(err)
	}
	report, err := v.Audit(context.Background(), inputs, verifier.AuditOptions{Log: "../testdata/logs"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Verdict(), len(report.Receipts), "receipts in", len(report.Chains), "chains")
	// Output: VALID 4 receipts in 2 chains
}
