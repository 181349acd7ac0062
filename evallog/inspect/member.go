package inspect

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/internal/zipfile"
)

const methodZstd = zstd.ZipMethodWinZip

func zstdReader(r io.Reader) io.ReadCloser { return zstd.ZipDecompressor()(r) }

// zstdDecoders work from buffer to buffer, which spares each member a window of megabytes and a copy.
// One decoder could serve every worker, but its tables would then move from core to core.
var zstdDecoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // Only a wrong option fails.
	return decoder
}}

// inMember names the member in an error, and puts the errors of the decompressors in plain words.
func inMember(m *zipfile.Member, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		err = zipfile.ErrSize
	}
	return fmt.Errorf("%s: %w", text.Short(m.Name), err)
}

func checkSize(m *zipfile.Member, limit int64) error {
	// Compression can add a little, so the packed size gets more room.
	if m.Size > uint64(limit) || m.PackedSize > 2*uint64(limit)+1024 {
		return &text.TooLargeError{Limit: limit}
	}
	return nil
}

func fitsBuffer(m *zipfile.Member) bool { return checkSize(m, maxBuffered) == nil }

// loadObject returns the object in a member of up to limit bytes.
func (a *archive) loadObject(m *zipfile.Member, limit int64) (cjson.Object, error) {
	if err := checkSize(m, limit); err != nil {
		return nil, inMember(m, err)
	}
	a.in.Keep(int64(m.Size))
	var b buffers // The object keeps them, so they do not come from the pool.
	b.packed.Reset(a.Archive)
	data, err := a.unpack(m, &b)
	if err != nil {
		return nil, inMember(m, err)
	}
	o, err := parseObject(nil, data)
	return o, inMember(m, err)
}

// parseObject appends the members of the object in data to o.
func parseObject(o cjson.Object, data []byte) (cjson.Object, error) {
	return cjson.AppendParsed(o, bytes.TrimPrefix(data, []byte("\uFEFF")))
}

// buffers hold one member before and after decompression, and once it is split.
type buffers struct {
	packed  zipfile.Window
	plain   []byte
	members cjson.Object
}

// The zstd decoder is fastest if it has room for a whole block of 128 KiB, however small the member is.
var bufferPool = sync.Pool{New: func() any { return &buffers{plain: make([]byte, 0, 256<<10)} }}

// withBuffers calls use with buffers from the pool.
func (a *archive) withBuffers(use func(*buffers) error) error {
	b := bufferPool.Get().(*buffers)
	defer bufferPool.Put(b)
	b.packed.Reset(a.Archive)
	defer b.packed.Reset(nil)
	return use(b)
}

// unpack returns a member's bytes, once they match the size and checksum in the directory.
// They are good until b is used again.
func (a *archive) unpack(m *zipfile.Member, b *buffers) ([]byte, error) {
	b.plain = resize(b.plain, int(m.Size))
	data := b.plain
	packed, err := b.packed.Packed(m)
	if err != nil {
		return nil, err
	}
	if m.Method == methodZstd {
		return unzstd(m, packed, data)
	}
	r, err := a.Unpack(m, bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	_, err = io.Copy(io.Discard, r) // The size and checksum are tested at the end.
	return data, err
}

func unzstd(m *zipfile.Member, packed, data []byte) ([]byte, error) {
	decoder := zstdDecoders.Get().(*zstd.Decoder)
	defer zstdDecoders.Put(decoder)
	data, err := decoder.DecodeAll(packed, data[:0])
	if err != nil {
		return nil, err
	}
	return data, m.Check(data)
}

// resize returns a buffer of that size, which is buf if that has the room. It does not keep buf's bytes.
func resize(buf []byte, size int) []byte {
	if cap(buf) < size {
		return make([]byte, size, size+size/8)
	}
	return buf[:size]
}

// streamMember hashes a member of any size. Unless parse is nil, it is handed the member's one JSON
// value on the way, and must keep none of its text. A member that does not parse is still hashed to its end.
func (a *archive) streamMember(m *zipfile.Member, b *buffers, parse func(*cjson.Stream) error) (digest contents.Digest, parseErr, err error) {
	if !fitsBuffer(m) {
		onGrow, done := a.in.Hold()
		defer done()
		return a.streamLarge(m, onGrow, parse)
	}
	data, err := a.unpack(m, b)
	if err == nil && parse != nil {
		parseErr = parseWhole(cjson.StreamOf(text.Borrow(data)), parse)
	}
	return sha256.Sum256(data), parseErr, err
}

// streamLarge is streamMember for a member that does not fit a buffer. parse may keep text.
func (a *archive) streamLarge(m *zipfile.Member, onGrow func(int), parse func(*cjson.Stream) error) (digest contents.Digest, parseErr, err error) {
	r, err := a.Open(m)
	if err != nil {
		return digest, nil, err
	}
	defer r.Close()
	hash := sha256.New()
	if parse != nil {
		s := cjson.NewStream(io.TeeReader(r, hash), int64(m.Size))
		s.OnGrow = onGrow
		parseErr = parseWhole(s, parse)
	}
	_, err = io.Copy(hash, r) // A failure to read, which parse may have met, is repeated here.
	hash.Sum(digest[:0])
	return digest, parseErr, err
}

// copier returns a member's [contents.Part.Copy], or nil unless a pack is being written.
func (a *archive) copier(m *zipfile.Member) func(io.Writer) error {
	if !a.in.Packing {
		return nil
	}
	return func(w io.Writer) error {
		r, err := a.Open(m)
		if err != nil {
			return err
		}
		defer r.Close()
		_, err = io.Copy(w, r)
		return err
	}
}

func parseWhole(s *cjson.Stream, parse func(*cjson.Stream) error) error {
	if err := s.SkipBOM(); err != nil {
		return err
	}
	if err := parse(s); err != nil {
		return err
	}
	return s.End()
}
