package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/parallel"
	"github.com/inspect-receipts/receipt/internal/text"
)

// blockSize is how much of a JSON Lines file one worker takes at a time.
const blockSize = 256 << 10

// A Line is one object of a JSON Lines file, or of a list.
type Line struct {
	Number  int             // from 1
	Members cjson.Object    // The list is valid only until the function that is handed the line returns.
	Digest  contents.Digest // of its text, without the white space between tokens
	Span    Span
}

var blocks = sync.Pool{New: func() any { return new([]byte) }}

// Lines calls parse for each line of a JSON Lines file that is not blank, from several
// goroutines at once. The error is that of the first line that failed, with its number.
// use is handed what parse returns: one call at a time, in the order of the lines.
// A line's text stays valid until use has returned for that line.
func Lines[T any](in *Input, file *io.SectionReader, parse func(Line) (T, error), use func(T) error) error {
	r, err := text.NewReaderAt(file, 0)
	if err != nil {
		return err
	}
	pool := parallel.NewPool(Workers())
	lists := sync.Pool{New: func() any { return new([]T) }}
	previous := make(chan struct{}) // closed once the block before has been used
	close(previous)
	var rest []byte // the start of a line that the last block ended in
	var readErr error
	var offset int64
	for number := 1; readErr == nil && !pool.Failed(); {
		buffer := blocks.Get().(*[]byte)
		*buffer, readErr = readBlock(in, r, append((*buffer)[:0], rest...), file.Size()-offset)
		block := *buffer
		if readErr == nil {
			end := bytes.LastIndexByte(block, '\n') + 1
			block, rest = block[:end], append(rest[:0], block[end:]...)
		} else if !errors.Is(readErr, io.EOF) {
			readErr = fmt.Errorf("line %d: %w", number, readErr)
			break
		}
		first := Line{Number: number, Span: Span{Offset: offset}}
		offset += int64(len(block))
		number += bytes.Count(block, []byte("\n"))
		in.Take(int64(len(block)))
		turn, done := previous, make(chan struct{})
		previous = done
		pool.Go(func() error {
			defer in.GiveBack(int64(len(block)))
			defer recycleBlock(buffer)
			defer close(done)
			list := lists.Get().(*[]T)
			defer lists.Put(list)
			parsed, parseErr := parseLines((*list)[:0], block, first, parse)
			defer clear(parsed)
			*list = parsed
			<-turn // The pool starts its tasks in order, so the one before is running or done.
			for _, value := range parsed {
				if err := use(value); err != nil {
					return err
				}
			}
			return parseErr
		})
	}
	if err := pool.Wait(); err != nil || errors.Is(readErr, io.EOF) {
		return err
	}
	return readErr
}

func recycleBlock(buffer *[]byte) {
	if cap(*buffer) <= 4*blockSize {
		blocks.Put(buffer)
	}
}

// readBlock appends to block until it has read the end of a line, or the error is io.EOF.
// left is about how many bytes the file has from the block's start.
func readBlock(in *Input, r io.Reader, block []byte, left int64) ([]byte, error) {
	for {
		if len(block) > MaxSample {
			return block, fmt.Errorf("it is %w", &text.TooLargeError{Limit: MaxSample})
		}
		start := len(block)
		if start > blockSize && cap(block)-start < blockSize { // A long line grows in few steps, since each leaves the last behind.
			more := int(max(min(3*int64(start), left-int64(start)), int64(start/4))) + blockSize
			in.Keep(int64(more))
			block = append(make([]byte, 0, start+more), block...)
		}
		block = slices.Grow(block, blockSize)
		n, err := io.ReadFull(r, block[start:start+blockSize])
		block = block[:start+n]
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = io.EOF
		}
		if err != nil || bytes.IndexByte(block[start:], '\n') >= 0 {
			return block, err
		}
	}
}

// parseLines appends what parse makes of a block's lines. first has the number and offset of its first line.
func parseLines[T any](parsed []T, block []byte, first Line, parse func(Line) (T, error)) ([]T, error) {
	hash := compactHashes.Get().(*cjson.CompactHash)
	defer compactHashes.Put(hash)
	number, span := first.Number-1, first.Span
	var members cjson.Object
	for line := range bytes.Lines(block) {
		number++
		span = Span{Offset: span.Offset + span.Length, Length: int64(len(line))}
		if len(bytes.Trim(line, " \t\r\n")) == 0 {
			continue
		}
		var value T
		var err error
		members, err = cjson.AppendParsed(members[:0], line)
		if err == nil {
			hash.Add(string(cjson.Borrow(line)))
			value, err = parse(Line{number, members, hash.Finish(), span})
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		parsed = append(parsed, value)
	}
	return parsed, nil
}
