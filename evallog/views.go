package evallog

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// views are the copies of scores that Inspect shows without opening a sample.
// No root covers them, so an audit holds them against the samples.
type views struct {
	summaries  map[sampleKey][]heldScore
	listsAll   bool // summaries is the final list, not the journal of a run in progress
	reductions []reduction
	inHeader   bool // an archive's header holds samples, which a header-only read would show
	// A small archive can hold endless entries, so there they have a limit.
	count, limit int
}

// A heldScore is a score's value, copied out of the log.
type heldScore struct {
	scorer  string
	value   cjson.Value
	history []cjson.Value // the values that edits gave it, and the one before them
}

func clone(v cjson.Value) cjson.Value { return cjson.Value(strings.Clone(string(v))) }

func holdScores(scores cjson.Object) []heldScore {
	held := make([]heldScore, len(scores))
	for i, m := range scores {
		score := m.Value.Object()
		held[i] = heldScore{scorer: strings.Clone(m.Key), value: clone(score.Get("value"))}
		for edit := range score.Get("history").Items() {
			held[i].history = append(held[i].history, clone(editedValue(edit)))
		}
	}
	return held
}

// items walks a list, for which null may stand.
func (v *views) items(s *cjson.Stream, item func() error) error {
	if c, err := s.Peek(); err != nil || c == 'n' {
		return s.Skip(maxSample)
	}
	return s.Items(func() error {
		if v.count++; v.limit > 0 && v.count > v.limit {
			return errors.New("it lists far more scores than the log has samples")
		}
		return item()
	})
}

func (v *views) readSummaries(s *cjson.Stream) error {
	if v.summaries == nil {
		v.summaries = map[sampleKey][]heldScore{}
	}
	return v.items(s, func() error {
		summary, _, err := s.Object(maxSample)
		if err != nil {
			return err
		}
		key, err := keyOf(summary)
		v.summaries[key] = holdScores(summary.Get("scores").Object().Sort()) // a sample that ran again is listed again
		return err
	})
}

// check describes the first place where a view shows what the samples do not hold.
func (v *views) check(log *receipt.EvalLog, records []record) error {
	if v.inHeader {
		return errors.New("header.json holds samples, which Inspect never puts there")
	}
	for _, r := range records {
		if r.misfiled != "" {
			return fmt.Errorf("%s holds %v: %w", text.Short(r.misfiled), r.sampleKey, errMisfiled)
		}
	}
	if err := v.checkSummaries(records); err != nil {
		return fmt.Errorf("the log's summaries %w", err)
	}
	if err := checkReductions(v.reductions, log, records); err != nil {
		return fmt.Errorf("the log's reductions %w", err)
	}
	return nil
}

func (v *views) checkSummaries(records []record) error {
	for _, r := range records {
		shown, listed := v.summaries[r.sampleKey]
		if !listed && v.listsAll {
			return fmt.Errorf("leave out %v", r.sampleKey)
		} else if !listed {
			continue
		}
		delete(v.summaries, r.sampleKey)
		if !slices.EqualFunc(shown, r.scores, func(a, b heldScore) bool { return a.scorer == b.scorer && sameScore(a.value, b.value) }) {
			return fmt.Errorf("show %s for %v, which holds %s", describeScores(shown), r.sampleKey, describeScores(r.scores))
		}
	}
	var extra []string
	for key, scores := range v.summaries {
		if len(scores) > 0 || v.listsAll {
			extra = append(extra, key.String())
		}
	}
	if extra != nil {
		return errors.New("list " + slices.Min(extra) + ", which is not in the log")
	}
	return nil
}

func describeScores(scores []heldScore) string {
	return text.Short(cjson.Array(scores, func(s heldScore) cjson.Value { return cjson.Value(s.scorer) + "=" + s.value }))
}

// components splits a score's value into its keys or places. A plain value is its own, under "".
func components(v cjson.Value) cjson.Object {
	var o cjson.Object
	switch {
	case v.IsObject():
		for _, m := range v.Object() {
			o = append(o, cjson.Member{Key: "." + m.Key, Value: m.Value})
		}
	case v.IsArray():
		for item := range v.Items() {
			o = append(o, cjson.Member{Key: "[" + strconv.Itoa(len(o)) + "]", Value: item})
		}
	default:
		o = cjson.Object{{Value: v.Or(cjson.Null)}}
	}
	return o.Sort()
}

func sameScore(a, b cjson.Value) bool {
	return a == b || slices.EqualFunc(components(a), components(b), func(a, b cjson.Member) bool {
		return a.Key == b.Key && plainScore(a.Value) == plainScore(b.Value)
	})
}

// plainScore spells a component so that equal ones compare equal. Some releases write NaN as null.
func plainScore(v cjson.Value) cjson.Value {
	if v.IsNull() || v.IsNumber() && math.IsNaN(v.Float()) {
		return unscored
	}
	if v.IsNumber() && math.IsInf(v.Float(), 0) { // Evidence would make it a string
		return cjson.Float(v.Float())
	}
	canonical, _ := v.Evidence()
	return canonical.Or(v)
}

const unscored cjson.Value = "NaN"
