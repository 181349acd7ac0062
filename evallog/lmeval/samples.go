package lmeval

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
)

// orderPart covers the order of the samples, which their leaves do not keep.
const orderPart = "samples.order"

// A sampleSet gathers the samples of one result.
type sampleSet struct {
	in     *harness.Input
	result *result
	parts  *contents.Builder
	order  hash.Hash
	buffer contents.Digest // Handing a line's own digest to a hash would move each line to the heap.

	// These are for the task that is being read.
	epochs *lineCounts
	hashes hash.Hash
	// These are the last line's, and usually the next one's too.
	filter string
	leaves *leafMaker
}

func newSampleSet(in *harness.Input, r *result) *sampleSet {
	return &sampleSet{in: in, result: r, parts: contents.NewBuilder(Format), order: sha256.New()}
}

func (s *sampleSet) read(ctx context.Context, embedded map[string][]line) error {
	files, err := s.result.findFiles(s.in)
	if err != nil {
		return err
	}
	for _, t := range s.result.tasks {
		s.epochs, s.hashes, s.leaves = newLineCounts(), sha256.New(), nil
		for _, l := range embedded[t.key] {
			if err := s.add(t, l); err != nil {
				return err
			}
		}
		for _, file := range files[t] {
			if err := s.readFile(ctx, t, file); err != nil {
				return err
			}
			s.order.Write([]byte("\n"))
		}
		t.heldHash = hex.EncodeToString(s.hashes.Sum(nil))
	}
	return s.parts.Add(contents.Part{Name: orderPart, Digest: contents.Digest(s.order.Sum(nil))})
}

func (s *sampleSet) readFile(ctx context.Context, t *task, f samplesFile) error {
	parse := func(stored harness.Line) (line, error) { return parseLine(stored, s.in.CopySpan(f.name, stored.Span)) }
	add := func(l line) error { return s.add(t, l) }
	return s.in.Read(ctx, f.name, func(file *io.SectionReader) error {
		if !f.isList {
			return harness.Lines(s.in, file, parse, add)
		}
		stream := s.in.Stream(file)
		err := harness.Items(stream, func(item harness.Line) error {
			l, err := parse(item)
			if err != nil {
				return fmt.Errorf("item %d: %w", item.Number, err)
			}
			return add(l)
		})
		if err != nil {
			return err
		}
		return stream.End()
	})
}

// add takes a task's lines in order. The lines of one document are its epochs, so
// that whoever withholds the document from a pack withholds it under every filter.
func (s *sampleSet) add(t *task, l line) error {
	epoch := s.epochs.add(l.docID.String())
	filter := ""
	if l.filter != nil {
		filter = *l.filter
	} else if epoch <= len(t.filters) { // The harness goes through the documents once for each filter.
		filter = t.filters[epoch-1]
	}
	if s.leaves == nil || filter != s.filter {
		columns := []string{column(t.name, filter)}
		for _, group := range t.groups {
			columns = append(columns, column(group.name, filter))
		}
		s.filter, s.leaves = filter, newLeafMaker(columns)
	}
	t.count(l, filter)
	s.order.Write(append(s.buffer[:0], l.digest[:]...))
	for _, hash := range l.hashes {
		s.hashes.Write(cjson.Value(hash).Bytes())
	}
	return s.in.AddSample(s.parts, contents.Part{Sample: s.leaves.sample(l, t.name, epoch), Digest: l.digest, Copy: l.copy})
}
