package inspect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"path"
	"strconv"
	"strings"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/parallel"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/internal/zipfile"
)

// This file reads every member of an archive, and makes a part of each.

// readParts reads every member, on all cores.
func (a *archive) readParts(ctx context.Context, l *log) error {
	samples := a.folder("samples/")
	if err := a.checkSizes(samples); err != nil {
		return err
	}
	// The summaries and whatever else follows the last sample go first, because those are usually the largest
	// members. The rest are read in the order in which they lie, so that a remote log is fetched only once.
	var tasks []func() error
	var before map[int][]*zipfile.Member
	digests := digestSet{}
	if !l.samples.NoSamples {
		l.views.likely = len(samples)
		tasks = a.viewTasks(&l.views, digests)
		before = a.placeOthers(digests)
		tasks = append(tasks, func() error {
			return a.withBuffers(func(b *buffers) error { return a.hashMembers(before[len(samples)], b, digests) })
		})
	}
	a.forgetSamples()
	for start, end := range batches(samples) {
		readBatch := func(b *buffers) error {
			if end-start > 1 {
				b.packed.ReadAhead(samples[start:end])
			}
			for position := start; position < end; position++ {
				if err := a.hashMembers(before[position], b, digests); err != nil {
					return err
				}
				if err := a.readSample(l.samples, samples[position], b, position); err != nil {
					return inMember(samples[position], err)
				}
			}
			return nil
		}
		tasks = append(tasks, func() error {
			// A worker that waits for room must hold no buffers meanwhile.
			inHand := sizeInHand(samples[start:end])
			a.in.Take(inHand)
			defer a.in.GiveBack(inHand)
			return a.withBuffers(readBatch)
		})
	}
	err := parallel.Each(ctx, len(tasks), harness.Workers(), func(i int) error { return tasks[i]() })
	if err != nil {
		return err
	}
	l.others = a.otherParts(digests)
	return nil
}

// sizeInHand returns how much memory it takes to read some samples one after another.
func sizeInHand(samples []*zipfile.Member) int64 {
	var largest uint64
	for _, f := range samples {
		largest = max(largest, f.Size)
	}
	return int64(min(largest, maxBuffered))
}

