// This program signs an Inspect log with a key in Google Cloud KMS, and prints the receipt.
//
//	go run ./examples/gcpkms -key projects/P/locations/L/keyRings/R/cryptoKeys/K/cryptoKeyVersions/1 -log run.eval
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"strconv"

	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/gcpkms"
)

var (
	name    = flag.String("key", "", "the key version's resource name")
	port    = flag.Int("emulator-port", 0, "use an emulator on this machine")
	logPath = flag.String("log", "", "the Inspect log")
)

func openKey(ctx context.Context) (*signer.Key, error) {
	if *port == 0 {
		return gcpkms.Dial(ctx, *name) // with Application Default Credentials
	}
	return gcpkms.Dial(ctx, *name, option.WithEndpoint("127.0.0.1:"+strconv.Itoa(*port)), option.WithoutAuthentication(),
		option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())))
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
