// Package contents commits to every byte of an eval's results, whatever produced them.
//
// Results are cut into parts: one for each sample, and one for each other file.
// Add them to a [Builder], from any number of goroutines and in any order, and
// put the root in the log that you sign:
//
//	b := contents.NewBuilder("my-platform")
//	err := b.AddSample(contents.Sample{ID: receipt.Int(1), Epoch: 1, Scores: scores}, transcript)
//	err = b.AddFile("config.yaml", config)
//	tree, err := b.Tree()
//	log.Contents = tree.Root()
//
// [Tree.WritePack] proves the scores, and any samples that you choose, without the rest.
//
// To check results, build the root again and call [receipt.Receipt.Match].
// The evallog package does both for the formats that it knows. If you want
// others to check your results with the command, write its plain format.
//
// Each leaf is salted with a hash of all the parts. Whoever has the whole log can
// derive every salt, so there is no secret to keep, and whoever lacks it cannot
// test a guess at one sample. docs/spec/contents.md specifies the bytes.
package contents

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/dataset"
	"github.com/inspect-receipts/receipt/internal/text"
)

// A Digest is a SHA-256.
type Digest = [sha256.Size]byte

// A Sample is what a leaf says of a sample in the open. Its text stays hidden.
type Sample struct {
	ID    receipt.Scalar // an integer or a string
	Epoch int
	// Scores is a JSON object from each scorer's name to its value, such as
	// {"exact": 1}. Nil means that there are none. It may have 100,000 values and 4 MiB.
	Scores json.RawMessage
	// Item identifies the dataset's item, and comes from [ItemDigest]. It is no part
	// of the leaf. Set it on every sample to get a [Tree.DatasetSHA256].
	Item Digest

	Errored     bool // It ended in an error.
	Invalidated bool // Someone marked it as unfit to count.
	Edited      bool // A score was changed by hand, perhaps after the results were computed.
}

// ItemDigest identifies one item of a dataset. Each part is JSON, or nil if the item has none.
func ItemDigest(id receipt.Scalar, input, choices, target json.RawMessage) (Digest, error) {
	var firstErr error
	canonical := func(name string, data json.RawMessage) cjson.Value {
		if len(data) == 0 {
			return ""
		}
		v, err := cjson.Parse(string(cjson.Borrow(data)))
		if err == nil {
			v, err = v.Evidence()
		}
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("the item's %s: %w", name, err)
		}
		return v
	}
	item := dataset.Item{
		Choices: canonical("choices", choices),
		ID:      canonical("id", appendID(nil, id)),
		Input:   canonical("input", input),
		Target:  canonical("target", target),
	}
	if firstErr != nil {
		return Digest{}, firstErr
	}
	return item.Digest(), nil
}

// A Part is one piece of a log: a sample, or else a file with a name.
type Part struct {
	Sample *Sample
	Name   string
	Digest Digest // of the part's bytes
	// Copy, if it is set, writes the part's bytes again, so that a pack can disclose it. Of
	// the parts with a name, set it only on the header: those that describe the eval and quote no sample.
	Copy func(io.Writer) error
}

// A Builder gathers the parts of one log. It is safe for concurrent use, and keeps
// a few hundred bytes for each part, whatever the part's size.
type Builder struct {
	format string

	mu      sync.Mutex
	samples []*samplePart
	files   []Part
	metrics []Metric
	err     error // the first failure, after which a part is missing

	scores scoreCache
}

// A samplePart is the [Part] of a sample in one small allocation, since a log may have a million.
type samplePart struct {
	Sample
	digest Digest
	copy   func(io.Writer) error
}

func (s *samplePart) part() Part { return Part{Sample: &s.Sample, Digest: s.digest, Copy: s.copy} }

// NewBuilder returns an empty builder. format names the way in which you cut
// results into parts, and is signed with the root.
func NewBuilder(format string) *Builder { return &Builder{format: format} }

// AddSample adds a sample, whose bytes it reads from r. They should hold all that
// a reader may be shown of it: its input, its transcript and its scores.
func (b *Builder) AddSample(s Sample, r io.Reader) error { return b.read(Part{Sample: &s}, r) }

// AddFile adds a part that is not a sample, under a name that no other has.
func (b *Builder) AddFile(name string, r io.Reader) error { return b.read(Part{Name: name}, r) }

func (b *Builder) read(p Part, r io.Reader) error {
	hash := sha256.New()
	if _, err := io.Copy(hash, r); err != nil {
		return b.fail(p, err)
	}
	hash.Sum(p.Digest[:0])
	return b.Add(p)
}

// Add adds a part whose bytes the caller has hashed.
func (b *Builder) Add(p Part) error {
	if p.Sample == nil {
		return b.addFile(p)
	}
	s := &samplePart{*p.Sample, p.Digest, p.Copy}
	if p.Name != "" {
		return b.fail(s.part(), errors.New("a part is a sample or has a name, and not both"))
	}
	return b.addSample(s)
}

func (b *Builder) addFile(p Part) error {
	if err := checkName(p.Name); err != nil {
		return b.fail(p, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files = append(b.files, p)
	return nil
}

func (b *Builder) addSample(s *samplePart) (err error) {
	if err := checkID(s.ID); err != nil {
		return b.fail(s.part(), err)
	}
	s.Scores, err = b.scores.canonical(s.Scores)
	if err != nil {
		return b.fail(s.part(), err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.samples = append(b.samples, s)
	return nil
}

// Grow makes room for n more samples, for a caller that knows how many there will be.
func (b *Builder) Grow(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.samples = slices.Grow(b.samples, n)
}

// fail keeps the reason why a part could not be added, so that no root is made without it.
func (b *Builder) fail(p Part, err error) error {
	err = fmt.Errorf("%v: %w", p, err)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err = cmp.Or(b.err, err)
	return err
}

// String names the part in a message.
func (p Part) String() string {
	if p.Sample == nil {
		return fmt.Sprintf("the part %q", text.Short(p.Name))
	}
	return fmt.Sprintf("sample %q, epoch %d", text.Short(p.Sample.ID.String()), p.Sample.Epoch)
}

func checkName(name string) error {
	if name == "" || !utf8.ValidString(name) {
		return errors.New("its name must be UTF-8 text, and not empty")
	}
	return nil
}

func checkID(id receipt.Scalar) error {
	if !id.IsString() && !cjson.Value(id.String()).IsInteger() || !utf8.ValidString(id.String()) {
		return errors.New("its id must be an integer or UTF-8 text")
	}
	return nil
}

// canonical returns a copy of s with its scores in the Python form.
func (s Sample) canonical() (_ Sample, err error) {
	if err := checkID(s.ID); err != nil {
		return s, err
	}
	s.Scores, err = canonicalScores(s.Scores)
	return s, err
}

// Equal reports whether two samples would say the same in a leaf.
func (s Sample) Equal(other Sample) bool {
	a, errA := s.canonical()
	b, errB := other.canonical()
	return errA == nil && errB == nil && a.hasLeafOf(&b)
}

// hasLeafOf is [Sample.Equal] for samples that are canonical already.
func (s *Sample) hasLeafOf(other *Sample) bool {
	sameMarks := s.Errored == other.Errored && s.Invalidated == other.Invalidated && s.Edited == other.Edited
	return s.Compare(other) == 0 && sameMarks && bytes.Equal(s.Scores, other.Scores)
}

// Declare says how metrics follow from the samples' scores, so that they can be
// recomputed. The declarations are under the root, in the order given.
func (b *Builder) Declare(metrics ...Metric) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.metrics = append(b.metrics, metrics...)
}
