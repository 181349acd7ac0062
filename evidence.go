package receipt

import (
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/reason"
)

// A SampleRoot commits to every sample of a log, so that one can later be disclosed alone.
type SampleRoot struct {
	Recipe int    // what a leaf covers
	Count  int    // leaves, one for each sample and epoch
	Root   string // hex RFC 6962 Merkle root
}

// A SetupDigest commits to how a task was run: its arguments, solvers, model settings and limits.
type SetupDigest struct {
	Recipe int // what the digest covers
	SHA256 string
}

func (s *SampleRoot) value() cjson.Value {
	if s == nil {
		return ""
	}
	return cjson.Join("count", cjson.Int(s.Count), "recipe", cjson.Int(s.Recipe), "root", cjson.Quote(s.Root))
}

func (s *SetupDigest) value() cjson.Value {
	if s == nil {
		return ""
	}
	return cjson.Join("recipe", cjson.Int(s.Recipe), "sha256", cjson.Quote(s.SHA256))
}

func parseEvidence(body cjson.Object) (samples *SampleRoot, setup *SetupDigest, err error) {
	if v := body.Get("samples"); !v.IsNull() {
		samples = &SampleRoot{Root: v.Get("root").Text()}
		samples.Recipe, _ = v.Get("recipe").Int()
		samples.Count, _ = v.Get("count").Int()
		if samples.Recipe < 1 || samples.Count < 1 || !isDigest(samples.Root) {
			return nil, nil, reason.Malformed.Errorf("samples must have a recipe, a count and a hex root")
		}
	}
	if v := body.Get("setup"); !v.IsNull() {
		setup = &SetupDigest{SHA256: v.Get("sha256").Text()}
		if setup.Recipe, _ = v.Get("recipe").Int(); setup.Recipe < 1 || !isDigest(setup.SHA256) {
			return nil, nil, reason.Malformed.Errorf("setup must have a recipe and a hex sha256")
		}
	}
	return samples, setup, nil
}
