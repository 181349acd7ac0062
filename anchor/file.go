package anchor

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/atomicfile"
	"github.com/inspect-receipts/receipt/internal/text"
)

// AddToFile is [Add] for a saved receipt. It returns how many anchors it wrote,
// which may be some even if there is an error.
//
// The file is replaced in one step and keeps its mode, and a symbolic link is
// followed. Calls for the same file take turns, also across processes.
func AddToFile(ctx context.Context, path string, services ...Service) (added int, err error) {
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	} else if !info.Mode().IsRegular() {
		return 0, errors.New("only a regular file can be anchored in place")
	}
	unlock, err := lock(ctx, path)
	if err != nil {
		return 0, fmt.Errorf("locking the receipt, which needs a writable folder: %w", err)
	}
	defer unlock()

	data, err := text.ReadFile(path, receipt.MaxSize)
	if err != nil {
		return 0, err
	}
	old, err := receipt.ParseUnverified(data)
	if err != nil {
		return 0, err
	}
	r, failures := Add(ctx, old, services...)
	if r == old {
		return 0, failures
	}
	if err := atomicfile.Replace(path, r.Bytes(), info.Mode().Perm()); err != nil {
		return 0, errors.Join(failures, err)
	}
	// The umask may have narrowed the mode.
	return len(r.Anchors) - len(old.Anchors), errors.Join(failures, os.Chmod(path, info.Mode().Perm()))
}

// lock locks a file beside path, because path itself is about to be replaced.
// Each holder removes that file, so a waiter must check that it locked the one that is there.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	dir, base := filepath.Split(path)
	name := filepath.Join(dir, fmt.Sprintf("%s%.16x.lock", atomicfile.TempPrefix, sha256.Sum256([]byte(base))))
	for {
		l := flock.New(name, flock.SetPermissions(0o666))
		if _, err := l.TryLockContext(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
		held, err := l.Stat()
		if current, gone := os.Stat(name); err == nil && gone == nil && os.SameFile(held, current) {
			return func() {
				_ = os.Remove(name)
				_ = l.Unlock()
			}, nil
		}
		_ = l.Unlock()
	}
}
