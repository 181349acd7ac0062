package verifier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// A LogFinding is the result for a log that could not be read or has no receipt.
type LogFinding struct {
	Name    string
	Verdict Verdict
	Err     error
}

// A matcher pairs logs with receipts by eval id.
type matcher struct {
	inputs     []Input
	latest     map[string][]*node // the receipts that speak for an eval id now
	superseded map[string][]*node
	named      []*node // receipts given one by one for a single log, which must each match it
	samples    bool    // whether any receipt has a sample root
}

// A comparison is the outcome for one log.
type comparison struct {
	path       string
	err        error // if it could not be read, or has no receipt
	unfinished bool  // and so passed over
	matches    []match
}

type match struct {
	node   *node
	evalID string
	covers []string
	err    error
}

func (v *Verifier) matchLogs(ctx context.Context, report *Report, inputs []Input, nodes []*node, path string) error {
	info, err := os.Stat(path)
	paths := []string{path}
	if err == nil && info.IsDir() {
		paths, err = evallog.Find(path)
	}
	if err != nil {
		return err
	}
	m := &matcher{inputs: inputs, latest: map[string][]*node{}, superseded: map[string][]*node{}}
	var indexed []*node
	for _, n := range nodes {
		if n == nil {
			continue
		}
		if m.samples = m.samples || n.hasRoot; info.IsDir() || n.inSet {
			indexed = append(indexed, n)
		} else {
			m.named = append(m.named, n)
		}
	}
	m.index(indexed)

	comparisons := make([]comparison, len(paths))
	parallel(ctx, len(paths), func(i int) { comparisons[i] = m.compare(ctx, paths[i], info.IsDir()) })
	if !info.IsDir() && VerdictOf(comparisons[0].err) == Unreadable {
		return comparisons[0].err
	}
	compared := record(report, comparisons, v.opts.RequireSamples)
	if info.IsDir() {
		m.noteAbsentLogs(indexed, compared)
	}
	return nil
}

// index files each receipt under its eval ids. A run receipt speaks only for logs that have no task receipt.
func (m *matcher) index(nodes []*node) {
	for _, n := range nodes {
		if n.Kind != receipt.KindTask {
			continue
		}
		if id := n.claims[0].evalID; n.superseded {
			m.superseded[id] = append(m.superseded[id], n)
		} else {
			m.latest[id] = append(m.latest[id], n)
		}
	}
	for _, n := range nodes {
		for _, c := range n.claims {
			if others := m.latest[c.evalID]; n.Kind == receipt.KindRun && (others == nil || others[0].Kind == receipt.KindRun) {
				m.latest[c.evalID] = append(others, n)
			}
		}
	}
}

func (m *matcher) compare(ctx context.Context, path string, inFolder bool) comparison {
	c := comparison{path: path}
	log, err := evallog.Read(ctx, path, evallog.Options{NoSamples: !m.samples, Audit: m.samples})
	var samplesErr error
	if errors.Is(err, evallog.ErrSamples) { // this log's receipt may cover only the summary
		samplesErr = reason.Unreadable.Errorf("%w", err)
		log, err = evallog.Read(ctx, path, evallog.Options{NoSamples: true})
	}
	if err != nil {
		if !inFolder || !errors.Is(err, evallog.ErrNotLog) {
			c.err = reason.Unreadable.Errorf("%w", err)
		}
		return c
	}
	// A log that is still being written, or was later recovered, is not yet anyone's claim.
	passOver := inFolder && !log.Finished()
	try := func(nodes []*node, id string, keepFailures bool) {
		for _, n := range nodes {
			r := match{node: n, evalID: id, err: samplesErr}
			if !n.hasRoot || samplesErr == nil {
				r.covers, r.err = m.match(n, log)
			}
			if r.err == nil || keepFailures {
				c.matches = append(c.matches, r)
			}
		}
	}
	try(m.named, log.EvalID, true)
	for _, id := range log.EvalIDs() {
		if try(m.latest[id], id, !passOver); slices.ContainsFunc(c.matches, func(r match) bool { return r.err != nil }) {
			try(m.superseded[id], id, false)
		}
	}
	if c.unfinished = c.matches == nil && passOver; c.matches == nil && !passOver {
		c.err = reason.LogWithoutReceipt.Errorf("no intact receipt has its eval id %q", text.Short(log.EvalID))
	}
	return c
}

// match reads a receipt again, which spares an audit from holding them all.
func (m *matcher) match(n *node, log *evallog.Log) (covers []string, err error) {
	data, err := m.inputs[n.index].Read()
	if err != nil {
		return nil, readError(err)
	}
	r, err := receipt.ParseUnverified(data)
	if err == nil {
		err = r.CheckIntegrity()
	}
	if err != nil && !errors.Is(err, reason.Unsigned) || r.ContentID != n.ContentID {
		return nil, reason.Unreadable.Errorf("the receipt changed while it was being checked")
	}
	covers = []string{"summary"}
	if r.Setup != nil {
		covers = append(covers, "setup")
	}
	if r.Samples != nil {
		covers = append(covers, "samples")
	}
	return covers, log.Match(r)
}

type pairing struct {
	node   *node
	evalID string
}

// record puts the comparisons in the report, and returns which receipts met a log.
func record(report *Report, comparisons []comparison, requireSamples bool) (compared map[pairing]bool) {
	compared = map[pairing]bool{} // true once a log has matched
	for _, c := range comparisons {
		for _, r := range c.matches {
			p := pairing{r.node, r.evalID}
			if compared[p] = compared[p] || r.err == nil; r.err == nil {
				r.node.Log, r.node.Covers = c.path, r.covers
			}
		}
	}
	for _, c := range comparisons {
		if c.err != nil {
			report.Logs = append(report.Logs, LogFinding{c.path, VerdictOf(c.err), c.err})
		} else if c.unfinished {
			report.Unfinished = append(report.Unfinished, c.path)
		}
		vouched := slices.ContainsFunc(c.matches, func(r match) bool { return r.err == nil })
		rooted := slices.ContainsFunc(c.matches, func(r match) bool { return r.err == nil && r.node.hasRoot })
		for _, r := range c.matches {
			// Re-scoring may leave two versions of a log, each with its own receipt. One that
			// has this receipt's summary needs a sample root to show that it is such a version.
			otherVersion := compared[pairing{r.node, r.evalID}] && (rooted || vouched && errors.Is(r.err, reason.LogMismatch))
			if r.err == nil && requireSamples && !rooted {
				r.node.worsen(errNoRoot())
			} else if r.err != nil && !otherVersion {
				r.node.Log, r.node.Covers = c.path, nil
				r.node.worsen(fmt.Errorf("it does not match %s: %w", c.path, r.err))
			}
		}
	}
	return compared
}

func (m *matcher) noteAbsentLogs(nodes []*node, compared map[pairing]bool) {
	for _, n := range nodes {
		for _, c := range n.claims {
			if _, met := compared[pairing{n, c.evalID}]; met || !slices.Contains(m.latest[c.evalID], n) {
				continue
			} else if c.success {
				n.worsen(reason.ReceiptWithoutLog.Errorf("no finished log has the eval id %q", text.Short(c.evalID)))
			} else {
				n.Note = cmp.Or(n.Note, "a failed attempt's log is absent, as after a retry")
			}
		}
	}
}

// worsen is fail, unless the receipt has already failed as badly.
func (r *Result) worsen(err error) {
	if worse(r.Verdict, VerdictOf(err)) != r.Verdict {
		r.fail(err)
	}
}
