// This program signs an Inspect log with a key in HashiCorp Vault, and prints the receipt.
//
//	VAULT_ADDR=... VAULT_TOKEN=... go run ./examples/vault -key receipts -log run.eval
package main

import (
	"context"
	"flag"
	"log"
	"os"

	"github.com/hashicorp/vault/api"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/vault"
)

var (
	name    = flag.String("key", "receipts", "the transit key's name")
	logPath = flag.String("log", "", "the Inspect log")
)

func openKey(ctx context.Context) (*signer.Key, error) {
	client, err := api.NewClient(nil) // reads VAULT_ADDR and VAULT_TOKEN
	if err != nil {
		return nil, err
	}
	// In a pod, pass &vault.Options{Login: vault.Kubernetes{Role: "eval-runner"}} and set no token.
	return vault.New(ctx, client, *name, nil)
}

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	key, err := openKey(ctx)
	if err != nil {
		return err
	}
	defer key.Close()
	issuer, err := receipt.NewIssuer(key, receipt.Options{})
	if err != nil {
		return err
	}
	eval, err := evallog.Read(ctx, *logPath, evallog.Options{})
	if err != nil {
		return err
	}
	r, err := issuer.Task(ctx, &eval.EvalLog, receipt.Link{})
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(r.Bytes())
	return err
}
