package evallog

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// A Log is one eval's results, reduced to what receipts need.
type Log struct {
	receipt.EvalLog
	// Format names the harness's layout, such as "inspect" or "plain".
	Format string

	// These are set only if the samples were read.

	// Metrics says of each metric in the results whether the samples give it.
	Metrics []contents.Outcome
	// Problem says why no audit will pass this log, even with its own receipt: it
	// lacks some of its samples, or disagrees with itself. It carries a [reason.Code].
	// Such a log can be signed, but tell whoever signs it.
	Problem error

	// Pack is set if this is no log, but a pack that stands in for one.
	Pack *OpenedPack

	tree           *contents.Tree // kept only while a pack is being written
	olderSpellings []func(*receipt.EvalLog)
	otherFiles     []string // the paths of its files, apart from the main one
}

// addContents makes the contents root, and holds the log against its own samples.
func (l *Log) addContents(read *harness.Log, keepTree bool) error {
	tree, err := read.Parts.Tree()
	if err != nil {
		return err
	}
	if keepTree {
		l.tree = tree
	}
	l.Contents = tree.Root()
	var digesting sync.WaitGroup
	digesting.Go(func() { l.Source.DatasetSHA256 = tree.DatasetSHA256() })
	var recomputeErr, crossCheckErr error
	l.Metrics, recomputeErr = tree.Recompute(&l.EvalLog)
	digesting.Wait()
	held := l.Contents.Samples
	switch {
	// Missing samples explain any other disagreement, so they are named first.
	case errors.Is(recomputeErr, reason.LogIncomplete):
		l.Problem = recomputeErr
	case l.Status == "success" && 0 < held && held < read.Counted:
		l.Problem = contents.Incomplete(held, read.Counted)
	default:
		if held > 0 && read.CrossCheck != nil {
			crossCheckErr = read.CrossCheck(l.Metrics)
		}
		if harness.IsLimit(crossCheckErr) {
			l.Contents = nil
			return crossCheckErr
		}
		l.Problem = cmp.Or(crossCheckErr, recomputeErr)
	}
	return nil
}

// spellings returns the summary as older software would have made it.
func (l *Log) spellings() []*receipt.EvalLog {
	var all []*receipt.EvalLog
	for _, respell := range l.olderSpellings {
		old := l.EvalLog
		respell(&old)
		all = append(all, &old)
	}
	return all
}

// EvalIDs returns the ids under which a receipt may know this log: its own and,
// for a log too old to store one, the one that older releases of Inspect derived.
func (l *Log) EvalIDs() []string {
	ids := []string{l.EvalID}
	for _, old := range l.spellings() {
		if !slices.Contains(ids, old.EvalID) {
			ids = append(ids, old.EvalID)
		}
	}
	return ids
}

// Match checks that this is the log that r was issued for, and that it has no
// Problem with the samples that r covers. It does not verify r, so pass the receipt
// from a verifier's result. Errors name what differs, and carry a [reason.Code].
func (l *Log) Match(r *receipt.Receipt) error {
	if r == nil {
		return errors.New("there is no receipt to match the log with; a verifier returns one only if it passes")
	}
	err := reason.LogMismatch.Errorf("the receipt does not list a log with the eval id %q", text.Short(l.EvalID))
	ids := l.EvalIDs()
	for _, c := range r.Logs {
		if r.Kind != receipt.KindTask && !slices.Contains(ids, c.EvalID()) {
			continue
		}
		err = l.Compare(c)
		if errors.Is(err, reason.LogRewritten) {
			return l.Explain(err)
		}
		if err == nil {
			return l.ProblemUnder(c)
		}
	}
	return err
}

// Explain returns the reason to give for an error of [Log.Compare]. A rewritten
// log that disagrees with itself was not merely converted, so that is named instead.
func (l *Log) Explain(err error) error {
	isContradiction := l.Problem != nil && !errors.Is(l.Problem, reason.LogIncomplete)
	if errors.Is(err, reason.LogRewritten) && isContradiction {
		return l.Problem
	}
	return err
}

// ProblemUnder returns Problem, unless the claim says nothing of the samples.
func (l *Log) ProblemUnder(c receipt.Claim) error {
	if !c.CoversSamples() {
		return nil
	}
	return l.Problem
}

// Compare is [receipt.Claim.Match], which also takes a claim that older software made of this log.
func (l *Log) Compare(c receipt.Claim) error {
	err := c.Match(&l.EvalLog)
	if !errors.Is(err, reason.LogMismatch) {
		return err
	}
	claimedTime := c.EvalLog().Created
	for _, old := range l.spellings() {
		oldErr := c.Match(old)
		// If the claim has its time as stored, this spelling's error is the one that names the real difference.
		isClaimsSpelling := claimedTime == old.Created && claimedTime != l.Created
		if isClaimsSpelling || !errors.Is(oldErr, reason.LogMismatch) {
			return oldErr
		}
	}
	return err
}

// Retries reports whether one log may be a later attempt at the same task as another.
// Inspect gives every attempt a new eval id, and keeps the task id. Its times are
// in whole seconds, so each of two quick attempts may seem to retry the other.
func Retries(later, earlier *receipt.EvalLog) bool {
	if later.TaskID == "" || later.TaskID != earlier.TaskID || later.EvalID == earlier.EvalID {
		return false
	}
	if later.Task != earlier.Task || later.PublicModel() != earlier.PublicModel() {
		return false
	}
	laterTime, _ := harness.NormalizeTime(later.Created)
	earlierTime, _ := harness.NormalizeTime(earlier.Created)
	return laterTime >= earlierTime
}
