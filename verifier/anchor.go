package verifier

import (
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/moment"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// ErrUntrustedAnchor means that an anchor is sound as far as can be told, but
// comes from a source that the caller has not named. It counts for nothing.
var ErrUntrustedAnchor = errors.New("its source is not one that you trust")

// An AnchorChecker checks one type of anchor offline.
type AnchorChecker interface {
	// Type is the type of anchor that it checks.
	Type() string
	// Check returns nil only if a trusted source vouches for digest. It wraps
	// ErrUntrustedAnchor for a sound anchor from any other source. Any other error
	// means that the anchor is corrupt or is another receipt's, which is INVALID.
	Check(a receipt.Anchor, digest [sha256.Size]byte) (AnchorProof, error)
}

// An AnchorProof is what a checked anchor shows.
type AnchorProof struct {
	Source string    // who vouches, for a person to read
	Time   time.Time // the latest time at which the receipt can have been made; zero if none is proved
}

// An AnchorResult is the outcome for one anchor.
type AnchorResult struct {
	Type    string
	Checked bool // if not, the anchor proves nothing, and AnchorProof is zero
	AnchorProof
}

func hasCheckedAnchor(anchors []AnchorResult) bool {
	return slices.ContainsFunc(anchors, func(a AnchorResult) bool { return a.Checked })
}

func (v *Verifier) checkAnchors(r *receipt.Receipt) (results []AnchorResult, existedBy time.Time, err error) {
	if len(r.Anchors) == 0 {
		return nil, time.Time{}, nil
	}
	digest := r.AnchorDigest()
	for _, a := range r.Anchors {
		result := AnchorResult{Type: text.Short(a.Type)}
		for _, checker := range v.opts.Anchors {
			if checker.Type() != a.Type || result.Checked {
				continue
			}
			if proof, err := checker.Check(a, digest); err == nil {
				result.Checked, result.AnchorProof = true, proof
			} else if !errors.Is(err, ErrUntrustedAnchor) {
				return nil, time.Time{}, reason.BadAnchor.Errorf("its %s anchor is corrupt or belongs to another receipt: %w", a.Type, err)
			}
		}
		results, existedBy = append(results, result), moment.Earliest(existedBy, result.Time)
	}
	return results, existedBy, nil
}
