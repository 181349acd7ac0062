package contents

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/keysort"
	"github.com/inspect-receipts/receipt/internal/merkle"
	"github.com/inspect-receipts/receipt/internal/parallel"
)

// Recipe numbers the way in which parts become leaves. docs/spec/contents.md specifies
// it, and signed roots depend on every byte, so any change needs a new number.
const Recipe = 1

// secretPrefix keeps the secret apart from any other hash of the same digests.
const secretPrefix = "inspect-receipts contents 1\n"

// A Tree is the parts of a log in their order, with the root over them.
// It has a leaf for each sample, then one for each file, and last one for the metrics.
type Tree struct {
	format   string
	samples  []*samplePart
	files    []Part
	metrics  []Metric
	declared []byte // the leaf of the metrics
	secret   Digest // the key from which each salt is derived
	root     merkle.Hash
}

// Tree puts the parts in order and hashes them together. It fails if any part
// could not be added, since the root would then leave that part out.
func (b *Builder) Tree() (*Tree, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.err != nil:
		return nil, b.err
	case checkName(b.format) != nil:
		return nil, errors.New("the format's name must be UTF-8 text, and not empty")
	case len(b.samples)+len(b.files) == 0:
		return nil, errors.New("no sample or file was added")
	}
	// An earlier tree may still be reading the lists, so new ones are sorted. The
	// builder shares those with this tree, and only ever writes past their ends.
	b.samples, b.files = slices.Clone(b.samples), slices.Clone(b.files)
	// The first sort is the quick one, and leaves the second little to do.
	keysort.Sort(b.samples, func(s *samplePart) keysort.Key { return keysort.Key{Group: s.Epoch, Text: s.ID.String()} })
	slices.SortFunc(b.samples, compareSamples)
	slices.SortFunc(b.files, func(a, b Part) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(b.files); i++ {
		if b.files[i-1].Name == b.files[i].Name {
			return nil, fmt.Errorf("%v was added twice", b.files[i])
		}
	}
	declared, err := metricsLeaf(b.metrics)
	if err != nil {
		return nil, err
	}
	t := &Tree{format: b.format, samples: b.samples, files: b.files, metrics: slices.Clone(b.metrics), declared: declared}
	t.secret = t.deriveSecret()
	t.root = t.hashLeaves()
	return t, nil
}

func (t *Tree) partCount() int { return len(t.samples) + len(t.files) }

func (t *Tree) leafCount() int { return t.partCount() + 1 }

// part returns the part whose leaf has that index.
func (t *Tree) part(index int) Part {
	if index < len(t.samples) {
		return t.samples[index].part()
	}
	return t.files[index-len(t.samples)]
}

// leaves returns the function that gives the leaf at an index. The bytes are good until its next call.
func (t *Tree) leaves() func(index int) []byte {
	salts := t.salts()
	var leaf []byte
	return func(index int) []byte {
		if index == t.partCount() {
			return t.declared
		}
		p := t.part(index)
		leaf = p.appendLeaf(leaf[:0], p.hidden(salts(index)))
		return leaf
	}
}

// hashLeaves returns the root. It uses all cores, and each takes a whole subtree at a time.
func (t *Tree) hashLeaves() merkle.Hash {
	const width = 512 // Only a power of two makes these the subtrees of RFC 6962.
	subtrees := make([]merkle.Hash, (t.leafCount()+width-1)/width)
	hashSubtree := func(n int) error {
		leaves, hashes := t.leaves(), make([]merkle.Hash, 0, width)
		for i := n * width; i < min((n+1)*width, t.leafCount()); i++ {
			hashes = append(hashes, merkle.Leaf(leaves(i)))
		}
		subtrees[n] = merkle.Root(hashes)
		return nil
	}
	_ = parallel.Each(context.Background(), len(subtrees), parallel.Cores(), hashSubtree) // No call fails.
	return merkle.Root(subtrees)
}

func compareSamples(a, b *samplePart) int {
	if order := a.Compare(&b.Sample); order != 0 {
		return order
	}
	// A harness can write two samples with one id and epoch.
	if a.digest != b.digest || a.hasLeafOf(&b.Sample) {
		return compareDigests(a.digest, b.digest)
	}
	hidden := a.part().hidden(Digest{})
	return bytes.Compare(a.part().appendLeaf(nil, hidden), b.part().appendLeaf(nil, hidden))
}

// Compare orders samples as their leaves are: by epoch, then integer ids before
// string ids, and then by the id's text, so that 10 comes before 2.
func (s *Sample) Compare(other *Sample) int {
	switch {
	case s.Epoch != other.Epoch:
		return cmp.Compare(s.Epoch, other.Epoch)
	case s.ID.IsString() && !other.ID.IsString():
		return 1
	case !s.ID.IsString() && other.ID.IsString():
		return -1
	}
	return strings.Compare(s.ID.String(), other.ID.String())
}

func (t *Tree) deriveSecret() Digest {
	hash := sha256.New()
	hash.Write([]byte(secretPrefix))
	for _, s := range t.samples {
		hash.Write(s.digest[:])
	}
	for i := range t.files {
		hash.Write(t.files[i].Digest[:])
	}
	return Digest(hash.Sum(nil))
}

// salts returns the function that gives the salt of the part at an index.
func (t *Tree) salts() func(index int) Digest {
	mac := hmac.New(sha256.New, t.secret[:])
	var buffer []byte
	return func(index int) Digest {
		mac.Reset()
		buffer = binary.BigEndian.AppendUint64(buffer[:0], uint64(index))
		mac.Write(buffer)
		buffer = mac.Sum(buffer[:0])
		return Digest(buffer)
	}
}

// Root returns the value for [receipt.EvalLog.Contents].
func (t *Tree) Root() *receipt.ContentsRoot {
	return &receipt.ContentsRoot{Recipe: Recipe, Format: t.format, Samples: len(t.samples), Count: t.leafCount(), Root: merkle.Hex(t.root)}
}

// Parts returns the parts in the order of their leaves. The caller must not modify them.
func (t *Tree) Parts() []Part {
	parts := make([]Part, t.partCount())
	for i := range parts {
		parts[i] = t.part(i)
	}
	return parts
}

// DatasetSHA256 returns the value for [receipt.Source.DatasetSHA256]: a digest of
// the samples' distinct items. It is "" if there are no samples, or one has no Item.
func (t *Tree) DatasetSHA256() string {
	items := make([]Digest, len(t.samples))
	for i, s := range t.samples {
		items[i] = s.Item
	}
	if len(items) == 0 || slices.Contains(items, Digest{}) {
		return ""
	}
	slices.SortFunc(items, compareDigests)
	items = slices.Compact(items)
	hash := sha256.New()
	for i := range items {
		hash.Write(items[i][:])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func compareDigests(a, b Digest) int { return bytes.Compare(a[:], b[:]) }
