package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/keysort"
	"github.com/inspect-receipts/receipt/internal/merkle"
	"github.com/inspect-receipts/receipt/internal/text"
)

// A request says what to read of a log.
type request struct {
	*harness.Input
	disclose *string // the id whose leaves are kept
	scorer   string  // the name for a score that has none
}

// A sampleKey is how Inspect finds a sample: to it, the ids 1 and "1" are one.
type sampleKey struct {
	id    string
	epoch int
}

func (k sampleKey) String() string {
	return fmt.Sprintf("sample %q, epoch %d", text.Short(k.id), k.epoch)
}

func (k sampleKey) compare(other sampleKey) int {
	return cmp.Or(cmp.Compare(k.epoch, other.epoch), compareIDs(k.id, other.id))
}

// compareIDs puts shorter ids first, so that numbers come in order, and the usual list needs no sorting.
func compareIDs(a, b string) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

func keyOf(s *contents.Sample) sampleKey { return sampleKey{s.ID.String(), s.Epoch} }

// identifySample reads the id and epoch of a sample, or of its summary.
func identifySample(members cjson.Object) (contents.Sample, error) {
	n := laxNode("a sample's ", members)
	s := contents.Sample{ID: n.ID("id", members.Get("id")), Epoch: n.Int("epoch", required)}
	return s, n.Err()
}

// A storedSample is one sample as a log holds it.
type storedSample struct {
	members cjson.Object // those of a large sample are only what a leaf needs
	// attachments are those that a large sample's leaf needs. If it is nil, they are among the members.
	attachments map[string]cjson.Value

	size     int64                 // of the whole
	digest   contents.Digest       // of the whole
	position int                   // among the log's samples
	member   string                // its name in an archive, or ""
	copy     func(io.Writer) error // only when packing
}

// A record is what is remembered of a sample.
type record struct {
	contents.Sample
	digest   contents.Digest
	leafHash merkle.Hash // under sample recipe 1
	position int32
	hasUUID  bool
	*rare    // never nil
}

// rare is what few samples have. The others share noneRare, since a log may have a million records.
type rare struct {
	copy     func(io.Writer) error    // only when packing
	leaf     []byte                   // only for a disclosure
	history  map[string][]cjson.Value // for each scorer whose score was edited, the values that it has had
	misfiled string                   // the member that holds it, if that is named for another sample
}

var noneRare rare

// setRare returns the record's own rare fields, to be written.
func (r *record) setRare() *rare {
	if r.rare == &noneRare {
		r.rare = new(rare)
	}
	return r.rare
}

// A sampleSet gathers records from many goroutines.
type sampleSet struct {
	request
	mu      sync.Mutex
	records []*record
	unnamed bool // A score took request.scorer for its name.
}

