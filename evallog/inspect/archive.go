package inspect

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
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
