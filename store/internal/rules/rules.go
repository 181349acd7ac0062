// Package rules holds the checks that every store makes before it writes.
package rules

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/store"
)

// Follow checks that receipts continue a chain from its head, which is nil for a new chain.
func Follow(chain string, head *receipt.Receipt, receipts []*receipt.Receipt) error {
	for _, r := range receipts {
		want := receipt.Link{Chain: chain}
		if head != nil {
			want = head.Next()
		}
		if r.Chain != chain || chain == "" {
			return fmt.Errorf("receipt %s does not belong to the chain %q", r.ContentID, text.Short(chain))
		} else if r.Seq != want.Seq || r.Prev != want.Prev {
			return fmt.Errorf("%w: receipt %s is not the next in %q", store.ErrMoved, r.ContentID, text.Short(chain))
		}
		head = r
	}
	return nil
}

// AddAnchors returns stored, which may be nil, with the anchors of r as well.
// It returns stored itself if there is nothing to add.
func AddAnchors(stored, r *receipt.Receipt) (_ *receipt.Receipt, err error) {
	if stored == nil || stored.AnchorDigest() != r.AnchorDigest() {
		return nil, fmt.Errorf("%w: %s, number %d of %q", store.ErrNotStored, r.ContentID, r.Seq, text.Short(r.Chain))
	}
	for _, a := range r.Anchors {
		if !slices.ContainsFunc(stored.Anchors, func(b receipt.Anchor) bool { return bytes.Equal(a.JSON, b.JSON) }) {
			if stored, err = stored.WithAnchor(a); err != nil {
				return nil, err
			}
		}
	}
	return stored, nil
}
