package entry

import (
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/inspect-receipts/receipt/internal/text"
)

// ParseTrustFile parses each block of a PEM file, which must all have the given
// label, or else the whole file as DER. It never returns an empty list.
func ParseTrustFile[T any](data []byte, label string, parse func(der []byte) (T, error)) (items []T, err error) {
	content := text.Decode(data)
	begun := strings.Count(content, "-----BEGIN ")
	if begun == 0 {
		item, err := parse(data)
		if err != nil {
			return nil, fmt.Errorf("found no %s, as PEM or DER", strings.ToLower(label))
		}
		return []T{item}, nil
	}
	for block, rest := pem.Decode([]byte(content)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != label {
			return nil, fmt.Errorf("PEM block %d is a %.40q, not a %s", len(items)+1, block.Type, label)
		}
		item, err := parse(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d: %w", len(items)+1, err)
		}
		items = append(items, item)
	}
	if len(items) != begun { // pem.Decode steps over what it cannot read
		return nil, errors.New("a PEM block is damaged or cut short")
	}
	return items, nil
}
