package contents_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/contents"
	rt "github.com/inspect-receipts/receipt/internal/rig/receipttest"
	"github.com/inspect-receipts/receipt/reason"
)

func Example() {
	b := contents.NewBuilder("my-platform")
	var workers sync.WaitGroup
	for i, score := range []string{`{"exact": 1}`, `{"exact": 0}`} {
		workers.Go(func() {
			// An error also makes Tree fail, so it need not be checked here.
			_ = b.AddSample(contents.Sample{ID: receipt.Int(i), Epoch: 1, Scores: json.RawMessage(score)}, strings.NewReader("a transcript"))
		})
	}
	workers.Wait()
	b.Declare(contents.Metric{Score: "exact", Scorer: "exact", Name: "accuracy", Method: contents.Mean, From: "exact"})
	tree, err := b.Tree()
	if err != nil {
		panic(err)
	}

	log := &receipt.EvalLog{Status: "success", Contents: tree.Root(), Results: &receipt.Results{
		TotalSamples: 2, CompletedSamples: 2,
		Scores: []receipt.Score{{Name: "exact", Scorer: "exact", Metrics: map[string]receipt.Scalar{"accuracy": receipt.Float(0.99)}}},
	}}
	_, err = tree.Recompute(log)
	fmt.Println(log.Contents.Samples, err)
	// Output: 2 the log disagrees with itself: its results give exact accuracy as 0.99, but its samples give 0.5
}

func sample(id, epoch int, score string) contents.Sample {
	s := contents.Sample{ID: receipt.Int(id), Epoch: epoch, Scores: json.RawMessage(`{"s":` + score + `}`)}
	s.Item = rt.Must(contents.ItemDigest(s.ID, json.RawMessage(`"question"`), nil, json.RawMessage("null")))
	return s
}

func TestTheRootDependsOnEveryPartAndNotOnOrder(t *testing.T) {
	const n = 50
	build := func(seed uint64, change func(i int, s *contents.Sample, text *string)) *contents.Tree {
		b := contents.NewBuilder("test")
		var workers sync.WaitGroup
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(n) {
			workers.Go(func() {
				s, text := sample(i/2, 1, "1"), fmt.Sprint("text ", i)
				change(i, &s, &text)
				if i%10 == 0 {
					_ = b.AddFile(fmt.Sprint("file ", i), strings.NewReader(text))
				} else {
					_ = b.AddSample(s, strings.NewReader(text))
				}
			})
		}
		workers.Wait()
		return rt.Must(b.Tree())
	}
	same := func(int, *contents.Sample, *string) {}
	want := build(0, same)
	if got := build(1, same).Root(); *got != *want.Root() || got.Samples != 45 || got.Count != n+1 {
		t.Errorf("got %v, want %v", got, want.Root())
	}
	for name, change := range map[string]func(*contents.Sample, *string){
		"text":        func(_ *contents.Sample, text *string) { *text += "." },
		"id's type":   func(s *contents.Sample, _ *string) { s.ID = receipt.String(s.ID.String()) },
		"epoch":       func(s *contents.Sample, _ *string) { s.Epoch++ },
		"score":       func(s *contents.Sample, _ *string) { s.Scores = json.RawMessage(`{"s":1.0}`) },
		"errored":     func(s *contents.Sample, _ *string) { s.Errored = true },
		"invalidated": func(s *contents.Sample, _ *string) { s.Invalidated = true },
		"edited":      func(s *contents.Sample, _ *string) { s.Edited = true },
	} {
		got := build(0, func(i int, s *contents.Sample, text *string) {
			if i == 7 {
				change(s, text)
			}
		})
		if got.Root().Root == want.Root().Root || got.DatasetSHA256() != want.DatasetSHA256() {
			t.Errorf("a change of %s: the root is %v", name, got.Root())
		}
	}
	otherItem := build(0, func(i int, s *contents.Sample, _ *string) { s.Item[0] += byte(i / 49) })
	if otherItem.DatasetSHA256() == want.DatasetSHA256() || want.DatasetSHA256() == "" {
		t.Error("the dataset's digest misses a changed item")
	}
}

