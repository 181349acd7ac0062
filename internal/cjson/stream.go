package cjson

import (
	"errors"
	"io"
	"math"
	"strings"
)

const (
	// chunkSize is how much a stream reads at a time, once it is under way.
	chunkSize = 256 << 10
	// maxToken bounds a key, and a number that is dropped under [ErrSkipRest].
	maxToken = 256 << 20
)

// ErrSkipRest is for the function that [Stream.Items] or [Stream.Members] calls. If it returns
// this once it has consumed its value, the remaining ones are checked and dropped.
var ErrSkipRest = errors.New("skip the rest")

// A Stream reads a document of any size through a window that grows only to fit the
// value asked for. Values stay good, because a buffer that holds one is not used again.
type Stream struct {
	r       io.Reader
	buffer  []byte
	window  string // the end of buffer, which is yet to be consumed
	lent    bool   // The caller may hold a piece of buffer.
	offset  int64  // of the window in the document
	size    int64  // that the document is expected to have
	chunk   int
	eof     bool
	depth   int
	members Object // reused by Object

	// Tap, if it is set, is handed all text as it is consumed, white space included. It must not keep any.
	Tap func(text string)
	// OnGrow, if it is set, is told the size of each large buffer before that is made.
	OnGrow func(size int)
}

// NewStream reads from r, which is expected to hold about size bytes.
func NewStream(r io.Reader, size int64) *Stream {
	return &Stream{r: r, size: size, chunk: int(min(max(size, 0), chunkSize)) + 1}
}

// StreamOf reads text that is in memory already.
func StreamOf(text string) *Stream { return &Stream{window: text, eof: true} }

// Offset returns how many bytes have been consumed.
func (s *Stream) Offset() int64 { return s.offset }

// Forget tells the stream that no value or key that it has returned is still in use.
func (s *Stream) Forget() { s.lent = false }

func (s *Stream) consume(n int) {
	if s.Tap != nil {
		s.Tap(s.window[:n])
	}
	s.window = s.window[n:]
	s.offset += int64(n)
}

// fill adds a chunk to the window, or atLeast bytes if that is more.
func (s *Stream) fill(atLeast int) error {
	s.makeRoom(max(atLeast, s.chunk))
	start, n := len(s.buffer)-len(s.window), len(s.buffer)
	buffer := s.buffer[:min(n+max(atLeast, s.chunk), cap(s.buffer))]
	for n < len(buffer) && !s.eof {
		m, err := s.r.Read(buffer[n:])
		n += m
		if errors.Is(err, io.EOF) {
			s.eof = true
		} else if err != nil {
			return err
		}
	}
	s.buffer, s.window, s.chunk = buffer[:n], freeze(buffer[start:n]), min(2*s.chunk, chunkSize)
	return nil
}

// makeRoom leaves space after the window: for the bytes that are wanted or, failing that, for a good part of a chunk.
func (s *Stream) makeRoom(wanted int) {
	have := len(s.window)
	switch {
	case !s.lent && have <= chunkSize && have+wanted <= cap(s.buffer):
		s.buffer = append(s.buffer[:0], s.window...)
	case cap(s.buffer)-len(s.buffer) > s.chunk/4:
	default:
		s.buffer, s.lent = append(make([]byte, 0, s.nextSize(wanted)), s.window...), false
	}
}

// nextSize grows a large window in few steps, since each leaves the last buffer behind.
func (s *Stream) nextSize(wanted int) int {
	have := int64(len(s.window))
	if have <= chunkSize {
		return int(have) + wanted + s.chunk/4
	}
	size := 2 * have
	if left := s.size - s.offset + chunkSize; left > have+int64(wanted) {
		size = min(4*have, left)
	}
	size = min(max(size, have+int64(wanted)), math.MaxInt)
	if s.OnGrow != nil {
		s.OnGrow(int(size))
	}
	return int(size)
}

// Peek returns the first byte of what comes next, or ErrTruncated at the end.
func (s *Stream) Peek() (byte, error) {
	for {
		s.consume(skipSpace(s.window, 0))
		if s.window != "" {
			return s.window[0], nil
		}
		if s.eof {
			return 0, ErrTruncated
		}
		if err := s.fill(0); err != nil {
			return 0, err
		}
	}
}

// SkipBOM steps over a UTF-8 byte order mark, if the document starts with one.
func (s *Stream) SkipBOM() error {
	_, err := s.Peek()
	s.consume(len(s.window) - len(strings.TrimPrefix(s.window, "\uFEFF")))
	return err
}

// locate turns an offset in the window into one in the document.
func (s *Stream) locate(err error) error {
	if syntax, ok := errors.AsType[*SyntaxError](err); ok {
		syntax.Offset += s.offset
	}
	return err
}

