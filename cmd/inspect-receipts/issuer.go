package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt"
)

// issuerFlags are the flags that say who issues receipts, and how.
type issuerFlags struct {
	key      keyFlag
	opts     receipt.Options
	issuedAt string
	// try makes open sign something: a backend may show a key that it will not sign with.
	try bool
}

func (f *issuerFlags) register(cmd *cobra.Command) {
	f.key.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.opts.DID, "did", "", "issue as `DID`, such as did:web:lab.example")
	flags.StringVar(&f.opts.KeyID, "kid", "", "call the key `KID` (default: the DID and the key's fingerprint, or its did:key)")
	flags.StringVar(&f.issuedAt, "issued-at", "", "write `TIME`, such as 2025-01-02T03:04:05Z, in place of now")
	flags.IntVar(&f.opts.MaxBody, "max-body", 0, "keep the signed bytes within `N` (default: the key's own limit)")
	fromEnvironment(cmd, "did", "DID")
	fromEnvironment(cmd, "kid", "KID")
	fromEnvironment(cmd, "max-body", "MAX_BODY")
}

// open returns the issuer and the function that releases its key. Only with no
// key configured at all are its receipts unsigned.
func (f *issuerFlags) open(ctx context.Context) (issuer *receipt.Issuer, release func() error, err error) {
	if f.issuedAt != "" {
		at, err := time.Parse(time.RFC3339, f.issuedAt)
		if err != nil {
			return nil, nil, errors.New("--issued-at must be a time such as 2025-01-02T03:04:05Z")
		}
		f.opts.Now = func() time.Time { return at }
	}
	if f.key.uri == "" {
		issuer, err = receipt.NewUnsignedIssuer(f.opts)
		return issuer, func() error { return nil }, err
	}
	key, err := f.key.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	if issuer, err = receipt.NewIssuer(key, f.opts); err == nil && f.try {
		_, err = key.Sign(ctx, []byte("inspect-receipts is trying this key")) // not JSON, so never a receipt
	}
	if err != nil {
		return nil, nil, errors.Join(err, key.Close())
	}
	return issuer, key.Close, nil
}
