package evallog

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// A reduction lists one scorer's value for each sample, reduced over epochs.
type reduction struct {
	scorer, reducer string
	entries         []reduced
}

type reduced struct {
	id    string
	value cjson.Value
}

func (v *views) readReductions(s *cjson.Stream) error {
	v.reductions = []reduction{}
	name := func(into *string) error {
		v, err := s.Value(maxHeader)
		*into = strings.Clone(v.Text())
		return err
	}
	return v.items(s, func() error {
		var r reduction
		err := s.Members(func(key string) error {
			switch key {
			case "scorer":
				return name(&r.scorer)
			case "reducer":
				return name(&r.reducer)
			case "samples":
				r.entries = nil
				return v.items(s, func() error {
					entry, _, err := s.Object(maxSample)
					id := entry.Get("sample_id")
					if id.IsString() {
						id = cjson.Value(id.Text())
					}
					r.entries = append(r.entries, reduced{string(clone(id)), clone(entry.Get("value"))})
					return err
				})
			}
			return s.Skip(maxSample)
		})
		v.reductions = append(v.reductions, r)
		return err
	})
}

// readHeader takes the reductions from where old logs keep them, unless there are others.
func (v *views) readHeader(header cjson.Object) error {
	for range header.Get("samples").Items() {
		v.inHeader = true
	}
	stored := header.Get("reductions").Or(header.Get("results").Get("sample_reductions"))
	if v.reductions != nil || stored == "" {
		return nil
	}
	return v.readReductions(cjson.NewStream(strings.NewReader(string(stored)), int64(len(stored))))
}

// An epochScore lists the values that one epoch may have had when the results
// were computed, since a score can be edited without computing them again.
type epochScore struct {
	values   []cjson.Object // as components, the present value first
	optional bool           // it may not have been counted at all
}

// maxReadings bounds the combinations of those values that are tried for one sample.
const maxReadings = 64

func checkReductions(reductions []reduction, log *receipt.EvalLog, records []record) error {
	if len(reductions) == 0 {
		return nil
	}
	complete := log.Status == "success" // other runs may not have logged all that they counted
	scorers := map[string]*scorerView{}
	view := func(name string) *scorerView {
		if scorers[name] == nil {
			scorers[name] = &scorerView{held: map[string][]epochScore{}}
		}
		return scorers[name]
	}
	for _, r := range records {
		for _, s := range r.scores {
			e := epochScore{values: []cjson.Object{components(s.value)}, optional: r.doubtful || s.history != nil}
			for _, v := range s.history {
				if v != unchanged && v != s.value {
					e.values = append(e.values, components(v))
				}
			}
			v := view(s.scorer)
			if v.held[r.id] = append(v.held[r.id], e); complete && !e.optional {
				v.counted = append(v.counted, r.id)
			}
		}
	}
	if log.Results != nil {
		for _, s := range log.Results.Scores {
			view(s.Scorer).signed = append(view(s.Scorer).signed, s)
		}
	}
	for _, r := range reductions {
		if err := r.check(view(r.scorer), complete); err != nil {
			return fmt.Errorf("for %q %w", text.Short(r.scorer), err)
		}
	}
	return nil
}

// A scorerView is what the signed parts of a log say for one scorer.
type scorerView struct {
	held    map[string][]epochScore // by sample id
	counted []string                // the ids that every reduction must list
	signed  []receipt.Score
}

