// Package dir keeps chains of receipts as files in one folder, which an auditor can verify as it is.
//
// Each receipt is a file that appears whole, is synced before it is acknowledged,
// and is never overwritten. Processes share a folder through file locks.
//
// The files are the truth. The hidden folder .index only makes them quick to
// find, and is brought up to date whenever it is missing or something else has
// added or removed a file. Sub-folders, and receipts that name no chain, are left alone.
package dir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/atomicfile"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/store"
	"github.com/inspect-receipts/receipt/store/internal/rules"
)

const suffix = ".receipt.json"

// Options adjust a [Store]. The zero value is a good one.
type Options struct {
	// LongNames puts part of the content id in every file's name, and not only where
	// the plain name is taken. Use it if another program overwrites the plain names.
	LongNames bool
}

// A Store is a folder of receipts. It holds nothing open between calls.
type Store struct {
	path  string
	opts  Options
	cache sync.Map // of *journal by key, for long chains
}

var _ store.Store = (*Store)(nil)

// Open returns the store in a folder, which it creates if need be.
func Open(path string, opts Options) (*Store, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = makeDir(path)
	}
	if err != nil {
		return nil, err
	}
	return &Store{path: path, opts: opts}, nil
}

// makeDir is os.MkdirAll, made to survive a crash.
func makeDir(path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder", path)
	} else if !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return err
	}
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

// Append implements [store.Store].
func (s *Store) Append(ctx context.Context, chain string, next func(store.Chain) ([]*receipt.Receipt, error)) error {
	return s.withChain(ctx, keyOf(chain), func(j *journal) error {
		receipts, err := next(j)
		if err != nil {
			return err
		} else if err = rules.Follow(chain, j.head, receipts); err != nil || len(receipts) == 0 {
			return err
		}
		return s.write(ctx, j, receipts)
	})
}

// Anchor implements [store.Store].
func (s *Store) Anchor(ctx context.Context, r *receipt.Receipt) error {
	return s.withChain(ctx, keyOf(r.Chain), func(j *journal) (err error) {
		var stored *receipt.Receipt
		if r.Seq < len(j.entries) {
			if stored, err = j.read(r.Seq); err != nil {
				return err
			}
		}
		merged, err := rules.AddAnchors(stored, r)
		if err != nil || merged == stored {
			return err
		}
		return s.replace(ctx, j, j.entries[r.Seq].name, merged)
	})
}

// Receipts implements [store.Store]. No lock is held while the caller has a receipt.
func (s *Store) Receipts(ctx context.Context, chain string) iter.Seq2[*receipt.Receipt, error] {
	return func(yield func(*receipt.Receipt, error) bool) {
		keys := []string{keyOf(chain)}
		err := s.withIndex(ctx, func() (err error) {
			if chain == "" {
				keys, err = names(s.index("chains"))
			}
			return err
		})
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
			err = s.readWithoutIndex(ctx, chain, yield)
			keys = nil
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for _, key := range keys {
			for seq, more := 0, true; more; {
				page, err := s.page(ctx, key, seq)
				if err != nil {
					yield(nil, err)
					return
				}
				for _, r := range page {
					if !yield(r, nil) {
						return
					}
				}
				seq, more = seq+len(page), len(page) == pageSize
			}
		}
	}
}

// readWithoutIndex serves a reader who may not write to the folder, and so can take no lock.
func (s *Store) readWithoutIndex(ctx context.Context, chain string, yield func(*receipt.Receipt, error) bool) error {
	filings, err := s.scan(ctx, nil)
	if err != nil {
		return err
	}
	for i, f := range filings {
		if chain != "" && f.key != keyOf(chain) {
			continue
		}
		r, err := readReceipt(filepath.Join(s.path, f.name))
		if err != nil {
			return err
		}
		next := 0
		if i > 0 && filings[i-1].key == f.key {
			next = filings[i-1].seq + 1
		}
		if r.Seq != next {
			return fmt.Errorf("the chain %q has a gap or a fork at number %d", text.Short(r.Chain), next)
		} else if !yield(r, nil) {
			break
		}
	}
	return nil
}

const pageSize = 64

func (s *Store) page(ctx context.Context, key string, from int) (page []*receipt.Receipt, err error) {
	err = s.withChain(ctx, key, func(j *journal) (err error) {
		var places []int
		for seq := from; seq < min(len(j.entries), from+pageSize); seq++ {
			places = append(places, seq)
		}
		page, err = j.readAll(places, func(*receipt.Receipt) bool { return true })
		return err
	})
	return page, err
}

// names lists a folder in name order.
func names(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	list := make([]string, len(entries))
	for i, e := range entries {
		list[i] = e.Name()
	}
	return list, err
}
