package zipfile_test

import (
	"archive/zip"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/inspect-receipts/receipt/internal/rig"
	"github.com/inspect-receipts/receipt/internal/zipfile"
)

func content(r io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, 1<<20))
	return string(data), err
}

// agree fails if we read from an archive what the standard library does not.
func agree(t *testing.T, file []byte) (membersRead int) {
	ours, err := zipfile.Open(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
	if err != nil {
		return 0
	}
	theirs, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if theirs == nil || len(theirs.File) != len(ours.Members) {
		t.Fatalf("we find %d members, and the standard library does not: %v", len(ours.Members), err)
	}
	var window zipfile.Window
	window.Reset(ours)
	for i, f := range theirs.File {
		m := &ours.Members[i]
		got, err := content(ours.Open(m))
		if err != nil || strings.HasSuffix(m.Name, "/") { // Callers refuse a folder that is not empty.
			continue
		}
		if want, err := content(f.Open()); err != nil || got != want || m.Name != f.Name {
			t.Fatalf("we read %q from %q, and the standard library %q from %q: %v", got, m.Name, want, f.Name, err)
		}
		if i+1 < len(ours.Members) && ours.Members[i+1].Follows(m) {
			window.ReadAhead([]*zipfile.Member{m, &ours.Members[i+1]})
		}
		if packed, err := window.Packed(m); err == nil {
			if again, err := content(ours.Unpack(m, bytes.NewReader(packed))); err != nil || again != got {
				t.Fatalf("in one read, %q is %q: %v", m.Name, again, err)
			}
		}
		membersRead++
	}
	return membersRead
}

func sample() []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, h := range []*zip.FileHeader{{Name: "a.json"}, {Name: "b/c.json", Method: zip.Deflate, Comment: "note"}} {
		member, _ := w.CreateHeader(h)
		_, _ = io.WriteString(member, strings.Repeat(h.Name, 5))
	}
	_ = w.Close()
	return out.Bytes()
}

func TestEveryEditOfOneByteIsRefusedOrReadAlike(t *testing.T) {
	if n := agree(t, sample()); n != 2 {
		t.Fatalf("%d members were read", n)
	}
	for i := range sample() {
		for _, flip := range []byte{1, 8, 0x80, 0xFF} {
			file := sample()
			file[i] ^= flip
			agree(t, file)
		}
	}
}

func TestAMemberHasOneName(t *testing.T) {
	file := bytes.Replace(sample(), []byte("a.json"), []byte("z.json"), 1)
	archive, err := zipfile.Open(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
	if err != nil {
		t.Fatal(err)
	}
	var window zipfile.Window
	window.Reset(archive)
	_, openErr := archive.Open(&archive.Members[0])
	_, packedErr := window.Packed(&archive.Members[0])
	for _, err := range []error{openErr, packedErr} {
		if err == nil || !strings.Contains(err.Error(), "another name") {
			t.Error(err)
		}
	}
}

func TestNeighboursTakeOneReadAndAResetForgetsThem(t *testing.T) {
	file := sample()
	counter := &rig.CountedReader{ReaderAt: bytes.NewReader(file)}
	archive, err := zipfile.Open(io.NewSectionReader(counter, 0, int64(len(file))))
	if err != nil {
		t.Fatal(err)
	}
	first, second := &archive.Members[0], &archive.Members[1]
	if !second.Follows(first) || first.Follows(second) || first.Follows(first) {
		t.Fatal("only the second member follows the first")
	}
	var window zipfile.Window
	window.Reset(archive)
	counter.Reads = 0
	window.ReadAhead([]*zipfile.Member{first, second})
	for _, m := range []*zipfile.Member{second, first} {
		packed, err := window.Packed(m)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := content(archive.Unpack(m, bytes.NewReader(packed))); err != nil || got != strings.Repeat(m.Name, 5) {
			t.Errorf("%s is %q: %v", m.Name, got, err)
		}
	}
	if counter.Reads != 1 {
		t.Errorf("they took %d reads", counter.Reads)
	}
	window.Reset(archive)
	if _, err := window.Packed(first); err != nil || counter.Reads != 2 {
		t.Errorf("after a reset there have been %d reads: %v", counter.Reads, err)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, file []byte) { agree(t, file) })
}
