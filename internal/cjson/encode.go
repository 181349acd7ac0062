package cjson

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Form is a canonical spelling of JSON.
type Form int

const (
	// Python is json.dumps(v, sort_keys=True, separators=(",", ":"), ensure_ascii=False).
	// It loses nothing, so the other forms can be made from it.
	Python Form = iota
	// JCSEscaped is JCS with all that is not printable ASCII escaped.
	JCSEscaped
	// JCS is RFC 8785. It refuses numbers that are not exactly a finite float64.
	JCS
	// Evidence is for digests of a log's contents, which must survive Inspect
	// rewriting the log. It is Python, except that a whole float loses its ".0",
	// non-finite numbers become strings, and the last of a repeated key wins.
	Evidence
)

func (f Form) isJCS() bool { return f == JCS || f == JCSEscaped }

// Canonical checks that s is one JSON value and returns it in the given form.
// It refuses repeated keys, lone surrogates, invalid UTF-8 and trailing data.
func Canonical[T ~string](s T, form Form) (Value, error) {
	e := encoder{src: string(s), form: form}
	return e.run()
}

// CanonicalObject is Canonical in the Python form for an object, which it splits into members.
func CanonicalObject(s string) (Object, error) {
	e := encoder{src: s, open: make([]span, 0, 20)}
	v, err := e.run()
	switch {
	case err != nil:
		return nil, err
	case !v.IsObject():
		return nil, errors.New("not a JSON object")
	case e.top == nil: // the members moved
		return v.Object(), nil
	}
	o := make(Object, len(e.top))
	for i, m := range e.top {
		end, _, _ := scanString(string(v), m.start)
		o[i] = Member{v[m.start:end].Text(), v[end+len(":") : m.end]}
	}
	return o, nil
}

// An encoder rewrites src in one pass, moving members only where they are out of order.
type encoder struct {
	src     string
	form    Form
	out     []byte
	open    []span // the members of every object being written
	top     []span // those of the outermost, once it is written, if they were in order
	scratch []byte
}

func (e *encoder) run() (Value, error) {
	e.out = make([]byte, 0, len(e.src))
	end, err := e.value(skipSpace(e.src, 0), 0)
	if err == nil {
		err = scanEnd(e.src, end)
	}
	if err != nil {
		return "", err
	}
	return Value(freeze(e.out)), nil
}

// A span is a member's key and its place in the output.
type span struct {
	key        string
	start, end int
}

func (e *encoder) value(i, depth int) (end int, err error) {
	if i >= len(e.src) {
		return 0, ErrTruncated
	}
	switch c := e.src[i]; {
	case c == '"':
		end, _, err = e.string(i)
		return end, err
	case c != '{' && c != '[':
		return e.scalar(i)
	case depth >= MaxDepth:
		return 0, errTooDeep(i)
	case c == '{':
		return e.object(i, depth)
	}
	e.out = append(e.out, '[')
	i, more := enter(e.src, i, ']')
	for more {
		if end := scanCount(e.src, i); end > i { // most of a large receipt is sample ids
			e.out, i = append(e.out, e.src[i:end+1]...), skipSpace(e.src, end+1)
			continue
		}
		if i, err = e.value(i, depth+1); err != nil {
			return 0, err
		}
		if i, more, err = advance(e.src, i, ']'); err != nil {
			return 0, err
		} else if more {
			e.out = append(e.out, ',')
		}
	}
	e.out = append(e.out, ']')
	return i, nil
}

func (e *encoder) string(i int) (end int, text string, err error) {
	end, escaped, err := scanString(e.src, i)
	if err != nil {
		return 0, "", err
	}
	text = e.src[i+1 : end-1]
	if !escaped && e.form != JCSEscaped {
		e.out = append(e.out, e.src[i:end]...)
		return end, text, nil
	}
	text, ok := unescape(text)
	if !ok {
		return 0, "", errorAt(i, "a lone surrogate in the string")
	}
	e.out = appendString(e.out, text, e.form == JCSEscaped)
	return end, text, nil
}

func (e *encoder) scalar(i int) (int, error) {
	end, err := scanScalar(e.src, i)
	if err != nil {
		return 0, err
	}
	token := Value(e.src[i:end])
	integer := token.IsInteger()
	switch {
	case token == "-0":
		e.out = append(e.out, '0')
	case !token.IsNumber(), integer && (len(token) <= 15 || !e.form.isJCS()):
		e.out = append(e.out, token...)
	default:
		f := token.Float()
		// Rounding would let two values share one signature.
		if e.form.isJCS() && (math.IsNaN(f) || math.IsInf(f, 0) || integer && strconv.FormatFloat(f, 'f', 0, 64) != string(token)) {
			return 0, errorAt(i, "a number that RFC 8785 cannot hold")
		}
		e.out = appendFloat(e.out, f, e.form)
	}
	return end, nil
}

func (e *encoder) object(at, depth int) (end int, err error) {
	e.out = append(e.out, '{')
	base, sorted := len(e.open), true
	i, more := enter(e.src, at, '}')
	for more {
		m := span{start: len(e.out)}
		if i, m.key, err = e.string(i); err != nil {
			return 0, err
		}
		if i, err = scanColon(e.src, i); err != nil {
			return 0, err
		}
		e.out = append(e.out, ':')
		if i, err = e.value(i, depth+1); err != nil {
			return 0, err
		}
		m.end = len(e.out)
		sorted = sorted && (len(e.open) == base || e.compare(e.open[len(e.open)-1], m) < 0)
		e.open = append(e.open, m)
		if i, more, err = advance(e.src, i, '}'); err != nil {
			return 0, err
		} else if more {
			e.out = append(e.out, ',')
		}
	}
	if !sorted {
		err = e.reorder(e.open[base:], at)
	} else if depth == 0 {
		e.top = e.open
	}
	e.out, e.open = append(e.out, '}'), e.open[:base]
	return i, err
}

func (e *encoder) compare(a, b span) int {
	if e.form.isJCS() {
		return compareUTF16(a.key, b.key)
	}
	return strings.Compare(a.key, b.key)
}

// reorder sorts the members just written.
func (e *encoder) reorder(members []span, at int) error {
	first := members[0].start
	e.scratch, e.out = append(e.scratch[:0], e.out[first:]...), e.out[:first]
	slices.SortFunc(members, func(a, b span) int {
		if c := e.compare(a, b); c != 0 {
			return c
		}
		return a.start - b.start
	})
	for i, m := range members {
		last := i+1 == len(members)
		if !last && members[i+1].key == m.key {
			if e.form == Evidence {
				continue
			}
			return errorAt(at, fmt.Sprintf("the key %.60q is repeated in the object", m.key))
		}
		if e.out = append(e.out, e.scratch[m.start-first:m.end-first]...); !last {
			e.out = append(e.out, ',')
		}
	}
	return nil
}
