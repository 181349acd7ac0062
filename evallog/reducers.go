package evallog

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/inspect-receipts/receipt/internal/cjson"
)

// A fit says how well a reduced value agrees with a sample's scores. Lower is better.
type fit int

const (
	agrees     fit = iota
	undecided      // releases of Inspect differ on these values
	unusual        // not what the reducer gives with its default arguments
	impossible     // not what it gives with any
)

// A reducer is one of Inspect's own.
type reducer struct {
	// compute is nil for one that goes by how often each value occurs.
	compute  func([]float64) float64
	picks    bool // its result is one of the values
	strict   bool // and that must be more than half of them
	skipsNaN bool // its result does not depend on how many epochs went unscored
}

// reducerNamed returns nil for a reducer that is not Inspect's. No name means the mean.
func reducerNamed(name string) *reducer {
	switch name {
	case "", "mean":
		return &reducer{compute: mean, skipsNaN: true}
	case "median":
		return &reducer{compute: median}
	case "max":
		return &reducer{compute: slices.Max[[]float64], picks: true}
	case "min":
		return &reducer{compute: slices.Min[[]float64], picks: true}
	case "mode", "majority":
		return &reducer{picks: true, strict: name == "majority"}
	}
	cut := strings.LastIndexByte(name, '_')
	k, err := strconv.Atoi(name[cut+1:])
	if cut < 0 || err != nil || k < 1 || !slices.Contains([]string{"at_least", "pass_at", "pass_k"}, name[:cut]) {
		return nil
	}
	return &reducer{compute: func(values []float64) float64 {
		n, correct := len(values), 0
		for _, v := range values {
			if v >= 1 {
				correct++
			}
		}
		switch {
		case name[:cut] == "at_least" && correct >= k:
			return 1
		case name[:cut] == "at_least":
			return 0
		case n < k:
			return math.NaN()
		case name[:cut] == "pass_at":
			return 1 - allFrom(n-correct, n, k)
		}
		return allFrom(correct, n, k)
	}}
}

// allFrom is the chance that k draws from n all come from a given few.
func allFrom(few, n, k int) float64 {
	p := 1.0
	for i := range k {
		p *= float64(max(few-i, 0)) / float64(n-i)
	}
	return p
}

// judge also returns the usual result, where shown is not that.
func (r *reducer) judge(epochs []cjson.Value, shown cjson.Value) (fit, float64) {
	values := slices.DeleteFunc(slices.Clone(epochs), func(v cjson.Value) bool { return v == unscored })
	gaps := len(values) < len(epochs)
	switch {
	case gaps && shown == unscored: // old releases let one NaN spoil the result
		return agrees, 0
	case r.picks && shown != unscored && !slices.Contains(values, shown):
		return impossible, 0
	case gaps && !r.skipsNaN:
		return undecided, 0
	case r.compute == nil:
		return r.judgeCount(values, shown), 0
	}
	numbers := make([]float64, len(values))
	for i, v := range values {
		var certain bool
		if numbers[i], certain = toFloat(v); !certain {
			return undecided, 0
		}
	}
	want := r.compute(numbers)
	got, _ := toFloat(shown)
	switch {
	case math.IsNaN(want) && len(values) > 0: // too few epochs, for which old releases gave a number
		return undecided, 0
	case near(got, want) && (shown.IsNumber() || slices.Contains(values, shown)):
		return agrees, 0
	}
	return unusual, want
}

func (r *reducer) judgeCount(values []cjson.Value, shown cjson.Value) fit {
	asPython := func(v cjson.Value) cjson.Value { // to which true is 1
		return map[cjson.Value]cjson.Value{"true": "1", "false": "0"}[v].Or(v)
	}
	counts, most := map[cjson.Value]int{}, 0
	for _, v := range values {
		counts[asPython(v)]++
		most = max(most, counts[asPython(v)])
	}
	if noWinner := r.strict && 2*most <= len(values); noWinner && shown == unscored || !noWinner && counts[asPython(shown)] == most {
		return agrees
	}
	return impossible
}

// toFloat is Inspect's default reading of a score. certain is false where its releases differ.
func toFloat(v cjson.Value) (f float64, certain bool) {
	if v.IsNumber() {
		return v.Float(), !math.IsInf(v.Float(), 0)
	}
	s := strings.ToLower(v.Text())
	switch {
	case v == `"C"`, v == "true", s == "yes", s == "true":
		return 1, true
	case v == `"P"`:
		return 0.5, true
	case !strings.ContainsFunc(s, unicode.IsNumber):
		return 0, true
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil && strings.Trim(s, "0123456789.") == ""
}

// mean sums without rounding, as Python's does, so that large values may cancel.
func mean(values []float64) float64 {
	if len(values) == 0 || slices.ContainsFunc(values, func(v float64) bool { return math.IsInf(v, 0) }) {
		return math.NaN()
	}
	sum, term := new(big.Float).SetPrec(2200), new(big.Float) // enough bits for any sum of floats
	for _, v := range values {
		sum.Add(sum, term.SetFloat64(v))
	}
	f, _ := new(big.Float).SetPrec(53).Quo(sum, term.SetFloat64(float64(len(values)))).Float64()
	return f
}

func median(values []float64) float64 {
	slices.Sort(values)
	return mean(values[(len(values)-1)/2 : len(values)/2+1])
}

func near(a, b float64) bool {
	return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= 1e-9*max(1, min(math.Abs(a), math.Abs(b)))
}
