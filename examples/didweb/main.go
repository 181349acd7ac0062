// Didweb plays both sides of a published key: a lab that signs a log and serves
// its DID document, and an outsider who knows only the lab's DID.
//
//	go run ./examples/didweb testdata/logs/arithmetic.eval
//
// The lab's web site is a TLS server on loopback, so nothing leaves the machine.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/didweb"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/verifier"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: didweb LOG")
	}
	if err := run(context.Background(), os.Stdout, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, logPath string) error {
	var published atomic.Pointer[didweb.Document]
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(published.Load().Bytes())
	}))
	defer site.Close()
	lab := "did:web:" + url.QueryEscape(site.Listener.Addr().String())

	// A real lab would open a key that lasts, with signer/file or signer/keyuri.
	var seed [32]byte
	_, _ = rand.Read(seed[:])
	key := signer.FromSeed(seed)
	signed, err := sign(ctx, key, lab, logPath)
	if err != nil {
		return err
	}

	empty, err := didweb.NewDocument(lab)
	if err != nil {
		return err
	}
	listed, err := empty.WithKey(key.Public(), "")
	if err != nil {
		return err
	}
	revoked, err := listed.WithRevocation(signed.KeyID, time.Now())
	if err != nil {
		return err
	}

	for _, stage := range []struct {
		name string
		doc  *didweb.Document
	}{{"before publishing", empty}, {"published", listed}, {"revoked", revoked}} {
		published.Store(stage.doc)
		result, err := verify(ctx, site.Client(), lab, signed.Bytes())
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: %s\n", stage.name, result.Verdict)
	}
	return nil
}

// sign is the lab's side.
func sign(ctx context.Context, key signer.Signer, lab, logPath string) (*receipt.Receipt, error) {
	eval, err := evallog.Read(ctx, logPath, evallog.Options{})
	if err != nil {
		return nil, err
	}
	issuer, err := receipt.NewIssuer(key, receipt.Options{DID: lab})
	if err != nil {
		return nil, err
	}
	return issuer.Task(ctx, &eval.EvalLog, receipt.Link{})
}

// verify is the outsider's side. A service would make its verifier once, to share
// the cached document, and would need no client for a site with a public certificate.
func verify(ctx context.Context, client *http.Client, lab string, file []byte) (verifier.Result, error) {
	issuers, err := didweb.NewResolver([]string{lab}, didweb.Options{Client: client})
	if err != nil {
		return verifier.Result{}, err
	}
	v, err := verifier.New(verifier.Options{Trust: []verifier.KeyResolver{issuers}})
	if err != nil {
		return verifier.Result{}, err
	}
	return v.Verify(ctx, file), nil
}
