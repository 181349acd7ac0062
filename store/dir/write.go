package dir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/atomicfile"
	"github.com/inspect-receipts/receipt/store"
)

// write appends receipts in two waits for the disk, however many they are. First
// their bytes and their journal lines are synced, all at once. Then they are
// linked into the folder in order, and the folder is synced. A failure or a crash
// in between leaves lines with no file, which the next user of the chain notices.
func (s *Store) write(ctx context.Context, j *journal, receipts []*receipt.Receipt) error {
	scratch, err := s.scratch(j)
	if err != nil {
		return err
	}
	defer func() { _ = empty(scratch) }()
	temp := func(i int) string { return filepath.Join(scratch, strconv.Itoa(i)) }

	var lines []byte
	var group errgroup.Group
	group.SetLimit(32)
	files, taken := make([]string, len(receipts)), map[string]bool{}
	for i, r := range receipts {
		files[i] = s.chooseName(r, taken)
		lines = append(lines, entryOf(r, files[i]).line()...)
		group.Go(func() error { return writeSynced(temp(i), os.O_EXCL, r.Bytes()) })
	}
	group.Go(func() error {
		if err := writeSynced(j.path(), os.O_APPEND, lines); err != nil || j.size > 0 {
			return err
		}
		return atomicfile.SyncDir(filepath.Dir(j.path()))
	})
	if err := group.Wait(); err != nil {
		_ = os.Truncate(j.path(), j.size) // spares a repair, which a full disk would not allow
		return err
	}
	return s.publish(ctx, func() error {
		for i, name := range files {
			if err := os.Link(temp(i), filepath.Join(s.path, name)); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%w: the name %s has just been taken", store.ErrMoved, name)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// replace swaps a stored receipt for itself with more anchors.
func (s *Store) replace(ctx context.Context, j *journal, name string, r *receipt.Receipt) error {
	scratch, err := s.scratch(j)
	if err != nil {
		return err
	}
	defer func() { _ = empty(scratch) }()
	temp := filepath.Join(scratch, "0")
	if err := writeSynced(temp, os.O_EXCL, r.Bytes()); err != nil {
		return err
	}
	return s.publish(ctx, func() error { return os.Rename(temp, filepath.Join(s.path, name)) })
}

// scratch returns an empty folder that goes with the chain's lock, so that what a killed writer left is cleared.
func (s *Store) scratch(j *journal) (string, error) {
	path := s.index("tmp", j.key[:2])
	if err := os.MkdirAll(path, 0o777); err != nil {
		return "", err
	}
	return path, empty(path)
}

func empty(folder string) error {
	files, err := names(folder)
	for _, name := range files {
		err = errors.Join(err, os.Remove(filepath.Join(folder, name)))
	}
	return err
}

// publish changes the folder's entries, keeping the stamp true if it was.
func (s *Store) publish(ctx context.Context, change func() error) error {
	err := s.locked(ctx, "stamp", func() error {
		current := s.checkStamp() == nil
		if err := change(); err != nil || !current {
			return err
		}
		if stamp, err := s.stamp(); err == nil {
			_ = s.setStamp(stamp) // without it there is a needless repair, and no worse
		}
		return nil
	})
	if err != nil {
		return err
	}
	return atomicfile.SyncDir(s.path)
}

// chooseName returns the receipt's usual name or, if that is taken, one with part
// of its content id. The file system judges which names are the same, except
// among those that are not written yet.
func (s *Store) chooseName(r *receipt.Receipt, taken map[string]bool) string {
	stem, _, _ := strings.Cut(r.FileName(), ".")
	candidates := []string{r.FileName(), stem + "." + r.ContentID[:12] + suffix}
	if s.opts.LongNames {
		candidates = candidates[1:]
	}
	for _, name := range candidates {
		if _, err := os.Lstat(filepath.Join(s.path, name)); err != nil && !taken[strings.ToLower(name)] {
			taken[strings.ToLower(name)] = true
			return name
		}
	}
	return stem + "." + r.ContentID + suffix
}

func writeSynced(path string, flag int, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o666)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
