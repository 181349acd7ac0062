package contents

import (
	"errors"
	"slices"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/scores"
)

// These bound the work that a log can ask for.
const (
	// maxReducers is how often one column is reduced.
	maxReducers = 64
	// All columns together may have leastRoom cells reduced, or roomPerCell times as many as they hold.
	leastRoom   = 1 << 25
	roomPerCell = 4
)

// A columnKey is a [Metric]'s From and Key.
type columnKey struct{ from, key string }

// A column is one score of every sample that has it.
type column struct {
	cells []cell
	// elsewhere counts the samples that lack this scorer, and have another that some metric reads.
	elsewhere int
	// reductions are those that the metrics ask for. Several usually share one.
	reductions []*reduction
}

// A cell is where a value lies in the scores of a sample. There can be millions, so it is kept small.
type cell struct{ sample, start, end int32 }

// A reduction is a column under one reducer.
type reduction struct {
	reducer   string
	eachEpoch bool
	readings  []reading // nil if there was no room for the work
}

func (c *column) find(m Metric) *reduction {
	for _, r := range c.reductions {
		if r.reducer == m.Reducer && r.eachEpoch == m.EachEpoch {
			return r
		}
	}
	return nil
}

// readingsFor returns the lists of numbers that a metric may have been computed from. The first counts every sample.
func (c *column) readingsFor(m Metric) ([]reading, error) {
	if scores.ReducerNamed(m.Reducer) == nil {
		return nil, errors.New("its reducer is not a standard one")
	}
	r := c.find(m)
	if r == nil || r.readings == nil {
		return nil, errors.New("its score has too many reducers")
	}
	return r.readings, nil
}

// reduceColumns reads every column that a metric needs, and reduces it in each way that one does.
func reduceColumns(outcomes []Outcome, samples []*Sample, completed int) map[columnKey]*column {
	columns := map[columnKey]*column{}
	var inOrder []*column
	for _, o := range outcomes {
		if o.Method == "" {
			continue
		}
		c := columns[columnKey{o.From, o.Key}]
		if c == nil {
			c = &column{}
			columns[columnKey{o.From, o.Key}], inOrder = c, append(inOrder, c)
		}
		if c.find(o.Metric) == nil && len(c.reductions) < maxReducers && scores.ReducerNamed(o.Reducer) != nil {
			c.reductions = append(c.reductions, &reduction{reducer: o.Reducer, eachEpoch: o.EachEpoch})
		}
	}
	if len(columns) == 0 {
		return nil
	}
	cells := gatherCells(columns, samples)
	r := newColumnReducer(samples, completed, max(leastRoom, roomPerCell*cells))
	for _, c := range inOrder {
		r.reduceColumn(c)
		c.cells = nil
	}
	return columns
}

// A scorer is the columns that are read from one member of the samples' scores.
type scorer struct {
	whole   *column
	byKey   map[string]*column
	holders int // how many samples have the member
}

// gatherCells fills the columns in one pass over the samples, and returns how many cells they got.
func gatherCells(columns map[columnKey]*column, samples []*Sample) (cells int) {
	// A column most often has a cell for each sample, but all together cannot have more than the scores have room for.
	const shortestMember = int64(len(`"a":0,`))
	var size int64
	for _, s := range samples {
		size += int64(len(s.Scores))
	}
	likely := min(int64(len(samples)), size/shortestMember/int64(len(columns)))

	scorers := map[string]*scorer{}
	for key, c := range columns {
		if scorers[key.from] == nil {
			scorers[key.from] = &scorer{}
		}
		scorers[key.from].add(key.key, c)
		c.cells = make([]cell, 0, likely)
	}
	readSamples := 0
	for i, s := range samples {
		all := cjson.Borrow(s.Scores)
		add := func(c *column, value cjson.Value) {
			if c != nil {
				start := all.OffsetOf(value)
				c.cells = append(c.cells, cell{int32(i), int32(start), int32(start + len(value))})
				cells++
			}
		}
		hasReadScore := false
		for from, value := range all.Members() {
			scorer := scorers[from]
			if scorer == nil {
				continue
			}
			hasReadScore = true
			scorer.holders++
			add(scorer.whole, value)
			for key, member := range value.Members() {
				add(scorer.byKey[key], member)
			}
		}
		if hasReadScore {
			readSamples++
		}
	}
	for key, c := range columns {
		c.elsewhere = readSamples - scorers[key.from].holders
	}
	return cells
}

func (s *scorer) add(key string, c *column) {
	if key == "" {
		s.whole = c
		return
	}
	if s.byKey == nil {
		s.byKey = map[string]*column{}
	}
	s.byKey[key] = c
}

// needsGroups reports whether any reduction puts a sample's epochs together.
func (c *column) needsGroups() bool {
	return slices.ContainsFunc(c.reductions, func(r *reduction) bool { return !r.eachEpoch })
}
