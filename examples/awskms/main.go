// This program signs an Inspect log with a key in AWS KMS, and prints the receipt.
//
//	AWS_REGION=eu-west-2 go run ./examples/awskms -key alias/receipts -log run.eval
package main

import (
	"context"
	"flag"
	"log"
	"os"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/awskms"
)

var (
	keyID   = flag.String("key", "alias/receipts", "the key's ID, alias or ARN")
	logPath = flag.String("log", "", "the Inspect log")
)

func openKey(ctx context.Context) (*signer.Key, error) {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, err
	}
	return awskms.New(ctx, kms.NewFromConfig(cfg), *keyID)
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
