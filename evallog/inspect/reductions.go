package inspect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/keysort"
	"github.com/inspect-receipts/receipt/internal/scores"
	"github.com/inspect-receipts/receipt/internal/text"
)

// maxReadings bounds the combinations of edited values that are tried for one sample.
const maxReadings = 64

// A scorerScores is what a log's samples and results say for one scorer.
type scorerScores struct {
	name    string
	cells   []cell // in the order of their samples' ids
	results []receipt.Score
}

// A cell is the score of one epoch of a sample.
type cell struct {
	*record
	value cjson.Value
}

// An epochScore lists the values that one epoch may have had when the results
// were computed, since a score can be edited without computing them again.
type epochScore struct {
	values   []cjson.Object // as components, with the present value first
	optional bool           // It may not have been counted at all.
}

// checkReductions describes the first reduced value that the samples do not give.
func (v *views) checkReductions(log *receipt.EvalLog, records []*record) error {
	if len(v.reductions) == 0 {
		return nil
	}
	scorers := map[string]*scorerScores{}
	for _, r := range v.reductions {
		scorers[r.scorer] = &scorerScores{name: r.scorer, cells: make([]cell, 0, len(r.entries))}
	}
	byID := slices.Clone(records)
	keysort.Sort(byID, func(r *record) keysort.Key { return keysort.Key{Text: r.ID.String()} })
	for _, r := range byID {
		for name, value := range cjson.Borrow(r.Scores).Members() {
			if scorer := scorers[name]; scorer != nil {
				scorer.cells = append(scorer.cells, cell{r, value})
			}
		}
	}
	if log.Results != nil {
		for _, result := range log.Results.Scores {
			if scorer := scorers[result.Scorer]; scorer != nil {
				scorer.results = append(scorer.results, result)
			}
		}
	}
	// An eval that did not succeed may not have logged every sample that it counted.
	complete := log.Status == "success"
	var buffer epochBuffer
	for _, r := range v.reductions {
		err := r.check(v.in, scorers[r.scorer], complete, &buffer)
		if harness.IsLimit(err) {
			return err
		}
		if err != nil {
			return fmt.Errorf("for %q %w", text.Short(r.scorer), err)
		}
	}
	return nil
}

// find returns the range of the cells that belong to a sample.
func (s *scorerScores) find(id string) (start, end int) {
	start, _ = slices.BinarySearchFunc(s.cells, id, func(c cell, id string) int { return strings.Compare(c.ID.String(), id) })
	end = start
	for end < len(s.cells) && s.cells[end].ID.String() == id {
		end++
	}
	return start, end
}

// isOptional reports whether a cell may not have been counted.
func (s *scorerScores) isOptional(c cell) bool {
	return c.Errored || c.Invalidated || c.history[s.name] != nil
}

// An epochBuffer holds the epochs of one sample at a time.
type epochBuffer struct {
	epochs     []epochScore
	values     []cjson.Object
	components cjson.Object
}

// fill returns what some cells hold, and about how many values were read for that.
func (b *epochBuffer) fill(s *scorerScores, cells []cell) (epochs []epochScore, work int) {
	b.epochs = slices.Grow(b.epochs[:0], len(cells))
	b.values = slices.Grow(b.values[:0], len(cells))
	b.components = slices.Grow(b.components[:0], len(cells))
	add := func(v cjson.Value) {
		start := len(b.components)
		b.components = appendComponents(b.components, v)
		b.values, work = append(b.values, b.components[start:]), work+workFor(v)
	}
	for _, c := range cells {
		start := len(b.values)
		add(c.value)
		for _, earlier := range c.history[s.name] {
			work++
			if earlier != unchanged && earlier != c.value {
				add(earlier)
			}
		}
		b.epochs = append(b.epochs, epochScore{values: b.values[start:], optional: s.isOptional(c)})
	}
	return b.epochs, work
}

// workFor counts a long value as several.
func workFor(v cjson.Value) int {
	const bytesPerValue = 64
	return v.Count(scores.MaxValues) + len(v)/bytesPerValue
}

