package lmeval

import (
	"maps"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/scores"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

const stderrSuffix = "_stderr"

// meanByDefault are the harness's own metrics that it averages unless a task says otherwise.
var meanByDefault = []string{"acc", "acc_bytes", "acc_mutual_info", "acc_norm", "exact_match"}

// A metricKey is a key of the results, such as "acc,none", in its two parts.
type metricKey struct{ metric, filter string }

// A tally sums up a task's samples.
type tally struct {
	held     int                // lines
	heldHash string             // what they give for task_hashes
	values   map[metricKey]*int // how many lines have a value of each metric
	hasOther map[string]bool    // Some line has that metric as neither a number nor a boolean.
}

// count keeps none of the line's text. Assigning to a map stores the key again, so each entry is assigned only once, under a copy.
func (t *tally) count(l line, filter string) {
	if t.held == 0 {
		t.values, t.hasOther = map[metricKey]*int{}, map[string]bool{}
	}
	t.held++
	for _, m := range l.values {
		count := t.values[metricKey{m.Key, filter}]
		if count == nil {
			count = new(int)
			t.values[metricKey{strings.Clone(m.Key), filter}] = count
		}
		*count++
	}
	for _, name := range l.others {
		if !t.hasOther[name] {
			t.hasOther[strings.Clone(name)] = true
		}
	}
}

// means returns the metrics that the task's configuration shows to be means, and whose values are all in the leaves.
func (t *task) means() map[string]bool {
	means := map[string]bool{}
	for entry := range t.config.Get("metric_list").Items() {
		name, aggregation := entry.Get("metric").Text(), entry.Get("aggregation")
		isMean := aggregation.Text() == "mean" || aggregation == "" && slices.Contains(meanByDefault, name)
		means[name] = isMean && name != "" && !t.hasOther[name] && !t.isGroup
	}
	return means
}

// A pool adds up what the tasks of a group state for one metric, each weighted by its number of values.
type pool struct {
	sum, weight float64
	hasOther    bool // The metric is not a mean in every task.
}

// declareMetrics says which values follow from the samples, once those have been read.
func (r *result) declareMetrics() (declared []contents.Metric) {
	means, pools := map[*task]map[string]bool{}, map[*task]map[string]pool{}
	for _, t := range r.tasks {
		means[t], pools[t] = t.means(), map[string]pool{}
	}
	for _, t := range r.tasks {
		if !t.isGroup {
			t.addToPools(pools, means[t])
		}
	}
	for _, t := range r.tasks {
		for _, key := range slices.Sorted(maps.Keys(t.metrics)) {
			m := t.declare(key, means[t], pools[t][key])
			if m.Method != "" || m.Headline {
				declared = append(declared, m)
			}
		}
	}
	return declared
}

func (t *task) addToPools(pools map[*task]map[string]pool, means map[string]bool) {
	for key, value := range t.metrics {
		metric, filter, _ := cutFilter(key)
		var weight float64
		if count := t.values[metricKey{metric, filter}]; count != nil {
			weight = float64(*count)
		}
		for _, group := range t.groups {
			p := pools[group][key]
			pools[group][key] = pool{p.sum + weight*value.Float64(), p.weight + weight, p.hasOther || !means[metric]}
		}
	}
}

func mayDeclare(m contents.Metric) bool {
	metric, filter, _ := cutFilter(m.Name)
	isMean := m.Method == contents.Mean && m.Key == metric
	isStderr := m.Method == contents.Stderr && m.Key+stderrSuffix == metric
	return m.From == column(m.Score, filter) && (isMean || isStderr)
}

func (t *task) declare(key string, means map[string]bool, p pool) contents.Metric {
	metric, filter, hasFilter := cutFilter(key)
	averaged, isStderr := strings.CutSuffix(metric, stderrSuffix)
	m := contents.Metric{Score: t.name, Scorer: t.name, Name: key, Headline: !isStderr && len(t.groups) == 0}
	// A result does not record how a group is aggregated, so only its value can show that it is the mean over all lines.
	isPooled := p.weight > 0 && !p.hasOther && scores.Near(t.metrics[key].Float64(), p.sum/p.weight)
	switch {
	case !hasFilter:
		return m
	case means[metric] || isPooled:
		m.Method, m.Key = contents.Mean, metric
	case isStderr && means[averaged]:
		m.Method, m.Key = contents.Stderr, averaged
	default:
		return m
	}
	m.From, m.EachEpoch = column(t.name, filter), true
	return m
}

// crossCheck holds each task's lines against its count and its hash.
func (r *result) crossCheck([]contents.Outcome) error {
	for _, t := range r.tasks {
		if t.held == 0 && (t.isGroup || t.config == "") { // Release 0.4.1 does not list its groups, but has no configuration for them.
			continue
		}
		if t.held < t.counted || t.held == 0 {
			return reason.LogIncomplete.Errorf("the log holds samples, but lacks some or all of those of the task %q", text.Short(t.name))
		}
		if t.counted >= 0 && t.held > t.counted {
			return harness.CheckSurplus(t.held, t.counted)
		}
		if t.hash != "" && t.hash != t.heldHash {
			return reason.ResultsMismatch.Errorf("the log disagrees with itself: the samples of the task %q do not give its entry in task_hashes, so lines were replaced or reordered", text.Short(t.name))
		}
	}
	return nil
}
