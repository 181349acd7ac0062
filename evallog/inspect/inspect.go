// Package inspect reads the logs of UK AISI's Inspect, in both the .eval and the
// .json format and from any release, without Python. It sees a log as Inspect's
// own loader does, so the summary's hash is the one that the Python package computes.
//
// Programs use it through the evallog package.
package inspect

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/zipfile"
)

// Format is the name of both formats in a contents root.
const Format = "inspect"

// The parts that are not samples take the names of a .eval log's members.
const (
	headerName     = "header.json"
	startName      = "_journal/start.json"
	reductionsName = "reductions.json"
)

// A log is what either format yields.
type log struct {
	harness.Log
	header  cjson.Object
	samples *sampleSet // nil if the log has no list of them, or it was not read
	others  []contents.Part
	views   views
}

// Reader is this format's entry in the evallog package's table.
var Reader = harness.Format{
	Name: Format, Read: readLog, ReadSample: readSamplePart, MayDeclare: mayDeclare, HeaderPart: headerName, ReadHeader: readHeader,
}

func readHeader(part []byte) (*harness.Log, error) {
	header, err := parseObject(nil, part)
	if err != nil {
		return nil, err
	}
	log, err := project(&harness.Input{}, header)
	log.Counted = countedSamples(header, log.Results)
	return &log, err
}

// refuseReductions keeps back the header of an old log that lists each sample's answer in it.
func refuseReductions(header cjson.Object, write func(io.Writer) error) func(io.Writer) error {
	if !hasItems(reductionsIn(header)) {
		return write
	}
	return func(io.Writer) error { return harness.ErrQuotesSamples }
}

func readLog(ctx context.Context, in *harness.Input) (*harness.Log, error) {
	l, err := read(ctx, in, nil)
	if err != nil {
		return nil, err
	}
	if in.NoSamples || l.SamplesErr != nil {
		return &l.Log, nil //nolint:nilerr // The log carries that error beside its summary.
	}
	records := l.samples.inLeafOrder()
	var viewsErr error
	var checking sync.WaitGroup
	summary := l.EvalLog
	checking.Go(func() { viewsErr = l.crossCheck(&summary, records) })
	l.Samples = sampleRoot(records)
	checking.Wait()

	l.Parts = l.gatherParts(records, in.Packing)
	l.Counted = countedSamples(l.header, l.Results)
	l.CrossCheck = func(metrics []contents.Outcome) error {
		if viewsErr != nil {
			return viewsErr
		}
		return l.views.checkMetrics(metrics, &summary)
	}
	return &l.Log, nil
}

// gatherParts returns a builder that has the whole log. The builder keeps any error for its tree.
// Each element of records is set to nil, so that its memory can be freed.
func (l *log) gatherParts(records []*record, isPacking bool) *contents.Builder {
	parts := contents.NewBuilder(Format)
	parts.Grow(len(records))
	for i, r := range records {
		_ = parts.Add(contents.Part{Sample: &r.Sample, Digest: r.digest, Copy: r.copy})
		records[i] = nil // The builder has its own copy.
	}
	for _, part := range l.others {
		if part.Name == headerName && isPacking {
			part.Copy = refuseReductions(l.header, part.Copy)
		}
		_ = parts.Add(part)
	}
	parts.Declare(declareMetrics(l.header, l.Results)...)
	return parts
}

// read reads either format. It keeps the leaves of the samples with the id disclose, unless that is nil.
func read(ctx context.Context, in *harness.Input, disclose *string) (*log, error) {
	isArchive, err := IsArchive(in.File)
	if err != nil {
		return nil, err
	}
	readFormat := readDocument
	if isArchive {
		readFormat = readArchive
	}
	l, err := readFormat(ctx, request{Input: in, disclose: disclose})
	if err != nil {
		return nil, err
	}
	if !in.NoSamples && l.SamplesErr == nil {
		l.SamplesErr = l.views.readFromHeader(l.header)
	}
	if l.Dataset.SampleIDs != nil {
		return l, nil
	}
	// Old logs do not list their sample ids, so Inspect collects them from the samples.
	if l.SamplesErr != nil {
		return nil, fmt.Errorf("the log does not list its sample ids, and they cannot be collected: %w", l.SamplesErr)
	}
	if l.samples != nil {
		l.collectIDs(isArchive)
	}
	return l, nil
}

func (l *log) collectIDs(isArchive bool) {
	asStored := l.samples.ids(byPosition)
	l.Dataset.SampleIDs = asStored
	if isArchive {
		// Release 0.1.0 kept the archive's order, which matters if there is both an id 1 and an id "1".
		l.Dataset.SampleIDs = l.samples.ids(asInspectSorts)
		l.OlderSpellings = append(l.OlderSpellings, func(old *receipt.EvalLog) { old.Dataset.SampleIDs = asStored })
	}
}

// IsArchive reports whether a file is in the .eval format, whatever its name.
func IsArchive(file io.ReaderAt) (bool, error) { return zipfile.HasMagic(file) }

var timestampedName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d[:-]\d\d[:-]\d\d.*\.json$`)
})

// Lists reports whether Inspect counts a file of that name among a folder's logs.
// It lists hidden files too, but a .json log only if its name starts with a time.
func Lists(name string) bool {
	return strings.HasSuffix(name, ".eval") || timestampedName().MatchString(path.Base(name))
}
