package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/scores"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// views are the copies of scores that Inspect shows without opening a sample. An
// issuer could sign copies that differ from the samples, and a converted log's
// are not signed at all, so they are held against the samples.
type views struct {
	in *harness.Input
	// likely is about how many entries a list will have, or 0.
	likely int

	summaries  []listedSample
	listsAll   bool // summaries is the final list, not the journal of a run in progress.
	reductions []reduction

	mu         sync.Mutex
	unreadable []string // what was wrong with those that did not parse
}

// A listedSample is one entry of the summaries.
type listedSample struct {
	key    sampleKey
	scores cjson.Value // an object of scorers' values, or "" once it has been matched with its sample
}

// A reduction lists one scorer's value for each sample, reduced over epochs.
type reduction struct {
	scorer, reducer string
	entries         []reducedScore
}

type reducedScore struct {
	id    string
	value cjson.Value
}

// noteUnreadable keeps what was wrong with a view, for the cross-check. It returns an error that
// is only a limit, since that says nothing against the log.
func (v *views) noteUnreadable(err error, prefix string) error {
	if err == nil || harness.IsLimit(err) {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unreadable = append(v.unreadable, prefix+err.Error())
	return nil
}

// items walks a list, for which null may stand.
func (v *views) items(s *cjson.Stream, item func() error) error {
	if c, err := s.Peek(); err != nil || c == 'n' {
		return s.Skip(harness.MaxSample)
	}
	return s.Items(func() error {
		if err := v.in.Count(harness.ListedValues, 1); err != nil {
			return err
		}
		return item()
	})
}

func (v *views) readSummaries(s *cjson.Stream) error {
	if v.summaries == nil && v.listsAll {
		v.summaries = make([]listedSample, 0, v.likely)
	}
	var stored cjson.Object
	return v.items(s, func() error {
		defer s.Forget() // A summary is a member of its own, so nothing else is held of the stream.
		summary, _, err := s.Object(harness.MaxSample)
		if err != nil {
			return err
		}
		sample, err := identifySample(summary)
		if err != nil {
			return err
		}
		var ok bool
		if stored, ok = summary.Get("scores").AppendMembers(stored[:0], cjson.MaxMembers); !ok {
			return cjson.ErrMembers
		}
		key, values := keyOf(&sample), scoreValues(stored.Sort()).Value()
		v.summaries = append(v.summaries, listedSample{key, values})
		return v.in.CountScores(harness.ListedValues, key.id, values)
	})
}

func (v *views) readReductions(s *cjson.Stream) error {
	v.reductions = []reduction{}
	likely := v.likely
	readName := func(name *string) error {
		value, err := s.Value(harness.MaxHeader)
		*name = strings.Clone(value.Text())
		return cmp.Or(err, v.in.Count(harness.KeptBytes, len(value)))
	}
	return v.items(s, func() error {
		if len(v.reductions) == scores.MaxMetrics {
			return &harness.LimitError{What: "200,000 reductions"}
		}
		var r reduction
		err := s.Members(func(key string) error {
			switch key {
			case "scorer":
				return readName(&r.scorer)
			case "reducer":
				return readName(&r.reducer)
			case "samples":
				r.entries = make([]reducedScore, 0, likely)
				err := v.items(s, func() error { return v.readEntry(s, &r) })
				likely = len(r.entries)
				return err
			}
			return s.Skip(harness.MaxSample)
		})
		v.reductions = append(v.reductions, r)
		return err
	})
}

func (v *views) readEntry(s *cjson.Stream, r *reduction) error {
	entry, _, err := s.Object(harness.MaxSample)
	if err != nil {
		return err
	}
	id, value := string(entry.Get("sample_id")), entry.Get("value")
	if entry.Get("sample_id").IsString() {
		id = entry.Get("sample_id").Text()
	}
	if err := v.in.CountScores(harness.ListedValues, id, value); err != nil {
		return err
	}
	r.entries = append(r.entries, reducedScore{strings.Clone(id), value.Clone()})
	return nil
}

// reductionsIn returns the reductions that an old log keeps in its header.
func reductionsIn(header cjson.Object) cjson.Value {
	return header.Get("reductions").Or(header.Get("results").Get("sample_reductions"))
}

// readFromHeader takes the reductions from the header, unless there are others.
func (v *views) readFromHeader(header cjson.Object) error {
	if v.reductions != nil {
		return nil
	}
	stored := reductionsIn(header)
	if stored == "" {
		return nil
	}
	return v.noteUnreadable(v.readReductions(cjson.StreamOf(string(stored))), "")
}

// crossCheck describes the first place where a view shows what the samples do not hold. The records are in leaf order.
func (l *log) crossCheck(summary *receipt.EvalLog, records []*record) error {
	disagrees := func(format string, args ...any) error {
		return reason.SummaryMismatch.Errorf("the log disagrees with itself: "+format, args...)
	}
	v := &l.views
	if len(v.unreadable) > 0 {
		return disagrees("its summaries or reductions cannot be read: %s", slices.Min(v.unreadable))
	}
	// Inspect would show these to someone who reads only the header.
	if hasItems(l.header.Get("samples")) {
		return disagrees("header.json holds samples, which Inspect never puts there")
	}
	for _, r := range records {
		if r.misfiled != "" {
			return disagrees("%s holds %v, which is stored under another sample's name", text.Short(r.misfiled), keyOf(&r.Sample))
		}
	}
	var summariesErr error
	var checking sync.WaitGroup
	checking.Go(func() { summariesErr = v.checkSummaries(records) })
	err := v.checkReductions(summary, records)
	checking.Wait()
	if summariesErr != nil {
		return disagrees("its summaries %w", summariesErr)
	}
	if err != nil && !harness.IsLimit(err) {
		return disagrees("its reductions %w", err)
	}
	return err
}

// checkSummaries lets go of the summaries.
func (v *views) checkSummaries(records []*record) error {
	listed := v.summaries
	v.summaries = nil
	// A sample that ran again is listed again, and the later entry counts.
	slices.SortStableFunc(listed, func(a, b listedSample) int { return a.key.compare(b.key) })
	for i := len(listed) - 1; i > 0; i-- {
		if listed[i-1].key == listed[i].key {
			listed[i-1] = listed[i]
		}
	}
	listed = slices.CompactFunc(listed, func(a, b listedSample) bool { return a.key == b.key })

	for _, r := range records {
		key, held := keyOf(&r.Sample), cjson.Borrow(r.Scores)
		i, isListed := slices.BinarySearchFunc(listed, key, func(l listedSample, key sampleKey) int { return l.key.compare(key) })
		isListed = isListed && listed[i].scores != ""
		switch {
		case !isListed && v.listsAll:
			return fmt.Errorf("leave out %v", key)
		case !isListed:
			continue
		case !sameScores(listed[i].scores, held):
			return fmt.Errorf("show %s for %v, which holds %s", text.Short(listed[i].scores), key, text.Short(held))
		}
		listed[i].scores = ""
	}
	for _, l := range listed {
		// The journal may list a sample that has only begun.
		if l.scores != "" && (v.listsAll || l.scores != "{}") {
			return fmt.Errorf("list %v, which is not in the log", l.key)
		}
	}
	return nil
}

// sameScores compares two objects of scorers' values, which are in key order.
func sameScores(a, b cjson.Value) bool {
	sameComponent := func(a, b cjson.Member) bool {
		return a.Key == b.Key && scores.Normal(a.Value) == scores.Normal(b.Value)
	}
	sameScore := func(a, b cjson.Member) bool {
		return a.Key == b.Key && slices.EqualFunc(components(a.Value), components(b.Value), sameComponent)
	}
	return a == b || slices.EqualFunc(a.Object(), b.Object(), sameScore)
}

// components splits a score's value into what is reduced separately, in key order: a
// dictionary's values under ".key", a list's under "[index]", and any other value under "".
func components(v cjson.Value) cjson.Object { return appendComponents(nil, v) }

func appendComponents(o cjson.Object, v cjson.Value) cjson.Object {
	if !v.IsObject() && !v.IsArray() {
		return append(o, cjson.Member{Value: cmp.Or(v, cjson.Null)})
	}
	start := len(o)
	for key, member := range v.Members() {
		o = append(o, cjson.Member{Key: "." + key, Value: member})
	}
	for item := range v.Items() {
		o = append(o, cjson.Member{Key: "[" + strconv.Itoa(len(o)-start) + "]", Value: item})
	}
	return o[:start+len(o[start:].Sort())]
}
