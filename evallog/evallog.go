// Package evallog reads UK AISI Inspect logs, in both the .eval and the .json
// format and from any release, without Python.
//
// [Read] gives what a receipt says about a log, ready to sign:
//
//	log, err := evallog.Read(ctx, "run.eval", evallog.Options{})
//	r, err := issuer.Task(ctx, &log.EvalLog, receipt.Link{})
//
// [Log.Match] checks a log against a receipt. Both see the log as Inspect's own
// loader does, so the hash is the one that the Python package computes.
// [Disclose] cites one sample, and [CheckProof] checks that without the log.
// A log may be any size: memory follows its header and its largest sample.
package evallog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
)

// Limits, in bytes after decompression.
const (
	maxHeader = 256 << 20
	maxSample = 2 << 30
	// All that is read from an archive may expand to the floor plus the ratio times its size.
	expansionFloor = 4 << 30
	expansionRatio = 1000
)

var (
	// ErrNotLog means that a file is sound but is something else, such as the
	// listing in an eval set's folder. A damaged log is never ErrNotLog.
	ErrNotLog = errors.New("not an Inspect log")
	// ErrSamples means that the samples could not be read. The summary may still be, with NoSamples.
	ErrSamples = errors.New("cannot read the samples")
)

// Options adjust how a log is read.
type Options struct {
	// NoSamples leaves out the sample root, and with it most of the reading.
	NoSamples bool
	// Audit also gathers what [Log.Match] needs to hold the scores in Inspect's
	// summaries and reductions against the samples. Signing has no use for it.
	Audit bool
}

// A Log is an Inspect log, reduced to what receipts need.
type Log struct {
	receipt.EvalLog
	stored storedTimes
	// crossCheck is nil without Audit. It waits for the root to match, so that no stranger's samples set its work.
	crossCheck func() error
}

// Read reads the log in a file. Its Location is the file's name, without the folder.
func Read(ctx context.Context, path string, opts Options) (*Log, error) {
	f, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	log, err := ReadAt(ctx, f, size, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	log.Location = strings.ToValidUTF8(filepath.Base(path), "\uFFFD")
	return log, nil
}

func open(path string) (*os.File, int64, error) {
	// Stat comes first, because opening a pipe can block.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s: not a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, size, nil
}

// ReadAt reads a log of the given size from anywhere, such as ranges of a
// remote object. The contents decide the format. Location is left empty.
func ReadAt(ctx context.Context, r io.ReaderAt, size int64, opts Options) (*Log, error) {
	c, err := readContents(ctx, r, size, request{Options: opts})
	if err != nil {
		return nil, err
	} else if opts.NoSamples || c.samples == nil {
		return c.log, nil
	}
	if c.log.Samples, err = c.samples.root(); err != nil {
		return nil, err
	}
	if opts.Audit && c.log.Samples != nil {
		if err := c.views.readHeader(c.header); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrSamples, err)
		}
		views, signed, records := c.views, c.log.EvalLog, c.samples.records
		c.log.crossCheck = sync.OnceValue(func() error { return views.check(&signed, records) })
	}
	return c.log, ctx.Err()
}

// contents are what either format yields.
type contents struct {
	log        *Log
	header     cjson.Object
	samples    *sampleSet // nil if the log has no list of them, or it was not read
	samplesErr error
	views      views
}

func readContents(ctx context.Context, r io.ReaderAt, size int64, req request) (*contents, error) {
	r = cancellable{ctx, r}
	var magic [2]byte
	if n, err := r.ReadAt(magic[:], 0); size == 0 {
		return nil, errors.New("the file is empty")
	} else if n < len(magic) && !errors.Is(err, io.EOF) {
		return nil, err
	}
	read := readDocument
	if string(magic[:]) == "PK" {
		read = readArchive
	}
	c, err := read(r, size, req)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, err
	}
	lacksIDs := c.log.Dataset.SampleIDs == nil
	switch {
	case c.samplesErr != nil && !req.NoSamples:
		return nil, fmt.Errorf("%w: %w", ErrSamples, c.samplesErr)
	case c.samplesErr != nil && lacksIDs:
		return nil, fmt.Errorf("the log does not list its sample ids, and they cannot be collected: %w", c.samplesErr)
	case c.samples != nil && lacksIDs:
		c.log.Dataset.SampleIDs = c.samples.ids()
	}
	return c, nil
}

type cancellable struct {
	ctx context.Context
	r   io.ReaderAt
}

func (c cancellable) ReadAt(p []byte, off int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.ReadAt(p, off)
}

// Finished reports whether the eval has ended, well or badly.
func (l *Log) Finished() bool { return l.Status != "started" }

// Find lists the files in and below a folder that may be logs, in name order.
// Reading one can still give [ErrNotLog].
func Find(dir string) (paths []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		name := strings.ToLower(d.Name())
		switch hidden := path != "." && name[0] == '.'; {
		case hidden && d.IsDir():
			return fs.SkipDir
		case hidden, d.IsDir(), strings.HasSuffix(name, ".receipt.json"):
		case strings.HasSuffix(name, ".eval"), strings.HasSuffix(name, ".json"):
			paths = append(paths, filepath.Join(dir, path))
		}
		return nil
	})
	return paths, err
}
