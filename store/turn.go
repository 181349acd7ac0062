package store

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/did"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
	"github.com/inspect-receipts/receipt/signer"
)

// A turn decides and signs what a chain needs, while other writers wait.
type turn struct {
	*Recorder
	chain      Chain
	id         string
	keyFailure *atomic.Pointer[error] // once set, the key is asked nothing more

	issued  []*receipt.Receipt
	entries int
}

// take returns the receipts to append. What goes wrong with one step is left in
// its entries, so that the signatures made before it are not thrown away.
func (t *turn) take(ctx context.Context, steps []*step) ([]*receipt.Receipt, error) {
	for _, s := range steps {
		fail([]*step{s}, nil) // forget an earlier attempt
		settle := t.settleLog
		if s.entries[0].Log == nil {
			settle = t.settleRun
		}
		if err := settle(ctx, s); err != nil {
			return nil, err
		}
		t.entries += len(s.entries)
	}
	return t.issued, nil
}

// settleLog gives each version of a log a receipt, and leaves one of them the latest.
func (t *turn) settleLog(ctx context.Context, s *step) error {
	evalID := s.entries[0].Log.EvalID
	history, err := t.chain.Eval(ctx, evalID)
	if err = cmp.Or(err, checkIntact(history...)); err != nil {
		return err
	}
	history = t.withIssued(history, func(r *receipt.Receipt) bool { return r.Kind == receipt.KindTask && r.EvalID == evalID })
	issue := func(e *Entry) {
		t.issue(e, func(link receipt.Link) (*receipt.Receipt, error) {
			if len(history) > 0 {
				link.Supersedes = history[len(history)-1].ContentID
			}
			return t.issuer.Task(ctx, e.Log, link)
		})
		if e.Receipt != nil {
			history = append(history, e.Receipt)
		}
	}

	for _, e := range s.entries {
		for _, r := range history {
			if covers(r, e.Log) {
				e.Receipt = r
			}
		}
		if e.Receipt == nil {
			issue(e)
		}
	}
	if slices.ContainsFunc(s.entries, func(e *Entry) bool { return e.New || e.Err != nil }) {
		return nil
	}
	// Every version has been seen before. If none is the latest, the log has gone back to an earlier state.
	latest, current := history[len(history)-1], s.entries[len(s.entries)-1]
	for _, e := range s.entries {
		if e.Receipt != latest {
			continue
		} else if t.issuedByUs(latest) && samePlace(latest.Logs[0].Location, e.Log) {
			return nil
		} else if current.Receipt != latest {
			current = e
		}
	}
	issue(current)
	return nil
}

// covers reports whether r vouches for the content of log. A log that was read
// without its samples does not contradict a sample root, so the root is not given up.
func covers(r *receipt.Receipt, log *receipt.EvalLog) bool {
	return r.Logs[0].SHA256 == log.Claim().SHA256 && reflect.DeepEqual(r.Setup, log.Setup) &&
		(log.Samples == nil || reflect.DeepEqual(r.Samples, log.Samples))
}

// samePlace also takes a downloaded log, known by its name alone, for the one at a recorded URL.
func samePlace(recorded string, log *receipt.EvalLog) bool {
	return recorded == log.Claim().Location || strings.HasSuffix(recorded, "/"+log.Location)
}

func (t *turn) settleRun(ctx context.Context, s *step) error {
	e := s.entries[0]
	if slices.ContainsFunc(s.tasks, func(task *Entry) bool { return task.Err != nil }) {
		e.Err = ErrLeftOpen
		return nil
	}
	receipts, err := t.chain.Run(ctx, e.RunID)
	if err = cmp.Or(err, checkIntact(receipts...)); err != nil {
		return err
	}
	receipts = t.withIssued(receipts, func(r *receipt.Receipt) bool { return r.RunID == e.RunID })

	run, place := receipt.Run{ID: e.RunID}, map[string]int{}
	var tasks []*receipt.Receipt
	for _, r := range receipts {
		if r.Kind != receipt.KindTask {
			run.Exception = r.Exception
		} else if i, superseded := place[r.EvalID]; superseded {
			tasks[i] = r
		} else {
			place[r.EvalID], tasks = len(tasks), append(tasks, r)
		}
	}
	run.Exception = cmp.Or(s.exception, run.Exception)
	if len(receipts) > 0 {
		if last := receipts[len(receipts)-1]; last.Kind == receipt.KindRun && last.Exception == run.Exception && t.issuedByUs(last) {
			e.Receipt = last
			return nil
		}
	}
	for _, r := range tasks {
		if run.Logs = append(run.Logs, r.Logs[0]); !t.mayRepeat(r) {
			e.Err = cmp.Or(mayExtend(t.issuer, t.chain.Head()), fmt.Errorf("%w, that of %s", ErrOtherKey, text.Short(cmp.Or(r.Logs[0].Location, r.EvalID))))
			return nil
		}
	}
	t.issue(e, func(link receipt.Link) (*receipt.Receipt, error) { return t.issuer.Run(ctx, run, link) })
	return nil
}

