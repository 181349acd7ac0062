package cjson

import (
	"crypto/sha256"
	"hash"
	"io"
	"strings"
)

// A Compactor passes on JSON text without the white space between its tokens.
// Everything else stays as written, escapes and the order of members included.
// The text may arrive in pieces that are cut anywhere.
type Compactor struct {
	w        io.Writer
	err      error
	pending  []byte
	inString bool
	escaped  bool // The last piece ended in a backslash that escapes the next byte.
}

// NewCompactor returns a compactor that writes to w. Call Flush at the end of the text.
func NewCompactor(w io.Writer) *Compactor { return &Compactor{w: w} }

// Add takes the next piece of text, which the caller checks to be JSON.
func (c *Compactor) Add(s string) {
	const piece = 32 << 10
	for len(s) > 0 {
		n := min(len(s), piece)
		c.pending = c.appendCompact(c.pending, s[:n])
		s = s[n:]
		if len(c.pending) >= piece {
			_ = c.Flush() // The next call reports the error again.
		}
	}
}

// Write is Add as an [io.Writer].
func (c *Compactor) Write(p []byte) (int, error) {
	c.Add(freeze(p))
	return len(p), c.err
}

func (c *Compactor) appendCompact(dst []byte, s string) []byte {
	kept := 0 // Everything from here to i is kept, and is yet to be appended.
	for i := 0; i < len(s); {
		switch {
		case c.inString:
			i = c.skipString(s, i)
		case s[i] == '"':
			c.inString = true
			i++
		case s[i] <= ' ':
			dst = append(dst, s[kept:i]...)
			i = max(skipIndent(s, i), i+1)
			kept = i
		default:
			i++
		}
	}
	return append(dst, s[kept:]...)
}

// skipString returns the index after the quote that ends the open string, or len(s).
func (c *Compactor) skipString(s string, i int) int {
	if c.escaped {
		c.escaped = false
		i++
	}
	for {
		quote := strings.IndexByte(s[i:], '"')
		if quote < 0 {
			c.escaped = endsInEscape(s[i:])
			return len(s)
		}
		isEscaped := endsInEscape(s[i : i+quote])
		i += quote + 1
		if !isEscaped {
			c.inString = false
			return i
		}
	}
}

// endsInEscape reports whether s ends in an odd number of backslashes.
func endsInEscape(s string) bool {
	odd := false
	for i := len(s) - 1; i >= 0 && s[i] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

// Flush writes what is pending, and returns the first error of any write.
func (c *Compactor) Flush() error {
	if c.err == nil {
		_, c.err = c.w.Write(c.pending)
	}
	c.pending = c.pending[:0]
	return c.err
}

// A CompactHash is the SHA-256 of what a [Compactor] passes on.
type CompactHash struct {
	Compactor
	hash hash.Hash
	sum  [sha256.Size]byte // A local variable would be allocated for each call of the interface.
}

// NewCompactHash returns the hash of no text. It also writes the compact text to each of copies.
func NewCompactHash(copies ...io.Writer) *CompactHash {
	hash := sha256.New()
	return &CompactHash{Compactor: Compactor{w: io.MultiWriter(append(copies, hash)...)}, hash: hash}
}

// Finish returns the hash of the text so far, and starts afresh.
func (c *CompactHash) Finish() [sha256.Size]byte {
	_ = c.Flush() // A hash takes every write.
	c.hash.Sum(c.sum[:0])
	c.hash.Reset()
	c.inString, c.escaped = false, false
	return c.sum
}
