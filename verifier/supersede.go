package verifier

import (
	"slices"

	"github.com/inspect-receipts/receipt"
)

// markSuperseded finds the task receipts that a later one has replaced. Some nodes may be nil.
func markSuperseded(nodes []*node) {
	successors := map[string][]*node{}
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == nil || n.Kind != receipt.KindTask })
	for _, n := range nodes {
		if n.Supersedes != "" {
			successors[n.Supersedes] = append(successors[n.Supersedes], n)
		}
	}
	replaced := map[string][]*node{} // by the hash of the log
	for _, n := range nodes {
		if n.superseded = slices.ContainsFunc(successors[n.ContentID], n.isFollowedBy); n.superseded {
			replaced[n.claims[0].sha256] = append(replaced[n.claims[0].sha256], n)
		}
	}
	for _, n := range nodes {
		// No store supersedes a receipt outside its chains, such as the Python package's. It goes with its twin inside one.
		if n.Chain == "" && n.Supersedes == "" && slices.ContainsFunc(replaced[n.claims[0].sha256], n.isFollowedBy) {
			n.superseded = true
		}
		if n.superseded {
			n.needsRoot, n.Note = false, "superseded by a later receipt"
		}
	}
}

// isFollowedBy reports whether another receipt has the right to replace n: it is
// for the same eval, and is by the same issuer if n's is known.
func (n *node) isFollowedBy(other *node) bool {
	shared := func(issuer string) bool { return slices.Contains(other.issuers, issuer) }
	return other.claims[0].evalID == n.claims[0].evalID && (n.issuers == nil || slices.ContainsFunc(n.issuers, shared))
}
