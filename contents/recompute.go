package contents

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/scores"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// methods are those that can be recomputed.
var methods = [...]Method{Mean, Sum, Stderr}

// Apply returns what the method gives for one value or more, and NaN if it is no known method.
func (m Method) Apply(values []float64) float64 {
	switch m {
	case Mean:
		return scores.Mean(values)
	case Sum:
		return scores.Sum(values)
	case Stderr:
		return scores.StandardError(values)
	}
	return math.NaN()
}

// statistics are all that any metric needs of a list of numbers, however many metrics read it.
type statistics struct {
	count   int
	largest float64 // in magnitude
	results [len(methods)]float64
}

func statisticsOf(values []float64) statistics {
	s := statistics{count: len(values)}
	for _, v := range values {
		s.largest = max(s.largest, math.Abs(v))
	}
	for i, m := range methods {
		s.results[i] = m.Apply(values)
	}
	return s
}

func (s statistics) of(m Method) float64 {
	if i := slices.Index(methods[:], m); i >= 0 {
		return s.results[i]
	}
	return math.NaN()
}

// An Outcome says whether one metric of a log's results follows from its samples.
type Outcome struct {
	Metric
	Value      receipt.Scalar // as the results state it
	Recomputed bool           // The samples give Value.
	// Over is how many samples a recomputed value counts, and Of how many it might. The rest
	// are absent, have no such score, or are errored or invalidated.
	Over, Of int
	Why      string // why it was not recomputed
}

// Label names the metric for a person, as in "match accuracy" or "match (max) accuracy".
func (o Outcome) Label() string {
	score := receipt.Score{Name: o.Score}
	if o.Reducer != "" {
		score.Reducer = &o.Reducer
	}
	return text.Short(score.Label() + " " + o.Name)
}

// Scope says if a recomputed metric leaves out samples, as in " (over 8 of 10 samples)". Otherwise it is "".
func (o Outcome) Scope() string {
	if !o.Recomputed || o.Over >= o.Of {
		return ""
	}
	return fmt.Sprintf(" (over %d of %s)", o.Over, text.Count(o.Of, "sample"))
}

// Recompute holds a log's results against the tree's samples, and returns an
// outcome for every metric in the results.
//
// The error is a [reason.LogIncomplete] if the tree has some but not all of the samples
// that a successful eval counts. It is a [reason.ResultsMismatch] if the samples contradict a
// metric. A metric that differs for a reason that may be innocent is only not recomputed.
func (t *Tree) Recompute(log *receipt.EvalLog) ([]Outcome, error) {
	samples := make([]*Sample, len(t.samples))
	for i, s := range t.samples {
		samples[i] = &s.Sample
	}
	return recompute(log, t.metrics, samples)
}

func samplesOf(parts []Part) []*Sample {
	samples := make([]*Sample, len(parts))
	for i, p := range parts {
		samples[i] = p.Sample
	}
	return samples
}

// withoutScores is recompute for a pack that holds back the scores of its samples.
func withoutScores(log *receipt.EvalLog, held int) ([]Outcome, error) {
	if log.Results == nil {
		return nil, nil
	}
	outcomes := listOutcomes(log.Results, nil)
	for i := range outcomes {
		outcomes[i].Why = "the pack holds back the scores"
	}
	return outcomes, checkComplete(log, held)
}

func checkComplete(log *receipt.EvalLog, held int) error {
	counted := log.Results.CompletedSamples
	if log.Status == "success" && 0 < held && held < counted {
		return Incomplete(held, counted)
	}
	return nil
}

// countDistinct counts a sample once, however often it is repeated. The samples are in order.
func countDistinct(samples []*Sample) int {
	count := 0
	for i, s := range samples {
		if i == 0 || samples[i-1].Compare(s) != 0 {
			count++
		}
	}
	return count
}

func recompute(log *receipt.EvalLog, metrics []Metric, samples []*Sample) (outcomes []Outcome, err error) {
	if log.Results == nil {
		return nil, nil
	}
	held, counted := len(samples), log.Results.CompletedSamples
	err = checkComplete(log, held)
	// A doubt is a reason why an honest log's samples might not give its results.
	var doubt string
	switch {
	case log.Status != "success":
		doubt = "the eval did not succeed, so it may have counted other samples"
	case held > log.Results.TotalSamples:
		doubt = "the log holds more samples than its results count"
	case slices.ContainsFunc(samples, func(s *Sample) bool { return s.Edited }):
		doubt = "a score was edited, perhaps after the results were computed"
	}
	selected := len(log.Dataset.SampleIDs)

	outcomes = listOutcomes(log.Results, metrics)
	columns := reduceColumns(outcomes, samples, counted)
	for i := range outcomes {
		o := &outcomes[i]
		switch {
		case held == 0:
			o.Why = "the log holds no samples"
		case held < counted:
			o.Why = "the log does not hold every sample"
		case o.Method == "":
			o.Why = "the log does not show that it is a standard metric"
		default:
			c := columns[columnKey{o.From, o.Key}]
			o.Of = max(held, log.Results.TotalSamples)
			if o.EachEpoch { // Such a log may have several tasks, each with samples of its own.
				o.Of -= c.elsewhere
			}
			err = cmp.Or(err, o.recompute(c, doubt))
		}
		// The scores give the value, but they may be only the best of those that were selected.
		if o.Recomputed && selected > max(held, log.Results.TotalSamples) {
			o.Recomputed, o.Why = false, fmt.Sprintf("the log lists %d selected samples, and holds %d", selected, held)
		}
	}
	return outcomes, err
}

