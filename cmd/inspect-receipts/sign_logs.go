package main

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/inspect-receipts/receipt/evallog"
)

// A logFile is a file that sign was given, or found in a folder.
type logFile struct {
	path  string
	name  string // below the folder that was given
	found bool

	log *evallog.Log // may be set along with err, if only the samples are at fault
	err error
}

// findLogs lists the files that args name, each once.
func findLogs(args []string) (files []*logFile) {
	seen := map[string]bool{}
	add := func(f *logFile) {
		if abs, _ := filepath.Abs(f.path); !seen[abs] {
			seen[abs], files = true, append(files, f)
		}
	}
	for _, arg := range args {
		if !isFolder(arg) {
			add(&logFile{path: arg, name: filepath.Base(arg)})
			continue
		}
		paths, err := evallog.Find(arg)
		if err != nil {
			add(&logFile{path: arg, err: err})
		}
		for _, path := range paths {
			name, _ := filepath.Rel(arg, path)
			add(&logFile{path: path, name: filepath.ToSlash(name), found: true})
		}
	}
	return files
}

// readLogs reads the files on every core, and drops those in a folder that are not logs.
func readLogs(ctx context.Context, files []*logFile, opts evallog.Options) []*logFile {
	bar := newProgress("reading", len(files))
	defer bar.erase()
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range files {
		group.Go(func() error {
			if f.err == nil {
				f.log, f.err = readLog(ctx, f.path, opts)
			}
			if errors.Is(f.err, evallog.ErrSamples) && f.path != "-" { // the summary still tells which run is affected
				f.log, _ = evallog.Read(ctx, f.path, evallog.Options{NoSamples: true})
			}
			if f.log != nil && !f.log.Finished() {
				f.err = nil
			}
			bar.add(1)
			return nil
		})
	}
	_ = group.Wait()
	return slices.DeleteFunc(files, func(f *logFile) bool { return f.found && errors.Is(f.err, evallog.ErrNotLog) })
}

// oldestFirst orders logs by nothing that copying them would change. Among
// versions of one log, it puts x.eval before x-scored.eval.
func oldestFirst(a, b *logFile) int {
	stem := func(f *logFile) string { return strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path)) }
	return cmp.Or(cmp.Compare(a.log.Created, b.log.Created), cmp.Compare(a.log.EvalID, b.log.EvalID),
		cmp.Compare(stem(a), stem(b)), cmp.Compare(a.name, b.name), cmp.Compare(a.path, b.path))
}
