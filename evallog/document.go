package evallog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// A document is a .json log: one object, read to its end because the last of a
// repeated key wins and the keys may come in any order.
type document struct {
	*cjson.Stream
	request
	contents
	room     int64 // left for the header
	needsIDs bool  // the samples are read even under NoSamples
	skipped  bool  // there is a list of samples that was not read
}

// readDocument reads the oldest logs twice, because only the header, which may
// come last, tells that their samples must supply ids or be given a scorer's name.
func readDocument(r io.ReaderAt, size int64, req request) (*contents, error) {
	req.scorer = unnamedScorer
	d := &document{request: req}
	if err := d.pass(r, size); err != nil {
		return nil, err
	}
	req.scorer = d.log.firstScorer()
	if set := d.samples; set != nil && set.unnamed && req.scorer != unnamedScorer || d.skipped && d.log.Dataset.SampleIDs == nil {
		d = &document{request: req, needsIDs: true}
		if err := d.pass(r, size); err != nil {
			return nil, err
		}
	}
	return &d.contents, nil
}

func (d *document) pass(r io.ReaderAt, size int64) (err error) {
	file := bufio.NewReaderSize(io.NewSectionReader(r, 0, size), int(min(size, 64<<10)))
	d.Stream, d.room = cjson.NewStream(text.NewReader(file), size), maxHeader
	if err := d.read(); err != nil {
		return err
	}
	if d.header.Get("eval") == "" && (d.header.Get("version") == "" || d.header.Get("status") == "") {
		return fmt.Errorf("%w: it has no eval member", ErrNotLog)
	}
	if d.log, err = project(d.header); err != nil {
		return err
	}
	// Inspect reports every .json log that it accepts as version 2.
	if d.log.Version > 2 {
		return fmt.Errorf("log version %d is a layout that this release does not know", d.log.Version)
	}
	d.log.Version = 2
	return nil
}

func (d *document) read() error {
	switch c, err := d.Peek(); {
	case err != nil:
		return err
	case c == '[' && d.Skip(maxSample) == nil && d.End() == nil:
		return fmt.Errorf("%w: it is a JSON list", ErrNotLog)
	case c != '{':
		return errors.New("neither a .eval archive nor a JSON object")
	}
	if err := d.Members(d.member); err != nil {
		return err
	}
	return d.End()
}

func (d *document) member(key string) error {
	switch key {
	case "samples":
		return d.readSamples()
	case "reductions":
		if d.Audit && !d.NoSamples {
			return d.views.readReductions(d.Stream)
		}
	case "version", "status", "eval", "plan", "results", "stats", "config_updates", "invalidated":
		v, err := d.Value(d.room)
		if errors.Is(err, cjson.ErrTooLarge) {
			return fmt.Errorf("the header is %w", &text.TooLargeError{Limit: maxHeader})
		}
		d.room -= int64(len(v))
		d.header = d.header.With(strings.Clone(key), clone(v))
		return err
	}
	return d.Skip(maxSample)
}

// readSamples forgets any earlier list. A sample that is sound JSON but cannot be
// used does not stop the reading, since a later list may replace this one.
func (d *document) readSamples() error {
	d.samples, d.samplesErr, d.skipped = nil, nil, false
	switch c, err := d.Peek(); {
	case err != nil:
		return err
	case c != '[' && c != 'n':
		d.samplesErr = errors.New("samples must be a list")
		fallthrough
	case c != '[', d.NoSamples && !d.needsIDs:
		d.skipped = c == '['
		return d.Skip(maxSample)
	}
	set := &sampleSet{request: d.request}
	var c crew
	defer func() { d.samples, d.samplesErr = set, c.wait() }()
	return d.Items(func() error {
		sample, size, err := d.Object(maxSample)
		if errors.Is(err, cjson.ErrTooLarge) {
			return fmt.Errorf("a sample is %w", &text.TooLargeError{Limit: maxSample})
		} else if err != nil {
			return err
		}
		c.start(int64(size), func(d *desk, seq int) error { return set.add(&d.leafWriter, seq, "", sample) })
		return nil
	})
}
