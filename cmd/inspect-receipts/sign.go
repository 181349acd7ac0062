package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/internal/atomicfile"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

type signFlags struct {
	issuer   issuerFlags
	read     evallog.Options
	out      string
	location string
}

func signCommand() *cobra.Command {
	var f signFlags
	cmd := &cobra.Command{
		Use:   "sign LOG|-",
		Short: "Issue a receipt for an Inspect log",
		Long: `Issue a receipt for a .eval or .json log, or for one on standard input.
With no key configured, the receipt is UNSIGNED.`,
		Example: `  inspect-receipts sign run.eval --key lab.key --out run.receipt.json`,
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.signOne(cmd.Context(), args[0]) },
	}
	f.issuer.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.out, "out", "o", "", "write the receipt to `FILE` (default: standard output)")
	flags.StringVar(&f.location, "location", "", "record `TEXT` as where the log is (default: its file name)")
	flags.BoolVar(&f.read.NoSamples, "no-samples", false, "sign the summary and setup only, with no root over the samples")
	fromEnvironment(cmd, "no-samples", "NO_SAMPLES")
	return cmd
}

func (f *signFlags) signOne(ctx context.Context, path string) error {
	issuer, release, err := f.issuer.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = release() }()
	log, err := readLog(ctx, path, f.read)
	if errors.Is(err, evallog.ErrSamples) {
		return fmt.Errorf("%w; --no-samples signs the summary alone", err)
	} else if err != nil {
		return err
	}
	if f.location != "" {
		log.Location = f.location
	}
	r, err := issuer.Task(ctx, &log.EvalLog, receipt.Link{})
	if err != nil {
		return err
	}
	if err := writeReceipt(f.out, r); err != nil {
		return err
	}
	if !log.Finished() {
		warn("%s is unfinished, and the receipt says so", path)
	}
	if r.PublicKey == nil {
		warn("the receipt is UNSIGNED: give --key or set INSPECT_RECEIPTS_KEY")
	}
	return nil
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
	defer os.Remove(spool.Name())
	defer spool.Close()
	size, err := io.Copy(spool, os.Stdin)
	if err != nil {
		return nil, err
	}
	return evallog.ReadAt(ctx, spool, size, opts)
}

// writeReceipt writes to standard output or to a new file. A file that is there
// may be a log, a key or the only copy of a receipt, so it is never replaced.
func writeReceipt(path string, r *receipt.Receipt) error {
	if path == "" || path == "-" {
		_, err := os.Stdout.Write(r.Bytes())
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() && (!info.Mode().IsRegular() || info.Size() == 0) {
		if info.Mode().IsRegular() { // as from mktemp
			return atomicfile.Replace(path, r.Bytes(), 0o644)
		}
		return os.WriteFile(path, r.Bytes(), 0o644) // a device or a pipe
	}
	err := atomicfile.Create(path, r.Bytes(), 0o644)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if data, err := text.ReadFile(path, receipt.MaxSize); err == nil {
		if old, err := receipt.ParseUnverified(data); err == nil && sameStatement(old, r) {
			warn("%s already holds this claim, and is left as it is", path)
			return nil
		}
	}
	return fmt.Errorf("%s exists, and is not overwritten; remove it or choose another name", path)
}

// sameStatement reports whether old is sound and differs from r in no more than its time.
func sameStatement(old, r *receipt.Receipt) bool {
	return reason.Of(old.CheckIntegrity()) == reason.Of(r.CheckIntegrity()) && old.Kind == r.Kind && old.KeyID == r.KeyID &&
		bytes.Equal(old.PublicKey, r.PublicKey) && reflect.DeepEqual([]any{old.Logs, old.Samples, old.Setup}, []any{r.Logs, r.Samples, r.Setup})
}
