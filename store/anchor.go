package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/anchor"
)

// anchor runs after the receipts are stored, and holds no lock while it waits for a service.
func (r *Recorder) anchor(ctx context.Context, entries []*Entry) {
	if len(r.opts.Anchors) == 0 {
		return
	}
	var services []anchor.Service
	for _, s := range r.opts.Anchors {
		services = append(services, &breaker{Service: s})
	}
	sharing := map[string][]*Entry{} // copies of a log have one receipt
	for _, e := range entries {
		if e.Receipt != nil && e.Receipt.PublicKey != nil {
			sharing[e.Receipt.ContentID] = append(sharing[e.Receipt.ContentID], e)
		}
	}
	var group errgroup.Group
	group.SetLimit(concurrency)
	for _, entries := range sharing {
		group.Go(func() error {
			stored := entries[0].Receipt
			anchored, err := anchor.Add(ctx, stored, services...)
			if anchored != stored {
				if storeErr := r.store.Anchor(ctx, anchored); storeErr != nil {
					anchored, err = stored, errors.Join(err, storeErr)
				}
			}
			for _, e := range entries {
				if e.Receipt = anchored; err != nil {
					e.Err = fmt.Errorf("%w: %w", ErrNotAnchored, err)
				}
			}
			return nil
		})
	}
	_ = group.Wait()
}

// A breaker stops asking a service that keeps failing, so that a thousand
// receipts do not each wait for it to time out.
type breaker struct {
	anchor.Service
	mu       sync.Mutex
	failures int // in a row
	last     error
}

func (b *breaker) Request(ctx context.Context, digest [sha256.Size]byte) (receipt.Anchor, error) {
	b.mu.Lock()
	failures, last := b.failures, b.last
	b.mu.Unlock()
	if failures >= concurrency {
		return receipt.Anchor{}, last
	}
	a, err := b.Service.Request(ctx, digest)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failures, b.last = b.failures+1, err; err == nil {
		b.failures = 0
	}
	return a, err
}
