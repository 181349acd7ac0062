package receipt

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/reason"
)

var errNotScalar = errors.New("not a number or a string")

// A Claim is a receipt's statement about one log.
type Claim struct {
	SHA256   string // eval_log_sha256
	Location string // log_location

	projection cjson.Value // eval_log, in the Python form
}

// Claim returns what a receipt for l states.
func (l *EvalLog) Claim() Claim {
	projection := l.project()
	return Claim{SHA256: hashOf(projection), Location: withoutSecrets(l.Location), projection: projection}
}

// JSON returns eval_log in the [Python] form.
func (c Claim) JSON() []byte { return []byte(c.projection) }

// EvalID returns the log's eval id, without the cost of [Claim.EvalLog].
func (c Claim) EvalID() string { return c.projection.Get("eval", "eval_id").Text() }

// Status returns the log's status, without the cost of [Claim.EvalLog].
func (c Claim) Status() string { return c.projection.Get("status").Text() }

func (c Claim) members(sha256 string) cjson.Object {
	return cjson.Pairs(
		"eval_log", c.projection,
		"eval_log_sha256", cjson.Quote(sha256),
		"log_location", cjson.QuoteOr(withoutSecrets(c.Location), cjson.Null),
	)
}

func parseClaims(kind Kind, body cjson.Object) ([]Claim, error) {
	var claims []Claim
	add := func(o cjson.Object) (err error) {
		c := Claim{SHA256: o.Get("eval_log_sha256").Text(), projection: o.Get("eval_log")}
		if !c.projection.IsObject() || !isDigest(c.SHA256) {
			return reason.Malformed.Errorf("each log needs an eval_log object and a hex eval_log_sha256")
		}
		c.Location, err = optionalText(o, "log_location")
		claims = append(claims, c)
		return err
	}
	switch logs := body.Get("logs"); {
	case kind == KindTask:
		if err := add(body); err != nil {
			return nil, err
		}
	case kind == KindRun && !logs.IsArray():
		return nil, reason.Malformed.Errorf("a run receipt needs a list of logs")
	case kind == KindRun:
		for entry := range logs.Items() {
			if err := add(entry.Object()); err != nil {
				return nil, err
			}
		}
	}
	return claims, nil
}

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

// sorted returns items in stable order, copying them only if they must move.
func sorted[T any](items []T, compare func(a, b T) int) []T {
	if slices.IsSortedFunc(items, compare) {
		return items
	}
	return slices.SortedStableFunc(slices.Values(items), compare)
}

// project writes eval_log.
func (l *EvalLog) project() cjson.Value {
	return cjson.Pairs(
		"eval", cjson.Pairs(
			"created", cjson.Quote(l.Created),
			"dataset", l.Dataset.project(),
			"eval_id", cjson.Quote(l.EvalID),
			"model", cjson.Quote(l.Model),
			"run_id", cjson.Quote(l.RunID),
			"task", cjson.Quote(l.Task),
			"task_id", cjson.Quote(l.TaskID),
			"task_version", l.TaskVersion.value(),
		).Value(),
		"log_version", cjson.Int(l.Version),
		"results", l.Results.project(),
		"stats", cjson.Pairs("completed_at", cjson.Quote(l.CompletedAt), "started_at", cjson.Quote(l.StartedAt)).Value(),
		"status", cjson.Quote(l.Status),
	).Value()
}

func (d *Dataset) project() cjson.Value {
	ids := cjson.Null
	if d.SampleIDs != nil {
		ids = cjson.Array(sorted(d.SampleIDs, func(a, b Scalar) int { return strings.Compare(a.String(), b.String()) }), Scalar.value)
	}
	return cjson.Pairs(
		"location", nullable(d.Location, func(s string) cjson.Value { return cjson.Quote(withoutSecrets(s)) }),
		"name", nullable(d.Name, cjson.Quote),
		"sample_ids", ids,
		"samples", nullable(d.Samples, cjson.Int),
		"shuffled", nullable(d.Shuffled, cjson.Bool),
	).Value()
}

func (r *Results) project() cjson.Value {
	if r == nil {
		return `{"completed_samples":null,"scores":[],"total_samples":null}`
	}
	// The reducer is no part of the order: a scorer's reducers stay as the log has them.
	scores := sorted(r.Scores, func(a, b Score) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Scorer, b.Scorer))
	})
	return cjson.Pairs(
		"completed_samples", cjson.Int(r.CompletedSamples),
		"scores", cjson.Array(scores, Score.project),
		"total_samples", cjson.Int(r.TotalSamples),
	).Value()
}

func (s Score) project() cjson.Value {
	metrics := make(cjson.Object, 0, len(s.Metrics))
	for name, value := range s.Metrics {
		metrics = append(metrics, cjson.Member{Key: name, Value: value.value()})
	}
	return cjson.Pairs(
		"metrics", metrics.Sort().Value(),
		"name", cjson.Quote(s.Name),
		"reducer", nullable(s.Reducer, cjson.Quote),
		"scorer", cjson.Quote(s.Scorer),
	).Value()
}

// EvalLog decodes the claim. Samples and Setup are on the [Receipt]. Where another
// issuer wrote a member of an unexpected type, its field is zero, except that
// such a metric is left out.
func (c Claim) EvalLog() *EvalLog {
	top := c.projection.Object()
	spec, results, stats := top.Get("eval").Object(), top.Get("results").Object(), top.Get("stats").Object()
	l := &EvalLog{
		Status:      top.Get("status").Text(),
		EvalID:      spec.Get("eval_id").Text(),
		RunID:       spec.Get("run_id").Text(),
		TaskID:      spec.Get("task_id").Text(),
		Task:        spec.Get("task").Text(),
		TaskVersion: scalar(spec.Get("task_version")),
		Model:       spec.Get("model").Text(),
		Dataset:     decodeDataset(spec.Get("dataset").Object()),
		Created:     spec.Get("created").Text(),
		StartedAt:   stats.Get("started_at").Text(),
		CompletedAt: stats.Get("completed_at").Text(),
		Location:    c.Location,
	}
	l.Version, _ = top.Get("log_version").Int()
	r := &Results{}
	for score := range results.Get("scores").Items() {
		r.Scores = append(r.Scores, decodeScore(score.Object()))
	}
	r.TotalSamples, _ = results.Get("total_samples").Int()
	r.CompletedSamples, _ = results.Get("completed_samples").Int()
	if r.Scores != nil || !results.Get("total_samples").IsNull() {
		l.Results = r
	}
	return l
}

func textOrNil(v cjson.Value) *string {
	if !v.IsString() {
		return nil
	}
	return new(v.Text())
}

func decodeDataset(o cjson.Object) Dataset {
	d := Dataset{Name: textOrNil(o.Get("name")), Location: textOrNil(o.Get("location"))}
	if n, ok := o.Get("samples").Int(); ok {
		d.Samples = &n
	}
	if v := o.Get("shuffled"); v == "true" || v == "false" {
		d.Shuffled = new(v == "true")
	}
	if ids := o.Get("sample_ids"); ids.IsArray() {
		d.SampleIDs = []Scalar{}
		for id := range ids.Items() {
			d.SampleIDs = append(d.SampleIDs, scalar(id))
		}
	}
	return d
}

func decodeScore(o cjson.Object) Score {
	s := Score{Name: o.Get("name").Text(), Scorer: o.Get("scorer").Text(), Reducer: textOrNil(o.Get("reducer")), Metrics: map[string]Scalar{}}
	for name, value := range o.Get("metrics").Members() {
		if value.IsNumber() || value.IsString() {
			s.Metrics[name] = scalar(value)
		}
	}
	return s
}
