package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/signer/file"
	"github.com/inspect-receipts/receipt/signer/keyuri"
	"github.com/inspect-receipts/receipt/verifier"
)

const maxTrustFile = 1 << 20

// trustFlags are the flags that say whose keys to trust.
type trustFlags struct {
	files []string
}

func (f *trustFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.files, "trust", nil, "trust the keys in `FILE`: a public key, a JWKS or a DID document (repeatable)")
	fromEnvironment(cmd, "trust", "TRUST")
}

// given reports whether the command line itself names something to trust.
func (f *trustFlags) given(cmd *cobra.Command) bool { return cmd.Flags().Changed("trust") }

// resolvers returns what the flags name or, if they name nothing, the caller's own seed file.
func (f *trustFlags) resolvers() (trust []verifier.KeyResolver, err error) {
	for _, path := range f.files {
		data, err := text.ReadFile(path, maxTrustFile)
		if err != nil {
			return nil, err
		}
		keys, err := verifier.ParseKeys(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		trust = append(trust, keys)
	}
	if own := os.Getenv("INSPECT_RECEIPTS_KEY"); trust == nil && own != "" && keyuri.IsFile(own) {
		key, err := file.Open(own)
		if err != nil {
			return nil, fmt.Errorf("INSPECT_RECEIPTS_KEY: %w", err)
		}
		trust = append(trust, verifier.Keys{{Public: key.Public()}})
	}
	return trust, nil
}

// trustHint says how to go on from a failure that a flag could mend, or returns "".
func trustHint(err error) string {
	if _, ok := errors.AsType[*verifier.UnknownKeyError](err); ok {
		return "get the issuer's public key and pass --trust FILE, or ask less with --integrity-only"
	}
	return ""
}

// joinDIDWeb rewrites the command line before it is parsed.
func joinDIDWeb(args []string) []string { return args }