func TestATreeStaysAsItIsWhileItsBuilderGoesOn(t *testing.T) {
	b := contents.NewBuilder("test")
	add := func(n int) {
		s := sample(n, 1, "1")
		if n%2 == 0 {
			s.ID = receipt.String(fmt.Sprint(n))
		}
		_ = b.Add(contents.Part{Sample: &s})
	}
	const count = 3000
	for n := range count {
		add(n)
	}
	tree := rt.Must(b.Tree())
	want := tree.Parts()
	var building sync.WaitGroup
	var isDone atomic.Bool
	building.Go(func() {
		defer isDone.Store(true)
		for n := range 20 {
			rt.Must(b.Tree())
			if n >= 10 {
				add(count + n)
			}
		}
	})
	defer building.Wait()
	for isLast := false; !isLast; {
		isLast = isDone.Load()
		if !slices.EqualFunc(tree.Parts(), want, func(a, b contents.Part) bool { return a.Sample == b.Sample }) {
			t.Fatal("the first tree's parts have changed")
		}
	}
}

func TestACallerMayReuseItsScores(t *testing.T) {
	const count, distinct = 3000, 1500
	b := contents.NewBuilder("test")
	var buffer []byte
	for n := range count {
		buffer = fmt.Appendf(buffer[:0], `{"s": %d}`, n%distinct)
		_ = b.Add(contents.Part{Sample: &contents.Sample{ID: receipt.Int(n), Epoch: 1, Scores: buffer}})
	}
	parts := rt.Must(b.Tree()).Parts()
	if len(parts) != count {
		t.Fatalf("there are %d parts", len(parts))
	}
	for _, p := range parts {
		if want := fmt.Sprintf(`{"s":%d}`, int(p.Sample.ID.Float64())%distinct); string(p.Sample.Scores) != want {
			t.Fatalf("%v has the scores %s", p, p.Sample.Scores)
		}
	}
}

