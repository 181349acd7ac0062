package zipfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
)

// The compression methods that every archive may use.
const (
	Store   = 0
	Deflate = 8
)

const (
	// hasDescriptor is the flag of a member whose checksum is stated again after its data.
	hasDescriptor = 1 << 3
	descriptorLen = 8 // an optional signature, and the checksum
)

var (
	// ErrSize means that a member has more or fewer bytes than the directory says.
	ErrSize = errors.New("it is not of the size that the archive states")

	errChecksum  = errors.New("it does not match its checksum")
	errLocalName = errors.New("the archive is damaged: the member has another name in its own header")
	errHeader    = errors.New("the archive is damaged: the member is not where its directory states")
)

// Open returns a member's bytes. The reader ends in an error unless they have the stated size and checksum.
func (a *Archive) Open(m *Member) (io.ReadCloser, error) {
	header, err := a.readAt(nil, m.offset, uint64(localLen+len(m.Name)))
	if err != nil {
		return nil, err
	}
	start, err := m.dataStart(header)
	if err != nil {
		return nil, err
	}
	if m.flags&hasDescriptor != 0 {
		after, err := a.readAt(nil, m.offset+start+m.PackedSize, descriptorLen)
		if err == nil {
			err = m.checkDescriptor(after)
		}
		if err != nil {
			return nil, err
		}
	}
	return a.Unpack(m, io.NewSectionReader(a.file, int64(m.offset+start), int64(m.PackedSize)))
}

// readAt reads into buffer, if that has the room.
func (a *Archive) readAt(buffer []byte, offset, size uint64) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	n, err := a.file.ReadAt(buffer, int64(offset))
	switch {
	case n == len(buffer):
		return buffer, nil
	case errors.Is(err, io.EOF):
		return nil, ErrSize
	}
	return nil, err
}

// dataStart returns how far a member's data lies from the start of its local header, which header has up to the end of the name.
func (m *Member) dataStart(header []byte) (uint64, error) {
	if !bytes.HasPrefix(header, []byte("PK\x03\x04")) {
		return 0, errHeader
	}
	nameLen, extraLen := le.Uint16(header[26:]), le.Uint16(header[28:])
	// A reader that streams the archive goes by this name, and Python refuses the member.
	if int(nameLen) != len(m.Name) || string(header[localLen:localLen+len(m.Name)]) != m.Name {
		return 0, errLocalName
	}
	return localLen + uint64(nameLen) + uint64(extraLen), nil
}

func (m *Member) checkDescriptor(descriptor []byte) error {
	if le.Uint32(bytes.TrimPrefix(descriptor, []byte("PK\x07\x08"))) != m.crc {
		return errChecksum
	}
	return nil
}

// Check holds a member's bytes, which the caller has decompressed, to the stated size and checksum.
func (m *Member) Check(data []byte) error {
	return m.check(uint64(len(data)), crc32.ChecksumIEEE(data))
}

func (m *Member) check(size uint64, crc uint32) error {
	switch {
	case size != m.Size:
		return ErrSize
	case crc != m.crc:
		return errChecksum
	}
	return nil
}

// Unpack is [Archive.Open] for compressed bytes that the caller supplies.
func (a *Archive) Unpack(m *Member, packed io.Reader) (io.ReadCloser, error) {
	switch {
	case m.Method == Store:
		return &checked{ReadCloser: io.NopCloser(packed), member: m}, nil
	case m.Method == Deflate:
		return &checked{ReadCloser: inflate(packed), member: m}, nil
	case a.Methods[m.Method] != nil:
		return &checked{ReadCloser: a.Methods[m.Method](packed), member: m}, nil
	}
	return nil, fmt.Errorf("compression method %d is not one that this release reads", m.Method)
}

// A checked reader stops as soon as a member passes its stated size. It repeats any error.
type checked struct {
	io.ReadCloser
	member *Member
	size   uint64
	crc    uint32
	err    error
}

func (c *checked) Read(p []byte) (n int, err error) {
	if c.err != nil {
		return 0, c.err
	}
	n, c.err = c.ReadCloser.Read(p)
	c.size, c.crc = c.size+uint64(n), crc32.Update(c.crc, crc32.IEEETable, p[:n])
	if c.size > c.member.Size || errors.Is(c.err, io.ErrUnexpectedEOF) {
		n, c.err = 0, ErrSize
	}
	if errors.Is(c.err, io.EOF) {
		if err := c.member.check(c.size, c.crc); err != nil {
			c.err = err
		}
	}
	return n, c.err
}

// An inflater is a pooled reader of deflated data, which is faster than the standard library's.
type inflater struct{ io.ReadCloser }

var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

func inflate(r io.Reader) io.ReadCloser {
	reader := inflaters.Get().(io.ReadCloser)
	_ = reader.(flate.Resetter).Reset(r, nil) // It never fails.
	return &inflater{reader}
}

func (i *inflater) Close() error {
	if i.ReadCloser != nil {
		inflaters.Put(i.ReadCloser)
		i.ReadCloser = nil
	}
	return nil
}