// lend consumes the first n bytes of the window, for the caller to keep.
func (s *Stream) lend(n int) Value {
	v := Value(s.window[:n])
	s.consume(n)
	s.lent = true
	return v
}

// check reads on until the window holds the end of the next value, and returns where that is.
// If drop is set, it consumes the value's start on the way. Otherwise all of it must fit limit.
func (s *Stream) check(c *checker, limit int64, drop bool) (end int, err error) {
	if _, err := s.Peek(); err != nil {
		return 0, err
	}
	for {
		end, err = c.scan(s.window, end, s.eof)
		isCut := errors.Is(err, ErrTruncated) && !s.eof
		if err != nil && !isCut {
			return 0, s.locate(err)
		}
		if drop {
			s.consume(end)
			end = 0
		}
		if int64(end) > limit || isCut && int64(len(s.window)) > limit {
			return 0, ErrTooLarge
		}
		if !isCut {
			return end, nil
		}
		// A number is scanned from its start again, so the window must double for a long one.
		if err := s.fill(len(s.window) - end); err != nil {
			return 0, err
		}
	}
}

// Value reads the next value, which may have up to limit bytes.
// After [ErrTooLarge] the value is still to be read.
func (s *Stream) Value(limit int64) (Value, error) {
	end, err := s.check(&checker{outer: s.depth}, limit, false)
	if err != nil {
		return "", err
	}
	return s.lend(end), nil
}

// Object is Value for an object, which it also splits. The next call reuses o.
func (s *Stream) Object(limit int64) (o Object, whole Value, err error) {
	if _, err := s.Peek(); err != nil {
		return nil, "", err
	}
	// Most objects lie within a chunk, and are checked and split in one pass.
	for {
		o, end, err := scanMembers(s.members[:0], s.window, 0, s.depth)
		if err == nil && int64(end) <= limit {
			s.members = o
			return o, s.lend(end), nil
		}
		if err != nil && (s.eof || !errors.Is(err, ErrTruncated)) {
			return nil, "", s.locate(err)
		}
		if err == nil || len(s.window) >= chunkSize {
			return s.largeObject(limit)
		}
		if err := s.fill(0); err != nil {
			return nil, "", err
		}
	}
}

func (s *Stream) largeObject(limit int64) (o Object, whole Value, err error) {
	if whole, err = s.Value(limit); err != nil {
		return nil, "", err
	}
	o, ok := whole.AppendMembers(s.members[:0], MaxMembers)
	if !ok {
		return nil, "", ErrMembers
	}
	return o, whole, nil
}

// Skip checks the next value and drops it. It holds no more of it than one number, which may have up to limit bytes.
func (s *Stream) Skip(limit int64) error {
	_, err := s.check(&checker{outer: s.depth}, limit, true)
	return err
}

// expect consumes one byte, which must be a or b.
func (s *Stream) expect(a, b byte) (byte, error) {
	c, err := s.Peek()
	if err != nil {
		return 0, err
	} else if c != a && c != b {
		return 0, s.locate(unexpected(s.window, 0))
	}
	s.consume(1)
	return c, nil
}

func (s *Stream) each(open byte, element func() error) error {
	closer := open + 2
	if _, err := s.expect(open, open); err != nil {
		return err
	}
	s.depth++
	defer func() { s.depth-- }()
	if c, err := s.Peek(); err != nil {
		return err
	} else if c == closer {
		s.consume(1)
		return nil
	}
	for {
		err := element()
		if errors.Is(err, ErrSkipRest) {
			rest := &checker{outer: s.depth - 1, next: aSeparator}
			rest.open(open)
			_, err = s.check(rest, maxToken, true)
			return err
		}
		if err != nil {
			return err
		}
		if c, err := s.expect(',', closer); err != nil || c == closer {
			return err
		}
	}
}

// Items walks an array. Each call of item must consume one value.
func (s *Stream) Items(item func() error) error { return s.each('[', item) }

// Members walks an object. Each call of member must consume one value.
func (s *Stream) Members(member func(key string) error) error {
	return s.each('{', func() error {
		if c, err := s.Peek(); err == nil && c != '"' {
			return s.locate(unexpected(s.window, 0))
		}
		key, err := s.Value(maxToken)
		if err != nil {
			return err
		}
		if _, err := s.expect(':', ':'); err != nil {
			return err
		}
		return member(key.Text())
	})
}

// End checks that only white space is left.
func (s *Stream) End() error {
	if _, err := s.Peek(); errors.Is(err, ErrTruncated) {
		return nil
	} else if err != nil {
		return err
	}
	return s.locate(scanEnd(s.window, 0))
}
