package cjson

import (
	"bytes"
	"cmp"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// freeze turns a buffer that will never be written again into a string without
// copying it, as strings.Builder does.
func freeze(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

const (
	shortEscapes = `"\/bfnrt`
	shortEscaped = "\"\\/\b\f\n\r\t"
)

// unescape decodes the inside of a scanned string. ok is false if it holds a lone surrogate.
func unescape(s string) (text string, ok bool) {
	out, ok := make([]byte, 0, len(s)), true
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return freeze(append(out, s...)), ok
		}
		out, s = append(out, s[:i]...), s[i:]
		if s[1] != 'u' {
			out, s = append(out, shortEscaped[strings.IndexByte(shortEscapes, s[1])]), s[2:]
			continue
		}
		r := codeUnit(s)
		if s = s[6:]; utf16.IsSurrogate(r) && strings.HasPrefix(s, `\u`) {
			if pair := utf16.DecodeRune(r, codeUnit(s)); pair != utf8.RuneError {
				r, s = pair, s[6:]
			}
		}
		if utf16.IsSurrogate(r) {
			out, ok = append(out, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F), false
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
}

func codeUnit(escape string) rune {
	n, _ := strconv.ParseUint(escape[2:6], 16, 16)
	return rune(n)
}

// appendString quotes s, escaping what JSON must and, if ascii is set, all that is not printable ASCII.
func appendString(dst []byte, s string, ascii bool) []byte {
	dst = append(dst, '"')
	for {
		i := skipPlain(s, 0)
		for !ascii && i < len(s) && s[i] >= utf8.RuneSelf {
			i = skipPlain(s, i+1)
		}
		if ascii {
			if del := strings.IndexByte(s[:i], 0x7F); del >= 0 {
				dst = append(dst, strings.ReplaceAll(s[:i], "\x7f", `\u007f`)...)
				s, i = s[i:], 0
			}
		}
		if dst = append(dst, s[:i]...); i == len(s) {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if short := strings.IndexByte(shortEscaped, s[i]); short >= 0 {
			dst = append(dst, '\\', shortEscapes[short])
		} else if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			dst = appendUnit(appendUnit(dst, high), low)
		} else {
			dst = appendUnit(dst, r)
		}
		s = s[i+size:]
	}
}

func appendUnit(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// compareUTF16 orders strings by UTF-16 code unit, which differs from byte order
// only in putting U+E000 to U+FFFF (lead bytes EE and EF) after the astral planes.
func compareUTF16(a, b string) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if x >= 0xEE && y >= 0xEE && (x >= 0xF0) != (y >= 0xF0) {
				x, y = y, x
			}
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// appendFloat writes the shortest digits that read back as f, laid out as
// CPython's repr does or, in the JCS forms, as ECMAScript does.
func appendFloat(dst []byte, f float64, form Form) []byte {
	abs, low, high := math.Abs(f), 1e-4, 1e16
	if form.isJCS() {
		low, high = 1e-6, 1e21
	}
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		name := "NaN"
		if f > 0 {
			name = "Infinity"
		} else if f < 0 {
			name = "-Infinity"
		}
		if form == Evidence {
			return appendString(dst, name, false)
		}
		return append(dst, name...)
	case f == 0 && form != Python:
		return append(dst, '0')
	case f != 0 && (abs < low || abs >= high):
		dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
		if n := len(dst); form.isJCS() && bytes.HasPrefix(dst[n-4:], []byte("e-0")) {
			dst = append(dst[:n-2], dst[n-1])
		}
		return dst
	}
	if dst = strconv.AppendFloat(dst, f, 'f', -1, 64); form == Python && f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}
