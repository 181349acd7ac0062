package cjson

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"github.com/inspect-receipts/receipt/internal/keysort"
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
	e := encoders.Get().(*encoder)
	defer e.recycle()
	return e.run(string(s), form)
}

// CanonicalObject is Canonical in the Python form for an object, which it splits into members.
func CanonicalObject(s string) (Object, error) {
	e := encoders.Get().(*encoder)
	defer e.recycle()
	v, err := e.run(s, Python)
	switch {
	case err != nil:
		return nil, err
	case !v.IsObject():
		return nil, errors.New("not a JSON object")
	case e.top == nil || len(e.unsorted) > 0: // the members moved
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
	src      string
	form     Form
	out      []byte
	open     []span     // the members of every object being written
	top      []span     // those of the outermost, once it is written, if they were in order
	unsorted []unsorted // in the order in which they start
	scratch  []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// recycle keeps the encoder's buffers for the next call, unless they have grown large.
func (e *encoder) recycle() {
	const fewMembers = 256
	if cap(e.open) <= fewMembers {
		*e = encoder{open: e.open[:0], scratch: e.scratch}
		encoders.Put(e)
	}
}

func (e *encoder) run(src string, form Form) (Value, error) {
	e.src, e.form, e.out = src, form, make([]byte, 0, len(src))
	end, err := e.value(skipSpace(e.src, 0), 0)
	if err == nil {
		err = scanEnd(e.src, end)
	}
	if err != nil {
		return "", err
	}
	if len(e.unsorted) > 0 {
		e.out = e.appendSorted(make([]byte, 0, len(e.out)), 0, len(e.out))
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

func (e *encoder) string(i int) (end int, escaped bool, err error) {
	end, escaped, err = scanString(e.src, i)
	if err != nil {
		return 0, false, err
	}
	token, ok := e.src[i:end], true
	switch {
	case e.form == JCSEscaped:
		var text string
		text, ok = unescape(token[1 : len(token)-1])
		e.out = appendString(e.out, text, true)
	case escaped && hasLongEscape(token):
		e.out, ok = appendRespelled(e.out, token)
	default:
		e.out = append(e.out, token...)
	}
	if !ok {
		return 0, false, errorAt(i, "a lone surrogate in the string")
	}
	return end, escaped, nil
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
	start, inner := len(e.out), len(e.unsorted)
	e.out = append(e.out, '{')
	base, sorted := len(e.open), true
	i, more := enter(e.src, at, '}')
	for more {
		m := span{start: len(e.out)}
		keyEnd, escaped, err := e.string(i)
		if err != nil {
			return 0, err
		}
		m.key = e.src[i+1 : keyEnd-1]
		if escaped {
			m.key, _ = unescape(m.key)
		}
		if i, err = scanColon(e.src, keyEnd); err != nil {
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
	e.out = append(e.out, '}')
	members := e.open[base:]
	e.open = e.open[:base]
	if sorted {
		if depth == 0 {
			e.top = members
		}
		return i, nil
	}
	if members, err = e.sort(members, at); err != nil {
		return 0, err
	}
	e.reorder(unsorted{start, len(e.out), members}, inner)
	return i, nil
}

func (e *encoder) compare(a, b span) int {
	if e.form.isJCS() {
		return compareUTF16(a.key, b.key)
	}
	return strings.Compare(a.key, b.key)
}

// sort puts members in order. In the Evidence form it keeps the last of a repeated key, and in the others it refuses one.
func (e *encoder) sort(members []span, at int) ([]span, error) {
	const few = 64
	if len(members) > few && !e.form.isJCS() {
		keysort.Sort(members, func(m span) keysort.Key { return keysort.Key{Text: m.key} })
	} else {
		slices.SortFunc(members, func(a, b span) int { return cmp.Or(e.compare(a, b), a.start-b.start) })
	}
	kept := members[:0]
	for i, m := range members {
		isRepeated := i+1 < len(members) && members[i+1].key == m.key
		if isRepeated && e.form != Evidence {
			return nil, errorAt(at, fmt.Sprintf("the key %.60q is repeated in the object", m.key))
		}
		if !isRepeated {
			kept = append(kept, m)
		}
	}
	return kept, nil
}

// An unsorted object lies in the output with its members as the source had them.
type unsorted struct {
	start, end int
	members    []span // in their right order
}

// reorder moves the members of a small object that was just written. A large one waits
// until the end, or its bytes would move once for every object around it. inner is where those inside it are listed.
func (e *encoder) reorder(o unsorted, inner int) {
	const small = 1 << 10
	if o.end-o.start > small {
		o.members = slices.Clone(o.members)
		e.unsorted = slices.Insert(e.unsorted, inner, o)
		return
	}
	e.scratch = e.appendObject(e.scratch[:0], o)
	e.out = append(e.out[:o.start], e.scratch...)
}

// appendSorted copies a stretch of the output, and puts in order the objects in it that have waited.
func (e *encoder) appendSorted(dst []byte, start, end int) []byte {
	for {
		next := sort.Search(len(e.unsorted), func(i int) bool { return e.unsorted[i].start >= start })
		if next == len(e.unsorted) || e.unsorted[next].start >= end {
			return append(dst, e.out[start:end]...)
		}
		o := e.unsorted[next]
		dst = append(dst, e.out[start:o.start]...)
		dst, start = e.appendObject(dst, o), o.end
	}
}

func (e *encoder) appendObject(dst []byte, o unsorted) []byte {
	dst = append(dst, '{')
	for i, m := range o.members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = e.appendSorted(dst, m.start, m.end)
	}
	return append(dst, '}')
}