// Incomplete returns the error for a log that holds fewer samples than its results count.
func Incomplete(held, counted int) error {
	return reason.LogIncomplete.Errorf("the log holds %d of the %d samples that its results count; some were removed, or two shared an id", held, counted)
}

// listOutcomes pairs each metric in the results with its declaration, if it has one.
func listOutcomes(results *receipt.Results, metrics []Metric) []Outcome {
	identity := func(m Metric) [4]string { return [4]string{m.Score, m.Scorer, m.Reducer, m.Name} }
	declared := make(map[[4]string]*Metric, len(metrics))
	for i, m := range metrics {
		declared[identity(m)] = &metrics[i]
	}
	var outcomes []Outcome
	for _, score := range results.Scores {
		for _, name := range slices.Sorted(maps.Keys(score.Metrics)) {
			m := Metric{Score: score.Name, Scorer: score.Scorer, Name: name}
			if score.Reducer != nil {
				m.Reducer = *score.Reducer
			}
			if declaration := declared[identity(m)]; declaration != nil {
				m = *declaration
			}
			outcomes = append(outcomes, Outcome{Metric: m, Value: score.Metrics[name]})
		}
	}
	if !slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Headline }) {
		for i := range outcomes {
			outcomes[i].Headline = true
		}
	}
	return outcomes
}

// recompute fills in o, and returns an error if the samples contradict it beyond doubt.
func (o *Outcome) recompute(c *column, doubt string) error {
	readings, err := c.readingsFor(o.Metric)
	if err != nil {
		o.Why = err.Error()
		return nil //nolint:nilerr // A metric that cannot be recomputed contradicts nothing.
	}
	for _, r := range readings {
		if o.isGivenBy(r.statistics) && !r.hasInfinity && !r.lacksCompleted {
			o.Recomputed, o.Over = true, r.samples
			return nil
		}
		doubt = cmp.Or(doubt, r.doubt)
		switch {
		case !o.agreesWith(r.statistics):
		case r.lacksCompleted:
			doubt = "the results leave out errored samples that they count as completed"
		case r.count == 0:
			doubt = "no sample that counts has that score"
		default:
			doubt = cmp.Or(doubt, "rounding could explain that")
		}
	}
	if o.Reducer != "" {
		doubt = cmp.Or(doubt, "a log does not record the arguments of its reducer")
	}
	if math.IsNaN(o.Value.Float64()) {
		doubt = cmp.Or(doubt, "old releases of a harness let one unscored sample spoil a metric")
	}
	o.Why = fmt.Sprintf("the samples give %s", receipt.Float(readings[0].of(o.Method)))
	if doubt != "" {
		o.Why += ", but " + doubt
		return nil
	}
	return o.contradiction("its samples", readings[0].of(o.Method))
}

// Contradiction returns the error for a metric that values do not give. where says what holds them.
func (o Outcome) Contradiction(where string, values []float64) error {
	return o.contradiction(where, o.Method.Apply(values))
}

func (o Outcome) contradiction(where string, given float64) error {
	return reason.ResultsMismatch.Errorf("the log disagrees with itself: its results give %s as %s, but %s give %s",
		o.Label(), text.Short(o.Value.String()), where, receipt.Float(given))
}

// isGivenBy reports whether the metric's method makes its stated value of some numbers.
func (o Outcome) isGivenBy(s statistics) bool {
	return s.count > 0 && scores.Near(o.Value.Float64(), s.of(o.Method))
}

// AgreesWith reports whether a harness could have made the stated value of values. It
// allows for rounding in proportion to the largest, since a log does not record the
// order in which they were added.
func (o Outcome) AgreesWith(values []float64) bool { return o.agreesWith(statisticsOf(values)) }

func (o Outcome) agreesWith(s statistics) bool {
	stated := o.Value.Float64()
	if s.count == 0 { // Harnesses write either when there was nothing to compute from.
		return stated == 0 || math.IsNaN(stated)
	}
	difference := math.Abs(stated - s.of(o.Method))
	const singleTolerance = 1e-5 // NumPy adds up float32 scores as float32.
	isSingle := float64(float32(stated)) == stated
	return o.isGivenBy(s) || difference <= scores.Tolerance*s.largest || isSingle && difference <= singleTolerance*s.largest
}
