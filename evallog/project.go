package evallog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
)

// project applies the defaults and conversions of Inspect's loader to a log's
// header. Where that loader would coerce a value of the wrong type, as it does
// only for edited files, this refuses.
func project(header cjson.Object) (*Log, error) {
	var err error
	top := node{members: header, err: &err}
	spec, stats := top.object("eval", required), top.object("stats", "{}")
	spec.object("config", required)

	log := &Log{
		EvalLog: receipt.EvalLog{
			Version:     top.int("version", "2"),
			Status:      top.text("status", `"started"`),
			EvalID:      spec.text("eval_id", `""`),
			RunID:       spec.text("run_id", `""`),
			TaskID:      spec.text("task_id", `""`),
			Task:        spec.text("task", required),
			TaskVersion: spec.id("task_version", spec.members.Get("task_version").Or("0")),
			Model:       spec.text("model", required),
			Dataset:     projectDataset(spec.object("dataset", required)),
			Created:     spec.time("created", required),
			StartedAt:   stats.time("started_at", `""`),
			CompletedAt: stats.time("completed_at", `""`),
		},
		stored: storedTimes{
			evalID:      spec.text("eval_id", `""`),
			created:     spec.text("created", required),
			startedAt:   stats.text("started_at", `""`),
			completedAt: stats.text("completed_at", `""`),
		},
	}
	if !slices.Contains([]string{"started", "success", "cancelled", "error"}, log.Status) {
		top.fail("status", header.Get("status"), "started, success, cancelled or error")
	}
	var renamed []cjson.Value // metrics that are shown under another name than their key
	if top.has("results") {
		log.Results = projectResults(top.object("results", required), &renamed)
	}
	if err != nil {
		return nil, err
	}
	if log.EvalID == "" {
		log.EvalID = deriveEvalID(log.RunID, log.TaskID, log.Created)
	}
	log.Setup, err = digestSetup(header, renamed)
	return log, err
}

// firstScorer is the name that Inspect gives a score from before scores had names.
func (l *Log) firstScorer() string {
	if l.Results == nil || len(l.Results.Scores) == 0 {
		return unnamedScorer
	}
	return l.Results.Scores[0].Name
}

func projectDataset(n node) (d receipt.Dataset) {
	d.Name, d.Location = n.optionalText("name"), n.optionalText("location")
	if n.has("samples") {
		d.Samples = new(n.int("samples", required))
	}
	if n.has("shuffled") {
		isBool := func(v cjson.Value) bool { return v == "true" || v == "false" }
		d.Shuffled = new(n.get("shuffled", required, isBool, "true or false") == "true")
	}
	if n.has("sample_ids") {
		ids := n.list("sample_ids", required)
		d.SampleIDs = make([]receipt.Scalar, 0, min(strings.Count(string(ids), ",")+1, len(ids)/2))
		for id := range ids.Items() {
			d.SampleIDs = append(d.SampleIDs, n.id("sample_ids[]", id))
		}
	}
	return d
}

func projectResults(n node, renamed *[]cjson.Value) *receipt.Results {
	r := &receipt.Results{TotalSamples: n.int("total_samples", "0"), CompletedSamples: n.int("completed_samples", "0")}
	if n.members.Get("scorer") == "" {
		for v := range n.list("scores", "[]").Items() {
			score := n.child(fmt.Sprintf("scores[%d]", len(r.Scores)), v)
			r.Scores = append(r.Scores, projectScore(score, "scorer", score, renamed))
		}
		return r
	}

	// The oldest logs have one scorer, whose metrics may lie beside it.
	if scores := n.members.Get("scores"); scores != "" {
		n.fail("scores", scores, "absent from a log that has results.scorer")
	}
	score := n.object("scorer", required)
	holder := score
	if n.has("metrics") && len(n.object("metrics", required).members) > 0 {
		holder = n
	}
	r.Scores = []receipt.Score{projectScore(score, "name", holder, renamed)}
	return r
}

func projectScore(n node, scorerKey string, holder node, renamed *[]cjson.Value) receipt.Score {
	s := receipt.Score{
		Name:    n.text("name", required),
		Scorer:  n.text(scorerKey, required),
		Reducer: n.optionalText("reducer"),
		Metrics: map[string]receipt.Scalar{},
	}
	metrics := holder.object("metrics", "{}")
	for _, m := range metrics.members.Sort() {
		metric := metrics.child(m.Key, m.Value)
		if name := metric.text("name", required); name != m.Key || metric.has("group") {
			*renamed = append(*renamed, object(append(pick(metric.members, "group name"),
				"key", cjson.Quote(m.Key), "reducer", n.members.Get("reducer"), "score", n.members.Get("name"))...))
		}
		s.Metrics[metrics.unicode(m.Key, m.Key)] = metric.scalar("value", metric.get("value", required, cjson.Value.IsNumber, "a number"))
	}
	return s
}
