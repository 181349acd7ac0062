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
	path    string
	err     error // if it could not be read, or has no receipt
	matches []match
	earlier bool // it is what a superseded receipt was issued for
}

type match struct {
	node   *node
	evalID string
	covers []string
	err    error
}

func matchLogs(ctx context.Context, inputs []Input, nodes []*node, path string, oneSet bool) ([]LogFinding, error) {
	info, err := os.Stat(path)
	paths := []string{path}
	if err == nil && info.IsDir() {
		paths, err = evallog.Find(path)
	}
	if err != nil {
		return nil, err
	}
	m := &matcher{inputs: inputs, latest: map[string][]*node{}, superseded: map[string][]*node{}}
	var indexed []*node
	for i, n := range nodes {
		if n == nil {
			continue
		}
		if m.samples = m.samples || n.hasRoot; info.IsDir() || oneSet || inputs[i].Set != "" {
			indexed = append(indexed, n)
		} else {
			m.named = append(m.named, n)
		}
	}
	m.index(indexed)

	comparisons := make([]comparison, len(paths))
	parallel(ctx, len(paths), func(i int) { comparisons[i] = m.compare(ctx, paths[i], info.IsDir()) })
	if !info.IsDir() && VerdictOf(comparisons[0].err) == Unreadable {
		return nil, comparisons[0].err
	}
	findings, compared := apply(comparisons)
	if info.IsDir() {
		m.noteAbsentLogs(indexed, compared)
	}
	return findings, nil
}

// index files each receipt under its eval ids. A run receipt speaks only for logs that have no task receipt.
func (m *matcher) index(nodes []*node) {
	successors := map[string][]*node{}
	for _, n := range nodes {
		if n.Kind == receipt.KindTask && n.Supersedes != "" {
			successors[n.Supersedes] = append(successors[n.Supersedes], n)
		}
	}
	for _, n := range nodes {
		if n.Kind != receipt.KindTask {
			continue
		}
		if id := n.claims[0].evalID; slices.ContainsFunc(successors[n.ContentID], n.isReplacedBy) {
			m.superseded[id], n.Note = append(m.superseded[id], n), "superseded by a later receipt"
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

// isReplacedBy reports whether a receipt that names n as superseded has the right
// to: it is for the same eval, and is by the same issuer if n's is known.
func (n *node) isReplacedBy(later *node) bool {
	shared := func(issuer string) bool { return slices.Contains(later.issuers, issuer) }
	return later.claims[0].evalID == n.claims[0].evalID && (n.issuers == nil || slices.ContainsFunc(n.issuers, shared))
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
	try := func(n *node, id string) match {
		if n.hasRoot && samplesErr != nil {
			return match{n, id, nil, samplesErr}
		}
		covers, err := m.match(n, log)
		return match{n, id, covers, err}
	}
	for _, n := range m.named {
		c.matches = append(c.matches, try(n, log.EvalID))
	}
	for _, id := range log.EvalIDs() {
		for _, n := range m.latest[id] {
			if result := try(n, id); result.err == nil || !passOver {
				c.matches = append(c.matches, result)
			}
		}
		if slices.ContainsFunc(c.matches, func(r match) bool { return r.err != nil }) {
			c.earlier = c.earlier || slices.ContainsFunc(m.superseded[id], func(n *node) bool { return try(n, id).err == nil })
		}
	}
	if c.matches == nil && !passOver {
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

// apply records the comparisons in the findings, and returns which receipts met a log.
func apply(comparisons []comparison) (findings []LogFinding, compared map[pairing]bool) {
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
			findings = append(findings, LogFinding{c.path, VerdictOf(c.err), c.err})
		}
		for _, r := range c.matches {
			// Re-scoring may leave the earlier log beside the new one. Alone, it is a rollback.
			if r.err != nil && (!c.earlier || !compared[pairing{r.node, r.evalID}]) {
				r.node.Log, r.node.Covers = c.path, nil
				r.node.worsen(fmt.Errorf("it does not match %s: %w", c.path, r.err))
			}
		}
	}
	return findings, compared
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