func (r *reduction) check(in *harness.Input, scorer *scorerScores, complete bool, buffer *epochBuffer) error {
	if err := in.Count(harness.ReducedValues, len(scorer.results)+len(scorer.cells)); err != nil {
		return err
	}
	results := slices.DeleteFunc(slices.Clone(scorer.results), func(s receipt.Score) bool { return identify(s).Reducer != r.reducer })
	if len(scorer.results) > 0 && len(results) == 0 && len(r.entries) > 0 {
		return fmt.Errorf("name the reducer %q, which the results do not", text.Short(r.reducer))
	}

	reducer := scores.ReducerNamed(r.reducer) // It is nil for the task's own, whose values cannot be derived.
	columns := map[string]*column{}
	listed := make([]bool, len(scorer.cells))
	strays := map[string]bool{} // the ids that are listed, and have no cell
	for _, entry := range r.entries {
		start, end := scorer.find(entry.id)
		if strays[entry.id] || start < end && listed[start] {
			return fmt.Errorf("list sample %q twice", text.Short(entry.id))
		}
		for i := start; i < end; i++ {
			listed[i] = true
		}
		if start == end && complete {
			return fmt.Errorf("show %s for sample %q, which holds no such score", text.Short(entry.value), text.Short(entry.id))
		}
		if start == end {
			strays[entry.id] = true
		}
		if start == end || reducer == nil {
			continue
		}
		epochs, work := buffer.fill(scorer, scorer.cells[start:end])
		if err := in.Count(harness.ReducedValues, work); err != nil {
			return err
		}
		if err := entry.check(in, reducer, epochs, columns); err != nil {
			return err
		}
	}
	for i, c := range scorer.cells {
		if !listed[i] && complete && !scorer.isOptional(c) {
			return fmt.Errorf("leave out sample %q", text.Short(c.ID.String()))
		}
	}

	// The unnamed reducer takes no arguments, so nothing excuses an unusual value from it.
	var problems []string
	for key, c := range columns {
		if c.firstUnusual != nil && (r.reducer == "" || c.rulesOutOwnConversion(results, key)) {
			problems = append(problems, c.firstUnusual.Error())
		}
	}
	if problems != nil {
		return errors.New(slices.Min(problems))
	}
	return nil
}

func (e reducedScore) errNotGiven() error {
	return fmt.Errorf("show %s for sample %q, which its scores do not give", text.Short(e.value), text.Short(e.id))
}

// check refuses a value that the reducer cannot give, and adds the others to their columns.
func (e reducedScore) check(in *harness.Input, reducer *scores.Reducer, epochs []epochScore, columns map[string]*column) error {
	shown := components(e.value)
	if !anyHasShape(epochs, shown) {
		return e.errNotGiven()
	}
	for _, component := range shown {
		value, all := scores.Normal(component.Value), readings(epochs, component.Key)
		if err := in.Count(harness.ReducedValues, max(len(all), 1)*len(epochs)); err != nil {
			return err
		}
		fit, usual := bestFit(reducer, all, value)
		if fit == scores.Impossible {
			return e.errNotGiven()
		}
		c := columns[component.Key]
		if c == nil {
			c = &column{reducedTo: map[cjson.Value]float64{}}
			columns[component.Key] = c
		}
		if fit == scores.Unusual && c.firstUnusual == nil {
			c.firstUnusual = e.errNotGiven()
		}
		c.add(all, value, usual)
	}
	return nil
}

// anyHasShape reports whether some value of some epoch has just the components that are shown.
func anyHasShape(epochs []epochScore, shown cjson.Object) bool {
	sameKey := func(a, b cjson.Member) bool { return a.Key == b.Key }
	for _, epoch := range epochs {
		for _, value := range epoch.values {
			if slices.EqualFunc(value, shown, sameKey) {
				return true
			}
		}
	}
	return false
}

// bestFit judges a value under every reading. If it is unusual at best, the usual results come too.
func bestFit(reducer *scores.Reducer, all [][]cjson.Value, value cjson.Value) (best scores.Fit, usual []float64) {
	if len(all) == 0 {
		return scores.Undecided, nil
	}
	best = scores.Impossible
	for _, values := range all {
		fit, result := reducer.Judge(values, value)
		best = min(best, fit)
		if fit == scores.Unusual {
			usual = append(usual, result)
		}
	}
	if best != scores.Unusual {
		return best, nil
	}
	return best, usual
}

// readings returns each list of values that may have been reduced for one component.
// It returns none if there are too many, or if releases of Inspect differ on them.
func readings(epochs []epochScore, key string) [][]cjson.Value {
	all := [][]cjson.Value{make([]cjson.Value, 0, len(epochs))}
	buffer := make([]cjson.Value, 0, 1)
	for _, epoch := range epochs {
		choices, ok := epoch.appendChoices(buffer, key)
		if !ok {
			return nil
		}
		if len(choices) == 1 && !epoch.optional {
			for i := range all {
				all[i] = append(all[i], choices[0])
			}
			continue
		}
		var next [][]cjson.Value
		for _, values := range all {
			for _, choice := range choices {
				next = append(next, append(slices.Clip(values), choice))
			}
			if epoch.optional {
				next = append(next, values)
			}
			if len(next) > maxReadings {
				return nil
			}
		}
		all = next
	}
	return slices.DeleteFunc(all, func(values []cjson.Value) bool { return len(values) == 0 })
}

// appendChoices appends the values that one component of the epoch has had.
func (e epochScore) appendChoices(choices []cjson.Value, key string) (_ []cjson.Value, ok bool) {
	for _, value := range e.values {
		i, found := slices.BinarySearchFunc(value, key, func(m cjson.Member, key string) int { return strings.Compare(m.Key, key) })
		switch {
		case !found:
			choices = append(choices, scores.Unscored)
		case key != "" && value[i].Value == cjson.Null: // Releases differ on whether this counts as 0.
			return nil, false
		default:
			choices = append(choices, scores.Normal(value[i].Value))
		}
	}
	return choices, true
}
