package evallog

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

const methodZstd = zstd.ZipMethodWinZip

func zstdReader(r io.Reader) io.ReadCloser { return zstd.ZipDecompressor()(r) }

// zstdDecoder works from buffer to buffer, which spares each member a window of megabytes and a copy.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

func inMember(f *zip.File, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, zip.ErrAlgorithm):
		err = fmt.Errorf("compression method %d is not stored, deflate or zstd", f.Method)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		err = errMemberSize
	}
	return fmt.Errorf("%s: %w", text.Short(f.Name), err)
}

var errMemberSize = errors.New("it is not of the size that the archive states")

func checkSize(f *zip.File, limit int64) error {
	// Compression can add a little, so the packed size gets more room.
	if f.UncompressedSize64 > uint64(limit) || f.CompressedSize64 > 2*uint64(limit)+1024 {
		return inMember(f, &text.TooLargeError{Limit: limit})
	}
	return nil
}

// load returns the object in a member, which is good until the desk is used again.
func (d *desk) load(f *zip.File, limit int64) (cjson.Object, error) {
	if err := checkSize(f, limit); err != nil {
		return nil, err
	}
	const slack = 64 // the decoder is faster if it may write past the end
	size := int(f.UncompressedSize64)
	if cap(d.plain) < size+slack {
		d.plain = make([]byte, size+size/8+slack)
	}
	unpack := inflate
	if f.Method == methodZstd {
		unpack = d.unzstd
	}
	data := d.plain[: size : size+slack]
	if err := unpack(f, data); err != nil {
		return nil, inMember(f, err)
	}
	o, err := cjson.ParseObject(bytes.TrimPrefix(data, []byte("\uFEFF")))
	return o, inMember(f, err)
}

func inflate(f *zip.File, data []byte) error {
	r, err := f.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	if _, err = io.ReadFull(r, data); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, r) // the size and checksum are tested at the end
	return err
}

func (d *desk) unzstd(f *zip.File, data []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	r, err := f.OpenRaw()
	if err != nil {
		return err
	}
	d.packed = slices.Grow(d.packed[:0], int(f.CompressedSize64))[:f.CompressedSize64]
	if _, err := io.ReadFull(r, d.packed); err != nil {
		return err
	}
	out, err := decoder.DecodeAll(d.packed, data[:0])
	switch {
	case err != nil:
		return err
	case len(out) != len(data):
		return errMemberSize
	case crc32.ChecksumIEEE(out) != f.CRC32:
		return zip.ErrChecksum
	case len(out) > 0 && &out[0] != &data[0]:
		copy(data, out)
	}
	return nil
}

// streamMember hands read a member's one value, and then goes on to the end, where its checksum is tested.
func streamMember(f *zip.File, read func(*cjson.Stream) error) error {
	r, err := f.Open()
	if err != nil {
		return inMember(f, err)
	}
	defer r.Close()
	s := cjson.NewStream(r, int64(f.UncompressedSize64))
	if err = s.SkipBOM(); err == nil {
		err = read(s)
	}
	if err == nil {
		err = s.End()
	}
	return inMember(f, err)
}
