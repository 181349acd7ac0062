// Package cjson is the one JSON scanner and canonical encoder behind receipts and logs.
//
// It exists because both come from Python: they may hold bare NaN and
// Infinity, integers of any size, and numbers whose type (1 or 1.0) is signed.
// No tree is built. A [Value] is a slice of text that is known to be valid,
// so memory stays close to the size of the input.
package cjson

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// MaxDepth is how deep arrays and objects may nest.
const MaxDepth = 1000

// MaxMembers is how many members [ParseObject] and [Stream.Object] split an object into.
const MaxMembers = 10_000

var (
	// ErrTruncated means that the text ends inside a value.
	ErrTruncated = errors.New("the JSON ends early")
	// ErrTooLarge means that a value is past a limit on size.
	ErrTooLarge = errors.New("value too large")
	// ErrMembers means that an object has more than [MaxMembers].
	ErrMembers = errors.New("an object has more than the limit of 10,000 members")
)

// A SyntaxError says what is wrong at a byte offset.
type SyntaxError struct {
	Offset  int64
	Problem string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("%s at byte %d", e.Problem, e.Offset) }

func errorAt(i int, problem string) error { return &SyntaxError{int64(i), problem} }

func errTooDeep(i int) error { return errorAt(i, "nesting deeper than 1,000") }

