package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/text"
)

// A Copied is the outcome of [Copy] for one chain.
type Copied struct {
	Chain  string
	Head   string // content id of the last receipt in the source
	Length int
	New    int // receipts that the destination lacked
}

// Copy brings dst up to date with one chain of src or, given "", with all of them.
// Receipts are copied byte for byte, and those that dst already has gain any new
// anchors. A chain that has gone another way in dst is an error.
func Copy(ctx context.Context, dst, src Store, chain string) (copied []Copied, err error) {
	var batch []*receipt.Receipt
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		last := batch[len(batch)-1]
		added, err := copyBatch(ctx, dst, batch)
		if errors.Is(err, ErrMoved) || errors.Is(err, ErrNotStored) {
			return fmt.Errorf("the two stores disagree about the chain %q: %w", text.Short(last.Chain), err)
		} else if err != nil {
			return err
		}
		if len(copied) == 0 || copied[len(copied)-1].Chain != last.Chain {
			copied = append(copied, Copied{Chain: last.Next().Chain})
		}
		c := &copied[len(copied)-1]
		c.Head, c.Length, c.New, batch = last.ContentID, last.Seq+1, c.New+added, nil
		return nil
	}
	for r, err := range src.Receipts(ctx, chain) {
		if err == nil && (len(batch) == batchSize || len(batch) > 0 && batch[0].Chain != r.Chain) {
			err = flush()
		}
		if err != nil {
			return copied, err
		}
		batch = append(batch, r)
	}
	err = flush()
	return copied, err
}

func copyBatch(ctx context.Context, dst Store, batch []*receipt.Receipt) (added int, err error) {
	var held int
	err = dst.Append(ctx, batch[0].Chain, func(c Chain) ([]*receipt.Receipt, error) {
		if held = 0; c.Head() != nil {
			held, _ = slices.BinarySearchFunc(batch, c.Head().Seq+1, func(r *receipt.Receipt, seq int) int { return r.Seq - seq })
		}
		return batch[held:], nil
	})
	// Anchor also confirms that dst has the very receipt, and the last one's links speak for the rest.
	for i, r := range batch[:held] {
		if err == nil && (len(r.Anchors) > 0 || i == held-1) {
			err = dst.Anchor(ctx, r)
		}
	}
	return len(batch) - held, err
}
