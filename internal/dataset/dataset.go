// Package dataset has the digest of a dataset's item, for callers whose JSON is canonical already.
// Others use contents.ItemDigest.
package dataset

import (
	"crypto/sha256"

	"github.com/inspect-receipts/receipt/internal/cjson"
)

// An Item is one question of a dataset. Each value is in the [cjson.Evidence] form, or is absent.
type Item struct{ Choices, ID, Input, Target cjson.Value }

// Digest returns the SHA-256 of the object that has the item's values, without those that are null.
func (item Item) Digest() [sha256.Size]byte {
	all := [...]cjson.Member{
		{Key: "choices", Value: item.Choices},
		{Key: "id", Value: item.ID},
		{Key: "input", Value: item.Input},
		{Key: "target", Value: item.Target},
	}
	present := cjson.Object(all[:0])
	for _, m := range all {
		if !m.Value.IsNull() {
			present = append(present, m)
		}
	}
	return present.Sum()
}
