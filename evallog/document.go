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
	header cjson.Object
	room   int64  // left for the header
	ids    *idSet // nil unless there is a list of samples
}

func readDocument(r io.ReaderAt, size int64, _ Options) (*Log, error) {
	file := bufio.NewReaderSize(io.NewSectionReader(r, 0, size), int(min(size, 64<<10)))
	d := &document{Stream: cjson.NewStream(text.NewReader(file), size), room: maxHeader}
	if err := d.read(); err != nil {
		return nil, err
	}
	if d.header.Get("eval") == "" && (d.header.Get("version") == "" || d.header.Get("status") == "") {
		return nil, fmt.Errorf("%w: it has no eval member", ErrNotLog)
	}
	log, err := project(d.header)
	if err != nil {
		return nil, err
	}
	// Inspect reports every .json log that it accepts as version 2.
	if log.Version > 2 {
		return nil, fmt.Errorf("log version %d is a layout that this release does not know", log.Version)
	}
	log.Version = 2
	if log.Dataset.SampleIDs == nil && d.ids != nil {
		log.Dataset.SampleIDs = d.ids.list
	}
	return log, nil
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
		return d.samples()
	case "version", "status", "eval", "plan", "results", "stats":
		v, err := d.Value(d.room)
		if errors.Is(err, cjson.ErrTooLarge) {
			return fmt.Errorf("the header is %w", &text.TooLargeError{Limit: maxHeader})
		}
		d.room -= int64(len(v))
		d.header = d.header.With(strings.Clone(key), cjson.Value(strings.Clone(string(v))))
		return err
	}
	return d.Skip(maxSample)
}

func (d *document) samples() error {
	if c, err := d.Peek(); err != nil || c != '[' {
		d.ids = nil
		return d.Skip(maxSample)
	}
	d.ids = newIDSet()
	return d.Items(func() error {
		sample, _, err := d.Object(maxSample)
		if errors.Is(err, cjson.ErrTooLarge) {
			return fmt.Errorf("a sample is %w", &text.TooLargeError{Limit: maxSample})
		} else if err != nil {
			return err
		}
		return d.ids.add(sample)
	})
}
