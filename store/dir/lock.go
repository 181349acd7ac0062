package dir

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// There are four locks, always taken in this order:
//
//	gate   held while waiting for the next one, so that a repair is not kept waiting for ever
//	index  shared by everyone who uses the index, and exclusive to repair it
//	NN     a turn at the chains whose keys start with those two digits
//	stamp  held for the moment in which the folder's entries change

// lock takes a lock, which the system releases if the process dies.
func (s *Store) lock(ctx context.Context, name string, shared bool) (io.Closer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// NFS grants an exclusive lock only on a file that is open for writing.
	l := flock.New(s.index("locks", name), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	try, wait := l.TryLock, l.Lock
	if shared {
		try, wait = l.TryRLock, l.RLock
	}
	held, err := try()
	if err == nil && !held {
		// Waiting in the kernel is fairer and quicker than polling, but cannot be called off.
		result := make(chan error)
		go func() {
			select {
			case result <- wait():
			case <-ctx.Done():
				_ = l.Close()
			}
		}()
		select {
		case err = <-result:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return l, err
}

func (s *Store) locked(ctx context.Context, name string, do func() error) error {
	l, err := s.lock(ctx, name, false)
	if err != nil {
		return err
	}
	defer l.Close()
	return do()
}

func (s *Store) indexLocked(ctx context.Context, shared bool, do func() error) error {
	var l io.Closer
	err := s.locked(ctx, "gate", func() (err error) {
		l, err = s.lock(ctx, "index", shared)
		return err
	})
	if err != nil {
		return err
	}
	defer l.Close()
	return do()
}

func (s *Store) index(path ...string) string {
	return filepath.Join(s.path, ".index", filepath.Join(path...))
}

// withIndex runs do on an index that agrees with the folder. If do finds that it
// does not after all, the index is repaired, more thoroughly each time.
func (s *Store) withIndex(ctx context.Context, do func() error) error {
	if err := cmp.Or(makeDir(s.index("locks")), makeDir(s.index("chains"))); err != nil {
		return err
	}
	var current bool
	err := s.indexLocked(ctx, true, func() error {
		err := s.locked(ctx, "stamp", s.checkStamp)
		if current = err == nil; current {
			err = do()
		}
		return err
	})
	repairs := []func() error{
		func() error { // another writer may have seen to it in the meantime
			if s.checkStamp() == nil {
				return nil
			}
			return s.repair(ctx, false)
		},
		func() error { return s.repair(ctx, false) },
		func() error { return s.repair(ctx, true) },
	}
	if current {
		repairs = repairs[1:]
	}
	for ; len(repairs) > 0 && errors.Is(err, errStale); repairs = repairs[1:] {
		if err = s.indexLocked(ctx, false, repairs[0]); err == nil {
			err = s.indexLocked(ctx, true, do)
		}
	}
	return err
}

// withChain runs do as the only user of a chain.
func (s *Store) withChain(ctx context.Context, key string, do func(*journal) error) error {
	return s.withIndex(ctx, func() error {
		return s.locked(ctx, key[:2], func() error {
			j, err := s.load(key)
			if err == nil {
				err = do(j)
			}
			if err == nil && len(j.entries) >= pageSize {
				s.cache.Store(key, j)
			}
			return err
		})
	})
}