func TestNoRootIsMadeWithAPartMissing(t *testing.T) {
	empty := strings.NewReader("")
	for want, add := range map[string]func(*contents.Builder){
		"the disk failed": func(b *contents.Builder) { _ = b.AddFile("a", iotest.ErrReader(errors.New("the disk failed"))) },
		"added twice":     func(b *contents.Builder) { _ = b.AddFile("first", empty) },
		"not empty":       func(b *contents.Builder) { _ = b.AddFile("", empty) },
		"its id":          func(b *contents.Builder) { _ = b.AddSample(contents.Sample{ID: receipt.Float(1.5)}, empty) },
		"a JSON object":   func(b *contents.Builder) { _ = b.AddSample(contents.Sample{Scores: json.RawMessage("1")}, empty) },
		"is repeated":     func(b *contents.Builder) { _ = b.AddSample(sample(1, 1, `1,"s":2`), empty) },
		"mean, sum":       func(b *contents.Builder) { b.Declare(contents.Metric{Method: "median"}) },
		"which score":     func(b *contents.Builder) { b.Declare(contents.Metric{Method: contents.Mean}) },
	} {
		b := contents.NewBuilder("test")
		_ = b.AddFile("first", empty)
		add(b)
		if _, err := b.Tree(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRecompute(t *testing.T) {
	const (
		recomputed = "recomputed"
		doubtful   = "not recomputed"
	)
	for _, c := range []struct {
		epochs string // values, with | between samples; a suffix marks one as e(rrored), i(nvalidated) or h(and-edited)
		metric contents.Metric
		stated float64
		extra  int // samples that the results count, beyond those held
		want   string
	}{
		{`"C"|"I"|"P"|true|"yes"|"0.5"|"no"|2`, contents.Metric{}, 0.75, 0, recomputed},
		{`"C"|"C"|"C"|"I"`, contents.Metric{}, 0.99, 0, "results_mismatch"},
		{`"C"|"C"|"C"|"I"`, contents.Metric{}, 0.7500001, 0, "results_mismatch"},
		{`"C"|"C"|"C"|"I"`, contents.Metric{Method: contents.Stderr}, 0.25, 0, recomputed},
		{`"C"|"C"|"C"|"I"`, contents.Metric{Method: contents.Sum}, 3, 0, recomputed},
		{`1 1 1|0`, contents.Metric{}, 0.5, 0, recomputed},
		{`1 1 1|0`, contents.Metric{EachEpoch: true}, 0.75, 0, recomputed},
		{`1 0|0 0`, contents.Metric{Reducer: "max"}, 0.5, 0, recomputed},
		{`1 0 0|1 1 0`, contents.Metric{Reducer: "pass_at_2"}, 5.0 / 6, 0, recomputed},
		{`1 0|0 0`, contents.Metric{Reducer: "max"}, 1, 0, doubtful},
		{`1 0|0 0`, contents.Metric{Reducer: "mine"}, 0.25, 0, doubtful},
		{`{"a":1}|{"a":0}|NaN`, contents.Metric{Key: "a"}, 0.5, 0, recomputed},
		{`1|NaN|0`, contents.Metric{}, 0.5, 0, recomputed},
		{`1|NaN|0`, contents.Metric{}, 1, 0, "results_mismatch"},
		{`1|"NaN"`, contents.Metric{}, 0.5, 0, recomputed},
		{`1 NaN|0`, contents.Metric{}, 0, 0, doubtful},
		{`1|0e|0i`, contents.Metric{}, 0.5, 0, recomputed},
		{`1|0e|0e`, contents.Metric{}, 1, 0, doubtful},
		{`{"a":1}|{"a":0}`, contents.Metric{Key: "typo"}, 0, 0, doubtful},
		{`{"a":1}|0h`, contents.Metric{Key: "a"}, 0.5, 0, doubtful},
		{`1|1|0`, contents.Metric{}, float64(float32(2.0 / 3)), 0, doubtful},
		{`1|"inf"`, contents.Metric{}, 1, 0, doubtful},
		{`1|0e|0i`, contents.Metric{}, 0.9, 0, "results_mismatch"},
		{`1|1h`, contents.Metric{}, 0.5, 0, doubtful},
		{`1|"-1"`, contents.Metric{}, 0.5, 0, doubtful},
		{`1e17|1|-1e17`, contents.Metric{}, 0, 0, doubtful},
		{`1e12|-1e12|0|0`, contents.Metric{}, 0.99, 0, doubtful},
		{`1|1|1|-Infinity`, contents.Metric{}, 1, 0, doubtful},
		{`1|0`, contents.Metric{}, 0.5, 1, "log_incomplete"},
		{`1|0`, contents.Metric{}, 1, -1, doubtful},
	} {
		b, held := contents.NewBuilder("test"), 0
		for id, epochs := range strings.Split(c.epochs, "|") {
			for epoch, value := range strings.Fields(epochs) {
				mark := ""
				if len(value) == 2 {
					value, mark = value[:1], value[1:]
				}
				s := sample(id, epoch+1, value)
				s.Errored, s.Invalidated, s.Edited = mark == "e", mark == "i", mark == "h"
				_ = b.AddSample(s, strings.NewReader(""))
				held++
			}
		}
		m := c.metric
		m.Score, m.Scorer, m.Name, m.From = "s", "s", "m", "s"
		if m.Method == "" {
			m.Method = contents.Mean
		}
		b.Declare(m)
		score := receipt.Score{Name: "s", Scorer: "s", Reducer: &m.Reducer, Metrics: map[string]receipt.Scalar{"m": receipt.Float(c.stated)}}
		log := &receipt.EvalLog{Status: "success", Results: &receipt.Results{TotalSamples: held + c.extra, CompletedSamples: held + c.extra, Scores: []receipt.Score{score}}}
		outcomes, err := rt.Must(b.Tree()).Recompute(log)
		got := string(reason.Of(err))
		if err == nil {
			got = map[bool]string{true: recomputed, false: doubtful}[outcomes[0].Recomputed]
		}
		if got != c.want || outcomes[0].Recomputed != (outcomes[0].Why == "") {
			t.Errorf("%s under %+v: %s (%s), want %s", c.epochs, c.metric, got, outcomes[0].Why, c.want)
		}
	}
}

func TestARecomputedMetricSaysWhatItLeavesOut(t *testing.T) {
	b := contents.NewBuilder("test")
	for id, value := range []string{"1", "0", "NaN"} {
		s := sample(id, 1, value)
		s.Errored = value == "0"
		_ = b.AddSample(s, strings.NewReader(""))
	}
	b.Declare(contents.Metric{Score: "s", Scorer: "s", Name: "m", From: "s", Method: contents.Mean})
	score := receipt.Score{Name: "s", Scorer: "s", Metrics: map[string]receipt.Scalar{"m": receipt.Int(1)}}
	log := &receipt.EvalLog{Status: "success", Results: &receipt.Results{TotalSamples: 3, CompletedSamples: 2, Scores: []receipt.Score{score}}}
	if o := rt.Must(rt.Must(b.Tree()).Recompute(log))[0]; !o.Recomputed || o.Scope() != " (over 1 of 3 samples)" {
		t.Errorf("%+v", o)
	}
	log.Dataset.SampleIDs = make([]receipt.Scalar, 4)
	if o := rt.Must(rt.Must(b.Tree()).Recompute(log))[0]; o.Recomputed || !strings.Contains(o.Why, "4 selected samples") {
		t.Errorf("%+v", o)
	}
}
