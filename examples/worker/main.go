// Worker is the part of an eval platform that records finished logs in a ledger
// shared by every machine. Run any number at once.
//
// It takes jobs from standard input, one a line, as a real one would from a queue:
//
//	task PATH     a task has ended, and this is its log
//	close RUN_ID  the scheduler has seen the run's last task end
//
// A job that is delivered twice does no harm.
//
//	export DATABASE_URL=postgres://db.lab.example/evals
//	echo task run.eval | go run ./examples/worker lab.key
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer/keyuri"
	"github.com/inspect-receipts/receipt/store"
	"github.com/inspect-receipts/receipt/store/postgres"
)

func main() {
	if len(os.Args) != 2 || os.Getenv("DATABASE_URL") == "" {
		log.Fatal("usage: DATABASE_URL=postgres://... worker KEY <JOBS")
	}
	if err := work(context.Background(), os.Args[1], os.Getenv("DATABASE_URL")); err != nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context, keyURI, databaseURL string) error {
	key, err := keyuri.Open(ctx, keyURI)
	if err != nil {
		return err
	}
	defer key.Close()
	issuer, err := receipt.NewIssuer(key, receipt.Options{})
	if err != nil {
		return err
	}
	db, err := postgres.Open(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	recorder, err := store.NewRecorder(db, issuer, store.Options{Ledger: "platform"})
	if err != nil {
		return err
	}

	jobs := bufio.NewScanner(os.Stdin)
	for jobs.Scan() {
		r, err := do(ctx, recorder, jobs.Text())
		if err != nil {
			return fmt.Errorf("%s: %w", jobs.Text(), err)
		}
		// The receipt is durable now, so this is when to acknowledge the job.
		fmt.Println(r.Seq, r.Kind, r.ContentID)
	}
	return jobs.Err()
}

func do(ctx context.Context, recorder *store.Recorder, job string) (*receipt.Receipt, error) {
	switch verb, arg, _ := strings.Cut(job, " "); verb {
	case "task":
		l, err := evallog.Read(ctx, arg, evallog.Options{})
		if err != nil {
			return nil, err
		}
		return recorder.Task(ctx, &l.EvalLog)
	case "close":
		return recorder.CloseRun(ctx, arg, "")
	}
	return nil, errors.New("unknown job")
}
