package dir_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/inspect-receipts/receipt/store/dir"
)

// A folder of receipts is a store, even if it was copied without its index.
func Example() {
	folder, err := os.MkdirTemp("", "receipts")
	if err == nil {
		defer os.RemoveAll(folder)
		err = os.CopyFS(folder, os.DirFS("testdata/layout-1"))
	}
	if err != nil {
		log.Fatal(err)
	}

	s, err := dir.Open(folder, dir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for r, err := range s.Receipts(context.Background(), "ledger:main") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(r.Seq, r.Kind, len(r.Logs))
	}
	// Output:
	// 0 task 1
	// 1 run 1
}