// mayRepeat reports whether a task receipt's claim can go under our signature. That of
// a failed attempt with no scores always can: Inspect deletes its log, and it gains a forger nothing.
func (t *turn) mayRepeat(r *receipt.Receipt) bool {
	signed := func(key ed25519.PublicKey) bool { return r.PublicKey.Equal(key) }
	if signed(t.issuer.PublicKey()) || slices.ContainsFunc(t.opts.FormerKeys, signed) {
		return true
	}
	log := r.Logs[0].EvalLog()
	return log.Status != "success" && (log.Results == nil || len(log.Results.Scores) == 0)
}

// withIssued adds the wanted receipts of this turn, which the store has yet to see.
func (t *turn) withIssued(stored []*receipt.Receipt, want func(*receipt.Receipt) bool) []*receipt.Receipt {
	for _, r := range t.issued {
		if want(r) {
			stored = append(stored, r)
		}
	}
	return stored
}

func (t *turn) issuedByUs(r *receipt.Receipt) bool {
	return r.PublicKey.Equal(t.issuer.PublicKey()) && r.KeyID == t.issuer.KeyID()
}

// issue fills in e with the receipt that sign makes for the end of the chain.
func (t *turn) issue(e *Entry, sign func(receipt.Link) (*receipt.Receipt, error)) {
	e.Receipt = nil
	link := receipt.Link{Chain: t.id}
	if failure := t.keyFailure.Load(); failure != nil {
		e.Err = *failure
	} else if len(t.issued) > 0 {
		link = t.issued[len(t.issued)-1].Next()
	} else if head := t.chain.Head(); head != nil {
		link, e.Err = head.Next(), mayExtend(t.issuer, head)
	}
	if e.Err != nil {
		return
	}
	r, err := sign(link)
	if e.Receipt, e.New, e.Err = r, err == nil, err; err == nil {
		t.issued = append(t.issued, r)
	} else if reason.Of(err) == "" && !errors.Is(err, signer.ErrTooLarge) { // no fault of this log's
		t.keyFailure.CompareAndSwap(nil, &err)
	}
}

// mayExtend refuses what could not be undone: a receipt never leaves its chain.
func mayExtend(issuer *receipt.Issuer, head *receipt.Receipt) error {
	if head == nil {
		return nil
	}
	chain, ours, theirs := text.Short(head.Chain), did.Of(issuer.KeyID()), did.Of(head.KeyID)
	published := func(id string) bool { return id != "" && !strings.HasPrefix(id, "did:key:") }
	switch key := issuer.PublicKey(); {
	case key == nil && head.PublicKey != nil:
		return fmt.Errorf("%w %q: it is signed, and no key is configured", ErrIssuer, chain)
	case key != nil && head.PublicKey == nil:
		return fmt.Errorf("%w %q: it holds UNSIGNED receipts, so it can never verify; sign into another store", ErrIssuer, chain)
	case published(ours) && published(theirs) && ours != theirs && !key.Equal(head.PublicKey):
		return fmt.Errorf("%w %q: it is %s's, and the key is %s's", ErrIssuer, chain, text.Short(theirs), ours)
	}
	return checkIntact(head)
}

// checkIntact keeps an edit made in the store from being copied under a fresh signature.
func checkIntact(receipts ...*receipt.Receipt) error {
	for _, r := range receipts {
		if err := r.CheckIntegrity(); err != nil && !errors.Is(err, reason.Unsigned) {
			return fmt.Errorf("number %d of the chain %q is damaged: %w", r.Seq, text.Short(r.Chain), err)
		}
	}
	return nil
}
