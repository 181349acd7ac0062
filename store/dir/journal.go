package dir

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/text"
)

// errStale means that the index and the folder disagree.
var errStale = errors.New("the store's files are changing under its index")

// keyOf turns any id into something that suits a file name or a line.
func keyOf(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:12])
}

// An entry is one line of a journal.
type entry struct {
	seq  int
	id   string // the start of the content id
	run  string // keys; eval is "-" for a run receipt
	eval string
	name string // of the file
}

func entryOf(r *receipt.Receipt, name string) entry {
	e := entry{seq: r.Seq, id: r.ContentID[:24], run: keyOf(r.RunID), eval: "-", name: name}
	if r.Kind == receipt.KindTask {
		e.eval = keyOf(r.EvalID)
	}
	return e
}

func (e entry) line() string {
	return fmt.Sprintf("%d %s %s %s %q\n", e.seq, e.id, e.run, e.eval, e.name)
}

func parseEntry(line string) (e entry, ok bool) {
	var seq string
	for _, field := range []*string{&seq, &e.id, &e.run, &e.eval} {
		*field, line, _ = strings.Cut(line, " ")
	}
	line, whole := strings.CutSuffix(line, "\n")
	var seqErr, nameErr error
	e.seq, seqErr = strconv.Atoi(seq)
	e.name, nameErr = strconv.Unquote(line)
	return e, whole && seqErr == nil && nameErr == nil && filepath.Base(e.name) == e.name
}

// A journal is one chain's part of the index: a file with a line for each
// receipt, written before the receipt is. It implements store.Chain.
type journal struct {
	store   *Store
	key     string
	size    int64 // of the lines in entries
	entries []entry
	places  map[string][]int // by "r" or "e" and a key; filled once a search has been repeated
	scans   int
	head    *receipt.Receipt
}

func (j *journal) path() string { return j.store.index("chains", j.key) }

// load reads as much of a journal as this process has not seen yet.
func (s *Store) load(key string) (*journal, error) {
	j := &journal{store: s, key: key}
	f, err := os.Open(j.path())
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if cached, ok := s.cache.LoadAndDelete(key); ok && cached.(*journal).starts(f) {
		j = cached.(*journal)
	}
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var rest strings.Builder
	rest.Grow(int(info.Size() - j.size))
	if _, err := io.Copy(&rest, io.NewSectionReader(f, j.size, info.Size()-j.size)); err != nil {
		return nil, err
	}
	j.entries = slices.Grow(j.entries, strings.Count(rest.String(), "\n")+1)
	for line := range strings.Lines(rest.String()) {
		e, ok := parseEntry(line)
		if !ok {
			return nil, errStale
		} else if e.seq != len(j.entries) {
			return nil, j.broken(e)
		}
		j.entries = append(j.entries, e)
		j.place(e)
	}
	if j.size = info.Size(); len(j.entries) > 0 {
		j.head, err = j.read(len(j.entries) - 1)
	}
	return j, err
}

// starts reports whether f still begins with j. The last line is enough to tell,
// because a content id covers every receipt before it.
func (j *journal) starts(f *os.File) bool {
	want := j.entries[len(j.entries)-1].line()
	got := make([]byte, len(want))
	_, err := f.ReadAt(got, j.size-int64(len(want)))
	return err == nil && string(got) == want
}

// broken describes a chain whose next entry is out of place.
func (j *journal) broken(next entry) error {
	path := filepath.Join(j.store.path, next.name)
	if next.seq > len(j.entries) || next.seq < 0 {
		return fmt.Errorf("a chain lacks its receipt number %d, which comes before %s; put it back, or use another store", len(j.entries), path)
	}
	return fmt.Errorf("a chain forks: %s and %s are both number %d; use another store", path, j.entries[next.seq].name, next.seq)
}

func (j *journal) place(e entry) {
	if j.places != nil {
		j.places["r"+e.run] = append(j.places["r"+e.run], e.seq)
		j.places["e"+e.eval] = append(j.places["e"+e.eval], e.seq)
	}
}

// find returns the places of the entries with a key. A command that signs one log
// is quicker to scan the entries than to build the table that a worker needs.
func (j *journal) find(field, key string) (places []int) {
	if j.scans++; j.places == nil && j.scans > 16 {
		j.places = map[string][]int{}
		for _, e := range j.entries {
			j.place(e)
		}
	}
	if j.places != nil {
		return slices.Clone(j.places[field+key])
	}
	for i := range j.entries {
		if e := &j.entries[i]; field == "r" && e.run == key || field == "e" && e.eval == key {
			places = append(places, i)
		}
	}
	return places
}

func (j *journal) read(seq int) (*receipt.Receipt, error) {
	e := j.entries[seq]
	r, err := readReceipt(filepath.Join(j.store.path, e.name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !strings.HasPrefix(r.ContentID, e.id) {
		return nil, errStale
	}
	return r, err
}

func readReceipt(path string) (*receipt.Receipt, error) {
	data, err := text.ReadFile(path, receipt.MaxSize)
	if err != nil {
		return nil, err
	}
	r, err := receipt.ParseUnverified(data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return r, nil
}

func (j *journal) readAll(places []int, want func(*receipt.Receipt) bool) (receipts []*receipt.Receipt, err error) {
	for _, seq := range places {
		if r, err := j.read(seq); err != nil {
			return nil, err
		} else if want(r) {
			receipts = append(receipts, r)
		}
	}
	return receipts, nil
}

func (j *journal) Head() *receipt.Receipt { return j.head }

func (j *journal) Eval(_ context.Context, evalID string) ([]*receipt.Receipt, error) {
	return j.readAll(j.find("e", keyOf(evalID)), func(r *receipt.Receipt) bool { return r.EvalID == evalID })
}

func (j *journal) Run(_ context.Context, runID string) ([]*receipt.Receipt, error) {
	places, closing := j.find("r", keyOf(runID)), -1
	for _, seq := range places {
		if j.entries[seq].eval == "-" {
			closing = seq
		}
	}
	places = slices.DeleteFunc(places, func(seq int) bool { return j.entries[seq].eval == "-" && seq != closing })
	return j.readAll(places, func(r *receipt.Receipt) bool { return r.RunID == runID })
}
