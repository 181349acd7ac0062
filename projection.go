package receipt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt/internal/cjson"
)

// withoutSecrets drops a URL's credentials and query, as in a presigned link.
// It works on the text, so that nothing else is respelled.
func withoutSecrets(location string) string {
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return location
	}
	rest, fragment, hasFragment := strings.Cut(rest, "#")
	rest, _, _ = strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		// Azure puts the container's name where others put a user's.
		azure := slices.Contains([]string{"abfs", "abfss", "az", "wasb", "wasbs"}, scheme)
		if !azure || strings.Contains(authority[:at], ":") {
			rest = rest[at+1:]
		}
	}
	if hasFragment {
		rest += "#" + fragment
	}
	return scheme + "://" + rest
}

func nullable[T any](p *T, encode func(T) cjson.Value) cjson.Value {
	if p == nil {
		return cjson.Null
	}
	return encode(*p)
}

// project writes eval_log.
func (l *EvalLog) project() cjson.Value {
	return cjson.Join(
		"eval", cjson.Join(
			"created", cjson.Quote(l.Created),
			"dataset", l.Dataset.project(),
			"eval_id", cjson.Quote(l.EvalID),
			"model", cjson.Quote(l.Model),
			"run_id", cjson.Quote(l.RunID),
			"task", cjson.Quote(l.Task),
			"task_id", cjson.Quote(l.TaskID),
			"task_version", l.TaskVersion.value(),
		),
		"log_version", cjson.Int(l.Version),
		"results", l.Results.project(),
		"stats", cjson.Join("completed_at", cjson.Quote(l.CompletedAt), "started_at", cjson.Quote(l.StartedAt)),
		"status", cjson.Quote(l.Status),
	)
}

func (d *Dataset) project() cjson.Value {
	ids := cjson.Null
	if d.SampleIDs != nil {
		ids = cjson.Array(textOrder(d.SampleIDs), func(i int32) cjson.Value { return d.SampleIDs[i].value() })
	}
	return cjson.Join(
		"location", nullable(d.Location, func(s string) cjson.Value { return cjson.Quote(withoutSecrets(s)) }),
		"name", nullable(d.Name, cjson.Quote),
		"sample_ids", ids,
		"samples", nullable(d.Samples, cjson.Int),
		"shuffled", nullable(d.Shuffled, cjson.Bool),
	)
}

func (r *Results) project() cjson.Value {
	if r == nil {
		return `{"completed_samples":null,"scores":[],"total_samples":null}`
	}
	// The reducer is no part of the order: a scorer's reducers stay as the log has them.
	scores := slices.Clone(r.Scores)
	slices.SortStableFunc(scores, func(a, b Score) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Scorer, b.Scorer))
	})
	return cjson.Join(
		"completed_samples", cjson.Int(r.CompletedSamples),
		"scores", cjson.Array(scores, Score.project),
		"total_samples", cjson.Int(r.TotalSamples),
	)
}

func (s Score) project() cjson.Value {
	metrics := make(cjson.Object, 0, len(s.Metrics))
	for name, value := range s.Metrics {
		metrics = append(metrics, cjson.Member{Key: name, Value: value.value()})
	}
	return cjson.Join(
		"metrics", metrics.Sort().Value(),
		"name", cjson.Quote(s.Name),
		"reducer", nullable(s.Reducer, cjson.Quote),
		"scorer", cjson.Quote(s.Scorer),
	)
}

// textOrder returns the indexes of ids, stably sorted by their text. It merges
// the runs that are already in order, of which ids that count up have only a few.
func textOrder(ids []Scalar) []int32 {
	// Most comparisons are settled by the first eight bytes.
	prefixes, indexes := make([]uint64, len(ids)), make([]int32, 2*len(ids))
	order, merged := indexes[:len(ids)], indexes[len(ids):]
	for i, id := range ids {
		text := id.String()
		for j := range min(len(text), 8) {
			prefixes[i] |= uint64(text[j]) << (56 - 8*j)
		}
		order[i] = int32(i)
	}
	tie := func(a, b int32) bool { return ids[a].String() < ids[b].String() }
	less := func(a, b int32) bool { return prefixes[a] < prefixes[b] || prefixes[a] == prefixes[b] && tie(a, b) }

	ends := make([]int, 0, 8)
	for i := 1; i <= len(ids); i++ {
		if i == len(ids) || less(order[i], order[i-1]) {
			ends = append(ends, i)
		}
	}
	for ; len(ends) > 1; order, merged = merged, order {
		start, kept := 0, 0
		for run := 0; run < len(ends); run += 2 {
			middle, end := ends[run], ends[min(run+1, len(ends)-1)]
			for a, b := start, middle; start < end; start++ {
				if a == middle || b < end && less(order[b], order[a]) {
					merged[start], b = order[b], b+1
				} else {
					merged[start], a = order[a], a+1
				}
			}
			ends[kept], kept = end, kept+1
		}
		ends = ends[:kept]
	}
	return order
}
