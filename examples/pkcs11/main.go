// This program signs an Inspect log with a key in an HSM, and prints the receipt.
//
//	HSM_PIN=... go run ./examples/pkcs11 -module /usr/lib/softhsm/libsofthsm2.so -log run.eval
package main

import (
	"context"
	"flag"
	"log"
	"os"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/pkcs11"
)

var (
	module  = flag.String("module", "", "the vendor's PKCS#11 library")
	token   = flag.String("token", "lab", "the token's label")
	label   = flag.String("key", "receipts", "the key's label")
	limit   = flag.Int("limit", 0, "the most bytes that the device signs, if it has a limit")
	logPath = flag.String("log", "", "the Inspect log")
)

func openKey(ctx context.Context) (*signer.Key, error) {
	return pkcs11.New(ctx, pkcs11.Config{
		Module:         *module,
		Token:          *token,
		Label:          *label,
		PIN:            os.Getenv("HSM_PIN"),
		MaxMessageSize: *limit,
	})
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
