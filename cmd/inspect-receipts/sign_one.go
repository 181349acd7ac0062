package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/anchor"
	"github.com/inspect-receipts/receipt/internal/atomicfile"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// signOne issues a receipt that is in no chain.
func (f *signFlags) signOne(ctx context.Context, path, out, location string, services []anchor.Service) error {
	issuer, release, err := f.issuer.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = release() }()
	log, err := readLog(ctx, path, f.read)
	if err != nil {
		return withSamplesHint(err)
	}
	log.Location = cmp.Or(location, log.Location)
	r, err := issuer.Task(ctx, &log.EvalLog, receipt.Link{})
	if err != nil {
		return err
	}
	old := alreadyWritten(out, r)
	r, anchorErr := anchor.Add(ctx, cmp.Or(old, r), services...)
	switch old {
	case nil:
		err = writeFresh(out, r.Bytes())
	case r:
		warn("%s already holds this claim, and is left as it is", out)
	default:
		err = atomicfile.Replace(out, r.Bytes(), 0o644)
	}
	if err != nil {
		return err
	}
	if !log.Finished() {
		warn("%s is unfinished, and the receipt says so", path)
	}
	if r.PublicKey == nil {
		warn("the receipt is " + unsignedNotice)
	}
	if anchorErr != nil {
		return fmt.Errorf("the receipt is written, but not anchored; the anchor command can ask again: %w", anchorErr)
	}
	return nil
}

// alreadyWritten returns the receipt in a file, if it makes the same statement as r.
func alreadyWritten(path string, r *receipt.Receipt) *receipt.Receipt {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if data, err := text.ReadFile(path, receipt.MaxSize); err == nil {
		if old, err := receipt.ParseUnverified(data); err == nil && sameStatement(old, r) {
			return old
		}
	}
	return nil
}

// sameStatement reports whether old is sound and differs from r in no more than its time.
func sameStatement(old, r *receipt.Receipt) bool {
	return reason.Of(old.CheckIntegrity()) == reason.Of(r.CheckIntegrity()) && old.Kind == r.Kind && old.KeyID == r.KeyID &&
		bytes.Equal(old.PublicKey, r.PublicKey) && reflect.DeepEqual([]any{old.Logs, old.Samples, old.Setup}, []any{r.Logs, r.Samples, r.Setup})
}
