package evallog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/inspect-receipts/receipt/internal/text"
)

// Sizes of ZIP records, without their variable parts.
const (
	entryLen   = 46
	endLen     = 22
	locatorLen = 20
	end64Len   = 56
)

var errDirectory = errors.New("the archive is damaged: its directory is not where and as long as it states")

// checkDirectory refuses an archive whose members depend on who reads it. Inspect goes
// by the directory's stated size, and the zip package reads entries for as long as it can.
func checkDirectory(r io.ReaderAt, size int64, files []*zip.File) error {
	var length uint64
	left := uint64(size)
	for _, f := range files {
		if f.CompressedSize64 > left {
			return errors.New("the archive is damaged: its members overlap or run past its end")
		}
		// Python ends a name there, and would take this member for another.
		if strings.Contains(f.Name, "\x00") {
			return fmt.Errorf("the member name %q has a NUL in it", text.Short(f.Name))
		}
		left -= f.CompressedSize64
		length += uint64(entryLen + len(f.Name) + len(f.Extra) + len(f.Comment))
	}

	tail := make([]byte, min(size, end64Len+locatorLen+endLen+math.MaxUint16))
	start := size - int64(len(tail))
	if n, err := r.ReadAt(tail, start); n < len(tail) {
		return err
	}
	at := bytes.LastIndex(tail[:max(len(tail)-endLen+4, 0)], []byte("PK\x05\x06"))
	if at < 0 {
		return errDirectory
	}
	le, end := binary.LittleEndian, tail[at:]
	at64 := at - locatorLen - end64Len
	wide := at >= locatorLen && bytes.HasPrefix(tail[at-locatorLen:], []byte("PK\x06\x07"))
	if wide {
		at = at64
	}
	offset := uint64(start+int64(at)) - length
	states := func(field []byte, want uint64) bool {
		return uint64(le.Uint32(field)) == want || wide && le.Uint32(field) == math.MaxUint32
	}
	if at < 0 || !states(end[12:], length) || !states(end[16:], offset) {
		return errDirectory
	}
	if wide {
		record, locator := tail[at64:], tail[at64+end64Len:]
		if le.Uint64(record[40:]) != length || le.Uint64(record[48:]) != offset ||
			le.Uint32(locator[4:]) != 0 || le.Uint64(locator[8:]) != offset+length || le.Uint32(locator[16:]) != 1 {
			return errDirectory
		}
	}
	return nil
}