// unexpected reports the byte at i, or the end of the text.
func unexpected(s string, i int) error {
	if i >= len(s) {
		return ErrTruncated
	}
	return errorAt(i, fmt.Sprintf("not JSON: unexpected %+q", []byte{s[i]}))
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// word loads eight bytes; the compiler makes it one instruction.
func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// byteAt returns s[i], or 0 at the end of s.
func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// skipSpace returns the index of the first byte from i on that is not white space.
func skipSpace(s string, i int) int {
	if i < len(s) && s[i] > ' ' {
		return i
	}
	return skipIndent(s, i)
}

func skipIndent(s string, i int) int {
	if i+1 < len(s) && s[i] == ' ' && s[i+1] > ' ' { // Python writes one after each comma and colon.
		return i + 1
	}
	for i < len(s) && s[i] <= ' ' && (s[i] == '\n' || s[i] == ' ' || s[i] == '\r' || s[i] == '\t') {
		for i++; i+8 <= len(s); i += 8 {
			if others := word(s[i:]) ^ ' '*ones; others != 0 {
				i += bits.TrailingZeros64(others) / 8
				break
			}
		}
	}
	return i
}

// special returns a word whose lowest set bit is in the first byte of w that is a quote, a
// backslash, a control or not ASCII. For an ASCII byte, a subtraction sets the high bit only on a
// match. Flipping the second bit makes a quote a space, so that one subtraction finds it with the controls.
// Any other byte has the high bit already, and at most one of the two subtractions clears it.
func special(w uint64) uint64 {
	return (((w ^ 2*ones) - '!'*ones) | ((w ^ '\\'*ones) - ones)) & highs
}

// skipPlain returns the index of the first quote, backslash, control or
// non-ASCII byte from i on, or len(s). Most of the time that a log takes is spent here.
func skipPlain(s string, i int) int {
	for ; i+32 <= len(s); i += 32 {
		block := s[i : i+32]
		if found := special(word(block)); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
		if found := special(word(block[8:])); found != 0 {
			return i + 8 + bits.TrailingZeros64(found)/8
		}
		if found := special(word(block[16:])); found != 0 {
			return i + 16 + bits.TrailingZeros64(found)/8
		}
		if found := special(word(block[24:])); found != 0 {
			return i + 24 + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] < utf8.RuneSelf && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// scanString checks the string that starts at i and returns its end. Surrogate
// escapes are paired up later, when the string is decoded.
func scanString(s string, i int) (end int, escaped bool, err error) {
	if i >= len(s) || s[i] != '"' {
		return 0, false, unexpected(s, i)
	}
	return scanStringRest(s, i+1)
}

// scanStringRest is scanString from any character inside a string. With [ErrTruncated],
// it returns the start of the first character that is not whole.
func scanStringRest(s string, i int) (end int, escaped bool, err error) {
	for {
		i = skipPlain(s, i)
		if i >= len(s) {
			return i, escaped, ErrTruncated
		}
		switch c := s[i]; {
		case c == '"':
			return i + 1, escaped, nil
		case c == '\\' && isShortEscape[byteAt(s, i+1)]:
			i, escaped = i+2, true
		case c == '\\':
			next, err := scanCodeUnit(s, i+1)
			if err != nil {
				return i, escaped, err
			}
			i, escaped = next, true
		case c < ' ':
			return i, escaped, unexpected(s, i)
		}
		for i < len(s) && s[i] >= utf8.RuneSelf {
			_, size := utf8.DecodeRuneInString(s[i:])
			if size == 1 && !utf8.FullRuneInString(s[i:]) {
				return i, escaped, ErrTruncated
			}
			if size == 1 {
				return i, escaped, errorAt(i, "invalid UTF-8")
			}
			i += size
		}
	}
}

// isShortEscape has the characters that make a whole escape after a backslash.
var isShortEscape = func() (table [256]bool) {
	for _, c := range []byte(shortEscapes) {
		table[c] = true
	}
	return table
}()

// scanCodeUnit checks that a u and four hex digits start at i, and returns their end.
func scanCodeUnit(s string, i int) (int, error) {
	if byteAt(s, i) != 'u' {
		return 0, unexpected(s, i)
	}
	for j := i + 1; j < i+5; j++ {
		if c := byteAt(s, j); !isDigit(c) && c|0x20-'a' > 5 {
			return 0, unexpected(s, j)
		}
	}
	return i + 5, nil
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func scanDigits(s string, i int) (int, error) {
	if i >= len(s) || !isDigit(s[i]) {
		return 0, unexpected(s, i)
	}
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return i, nil
}

// scanCount is a short cut for a list's commonest element: a positive integer
// that every form spells alike, then a comma. It returns where the comma is, or else i.
func scanCount(s string, i int) int {
	for j := i; j < len(s) && j < i+16; j++ {
		if !isDigit(s[j]) {
			if s[j] == ',' && s[i] != '0' {
				return j
			}
			break
		}
	}
	return i
}

// scanScalar checks the number or bare word that starts at i and returns its end.
func scanScalar(s string, i int) (end int, err error) {
	first := i
	if i < len(s) && s[i] == '-' {
		first++
	}
	if first >= len(s) || !isDigit(s[first]) {
		for _, w := range [...]string{"null", "false", "true", "NaN", "Infinity", "-Infinity"} {
			if strings.HasPrefix(s[i:], w) {
				return i + len(w), nil
			}
			if strings.HasPrefix(w, s[i:]) {
				return 0, ErrTruncated
			}
		}
		return 0, unexpected(s, i)
	}
	i = first + 1
	if s[first] != '0' {
		i, _ = scanDigits(s, first)
	}
	if i < len(s) && s[i] == '.' {
		if i, err = scanDigits(s, i+1); err != nil {
			return 0, err
		}
	}
	if i < len(s) && s[i]|0x20 == 'e' {
		i++
		if i < len(s) && (s[i] == '+' || s[i] == '-') {
			i++
		}
		return scanDigits(s, i)
	}
	return i, nil
}

// scanColon returns where the value starts, given where its key ends.
func scanColon(s string, i int) (int, error) {
	i = skipSpace(s, i)
	if i >= len(s) || s[i] != ':' {
		return 0, unexpected(s, i)
	}
	return skipSpace(s, i+1), nil
}

// enter steps over the bracket at i. It returns where the first element
// starts or, if there is none, where the container ends.
func enter(s string, i int, closer byte) (next int, more bool) {
	i = skipSpace(s, i+1)
	if i < len(s) && s[i] == closer {
		return i + 1, false
	}
	return i, true
}

// advance is enter for the position after an element.
func advance(s string, i int, closer byte) (next int, more bool, err error) {
	i = skipSpace(s, i)
	if i < len(s) {
		switch s[i] {
		case ',':
			return skipSpace(s, i+1), true, nil
		case closer:
			return i + 1, false, nil
		}
	}
	return 0, false, unexpected(s, i)
}

func scanEnd(s string, i int) error {
	i = skipSpace(s, i)
	if i < len(s) {
		return errorAt(i, "data after the JSON value")
	}
	return nil
}

// Parse checks that s is one JSON value, as Python reads it: NaN, Infinity and
// repeated keys pass. Use [Canonical] where repeated keys must be refused.
func Parse(s string) (Value, error) {
	start := skipSpace(s, 0)
	end, err := scanValue(s, start, 0)
	if err != nil {
		return "", err
	}
	return Value(s[start:end]), scanEnd(s, end)
}