func (r *reduction) check(scorer *scorerView, complete bool) error {
	var results []receipt.Score
	for _, s := range scorer.signed {
		if s.Reducer == nil && r.reducer == "" || s.Reducer != nil && *s.Reducer == r.reducer {
			results = append(results, s)
		}
	}
	if scorer.signed != nil && results == nil && r.entries != nil {
		return fmt.Errorf("name the reducer %q, which the results do not", text.Short(r.reducer))
	}
	rule, columns, listed := reducerNamed(r.reducer), map[string]*column{}, map[string]bool{}
	for _, entry := range r.entries {
		if listed[entry.id] {
			return fmt.Errorf("list sample %q twice", text.Short(entry.id))
		}
		epochs := scorer.held[entry.id]
		if listed[entry.id] = true; epochs == nil && complete {
			return fmt.Errorf("show %s for sample %q, which holds no such score", text.Short(entry.value), text.Short(entry.id))
		} else if epochs == nil || rule == nil {
			continue
		}
		if err := entry.check(rule, epochs, columns); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(scorer.counted, func(id string) bool { return !listed[id] }); i >= 0 {
		return fmt.Errorf("leave out sample %q", text.Short(scorer.counted[i]))
	}
	var problems []string
	for key, c := range columns {
		if c.doubt != nil && (r.reducer == "" || c.inconsistent || c.refutedBy(results, key)) {
			problems = append(problems, c.doubt.Error())
		}
	}
	if problems != nil {
		return errors.New(slices.Min(problems))
	}
	return nil
}

func (e reduced) check(rule *reducer, epochs []epochScore, columns map[string]*column) error {
	wrong := func() error {
		return fmt.Errorf("show %s for sample %q, which its scores do not give", text.Short(e.value), text.Short(e.id))
	}
	shown := components(e.value)
	if !slices.ContainsFunc(epochs, func(e epochScore) bool {
		return slices.ContainsFunc(e.values, func(v cjson.Object) bool {
			return slices.EqualFunc(v, shown, func(a, b cjson.Member) bool { return a.Key == b.Key })
		})
	}) {
		return wrong()
	}
	for _, m := range shown {
		if columns[m.Key] == nil {
			columns[m.Key] = &column{seen: map[string]float64{}}
		}
		c, value := columns[m.Key], plainScore(m.Value)
		all := readings(epochs, m.Key)
		best, usual := undecided, []float64{}
		for i, values := range all {
			fit, want := rule.judge(values, value)
			if i == 0 || fit < best {
				best = fit
			}
			if fit == unusual {
				usual = append(usual, want)
			}
		}
		switch best {
		case impossible:
			return wrong()
		case unusual:
			if c.doubt == nil {
				c.doubt = wrong()
			}
			c.add(all, value, usual)
		default:
			c.add(all, value, nil)
		}
	}
	return nil
}

// readings returns each set of values that may have been reduced for one component, or nil if there are too many.
func readings(epochs []epochScore, key string) [][]cjson.Value {
	all := [][]cjson.Value{nil}
	for _, e := range epochs {
		var choices []cjson.Value
		for _, v := range e.values {
			i, found := slices.BinarySearchFunc(v, key, func(m cjson.Member, key string) int { return strings.Compare(m.Key, key) })
			if choices = append(choices, unscored); found && v[i].Value == cjson.Null && key != "" {
				return nil // releases differ on whether a null in a dictionary counts as 0
			} else if found {
				choices[len(choices)-1] = plainScore(v[i].Value)
			}
		}
		if e.optional {
			choices = append(choices, "")
		}
		if len(all)*len(choices) > maxReadings {
			return nil
		}
		var next [][]cjson.Value
		for _, values := range all {
			for _, choice := range choices {
				if len(choices) > 1 {
					values = slices.Clip(values)
				}
				if choice == "" {
					next = append(next, values)
				} else {
					next = append(next, append(values, choice))
				}
			}
		}
		all = next
	}
	return slices.DeleteFunc(all, func(values []cjson.Value) bool { return len(values) == 0 })
}

// A column gathers one component over all samples. A named reducer may have been
// given its own way to turn values into numbers, which the log does not record, so
// an unusual value counts against the log only if the column rules that out.
type column struct {
	doubt          error              // the first unusual value
	seen           map[string]float64 // what each set of values was reduced to
	inconsistent   bool               // two equal sets were reduced differently
	shown, derived []float64
	shifts         []float64 // what other readings of an edited sample would add to the derived sum
}

// add takes, for an unusual value, the usual result of each reading.
func (c *column) add(readings [][]cjson.Value, value cjson.Value, usual []float64) {
	shown, _ := toFloat(value)
	derived := shown
	for i, want := range usual {
		if i == 0 {
			derived = want
		}
		c.shifts = append(c.shifts, want-derived)
	}
	if !math.IsNaN(shown) {
		c.shown = append(c.shown, shown)
	}
	if !math.IsNaN(derived) {
		c.derived = append(c.derived, derived)
	}
	if len(readings) == 1 && !slices.Contains(readings[0], unscored) {
		set := string(cjson.Array(slices.Sorted(slices.Values(readings[0])), func(v cjson.Value) cjson.Value { return v }))
		earlier, ok := c.seen[set]
		c.seen[set], c.inconsistent = shown, c.inconsistent || ok && !near(earlier, shown)
	}
}

// refutedBy reports whether a signed average is that of the derived values and not
// of those shown. Two reducers can share a name, so one result that fits is enough.
func (c *column) refutedBy(results []receipt.Score, key string) (refuted bool) {
	shown, derived := mean(c.shown), mean(c.derived)
	for _, s := range results {
		for _, name := range []string{"accuracy", "mean"} {
			metric, ok := s.Metrics[name]
			if !ok || key != "" && key != "."+s.Name {
				continue
			} else if near(metric.Float64(), shown) {
				return false
			}
			fits := func(shift float64) bool { return near(metric.Float64(), derived+shift/float64(len(c.derived))) }
			refuted = refuted || fits(0) || slices.ContainsFunc(c.shifts, fits)
		}
	}
	return refuted
}
