package verifier

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/moment"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// A Chain is the result for one chain of receipts. An expected head or count
// that fails and belongs to no one chain has a Chain of length 0 to itself.
type Chain struct {
	ID     string // a run id or ledger:<name>; empty if only prev links it
	Length int
	Head   string // content id of the last receipt; note it to confirm the end next time
	// Confirmed means that the caller's head or count fixes the end. A chain that
	// passes without it ends in a run receipt, which does not rule out later ones.
	Confirmed bool
	Verdict   Verdict
	Err       error // nil for VALID and INTACT
}

// A sequence is the receipts of one chain, in order as far as they have one.
type sequence struct {
	nodes []*node
	fault error // in the links
}

func (s sequence) last() *node { return s.nodes[len(s.nodes)-1] }

func (v *Verifier) judgeChains(nodes []*node, opts AuditOptions) (chains []Chain) {
	numbered, rest := groupByID(nodes)
	linked, alone := groupByPrev(rest)
	sequences := append(numbered, linked...)
	// A lone receipt is a chain only if the caller expects one, and can never pad another's count.
	counted, seen := opts.Count != 0 && len(sequences) == 0, map[string]*node{}
	for _, n := range alone {
		if counted || slices.Contains(opts.Heads, n.ContentID) {
			s := sequence{nodes: []*node{n}}
			if twin := seen[n.ContentID]; twin != nil {
				s.fault = rivals(twin, n)
			}
			sequences, seen[n.ContentID] = append(sequences, s), n
			continue
		}
		if n.Standalone = true; opts.Chain && n.Err == nil {
			n.fail(reason.ChainStandalone.Errorf("the receipt passes alone, but is linked to nothing"))
		}
	}

	unmet := checkExpectations(sequences, opts)
	for _, s := range sequences {
		c := Chain{ID: s.last().Chain, Length: len(s.nodes), Head: s.last().ContentID}
		broken := cmp.Or(checkIssuers(s.nodes), checkRuns(s), checkOrder(s, opts.Ordered))
		if s.fault != nil && (broken == nil || VerdictOf(s.fault) == Invalid) {
			broken = s.fault
		}
		if len(sequences) == 1 && VerdictOf(broken) != Invalid {
			broken, unmet = cmp.Or(unmet, broken), nil
		}
		if VerdictOf(broken) != Invalid {
			v.carryAnchorsBack(s.nodes)
		}
		c.Confirmed = broken == nil && (slices.Contains(opts.Heads, c.Head) || opts.Count != 0 && len(sequences) == 1)
		c.Verdict, c.Err = summarize(s, cmp.Or(broken, checkEnd(s, c.Confirmed)))
		chains = append(chains, c)
	}
	if unmet != nil {
		chains = append(chains, Chain{Verdict: Invalid, Err: unmet})
	}
	return chains
}

// groupByID makes a sequence of the receipts of each chain id, and returns those that have none.
func groupByID(nodes []*node) (sequences []sequence, rest []*node) {
	at := map[string]int{}
	for _, n := range nodes {
		if n.Chain == "" {
			rest = append(rest, n)
			continue
		}
		if _, ok := at[n.Chain]; !ok {
			at[n.Chain], sequences = len(sequences), append(sequences, sequence{})
		}
		sequences[at[n.Chain]].nodes = append(sequences[at[n.Chain]].nodes, n)
	}
	for i, s := range sequences {
		slices.SortStableFunc(s.nodes, func(a, b *node) int { return cmp.Compare(a.Seq, b.Seq) })
		sequences[i].fault = checkNumbers(s.nodes)
	}
	return sequences, rest
}

func checkNumbers(nodes []*node) error {
	if first := nodes[0]; first.Seq != 0 || first.Prev != "" {
		return reason.ChainGap.Errorf("the start is missing: the earliest receipt, %s, is number %d and follows %s", first.Name, first.Seq, text.Short(cmp.Or(first.Prev, "nothing")))
	}
	for i, n := range nodes[1:] {
		switch before := nodes[i]; {
		case n.Seq == before.Seq:
			return rivals(before, n)
		case n.Seq != before.Seq+1:
			return reason.ChainGap.Errorf("number %d is missing, between %s and %s", before.Seq+1, before.Name, n.Name)
		case n.Prev != before.ContentID:
			return reason.ChainFork.Errorf("%s does not follow %s, which has the number before it", n.Name, before.Name)
		}
	}
	return nil
}

// rivals is the fault of two receipts in one place.
func rivals(a, b *node) error {
	if a.ContentID == b.ContentID {
		return reason.ChainDuplicate.Errorf("%s and %s are the same receipt", a.Name, b.Name)
	}
	return reason.ChainFork.Errorf("it forks: %s and %s claim the same place", a.Name, b.Name)
}

