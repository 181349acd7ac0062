package receipt

import (
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/reason"
)

// maxAnchors bounds the work that a stranger's file can ask of a verifier.
const maxAnchors = 32

// An Anchor is outside evidence that a signed receipt existed, such as a
// timestamp. The packages under anchor make and check them.
type Anchor struct {
	Type string
	JSON []byte // the whole entry in signature.anchors: an object that includes "type"
}

// AnchorDigest returns what anchors cover: the SHA-256 of the signed bytes followed by the signature.
func (r *Receipt) AnchorDigest() [sha256.Size]byte {
	return sha256.Sum256(append(r.SignedBytes(), r.sig...))
}

// WithAnchor returns a copy of r with one more anchor. The signed bytes stay as they are.
func (r *Receipt) WithAnchor(a Anchor) (*Receipt, error) {
	if r.PublicKey == nil {
		return nil, errors.New("an unsigned receipt cannot be anchored")
	}
	entry, err := canonical(string(a.JSON), cjson.Python)
	if err != nil {
		return nil, err
	}
	entries := append(slices.Collect(r.envelope.Get("anchors").Items()), entry)
	return assemble(r.body, r.envelope.With("anchors", cjson.Array(entries, func(v cjson.Value) cjson.Value { return v })))
}

func parseAnchors(list cjson.Value) (anchors []Anchor, err error) {
	if !list.IsNull() && !list.IsArray() {
		return nil, reason.BadAnchor.Errorf("signature.anchors must be a list")
	}
	for entry := range list.Items() {
		a := Anchor{Type: entry.Get("type").Text(), JSON: []byte(entry)}
		if a.Type == "" {
			return nil, reason.BadAnchor.Errorf("an anchor has no type")
		} else if len(anchors) == maxAnchors {
			return nil, reason.BadAnchor.Errorf("a receipt may have at most %d anchors", maxAnchors)
		}
		anchors = append(anchors, a)
	}
	return anchors, nil
}
