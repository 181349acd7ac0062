package contents

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/scores"
)

// canonicalScores returns a copy of a sample's scores in the Python form.
func canonicalScores(stored json.RawMessage) (json.RawMessage, error) {
	given := cjson.Borrow(stored).Or("{}")
	if _, err := scores.Count(given); err != nil {
		return nil, err
	}
	values, err := cjson.Canonical(given, cjson.Python)
	if err != nil {
		return nil, fmt.Errorf("its scores: %w", err)
	}
	if values == cjson.Null { // as json.Marshal writes a nil map
		values = cjson.Value("{}").Clone()
	}
	if !values.IsObject() {
		return nil, errors.New("its scores must be a JSON object")
	}
	return values.Bytes(), nil // Nothing else refers to these bytes.
}

// A scoreCache lets the samples that have the same scores share one copy of them. Most
// evals score a sample as right or wrong, so a large log has only a few different ones.
type scoreCache struct {
	mu    sync.Mutex
	known map[string]json.RawMessage // by the text that was given
}

// These bound the memory of a scoreCache.
const (
	maxCachedScores = 1024
	maxCachedSize   = 512
)

// canonical is canonicalScores, except that the result must not be written to.
func (c *scoreCache) canonical(stored json.RawMessage) (json.RawMessage, error) {
	if len(stored) > maxCachedSize {
		return canonicalScores(stored)
	}
	c.mu.Lock()
	values, isKnown := c.known[string(stored)]
	c.mu.Unlock()
	if isKnown {
		return values, nil
	}
	values, err := canonicalScores(stored)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[string]json.RawMessage{}
	}
	if len(c.known) < maxCachedScores {
		c.known[string(stored)] = values
	}
	return values, nil
}
