package evallog

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// A sampleKey is how Inspect finds a sample: to it, the ids 1 and "1" are one.
type sampleKey struct {
	id    string
	epoch int
}

func (k sampleKey) String() string {
	return fmt.Sprintf("sample %q, epoch %d", text.Short(k.id), k.epoch)
}

func keyOf(sample cjson.Object) (key sampleKey, err error) {
	n := node{path: "a sample's ", members: sample, err: &err}
	key.id, key.epoch = strings.Clone(n.id("id", sample.Get("id")).String()), n.int("epoch", required)
	return key, err
}

// A record is what is remembered of a sample.
type record struct {
	sampleKey
	stringID bool
	salted   bool // it has a uuid
	seq      int  // its place in the file
	hash     tlog.Hash
	*detail  // only for an audit or a disclosure
}

type detail struct {
	leaf     []byte
	scores   []heldScore
	doubtful bool   // errored or invalidated, so the results may not have counted it
	misfiled string // the member that holds it, if that is named for another sample
}

// A request is Options, and what only this package asks for.
type request struct {
	Options
	disclose *string // the id whose leaves are kept
	scorer   string  // the name for a score that has none
}

// A sampleSet gathers records from many goroutines.
type sampleSet struct {
	request
	mu      sync.Mutex
	records []record
	unnamed bool // a score took request.scorer for its name
}

// add takes in one sample. member is its name in an archive, or "".
func (s *sampleSet) add(w *leafWriter, seq int, member string, sample cjson.Object) error {
	key, err := keyOf(sample)
	if err != nil {
		return err
	}
	r, unnamed := record{sampleKey: key, stringID: sample.Get("id").IsString(), seq: seq}, false
	if !s.NoSamples {
		if unnamed, err = s.hash(w, &r, member, sample); err != nil {
			return fmt.Errorf("%v: %w", key, err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records, s.unnamed = append(s.records, r), s.unnamed || unnamed
	return nil
}

func (s *sampleSet) hash(w *leafWriter, r *record, member string, sample cjson.Object) (unnamed bool, err error) {
	scores, unnamed, err := sampleScores(sample, s.scorer)
	if err != nil {
		return false, err
	}
	leaf, err := w.leaf(sample, scores)
	if err != nil {
		return false, err
	}
	r.hash, r.salted = tlog.RecordHash(leaf), sample.Get("uuid").Text() != ""
	if member != "" && isFiledAs(member, r.sampleKey) {
		member = ""
	}
	switch {
	case s.Audit:
		r.detail = &detail{scores: holdScores(scores), misfiled: member}
		r.doubtful = !sample.Get("error").IsNull() || !sample.Get("invalidation").IsNull()
	case member != "":
		return false, errMisfiled
	case s.disclose != nil && *s.disclose == r.id:
		r.detail = &detail{leaf: bytes.Clone(leaf)}
	}
	return unnamed, nil
}

// ids returns the distinct ids in file order, for old logs that do not list them.
func (s *sampleSet) ids() []receipt.Scalar {
	slices.SortFunc(s.records, func(a, b record) int { return a.seq - b.seq })
	ids, seen := []receipt.Scalar{}, map[receipt.Scalar]bool{}
	for _, r := range s.records {
		id := receipt.String(r.id)
		if !r.stringID {
			_ = id.UnmarshalJSON([]byte(r.id)) // it was read as an integer
		}
		if !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	return ids
}

// A tree holds the hashes of an RFC 6962 tree in tlog's order.
type tree []tlog.Hash

func (t *tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = (*t)[index]
	}
	return hashes, nil
}

// tree puts the records in leaf order and hashes them together.
func (s *sampleSet) tree() (*tree, error) {
	slices.SortFunc(s.records, func(a, b record) int {
		switch {
		case a.epoch != b.epoch:
			return cmp.Compare(a.epoch, b.epoch)
		case a.stringID != b.stringID && a.stringID:
			return 1
		case a.stringID != b.stringID:
			return -1
		case a.id != b.id:
			return strings.Compare(a.id, b.id)
		}
		return bytes.Compare(a.hash[:], b.hash[:])
	})
	t := make(tree, 0, 2*len(s.records))
	for i := range s.records {
		hashes, err := tlog.StoredHashesForRecordHash(int64(i), s.records[i].hash, &t)
		if err != nil {
			return nil, err
		}
		t = append(t, hashes...)
	}
	return &t, nil
}

// root is nil for a log without samples.
func (s *sampleSet) root() (*receipt.SampleRoot, error) {
	if len(s.records) == 0 {
		return nil, nil
	}
	t, err := s.tree()
	if err != nil {
		return nil, err
	}
	root, err := tlog.TreeHash(int64(len(s.records)), t)
	return &receipt.SampleRoot{Recipe: sampleRecipe, Count: len(s.records), Root: hex.EncodeToString(root[:])}, err
}
