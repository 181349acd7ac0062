package contents

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/scores"
)

// A reading describes one list of numbers that a harness may have computed a metric from.
type reading struct {
	statistics
	doubt   string // why the harness may have had other numbers
	samples int    // how many samples, each epoch counted, gave the numbers
	// lacksCompleted is set if it leaves out more samples for their errors than the results say failed.
	lacksCompleted bool
	// hasInfinity is set if a score is infinite. Reducing it gives NaN, which the numbers leave out.
	hasInfinity bool
}

// marks say why a harness may not have counted a sample.
type marks uint8

const (
	errored marks = 1 << iota
	invalidated
)

// An epoch is a cell that has been read.
type epoch struct {
	scores.Score
	group int32 // the place of the first sample that has its id
	marks marks
	// These follow from the value. Reading that again for each reduction would miss the processor's cache.
	isUnscored bool
	isDisputed bool // Releases of the harness differ on how to count it.
}

// A columnReducer reduces one column after another, and holds the numbers of only one.
type columnReducer struct {
	samples []*Sample
	groups  []int32 // for each sample, as in an epoch; made on first use
	room    int     // how many more cells may be reduced
	// overstatesCompleted is set if the results count more samples as completed than have no error.
	overstatesCompleted bool

	// These are reused.
	epochs  []epoch
	order   []int
	scored  []scores.Score
	numbers []float64
}

func newColumnReducer(samples []*Sample, completed, room int) *columnReducer {
	withoutError := 0
	for _, s := range samples {
		if !s.Errored {
			withoutError++
		}
	}
	return &columnReducer{samples: samples, room: room, overstatesCompleted: withoutError < completed}
}

// groupSamples returns, for each sample, the place of the first that has its id. To a harness, the ids 1 and "1" are one.
func groupSamples(samples []*Sample) []int32 {
	byID := indexes(nil, len(samples))
	slices.SortFunc(byID, func(a, b int) int {
		return cmp.Or(strings.Compare(samples[a].ID.String(), samples[b].ID.String()), a-b)
	})
	groups := make([]int32, len(samples))
	first := 0
	for i, place := range byID {
		if i == 0 || samples[place].ID.String() != samples[first].ID.String() {
			first = place
		}
		groups[place] = int32(first)
	}
	return groups
}

// indexes returns 0 to n-1, in buffer if that has the room.
func indexes(buffer []int, n int) []int {
	buffer = slices.Grow(buffer[:0], n)[:n]
	for i := range buffer {
		buffer[i] = i
	}
	return buffer
}

// reduceColumn fills in the readings of a column's reductions. Harnesses differ on whether
// errored and invalidated samples count, so it adds the readings without them.
func (r *columnReducer) reduceColumn(c *column) {
	present := r.readCells(c)
	omissions := []marks{0}
	for _, omitted := range []marks{errored, invalidated, errored | invalidated} {
		if present&omitted != 0 {
			omissions = append(omissions, omitted)
		}
	}
	for _, reduction := range c.reductions {
		work := len(omissions) * len(c.cells)
		if work > r.room {
			return
		}
		r.room -= work
		reducer := scores.ReducerNamed(reduction.reducer)
		for _, omitted := range omissions {
			reduction.readings = append(reduction.readings, r.reduce(reducer, reduction.eachEpoch, omitted))
		}
	}
}

// readCells fills in r.epochs, and r.order if the column needs it. It returns the marks that any sample has.
func (r *columnReducer) readCells(c *column) (present marks) {
	if r.groups == nil && c.needsGroups() {
		r.groups = groupSamples(r.samples)
	}
	r.epochs = slices.Grow(r.epochs[:0], len(c.cells))
	r.numbers = slices.Grow(r.numbers[:0], len(c.cells))
	for _, cell := range c.cells {
		s := r.samples[cell.sample]
		value := cjson.Borrow(s.Scores[cell.start:cell.end])
		e := epoch{
			Score:      scores.Score{Value: value},
			isUnscored: value == cjson.Null || value == scores.Unscored,
			isDisputed: value == cjson.Null || value.IsObject() || value.IsArray(),
		}
		if r.groups != nil {
			e.group = r.groups[cell.sample]
		}
		if s.Errored {
			e.marks |= errored
		}
		if s.Invalidated {
			e.marks |= invalidated
		}
		r.epochs, present = append(r.epochs, e), present|e.marks
	}
	// Parsing has a loop of its own. The one above is then short enough for its cache misses to overlap.
	for i, e := range r.epochs {
		r.epochs[i].Score = scores.Read(e.Value)
	}
	if c.needsGroups() {
		r.order = indexes(r.order, len(r.epochs))
		slices.SortFunc(r.order, func(a, b int) int { return cmp.Or(int(r.epochs[a].group-r.epochs[b].group), a-b) })
	}
	return present
}

const releasesDiffer = "releases of the harness differ on how to count some of its scores"

// reduce makes one number of each sample's epochs, leaving out those with some marks.
func (r *columnReducer) reduce(reducer *scores.Reducer, eachEpoch bool, omitted marks) reading {
	result := reading{lacksCompleted: omitted&errored != 0 && r.overstatesCompleted}
	r.numbers, r.scored = r.numbers[:0], r.scored[:0]
	hasUnscored := false
	for i := range r.epochs {
		e, endsSample := &r.epochs[i], true
		if !eachEpoch {
			e = &r.epochs[r.order[i]]
			endsSample = i+1 == len(r.order) || r.epochs[r.order[i+1]].group != e.group
		}
		if e.marks&omitted == 0 {
			hasUnscored = !r.take(e, &result) || hasUnscored
		}
		if endsSample {
			r.endSample(reducer, hasUnscored, &result)
			hasUnscored = false
		}
	}
	result.statistics = statisticsOf(r.numbers)
	return result
}

// take adds an epoch to those of its sample, and reports whether it has a score.
func (r *columnReducer) take(e *epoch, result *reading) bool {
	if e.isDisputed {
		result.doubt = releasesDiffer
	}
	if e.isUnscored {
		return false
	}
	r.scored = append(r.scored, e.Score)
	result.hasInfinity = result.hasInfinity || math.IsInf(e.Number, 0)
	return true
}

// endSample reduces the epochs that have been taken.
func (r *columnReducer) endSample(reducer *scores.Reducer, hasUnscored bool, result *reading) {
	if len(r.scored) == 0 {
		return
	}
	value, certain := reducer.Reduce(r.scored)
	if !certain || hasUnscored {
		result.doubt = releasesDiffer
	}
	if !math.IsNaN(value) {
		r.numbers = append(r.numbers, value)
		result.samples += len(r.scored)
	}
	r.scored = r.scored[:0]
}
