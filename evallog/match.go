package evallog

import (
	"errors"
	"slices"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/reason"
)

// storedTimes are as the file has them. Inspect before 0.3.151 did not convert
// them to UTC, so receipts made under it hold these, and any eval id derived from them.
type storedTimes struct{ evalID, created, startedAt, completedAt string }

func (l *Log) asStored() *receipt.EvalLog {
	old := l.EvalLog
	old.EvalID, old.Created, old.StartedAt, old.CompletedAt = l.stored.evalID, l.stored.created, l.stored.startedAt, l.stored.completedAt
	if old.EvalID == "" {
		old.EvalID = deriveEvalID(old.RunID, old.TaskID, old.Created)
	}
	return &old
}

// EvalIDs returns the ids under which a receipt may know this log: its own and,
// for a log too old to store one, the one that older releases of Inspect derived.
func (l *Log) EvalIDs() []string { return slices.Compact([]string{l.EvalID, l.asStored().EvalID}) }

// Match checks that this is the log that r was issued for, and otherwise names
// what differs. It does not verify r. If r has a sample root, the log must have
// been read with its samples, and if it was read with Audit its summaries and
// reductions must agree with them. Errors carry a [reason.Code].
func (l *Log) Match(r *receipt.Receipt) error {
	if err := l.matchSigned(r); err != nil || r.Samples == nil || l.crossCheck == nil {
		return err
	}
	if err := l.crossCheck(); err != nil {
		return reason.SummaryMismatch.Errorf("%w", err)
	}
	return nil
}

func (l *Log) matchSigned(r *receipt.Receipt) error {
	err := r.Match(&l.EvalLog)
	if !errors.Is(err, reason.LogMismatch) {
		return err
	}
	old := l.asStored()
	oldErr := r.Match(old)
	underOldInspect := func(c receipt.Claim) bool { return c.EvalID() == old.EvalID && c.EvalLog().Created == old.Created }
	if oldErr == nil || old.Created != l.Created && slices.ContainsFunc(r.Logs, underOldInspect) {
		return oldErr
	}
	return err
}
