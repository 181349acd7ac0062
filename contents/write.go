package contents

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/merkle"
)

// WritePack writes a pack of the log that r was issued for, and returns what it reveals.
// It needs no key. Each part that is disclosed must have a [Part.Copy]. Nothing is written
// until all of those have been read once, and the same arguments give the same bytes.
func (t *Tree) WritePack(w io.Writer, r *receipt.Receipt, s Selection) (*Pack, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	root := t.Root()
	if r.Kind != receipt.KindTask || r.Logs[0].Contents == nil || *r.Logs[0].Contents != *root {
		return nil, errors.New("a pack needs the task receipt that has this log's contents root")
	}
	m, err := t.manifest(r, root, s)
	if err != nil {
		return nil, err
	}
	members, err := t.members(m, r, root)
	if err != nil {
		return nil, err
	}
	if err := writeArchive(w, members); err != nil {
		return nil, err
	}
	return newPack(m, r.Logs[0].EvalLog(), t.Parts(), t.metrics), nil
}

func (t *Tree) manifest(r *receipt.Receipt, root *receipt.ContentsRoot, s Selection) (*manifest, error) {
	var drawn []int
	if s.Draw > 0 {
		drawn = DrawIndexes(*root, s.Challenge, s.Draw)
	}
	chosen, err := t.choose(s, drawn)
	if err != nil {
		return nil, err
	}
	m := &manifest{Format: PackFormat, Receipt: r.ContentID, Scores: !s.NoScores, Parts: []manifestPart{}}
	salts := t.salts()
	for _, index := range chosen {
		salt := salts(index)
		m.Parts = append(m.Parts, manifestPart{index, hex.EncodeToString(salt[:])})
	}
	if s.Draw > 0 {
		m.Draw = &manifestDraw{s.Challenge, len(drawn), drawn, m.withheldOf(drawn)}
	}
	return m, nil
}

// A member is one file of a pack that is being written.
type member struct {
	name string
	size int64
	copy func(io.Writer) error
}

func memberOf(name string, data []byte) member {
	return member{name, int64(len(data)), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}}
}

func (t *Tree) members(m *manifest, r *receipt.Receipt, root *receipt.ContentsRoot) ([]member, error) {
	manifestFile, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return nil, err
	}
	leaves := t.leavesFile(m, root)
	if err := checkLimits(r, t.metrics, int64(len(leaves))); err != nil {
		return nil, err
	}
	members := []member{
		memberOf(PackManifest, append(manifestFile, '\n')),
		memberOf(receiptMember, r.Bytes()),
		memberOf(leavesMember, leaves),
	}
	for _, disclosed := range m.Parts {
		part := t.part(disclosed.Index)
		if part.Copy == nil {
			return nil, fmt.Errorf("%v cannot be disclosed, because it has no Copy", part)
		}
		write := func(w io.Writer) error { return copyChecked(w, part) }
		var size byteCount
		if err := write(&size); err != nil {
			return nil, err
		}
		members = append(members, member{partMember(disclosed.Index), int64(size), write})
	}
	return members, nil
}

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

// leavesFile has a line for each leaf: the leaf itself, or its hash as a JSON string.
func (t *Tree) leavesFile(m *manifest, root *receipt.ContentsRoot) []byte {
	var file bytes.Buffer
	leaves := t.leaves()
	for i := range t.leafCount() {
		if m.opens(i, root) {
			file.Write(leaves(i))
		} else {
			fmt.Fprintf(&file, "%q", merkle.Hex(merkle.Leaf(leaves(i))))
		}
		file.WriteByte('\n')
	}
	return file.Bytes()
}

// writeArchive compresses members only up to the floor, so that no pack expands past its readers' limit.
func writeArchive(w io.Writer, members []member) error {
	archive := zip.NewWriter(w)
	room := int64(expansionFloor)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Store, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
		if m.size <= room {
			header.Method = zip.Deflate
			room -= m.size
		}
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if err := m.copy(file); err != nil {
			return err
		}
	}
	return archive.Close()
}