// add takes in one sample, and keeps none of its text.
func (s *sampleSet) add(sample storedSample) error {
	identity, err := identifySample(sample.members)
	if err != nil {
		return err
	}
	r := &record{Sample: identity, position: int32(sample.position), digest: sample.digest, rare: &noneRare}
	if sample.copy != nil {
		r.setRare().copy = sample.copy
	}
	if !s.NoSamples {
		if err := s.describe(r, sample); err != nil {
			return fmt.Errorf("%v: %w", keyOf(&r.Sample), err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, r)
	return nil
}

// describe fills in what the two roots and the cross-checks need of a sample.
func (s *sampleSet) describe(r *record, sample storedSample) error {
	members := sample.members
	scores, unnamed, err := sampleScores(members, s.scorer)
	if err != nil {
		return err
	}
	if unnamed {
		s.mu.Lock()
		s.unnamed = true
		s.mu.Unlock()
	}

	r.noteOutcome(members, scores)
	if err := s.CountScores(harness.ScoreValues, r.ID.String(), cjson.Borrow(r.Scores)); err != nil {
		return err
	}

	w := leafWriters.Get().(*leafWriter)
	defer w.recycle()
	leaf, err := w.leaf(sample, &r.Sample, scores)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.CountValues(w.values), s.Count(harness.AttachedBytes, int(w.attached))); err != nil {
		return err
	}
	r.leafHash = merkle.Leaf(leaf)
	if s.disclose != nil && *s.disclose == r.ID.String() {
		r.setRare().leaf = bytes.Clone(leaf)
	}
	r.Item = w.item.Digest()

	r.hasUUID = members.Get("uuid").Text() != ""
	if sample.member != "" && !isFiledAs(sample.member, keyOf(&r.Sample)) {
		r.setRare().misfiled = sample.member
	}
	if r.Edited {
		r.setRare().history, err = s.scoreHistories(scores)
	}
	return err
}

// noteOutcome fills in what the sample's leaf in the contents root says of how it went.
func (r *record) noteOutcome(members, scores cjson.Object) {
	r.Scores = scoreValues(scores).Append(nil)
	r.Edited = slices.ContainsFunc(scores, func(m cjson.Member) bool { return hasItems(m.Value.Get("history")) })
	r.Errored = !members.Get("error").IsNull()
	r.Invalidated = !members.Get("invalidation").IsNull()
}

// readSamplePart is the [harness.Format.ReadSample] for Inspect.
func readSamplePart(part io.Reader, leaf contents.Sample) (contents.Sample, error) {
	stored, err := streamPart(part)
	if err != nil {
		return contents.Sample{}, err
	}
	identity, err := identifySample(stored.members)
	if err != nil {
		return contents.Sample{}, err
	}
	// The oldest samples do not name their one scorer, so it has the name that the leaf adds.
	scorer := unnamedScorer
	for name := range cjson.Borrow(leaf.Scores).Members() {
		if scorer == unnamedScorer || stored.members.Get("scores").Get(name) == "" {
			scorer = name
		}
	}
	scores, _, err := sampleScores(stored.members, scorer)
	r := record{Sample: identity}
	r.noteOutcome(stored.members, scores)
	return r.Sample, err
}

// scoreValues maps each scorer's name to its score's value.
func scoreValues(scores cjson.Object) cjson.Object {
	values := make(cjson.Object, len(scores))
	for i, m := range scores {
		values[i] = cjson.Member{Key: m.Key, Value: m.Value.Get("value").Or(cjson.Null)}
	}
	return values
}

// scoreHistories returns the values that each edited score has had.
func (s *sampleSet) scoreHistories(scores cjson.Object) (map[string][]cjson.Value, error) {
	histories := map[string][]cjson.Value{}
	for _, m := range scores {
		var values []cjson.Value
		for edit := range m.Value.Get("history").Items() {
			value := editedValue(edit)
			if err := cmp.Or(s.Count(harness.ScoreValues, 1), s.CountScores(harness.ScoreValues, "", value)); err != nil {
				return nil, err
			}
			values = append(values, value.Clone())
		}
		if values != nil {
			histories[strings.Clone(m.Key)] = values
		}
	}
	return histories, nil
}

// ids returns the distinct ids of the samples, in some order of the samples.
func (s *sampleSet) ids(order func(a, b *record) int) []receipt.Scalar {
	slices.SortFunc(s.records, order)
	ids, seen := []receipt.Scalar{}, map[receipt.Scalar]bool{}
	for _, r := range s.records {
		if !seen[r.ID] {
			seen[r.ID] = true
			ids = append(ids, r.ID)
		}
	}
	return ids
}

func byPosition(a, b *record) int { return cmp.Compare(a.position, b.position) }

// asInspectSorts is the order of an archive's samples once Inspect has loaded
// them: by epoch, and then by id, with integers padded with zeros to 20 digits.
func asInspectSorts(a, b *record) int {
	padded := func(id receipt.Scalar) string {
		if id.IsString() {
			return id.String()
		}
		digits := strings.TrimPrefix(id.String(), "-")
		sign := strings.TrimSuffix(id.String(), digits)
		return sign + strings.Repeat("0", max(20-len(id.String()), 0)) + digits
	}
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), strings.Compare(padded(a.ID), padded(b.ID)), byPosition(a, b))
}

// inLeafOrder returns the records in the order of sample recipe 1. s may be nil.
func (s *sampleSet) inLeafOrder() []*record {
	if s == nil {
		return nil
	}
	// The first sort is the quick one, and leaves the second little to do.
	keysort.Sort(s.records, func(r *record) keysort.Key { return keysort.Key{Group: r.Epoch, Text: r.ID.String()} })
	slices.SortFunc(s.records, inLeafOrder)
	return s.records
}

func inLeafOrder(a, b *record) int {
	if order := a.Compare(&b.Sample); order != 0 {
		return order
	}
	return bytes.Compare(a.leafHash[:], b.leafHash[:])
}

func leafHashes(records []*record) []merkle.Hash {
	hashes := make([]merkle.Hash, len(records))
	for i, r := range records {
		hashes[i] = r.leafHash
	}
	return hashes
}

// sampleRoot is nil for a log without samples.
func sampleRoot(records []*record) *receipt.SampleRoot {
	if len(records) == 0 {
		return nil
	}
	return &receipt.SampleRoot{Recipe: sampleRecipe, Count: len(records), Root: merkle.Hex(merkle.Root(leafHashes(records)))}
}