// groupByPrev follows prev alone, as the Python package's chains need. Content
// ids are hashes that have been checked, so there are no cycles.
func groupByPrev(nodes []*node) (sequences []sequence, alone []*node) {
	copies, followers := map[string][]*node{}, map[string][]*node{}
	for _, n := range nodes {
		copies[n.ContentID] = append(copies[n.ContentID], n)
		if n.Prev != "" {
			followers[n.Prev] = append(followers[n.Prev], n)
		}
	}
	for _, n := range nodes {
		var s sequence
		switch {
		case n.Prev == "" && followers[n.ContentID] == nil:
			alone = append(alone, n)
			continue
		case n.Prev == "":
			s.nodes = copies[n.ContentID]
		case copies[n.Prev] == nil:
			s.nodes = followers[n.Prev]
			s.fault = reason.ChainUnlinked.Errorf("%s follows %s, which is not here", n.Name, text.Short(n.Prev))
		}
		if len(s.nodes) == 0 || s.nodes[0] != n {
			continue // not the first of its chain
		}
		s.nodes = slices.Clone(s.nodes)
		place := s.nodes
		for i := 0; i < len(s.nodes); i++ {
			if len(place) > 1 && VerdictOf(s.fault) != Invalid {
				s.fault = rivals(place[0], place[1])
			}
			if id := s.nodes[i].ContentID; copies[id][0] == s.nodes[i] {
				place = followers[id]
				s.nodes = append(s.nodes, place...)
			}
		}
		sequences = append(sequences, s)
	}
	return sequences, alone
}

func checkExpectations(sequences []sequence, opts AuditOptions) error {
	total, heads := 0, map[string]bool{}
	for _, s := range sequences {
		total, heads[s.last().ContentID] = total+len(s.nodes), true
	}
	for _, head := range opts.Heads {
		if !heads[head] {
			return reason.ChainHead.Errorf("no chain ends in the expected head %s", text.Short(head))
		}
	}
	if opts.Count != 0 && total != opts.Count {
		return reason.ChainCount.Errorf("expected %d chained receipts, but there are %d", opts.Count, total)
	}
	return nil
}

// checkIssuers passes over keys that nobody vouches for: one may be an issuer's
// retired key, and it fails the chain anyway.
func checkIssuers(nodes []*node) error {
	var first *node
	var common []string // the issuers that hold every key so far
	for _, n := range nodes {
		if n.issuers == nil {
			continue
		} else if first == nil {
			first, common = n, slices.Clone(n.issuers)
		}
		if common = slices.DeleteFunc(common, func(issuer string) bool { return !slices.Contains(n.issuers, issuer) }); len(common) == 0 {
			return reason.ChainIssuers.Errorf("two issuers signed it: %s is by %s, and %s by %s", first.Name, first.Key.ID, n.Name, n.Key.ID)
		}
	}
	return nil
}

func checkRuns(s sequence) error {
	if s.last().Chain == "" { // the Python package issues no task receipt for a task that fails fast
		return nil
	}
	tasks := map[string]bool{}
	for _, n := range s.nodes {
		if n.Kind == receipt.KindTask {
			tasks[n.claims[0].sha256] = true
		}
	}
	for _, n := range s.nodes {
		for _, c := range n.claims {
			if n.ours && !tasks[c.sha256] {
				return reason.ChainMissingTask.Errorf("%s lists the log %q, which has no task receipt in the chain", n.Name, text.Short(c.evalID))
			}
		}
	}
	return nil
}

func checkOrder(s sequence, ordered bool) error {
	for i, n := range s.nodes[1:] {
		if ordered && n.index < s.nodes[i].index {
			return reason.ChainOrder.Errorf("%s was given before %s, which it follows", n.Name, s.nodes[i].Name)
		}
	}
	return nil
}

func checkEnd(s sequence, confirmed bool) error {
	switch last := s.last(); {
	case confirmed:
		return nil
	case strings.HasPrefix(last.Chain, receipt.LedgerPrefix):
		return reason.ChainOpen.Errorf("its links hold, but a ledger cannot confirm its own end; that takes a head or a count from the issuer")
	case last.Kind != receipt.KindRun:
		return reason.ChainOpen.Errorf("its links hold, but it ends in %s and not in a run receipt, so later ones may be missing", last.Name)
	}
	return nil
}

// carryAnchorsBack lets an anchor cover the receipts before its own. A content id
// does not cover a signature, so this holds only where the anchored receipt
// passes: it is then the issuer's own word, in time, for all that went before.
func (v *Verifier) carryAnchorsBack(nodes []*node) {
	var existedBy time.Time
	var anchored bool
	for _, n := range slices.Backward(nodes) {
		n.ExistedBy, n.concluded = moment.Earliest(n.ExistedBy, existedBy), true
		own := hasCheckedAnchor(n.Anchors)
		if v.conclude(&n.Result, anchored || own); n.Err == nil {
			existedBy, anchored = n.ExistedBy, anchored || own
		}
	}
}

// summarize gives a chain the worst verdict among its links and its receipts.
func summarize(s sequence, err error) (Verdict, error) {
	verdict := VerdictOf(err)
	for _, n := range s.nodes {
		if w := worse(verdict, n.Verdict); w != verdict {
			if verdict = w; n.Err != nil {
				err = reason.Of(n.Err).Errorf("it includes %s, which is %s", n.Name, n.Verdict)
			}
		}
	}
	return verdict, err
}
