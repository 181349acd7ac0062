// Package lmeval reads the results of EleutherAI's lm-evaluation-harness, from release 0.3 to 0.4:
// one results file, and the samples files that --log_samples writes beside it.
// docs/harnesses.md is the guide, and docs/spec/harnesses.md specifies what is signed.
//
// Programs use it through the evallog package.
package lmeval

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/text"
)

// Format is the format's name in a contents root.
const Format = "lm-eval"

// headerPart names the results file among the parts, whatever it is called on disk.
const headerPart = "results.json"

// Reader is this format's entry in the evallog package's table.
var Reader = harness.Format{Name: Format, Takes: takes, Read: read, ReadSample: readSample, MayDeclare: mayDeclare}

// takes knows a result by the members that every release writes, or by two that only this harness does.
func takes(o harness.Outline) bool {
	return o["results"].IsObject() && o["versions"].IsObject() && o.Has("config") || o.Has("configs", "n-shot")
}

// role finds the samples that a result holds itself, as when a program saves what simple_evaluate returns.
func role(path []string) harness.Role {
	switch {
	case path[0] != "samples":
		return harness.InHeader
	case len(path) == 1:
		return harness.Mixed
	}
	return harness.Samples
}

func read(ctx context.Context, in *harness.Input) (*harness.Log, error) {
	const embeddedWeight = 4        // A line that waits for the header takes about as much memory as so many values.
	embedded := map[string][]line{} // by task
	keep := func(path []string, item harness.Line) error {
		if err := in.Count(harness.ListedValues, embeddedWeight+len(item.Members)); err != nil {
			return err
		}
		l, err := parseLine(item, in.CopySpan("", item.Span))
		l.detach()
		embedded[path[1]] = append(embedded[path[1]], l)
		return err
	}
	if in.NoSamples {
		keep = nil
	}
	document, err := in.Split(in.File, role, keep)
	if err != nil {
		return nil, err
	}
	if err := in.CountHeader(0, document.Header); err != nil {
		return nil, err
	}
	r, err := parseResult(document.Header)
	if err != nil {
		return nil, err
	}
	log := &harness.Log{EvalLog: r.EvalLog}
	if !in.NoSamples {
		log.Parts, log.SamplesErr = r.readParts(ctx, in, document, embedded)
		log.CrossCheck = r.crossCheck
	}
	return log, nil
}

func (r *result) readParts(ctx context.Context, in *harness.Input, document *harness.Document, embedded map[string][]line) (*contents.Builder, error) {
	if document.SamplesErr != nil {
		return nil, document.SamplesErr
	}
	for _, key := range slices.Sorted(maps.Keys(embedded)) {
		if r.byKey[key] == nil {
			return nil, fmt.Errorf("it holds samples of the task %q, which its results do not list", text.Short(key))
		}
	}
	set := newSampleSet(in, r)
	if err := set.read(ctx, embedded); err != nil {
		return nil, err
	}
	// The builder keeps any error for its tree.
	_ = set.parts.Add(harness.HeaderPart(headerPart, document.Header))
	_ = set.parts.Add(document.Rest)
	set.parts.Declare(r.declareMetrics()...)
	return set.parts, nil
}
