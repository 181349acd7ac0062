package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/inspect-receipts/receipt/store"
	"github.com/inspect-receipts/receipt/store/dir"
	"github.com/inspect-receipts/receipt/store/postgres"
)

// Write a shared ledger to a folder for an auditor.
func Example() {
	ctx := context.Background()
	db, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	folder, err := dir.Open("audit", dir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.Copy(ctx, folder, db, "ledger:main"))
}
