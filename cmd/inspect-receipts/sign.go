package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/store"
	"github.com/inspect-receipts/receipt/verifier"
)

// signFlags are the flags that sign and the hook share.
type signFlags struct {
	issuer  issuerFlags
	store   storeFlags
	anchors anchorFlags
	read    evallog.Options
	former  []string
}

func (f *signFlags) register(cmd *cobra.Command) {
	f.issuer.register(cmd)
	f.store.register(cmd)
	f.anchors.register(cmd)
	cmd.Flags().BoolVar(&f.read.NoSamples, "no-samples", false, "sign the summary and setup only, with no root over the samples")
	cmd.Flags().StringArrayVar(&f.former, "former-key", nil, "let a run receipt list results signed by the public keys in `FILE` (repeatable)")
	fromEnvironment(cmd, "no-samples", "NO_SAMPLES")
	fromEnvironment(cmd, "former-key", "FORMER_KEY")
}

func (f *signFlags) recorderOptions() (opts store.Options, err error) {
	keys, err := parseTrustFiles(f.former, func(data []byte) ([]verifier.Key, error) { return verifier.ParseKeys(data) })
	if err != nil {
		return opts, fmt.Errorf("--former-key: %w", err)
	}
	for _, key := range keys {
		opts.FormerKeys = append(opts.FormerKeys, key.Public)
	}
	opts.Ledger = f.store.ledger
	opts.Anchors, err = f.anchors.services()
	return opts, err
}

func signCommand() *cobra.Command {
	var f signFlags
	var out, location string
	cmd := &cobra.Command{
		Use:   "sign LOG|DIR|-...",
		Short: "Issue receipts for Inspect logs",
		Long: `Issue receipts for .eval and .json logs. With no key configured, they are UNSIGNED.

One log's receipt goes to standard output, or to --out. A folder, several logs, or
one with --store or --ledger go into a store as chains: a receipt for each new or
changed log, then one for each run that has no unfinished log. That is safe to repeat.

The exit status is 2 if any log, key, store or anchor failed. The rest is still done.`,
		Example: `  inspect-receipts sign run.eval --key lab.key --out run.receipt.json
  inspect-receipts sign logs/ --key lab.key --store receipts/
  inspect-receipts sign logs/ --key lab.key --store postgres://db.lab.example/evals --ledger main`,
		Args: files(-1),
		RunE: func(cmd *cobra.Command, args []string) error {
			chained := len(args) > 1 || isFolder(args[0]) || cmd.Flags().Changed("store") || cmd.Flags().Changed("ledger")
			opts, err := f.recorderOptions()
			switch {
			case err != nil:
				return err
			case len(opts.Anchors) > 0 && f.issuer.key.uri == "":
				return errors.New("only a signed receipt can be anchored: give --key or set INSPECT_RECEIPTS_KEY")
			case len(args) > 1 && slices.Contains(args, "-"):
				return errors.New("standard input must be the only log")
			case chained && out != "":
				return errors.New("--out takes the receipt of one log; chains go to --store")
			case chained:
				return f.signChains(cmd.Context(), args, location, opts)
			}
			return f.signOne(cmd.Context(), args[0], out, location, opts.Anchors)
		},
	}
	f.register(cmd)
	cmd.Flags().StringVarP(&out, "out", "o", "", "write one log's receipt to `FILE` (default: standard output)")
	cmd.Flags().StringVar(&location, "location", "", "record `TEXT` as where the log is, or the folder of several (default: the file's name)")
	return cmd
}

const unsignedNotice = "UNSIGNED: give --key or set INSPECT_RECEIPTS_KEY"

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && path != "-"
}

// withSamplesHint adds the way out, if err is about a log's samples.
func withSamplesHint(err error) error {
	if errors.Is(err, evallog.ErrSamples) {
		return fmt.Errorf("%w; --no-samples signs the summary alone", err)
	}
	return err
}

// readLog reads a file, or for "-" standard input, which is spooled because an archive is read from its end.
func readLog(ctx context.Context, path string, opts evallog.Options) (*evallog.Log, error) {
	if path != "-" {
		return evallog.Read(ctx, path, opts)
	}
	spool, err := os.CreateTemp("", "inspect-receipts-")
	if err != nil {
		return nil, err
	}
	if os.Remove(spool.Name()) != nil { // nameless from the start, where the system allows
		defer os.Remove(spool.Name())
	}
	defer spool.Close()
	dieOnInterrupt()
	size, err := io.Copy(spool, os.Stdin)
	if err != nil {
		return nil, err
	}
	return evallog.ReadAt(ctx, spool, size, opts)
}