// batches yields where each run of small neighbours starts and ends in a list. One read fetches such a run.
func batches(members []*zipfile.Member) iter.Seq2[int, int] {
	const batchSize = 512 << 10 // This bounds the sum of a batch's compressed and expanded sizes.
	return func(yield func(start, end int) bool) {
		for start := 0; start < len(members); {
			end := start + 1
			for size := members[start].Length() + members[start].Size; end < len(members); end++ {
				size += members[end].Length() + members[end].Size
				if size > batchSize || !members[end].Follows(members[end-1]) {
					break
				}
			}
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// forgetSamples makes a.last anew, since a map never shrinks.
func (a *archive) forgetSamples() {
	kept := map[string]*zipfile.Member{}
	for f := range a.all {
		if last := a.last[f.Name]; last != f || !isJSONIn("samples/", f.Name) {
			kept[f.Name] = last
		}
	}
	a.last = kept
}

// checkSizes is asked before anything is read, so that a small archive cannot demand endless work.
func (a *archive) checkSizes(samples []*zipfile.Member) error {
	for _, f := range samples {
		if strings.HasSuffix(f.Name, "/sample.json") {
			return fmt.Errorf("%s: samples in the chunked layout are not supported", text.Short(f.Name))
		}
		if err := checkSize(f, harness.MaxSample); err != nil {
			return inMember(f, err)
		}
	}
	_, err := a.expandedSize()
	return err
}

func (a *archive) readSample(set *sampleSet, f *zipfile.Member, b *buffers, position int) error {
	add := func(sample storedSample, digest contents.Digest) error {
		sample.digest, sample.position, sample.member, sample.copy = digest, position, f.Name, a.copier(f)
		return set.add(sample)
	}
	if !fitsBuffer(f) {
		onGrow, done := a.in.Hold()
		defer done()
		var sample storedSample
		digest, parseErr, err := a.streamLarge(f, onGrow, func(s *cjson.Stream) (err error) {
			sample, err = streamSample(s)
			return err
		})
		if err = cmp.Or(err, parseErr); err != nil {
			return err
		}
		return add(sample, digest)
	}
	data, err := a.unpack(f, b)
	if err != nil {
		return err
	}
	if b.members, err = parseObject(b.members[:0], data); err != nil {
		return err
	}
	return add(storedSample{members: b.members, size: int64(len(data))}, sha256.Sum256(data))
}

func memberName(key sampleKey) string {
	return "samples/" + key.id + "_epoch_" + strconv.Itoa(key.epoch) + ".json"
}

// isFiledAs reports whether Inspect would look for that sample in that member.
func isFiledAs(member string, key sampleKey) bool {
	name := memberName(key)
	return member == name || member == strings.ReplaceAll(name, `\`, "/") // as Python writes it on Windows
}

// A digestSet has a place for the digest of each member that is not a sample.
type digestSet map[*zipfile.Member]*contents.Digest

// viewTasks returns the work of hashing the summaries and the reductions, which are parsed in the same pass.
func (a *archive) viewTasks(v *views, digests digestSet) []func() error {
	// inOrder returns one task that reads some members one after another.
	inOrder := func(files []*zipfile.Member, parse func(*cjson.Stream) error) func() error {
		for _, f := range files {
			digests[f] = new(contents.Digest)
		}
		read := func(b *buffers) error {
			for _, f := range files {
				digest, parseErr, err := a.streamMember(f, b, parse)
				if err == nil {
					err = v.noteUnreadable(parseErr, text.Short(f.Name)+": ")
				}
				if err != nil {
					return inMember(f, err)
				}
				*digests[f] = digest
			}
			return nil
		}
		return func() error { return a.withBuffers(read) }
	}
	summaries := a.journal("_journal/summaries/")
	if f := a.last["summaries.json"]; f != nil {
		v.listsAll, summaries = true, []*zipfile.Member{f}
	}
	tasks := []func() error{inOrder(summaries, v.readSummaries)}
	if f := a.last[reductionsName]; f != nil {
		tasks = append(tasks, inOrder([]*zipfile.Member{f}, v.readReductions))
	}
	return tasks
}

// placeOthers returns the members that are only hashed, by the number of samples that lie ahead of them.
func (a *archive) placeOthers(digests digestSet) map[int][]*zipfile.Member {
	before := map[int][]*zipfile.Member{}
	position := 0
	for f := range a.all {
		switch {
		case isJSONIn("samples/", f.Name) && a.last[f.Name] == f:
			position++
		case digests[f] == nil && !isZipToolsOwn(f):
			digests[f] = new(contents.Digest)
			before[position] = append(before[position], f)
		}
	}
	return before
}

func (a *archive) hashMembers(files []*zipfile.Member, b *buffers, digests digestSet) (err error) {
	for _, f := range files {
		if strings.HasSuffix(f.Name, "/") { // Some ZIP readers would not show its bytes.
			return inMember(f, errors.New("it is named as a folder, but is not empty"))
		}
		if *digests[f], _, err = a.streamMember(f, b, nil); err != nil {
			return inMember(f, err)
		}
	}
	return nil
}

// isZipToolsOwn reports whether a member is one that zipping a folder again adds, and that no reader of logs shows.
func isZipToolsOwn(f *zipfile.Member) bool {
	isFolder := strings.HasSuffix(f.Name, "/") && f.Size == 0
	return isFolder || strings.HasPrefix(f.Name, "__MACOSX/") || path.Base(f.Name) == ".DS_Store"
}

// otherParts names the members that were hashed. One that a later member replaced is
// a part too, since some ZIP readers show it. Its name gains a NUL, which no member's has, and a number.
func (a *archive) otherParts(digests digestSet) (parts []contents.Part) {
	replaced := map[string]int{}
	for f := range a.all {
		if digests[f] == nil {
			continue
		}
		name := f.Name
		if a.last[name] != f {
			replaced[f.Name]++
			name += "\x00" + strconv.Itoa(replaced[f.Name])
		}
		part := contents.Part{Name: name, Digest: *digests[f]}
		if name == headerName && a.in.Packing {
			part.Copy = harness.CopyHeaderFrom(headerName, a.copier(f))
		}
		parts = append(parts, part)
	}
	return parts
}
