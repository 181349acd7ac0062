package evallog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// An archive is a .eval log: a ZIP of JSON documents.
type archive struct {
	files []*zip.File
	size  int64
	spent uint64 // bytes that the members read so far expand to
}

var errMisfiled = errors.New("it is stored under another sample's name")

func readArchive(r io.ReaderAt, size int64, req request) (*contents, error) {
	a, err := openArchive(r, size)
	if err != nil {
		return nil, err
	}
	header, err := a.header()
	if err != nil {
		return nil, err
	}
	c := &contents{header: header}
	if c.log, err = project(header); err != nil {
		return nil, err
	}
	if req.NoSamples && c.log.Dataset.SampleIDs != nil {
		return c, nil
	}
	req.scorer = c.log.firstScorer()
	c.samples = &sampleSet{request: req}
	if c.samplesErr = a.readSamples(c.samples); c.samplesErr == nil && req.Audit && !req.NoSamples {
		c.views.limit = 1<<20 + 256*len(c.samples.records)
		c.samplesErr = a.readViews(&c.views)
	}
	return c, nil
}

func openArchive(r io.ReaderAt, size int64) (*archive, error) {
	z, err := zip.NewReader(r, size)
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the archive is cut short or damaged")
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name becomes a path here
		return nil, err
	}
	z.RegisterDecompressor(methodZstd, zstdReader)
	return &archive{files: z.File, size: size}, checkDirectory(r, size, z.File)
}

// afford is asked before members are read, so that a small archive cannot demand endless work.
func (a *archive) afford(files ...*zip.File) error {
	limit := expansionFloor + expansionRatio*uint64(a.size)
	for _, f := range files {
		if f.UncompressedSize64 > limit-a.spent {
			return errors.New("the archive expands past the limit of 4 GiB plus 1,000 times its size")
		}
		a.spent += f.UncompressedSize64
	}
	return nil
}

// find returns the last member of that name: Inspect replaces one by appending another.
func (a *archive) find(name string) *zip.File {
	for _, f := range slices.Backward(a.files) {
		if f.Name == name {
			return f
		}
	}
	return nil
}

// folder returns the last JSON member of each name in a folder.
func (a *archive) folder(prefix string) (files []*zip.File) {
	seen := map[string]bool{}
	for _, f := range slices.Backward(a.files) {
		if strings.HasPrefix(f.Name, prefix) && strings.HasSuffix(f.Name, ".json") && !seen[f.Name] {
			seen[f.Name] = true
			files = append(files, f)
		}
	}
	slices.Reverse(files)
	return files
}

// journal returns the numbered members of a folder in their order.
func (a *archive) journal(prefix string) []*zip.File {
	files := a.folder(prefix)
	slices.SortFunc(files, func(a, b *zip.File) int {
		return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name))
	})
	return files
}

func (a *archive) header() (cjson.Object, error) {
	if f := a.find("header.json"); f != nil {
		return new(desk).load(f, maxHeader)
	}
	f := a.find("_journal/start.json")
	if f == nil {
		return nil, errors.New("the archive has neither header.json nor _journal/start.json, so its layout is not one that this release knows")
	}
	start, err := new(desk).load(f, maxHeader)
	if err != nil {
		return nil, err
	}
	var updates []cjson.Object
	room := maxHeader - int64(f.UncompressedSize64)
	for _, f := range a.journal("_journal/config_updates/") {
		update, err := new(desk).load(f, room)
		if err != nil {
			return nil, err
		}
		updates, room = append(updates, update), room-int64(f.UncompressedSize64)
	}
	return cjson.Pairs("config_updates", cjson.Array(updates, cjson.Object.Value),
		"eval", start.Get("eval"), "plan", start.Get("plan"), "version", start.Get("version")), nil
}

func (a *archive) readSamples(set *sampleSet) error {
	files := a.folder("samples/")
	for _, f := range files {
		if strings.HasSuffix(f.Name, "/sample.json") {
			return fmt.Errorf("%s: samples in the chunked layout are not supported", text.Short(f.Name))
		} else if err := checkSize(f, maxSample); err != nil {
			return err
		}
	}
	if err := a.afford(files...); err != nil {
		return err
	}
	set.records = make([]record, 0, len(files))
	var c crew
	for _, f := range files {
		c.start(int64(max(f.UncompressedSize64, f.CompressedSize64)), func(d *desk, seq int) error {
			sample, err := d.load(f, maxSample)
			if err != nil {
				return err
			}
			return inMember(f, set.add(&d.leafWriter, seq, f.Name, sample))
		})
	}
	return c.wait()
}

// isFiledAs reports whether Inspect would look for that sample in that member.
func isFiledAs(member string, key sampleKey) bool {
	name := "samples/" + key.id + "_epoch_" + strconv.Itoa(key.epoch) + ".json"
	return member == name || member == strings.ReplaceAll(name, `\`, "/") // as Python writes it on Windows
}

func (a *archive) readViews(v *views) error {
	summaries := []*zip.File{a.find("summaries.json")}
	if v.listsAll = summaries[0] != nil; !v.listsAll {
		summaries = a.journal("_journal/summaries/")
	}
	if err := a.afford(summaries...); err != nil {
		return err
	}
	for _, f := range summaries {
		if err := streamMember(f, v.readSummaries); err != nil {
			return err
		}
	}
	f := a.find("reductions.json")
	if f == nil {
		return nil
	} else if err := a.afford(f); err != nil {
		return err
	}
	return streamMember(f, v.readReductions)
}
