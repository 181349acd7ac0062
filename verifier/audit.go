package verifier

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// An Input is one receipt for [Verifier.Audit].
type Input struct {
	Name string
	// Read returns the receipt's file. It is called again if a log must be matched.
	Read func() ([]byte, error)
	// Set names a collection that should be complete, such as a folder. The inputs
	// of one set are checked together as chains. One with no set is judged alone.
	Set string
}

// File returns the input for a receipt file.
func File(path string) Input {
	return Input{Name: path, Read: func() ([]byte, error) { return text.ReadFile(path, receipt.MaxSize) }}
}

// Dir returns one set of inputs: the *.receipt.json files in and below a folder,
// hidden ones aside. Finding none is an error.
func Dir(dir string) (inputs []Input, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", dir, err)
		case path != "." && d.Name()[0] == '.':
			if d.IsDir() {
				return fs.SkipDir
			}
		case d.Type()&^fs.ModeSymlink == 0 && strings.HasSuffix(path, ".receipt.json"):
			in := File(filepath.Join(dir, path))
			in.Set = dir
			inputs = append(inputs, in)
		}
		return nil
	})
	if err == nil && len(inputs) == 0 {
		err = fmt.Errorf("%s: no *.receipt.json file in this folder", dir)
	}
	return inputs, err
}

// AuditOptions add what the caller knows from outside the receipts.
type AuditOptions struct {
	// Chain demands that every receipt be in a chain. It, Heads, Count and Ordered
	// each make all the inputs one set.
	Chain bool
	// Heads are content ids, each of which must end a chain.
	Heads []string
	// Count, if not zero, is how many receipts the chains must hold. It confirms
	// an end only if there is one chain, since a second could make up the number.
	Count int
	// Ordered demands that each chain's inputs come in chain order.
	Ordered bool
	// Log is the path of a log that the receipts must match, or of a folder in
	// which logs and receipts must match both ways.
	Log string
	// KeepReceipts leaves each passing receipt's content in its [Finding].
	// Without it, memory does not depend on the size of the receipts.
	KeepReceipts bool
}

// A Finding is the result for one input.
type Finding struct {
	Name string
	Result
	// These are set if the receipt's hashes are right, whatever the verdict.
	Kind      receipt.Kind
	ContentID string
	// Standalone means that it was looked for in a chain and is linked to nothing.
	Standalone bool
	// Log is the log that it was compared with, and Covers lists what of it
	// matched: "summary", "setup" and "samples".
	Log    string
	Covers []string
	// Note says that it is superseded, or why there was no log to compare.
	Note string
}

// A Report is the outcome of an audit.
type Report struct {
	Receipts []Finding // in the order of the inputs
	Chains   []Chain
	Logs     []LogFinding // logs that no receipt accounts for
	// Unfinished lists the logs in a folder that were passed over, being still written or since recovered.
	Unfinished []string
}

// Verdict returns the verdict that speaks for the whole report: the one with
// the lowest failing exit status.
func (r *Report) Verdict() Verdict {
	v := Valid
	for i := range r.Receipts {
		v = worse(v, r.Receipts[i].Verdict)
	}
	for _, c := range r.Chains {
		v = worse(v, c.Verdict)
	}
	for _, l := range r.Logs {
		v = worse(v, l.Verdict)
	}
	return v
}

// A node is what an audit remembers of a receipt whose hashes are right.
type node struct {
	*Finding
	receipt.Link
	index      int // among the inputs
	claims     []claim
	ours       bool // of the schema in which a run's every log has a task receipt
	hasRoot    bool
	inSet      bool
	superseded bool
	concluded  bool
}

type claim struct {
	evalID, sha256 string
	success        bool
}

// Audit checks many receipts in parallel: each on its own, then as chains, then
// against their logs. An error means that the audit could not be carried out.
func (v *Verifier) Audit(ctx context.Context, inputs []Input, opts AuditOptions) (*Report, error) {
	if len(inputs) == 0 {
		return nil, reason.Unreadable.Errorf("there are no receipts to check")
	}
	oneSet := opts.Chain || opts.Ordered || opts.Count != 0 || len(opts.Heads) > 0
	report := &Report{Receipts: make([]Finding, len(inputs))}
	nodes := make([]*node, len(inputs))
	parallel(ctx, len(inputs), func(i int) {
		f := &report.Receipts[i]
		r := v.examineInput(ctx, inputs[i], f)
		if !opts.KeepReceipts {
			f.Receipt = nil
		}
		if r != nil && (oneSet || inputs[i].Set != "" || opts.Log != "") {
			nodes[i] = newNode(f, i, r, opts.Log != "")
			nodes[i].inSet = oneSet || inputs[i].Set != ""
		}
	})
	markSuperseded(nodes)

	var order []string
	sets := map[string][]*node{}
	for i, in := range inputs {
		if oneSet {
			in.Set = "all"
		}
		if _, seen := sets[in.Set]; !seen && in.Set != "" {
			order, sets[in.Set] = append(order, in.Set), nil
		}
		if nodes[i] != nil && in.Set != "" {
			sets[in.Set] = append(sets[in.Set], nodes[i])
		}
	}
	for _, set := range order {
		report.Chains = append(report.Chains, v.judgeChains(sets[set], opts)...)
	}
	for i := range report.Receipts {
		if f := &report.Receipts[i]; nodes[i] == nil || !nodes[i].concluded {
			v.conclude(&f.Result, hasCheckedAnchor(f.Anchors))
		}
	}

	var err error
	if opts.Log != "" {
		err = v.matchLogs(ctx, report, inputs, nodes, opts.Log)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, err
	}
	return report, nil
}

func (v *Verifier) examineInput(ctx context.Context, in Input, f *Finding) (hashed *receipt.Receipt) {
	f.Name = in.Name
	data, err := in.Read()
	if err != nil {
		f.fail(readError(err))
		return nil
	}
	if f.Result, hashed = v.examine(ctx, data); hashed != nil {
		f.Kind, f.ContentID = receipt.Kind(strings.Clone(string(hashed.Kind))), hashed.ContentID
	}
	return hashed
}

// newNode copies its strings, which would otherwise keep the whole receipt in memory.
func newNode(f *Finding, index int, r *receipt.Receipt, forLogs bool) *node {
	n := &node{Finding: f, index: index, ours: r.Schema == receipt.Schema, hasRoot: r.Samples != nil, Link: receipt.Link{
		Prev: strings.Clone(r.Prev), Chain: strings.Clone(r.Chain), Seq: r.Seq, Supersedes: strings.Clone(r.Supersedes),
	}}
	n.claims = make([]claim, 0, len(r.Logs))
	for _, c := range r.Logs {
		brief := claim{sha256: strings.Clone(c.SHA256)}
		if forLogs || r.Kind == receipt.KindRun {
			brief.evalID, brief.success = strings.Clone(c.EvalID()), c.Status() == "success"
		} else {
			brief.evalID = strings.Clone(r.EvalID)
		}
		n.claims = append(n.claims, brief)
	}
	return n
}

// parallel calls do for 0 to n-1 on every core, stopping early if ctx ends.
func parallel(ctx context.Context, n int, do func(i int)) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		wg.Go(func() {
			for i := next.Add(1); i <= int64(n) && ctx.Err() == nil; i = next.Add(1) {
				do(int(i - 1))
			}
		})
	}
	wg.Wait()
}
