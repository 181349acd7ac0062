package score

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// maxOutput bounds a breakdown, and all that a scoring program prints.
const maxOutput = 1 << 20

// A Rubric is one version of the rules by which content is scored.
type Rubric struct {
	Version  string
	Markdown string // empty if the text is not published
}

// An Assessment is a scorer's answer.
type Assessment struct {
	Score int // from 0 to 100
	// Breakdown explains the score. It is sent as up to 1 MiB of JSON, and is not signed.
	Breakdown any
}

// A Scorer judges content against a rubric, and is safe for concurrent use. Its
// errors are logged and never sent to the client, so they should not quote the content.
type Scorer interface {
	Score(ctx context.Context, content []byte, rubric Rubric) (Assessment, error)
}

// ScorerFunc is a function as a [Scorer].
type ScorerFunc func(ctx context.Context, content []byte, rubric Rubric) (Assessment, error)

// Score calls f.
func (f ScorerFunc) Score(ctx context.Context, content []byte, rubric Rubric) (Assessment, error) {
	return f(ctx, content, rubric)
}

// checked returns a with its breakdown encoded, if a is fit to sign and send.
func (a Assessment) checked() (Assessment, error) {
	if !inRange(a.Score) {
		return a, fmt.Errorf("the score must be %s, not %d", scoreRange, a.Score)
	}
	data, err := json.Marshal(a.Breakdown)
	if err != nil {
		return a, fmt.Errorf("the breakdown is not JSON: %w", err)
	} else if len(data) > maxOutput {
		return a, fmt.Errorf("the breakdown is %w", &text.TooLargeError{Limit: maxOutput})
	}
	// A saved reply must verify, so its breakdown must be readable one level down.
	// The parser's own message could quote the content.
	if _, err := cjson.Canonical("["+string(data)+"]", cjson.Python); err != nil {
		return a, fmt.Errorf("the breakdown has a repeated key, broken Unicode or nesting past %d", cjson.MaxDepth)
	}
	return Assessment{a.Score, json.RawMessage(data)}, nil
}
