// Package anchor adds outside evidence that a receipt existed. A receipt's own
// issued_at is only its signer's word.
//
// Name the services, then ask them:
//
//	tsa, err := rfc3161.NewClient("https://tsa.example/api/v1/timestamp", nil)
//	r, err = anchor.Add(ctx, r, tsa) // r is usable even if err is not nil
//
// Package rfc3161 gets timestamps, and package rekor gets proofs of inclusion in
// a transparency log. Each also has the checker that a verifier needs. A service
// learns a hash and nothing else, and the receipt's signed bytes do not change.
package anchor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/inspect-receipts/receipt"
)

// timeout leaves room for a Rekor log, whose clients are told to allow 20 seconds.
const timeout = 30 * time.Second

// A Service makes anchors. Its errors should say which service it is.
type Service interface {
	// Request asks for an anchor over digest, and gives up when ctx ends.
	Request(ctx context.Context, digest [sha256.Size]byte) (receipt.Anchor, error)
	// Recognize returns nil if a is a sound anchor over digest that names this
	// service as its source. It works offline, and decides nothing about trust.
	Recognize(a receipt.Anchor, digest [sha256.Size]byte) error
}

// Add asks the services, all at once, to anchor a signed receipt, and waits for
// at most 30 seconds. One that has anchored it before is not asked again.
//
// The result is always usable: it has every anchor that could be had, and is r
// itself if none was added. The error joins those of the services that failed.
func Add(ctx context.Context, r *receipt.Receipt, services ...Service) (*receipt.Receipt, error) {
	if len(services) == 0 {
		return r, nil
	} else if err := r.CheckIntegrity(); err != nil {
		return r, fmt.Errorf("the receipt cannot be anchored: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	digest := r.AnchorDigest()
	anchoredBy := func(s Service) bool {
		return slices.ContainsFunc(r.Anchors, func(a receipt.Anchor) bool { return s.Recognize(a, digest) == nil })
	}
	anchors, errs := make([]receipt.Anchor, len(services)), make([]error, len(services))
	var wg sync.WaitGroup
	for i, s := range services {
		if !anchoredBy(s) {
			wg.Go(func() { anchors[i], errs[i] = s.Request(ctx, digest) })
		}
	}
	wg.Wait()

	for i, s := range services {
		if errs[i] != nil || anchoredBy(s) { // which may be new, if a service is listed twice
			continue
		}
		if errs[i] = s.Recognize(anchors[i], digest); errs[i] != nil {
			continue
		}
		if next, err := r.WithAnchor(anchors[i]); err != nil {
			errs[i] = err
		} else {
			r = next
		}
	}
	return r, errors.Join(errs...)
}
