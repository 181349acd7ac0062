package receipt

import (
	"errors"
	"strings"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/reason"
)

// LedgerPrefix starts the id of a chain that spans runs. Any other chain's id is a run id.
const LedgerPrefix = "ledger:"

// A Link is a receipt's signed place in a chain. The zero Link makes a receipt
// that stands alone, and Link{Chain: id} starts a chain.
type Link struct {
	Prev       string // content id of the receipt before this one
	Chain      string // id of the chain; receipts of the Python package have none
	Seq        int    // position in the chain, from 0
	Supersedes string // content id of an earlier receipt for the same eval id
}

// Next returns the link for the receipt that follows r.
func (r *Receipt) Next() Link {
	next := Link{Prev: r.ContentID, Chain: strings.Clone(r.Chain)}
	if r.Chain != "" {
		next.Seq = r.Seq + 1
	}
	return next
}

// check refuses a link that could never verify.
func (l Link) check() error {
	switch {
	case l.Prev != "" && !isDigest(l.Prev), l.Supersedes != "" && !isDigest(l.Supersedes):
		return errors.New("a link must name receipts by content id")
	case l.Seq < 0, l.Chain == "" && l.Seq != 0, l.Chain != "" && (l.Seq == 0) != (l.Prev == ""):
		return errors.New("a chain starts at Seq 0 with no Prev, and each later link has both")
	}
	return nil
}

// place returns the chain member, if there is one.
func (l Link) place() cjson.Value {
	if l.Chain == "" {
		return ""
	}
	return cjson.Join("id", cjson.Quote(l.Chain), "seq", cjson.Int(l.Seq))
}

func parseLink(body cjson.Object) (l Link, err error) {
	if l.Prev, err = optionalText(body, "prev"); err != nil {
		return l, err
	}
	if l.Supersedes, err = optionalText(body, "supersedes"); err != nil {
		return l, err
	}
	if chain := body.Get("chain"); !chain.IsNull() {
		var ok bool
		l.Chain = chain.Get("id").Text()
		if l.Seq, ok = chain.Get("seq").Int(); !ok || l.Seq < 0 || l.Chain == "" {
			return l, reason.Malformed.Errorf("chain must have an id and a seq of 0 or more")
		}
	}
	return l, nil
}
