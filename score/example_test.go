package score_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt/score"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/verifier"
)

func Example() {
	ctx := context.Background()
	key := signer.FromSeed([32]byte{}) // in earnest, from file.Open or keyuri.Open

	r, err := score.Issue(ctx, key, strings.NewReader("An essay.\n"), score.Claim{Score: 87, RubricVersion: "v1"})
	if err != nil {
		log.Fatal(err)
	}

	trusted := verifier.Keys{{Public: key.Public()}}
	result := score.Verify(ctx, strings.NewReader("An essay.\n"), r.Bytes(), trusted)
	fmt.Println(result.Verdict, result.Receipt.Score)

	result = score.Verify(ctx, strings.NewReader("Another essay.\n"), r.Bytes(), trusted)
	fmt.Println(result.Verdict, result.ContentMatches, result.SignatureHolds)
	// Output:
	// VALID 87
	// INVALID false true
}

// With its id and time fixed, a receipt is the same on every backend.
func ExampleIssue() {
	key := signer.FromSeed([32]byte{})
	r, err := score.Issue(context.Background(), key, strings.NewReader("An essay.\n"), score.Claim{
		Score: 87, RubricVersion: "v1",
		ID: "3f2b8c1e-5a47-4d09-9b6e-7c1d2e3f4a5b", Time: time.Date(2025, 1, 2, 3, 4, 5, 0, time.UTC),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", r.Bytes())
	// Output:
	// {
	//   "content_hash": "f7dafb28db1bd1f36847bba30b9930c51aa18bf8204cde591c0177b1dca5bdec",
	//   "receipt_id": "3f2b8c1e-5a47-4d09-9b6e-7c1d2e3f4a5b",
	//   "rubric_version": "v1",
	//   "score": 87,
	//   "signature": "387dc7a101cd15516ecc70cd6654df457883db815b365a8be01b6f822ddc920b93f93e864d4da164d22df5bee3bfea082714a915d5b56cbaf6b2ea3de23c2000",
	//   "timestamp": "2025-01-02T03:04:05.000Z"
	// }
}
