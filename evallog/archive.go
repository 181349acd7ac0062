package evallog

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// An archive is a .eval log: a ZIP of JSON documents.
type archive struct{ files []*zip.File }

func readArchive(r io.ReaderAt, size int64, _ Options) (*Log, error) {
	a, err := openArchive(r, size)
	if err != nil {
		return nil, err
	}
	header, err := a.header()
	if err != nil {
		return nil, err
	}
	log, err := project(header)
	if err != nil || log.Dataset.SampleIDs != nil {
		return log, err
	}
	ids := newIDSet()
	for _, f := range a.samples() {
		sample, err := readObject(f, maxSample)
		if err == nil {
			err = ids.add(sample)
		}
		if err != nil {
			return nil, err
		}
	}
	log.Dataset.SampleIDs = ids.list
	return log, nil
}

func openArchive(r io.ReaderAt, size int64) (*archive, error) {
	z, err := zip.NewReader(r, size)
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the archive is cut short or damaged")
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name becomes a path here
		return nil, err
	}
	z.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	return &archive{z.File}, nil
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

func (a *archive) header() (cjson.Object, error) {
	if f := a.find("header.json"); f != nil {
		return readObject(f, maxHeader)
	}
	f := a.find("_journal/start.json")
	if f == nil {
		return nil, errors.New("the archive has neither header.json nor _journal/start.json, so its layout is not one that this release knows")
	}
	start, err := readObject(f, maxHeader)
	return cjson.Pairs("eval", start.Get("eval"), "plan", start.Get("plan"), "version", start.Get("version")), err
}

// samples returns the last member of each sample's name.
func (a *archive) samples() (files []*zip.File) {
	seen := map[string]bool{}
	for _, f := range slices.Backward(a.files) {
		if strings.HasPrefix(f.Name, "samples/") && strings.HasSuffix(f.Name, ".json") && !seen[f.Name] {
			seen[f.Name] = true
			files = append(files, f)
		}
	}
	slices.Reverse(files)
	return files
}

// readMember hands read a member's one value, and then goes on to the end, where its checksum is tested.
func readMember(f *zip.File, read func(*cjson.Stream) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", text.Short(f.Name), err)
		}
	}()
	r, err := f.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return fmt.Errorf("compression method %d is not stored, deflate or zstd", f.Method)
	} else if err != nil {
		return err
	}
	defer r.Close()
	s := cjson.NewStream(r, int64(f.UncompressedSize64))
	if err = s.SkipBOM(); err != nil {
		return err
	}
	if err = read(s); err != nil {
		return err
	}
	return s.End()
}

func readObject(f *zip.File, limit int64) (o cjson.Object, err error) {
	if f.UncompressedSize64 > uint64(limit) { // the reader holds a member to its declared size
		return nil, fmt.Errorf("%s: %w", text.Short(f.Name), &text.TooLargeError{Limit: limit})
	}
	err = readMember(f, func(s *cjson.Stream) error {
		o, _, err = s.Object(limit)
		return err
	})
	return o, err
}
