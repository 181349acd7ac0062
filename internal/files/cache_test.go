package files_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/inspect-receipts/receipt/internal/files"
	"github.com/inspect-receipts/receipt/internal/rig"
)

func TestCacheKeepsTheLatestBlocks(t *testing.T) {
	content := []byte("aaaabbbbccccdd")
	source := &rig.CountedReader{ReaderAt: bytes.NewReader(content)}
	file := files.NewCache(4, 2).Wrap(source, int64(len(content)))
	for _, step := range []struct{ offset, length, reads int }{{2, 4, 2}, {0, 1, 2}, {9, 1, 3}, {1, 1, 3}, {4, 1, 4}, {11, 3, 6}} {
		got := make([]byte, step.length)
		_, err := file.ReadAt(got, int64(step.offset))
		if err != nil || !bytes.HasPrefix(content[step.offset:], got) || source.Reads != step.reads {
			t.Errorf("%+v: got %q and %v, after %d reads", step, got, err, source.Reads)
		}
	}
	if _, err := io.ReadAll(files.NewCache(4, 2).Wrap(strings.NewReader("cut"), 9)); !errors.Is(err, files.ErrChanged) {
		t.Errorf("a file that has shrunk gave %v", err)
	}
}
