package inspect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/parallel"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/internal/zipfile"
)

// An archive may expand to the floor plus the ratio times its size.
const (
	expansionFloor = 4 << 30
	expansionRatio = 1000
)

// An archive is a .eval log: a ZIP of JSON documents.
type archive struct {
	*zipfile.Archive
	in *harness.Input
	// last has the member that counts for each name. Inspect replaces one by appending another.
	// It leaves out the samples that replace none, once they have been listed, since those may be very many.
	last map[string]*zipfile.Member
}

func readArchive(ctx context.Context, req request) (*log, error) {
	a, err := openArchive(req.Input)
	if err != nil {
		return nil, err
	}
	l := &log{views: views{in: req.Input}}
	if l.header, err = a.header(); err != nil {
		return nil, err
	}
	if l.Log, err = project(req.Input, l.header); err != nil {
		return nil, err
	}
	if req.NoSamples && l.Dataset.SampleIDs != nil {
		return l, nil
	}
	req.scorer = firstScorer(l.Results)
	l.samples = &sampleSet{request: req}
	l.SamplesErr = a.readParts(ctx, l)
	return l, nil
}

func openArchive(in *harness.Input) (*archive, error) {
	z, err := zipfile.Open(in.File)
	if err != nil {
		return nil, err
	}
	z.Methods = map[uint16]func(io.Reader) io.ReadCloser{methodZstd: zstdReader}
	a := &archive{Archive: z, in: in}
	expanded, _ := a.expandedSize() // An archive that expands too far is refused only if its samples are read.
	in.AddSize(int64(expanded))
	if err := in.Count(harness.InspectParts, len(z.Members)); err != nil {
		return nil, err
	}
	a.last = make(map[string]*zipfile.Member, len(z.Members))
	for f := range a.all {
		a.last[f.Name] = f
	}
	return a, nil
}

// all yields the members in the order of the directory.
func (a *archive) all(yield func(*zipfile.Member) bool) {
	for i := range a.Members {
		if !yield(&a.Members[i]) {
			return
		}
	}
}

// expandedSize adds up the sizes that the members state, for as long as they are within the limit.
func (a *archive) expandedSize() (size uint64, err error) {
	limit := expansionFloor + expansionRatio*uint64(a.in.File.Size())
	for f := range a.all {
		if f.Size > limit-size {
			return size, errors.New("the archive expands past the limit of 4 GiB plus 1,000 times its size")
		}
		size += f.Size
	}
	return size, nil
}

// folder returns the JSON members that count in a folder, in the order in which their names first appear.
func (a *archive) folder(prefix string) (files []*zipfile.Member) {
	isEarly := map[string]bool{} // The name first appeared on a member that was replaced.
	for f := range a.all {
		if !isJSONIn(prefix, f.Name) || isEarly[f.Name] {
			continue
		}
		last := a.last[f.Name]
		files = append(files, last)
		if last != f {
			isEarly[f.Name] = true
		}
	}
	return files
}

func isJSONIn(prefix, name string) bool {
	return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, ".json")
}

// journal returns the numbered members of a folder in their order.
func (a *archive) journal(prefix string) []*zipfile.Member {
	files := a.folder(prefix)
	slices.SortFunc(files, func(a, b *zipfile.Member) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
	return files
}

// header returns header.json or, for an unfinished log, a header made from the journal.
func (a *archive) header() (cjson.Object, error) {
	if f := a.last[headerName]; f != nil {
		return a.loadObject(f, harness.MaxHeader)
	}
	f := a.last[startName]
	if f == nil && a.last[contents.PackManifest] != nil {
		return nil, errors.New("it is a pack, and not a log; check it with verify")
	}
	if f == nil {
		return nil, errors.New("the archive has neither header.json nor _journal/start.json, so its layout is not one that this release knows")
	}
	start, err := a.loadObject(f, harness.MaxHeader)
	if err != nil {
		return nil, err
	}
	var updates []cjson.Value
	room := harness.MaxHeader - int64(f.Size)
	for _, f := range a.journal("_journal/config_updates/") {
		update, err := a.loadObject(f, room)
		if err != nil {
			return nil, err
		}
		updates = append(updates, update.Value())
		room -= int64(f.Size)
	}
	return cjson.Pairs("config_updates", cjson.List(updates),
		"eval", start.Get("eval"), "plan", start.Get("plan"), "version", start.Get("version")), nil
}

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
		tasks = append(tasks, func() error { return a.hashMembers(before[len(samples)], digests) })
	}
	a.forgetSamples()
	err := parallel.Each(ctx, len(tasks)+len(samples), harness.Workers(), func(i int) error {
		if i < len(tasks) {
			return tasks[i]()
		}
		position := i - len(tasks)
		if err := a.hashMembers(before[position], digests); err != nil {
			return err
		}
		return inMember(samples[position], a.readSample(l.samples, samples[position], position))
	})
	if err != nil {
		return err
	}
	l.others = a.otherParts(digests)
	return nil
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

func (a *archive) readSample(set *sampleSet, f *zipfile.Member, position int) error {
	inHand := int64(min(f.Size, maxBuffered))
	a.in.Take(inHand)
	defer a.in.GiveBack(inHand)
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
	b := bufferPool.Get().(*buffers)
	defer bufferPool.Put(b)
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
		return func() error {
			for _, f := range files {
				digest, parseErr, err := a.streamMember(f, parse)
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

func (a *archive) hashMembers(files []*zipfile.Member, digests digestSet) (err error) {
	for _, f := range files {
		if strings.HasSuffix(f.Name, "/") { // Some ZIP readers would not show its bytes.
			return inMember(f, errors.New("it is named as a folder, but is not empty"))
		}
		if *digests[f], _, err = a.streamMember(f, nil); err != nil {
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
