package cjson

import (
	"crypto/sha256"
	"iter"
	"strconv"
	"strings"
	"unsafe"
)

// A Value is the text of one valid JSON value, or "" for an absent one.
// Its methods return zero values when it is not of the kind that they read.
// Whatever they return shares its memory, so clone what must outlive a large one.
type Value string

// Null is the JSON null.
const Null Value = "null"

// Borrow returns data as a Value without copying it, or checking it. The Value
// is good only until data is written to.
func Borrow(data []byte) Value { return Value(freeze(data)) }

// IsNull reports whether v is null or absent.
func (v Value) IsNull() bool { return v == "" || v == Null }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v != "" && v[0] == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v != "" && v[0] == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v != "" && v[0] == '"' }

// IsNumber reports whether v is a number, NaN and the infinities included.
func (v Value) IsNumber() bool {
	return v != "" && (isDigit(v[0]) || v[0] == '-' || v[0] == 'N' || v[0] == 'I')
}

// IsInteger reports whether v is a number without a fraction or an exponent.
func (v Value) IsInteger() bool {
	digits := strings.TrimPrefix(string(v), "-")
	for i := range len(digits) {
		if !isDigit(digits[i]) {
			return false
		}
	}
	return digits != ""
}

// Or returns v, or fallback if v is absent.
func (v Value) Or(fallback Value) Value {
	if v == "" {
		return fallback
	}
	return v
}

// Int returns an integer that fits in an int.
func (v Value) Int() (int, bool) {
	n, err := strconv.Atoi(string(v))
	if err != nil {
		return 0, false
	}
	return n, true
}

// Float returns the nearest float64 to a number.
func (v Value) Float() float64 {
	f, _ := strconv.ParseFloat(string(v), 64) // out of range gives an infinity, as in Python
	return f
}

// Text decodes a string. A lone surrogate comes out as invalid UTF-8, so that
// no two strings decode alike; [Canonical] refuses one.
func (v Value) Text() string {
	if !v.IsString() {
		return ""
	}
	s := string(v[1 : len(v)-1])
	if strings.IndexByte(s, '\\') >= 0 {
		s, _ = unescape(s)
	}
	return s
}

// Items yields an array's elements.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		s := string(v)
		for i, more := enter(s, 0, ']'); more; {
			end := skipValue(s, i)
			if !yield(v[i:end]) {
				return
			}
			i, more, _ = advance(s, end, ']')
		}
	}
}

// Members yields an object's members as they are written, repeats included.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.IsObject() {
			return
		}
		s := string(v)
		for i, more := enter(s, 0, '}'); more; {
			keyEnd, _, err := scanString(s, i)
			if err != nil {
				return
			}
			start, err := scanColon(s, keyEnd)
			end := skipValue(s, start)
			if err != nil || !yield(v[i:keyEnd].Text(), v[start:end]) {
				return
			}
			i, more, _ = advance(s, end, '}')
		}
	}
}

// scanMembers checks the object that starts at i, appends its members to o and returns its end.
func scanMembers(o Object, s string, i, depth int) (_ Object, end int, err error) {
	if s[i] != '{' {
		return nil, 0, errorAt(i, "not a JSON object")
	}
	i, more := enter(s, i, '}')
	for count := 0; more; count++ {
		if count == MaxMembers {
			return nil, 0, ErrMembers
		}
		end, escaped, err := scanString(s, i)
		if err != nil {
			return nil, 0, err
		}
		key := s[i+1 : end-1]
		if escaped {
			key, _ = unescape(key)
		}
		if i, err = scanColon(s, end); err != nil {
			return nil, 0, err
		}
		if end, err = scanValue(s, i, depth+1); err != nil {
			return nil, 0, err
		}
		o = append(o, Member{key, Value(s[i:end])})
		if i, more, err = advance(s, end, '}'); err != nil {
			return nil, 0, err
		}
	}
	return o, i, nil
}

// Get follows a path of keys, taking the last of a repeated one. Each call
// scans v, so use [Value.Object] to read several members.
func (v Value) Get(path ...string) Value {
	for _, key := range path {
		var found Value
		for k, member := range v.Members() {
			if k == key {
				found = member
			}
		}
		v = found
	}
	return v
}

// Object splits an object into its members. It is short enough to be inlined,
// so a few members that the caller does not keep need no allocation.
func (v Value) Object() Object { return v.split(make(Object, 0, 8)) }

func (v Value) split(room Object) Object {
	if !v.IsObject() {
		return nil
	}
	o, _ := v.AppendMembers(room, len(v))
	return o
}

// AppendMembers appends up to limit of an object's members to o. ok is false if there are more.
func (v Value) AppendMembers(o Object, limit int) (_ Object, ok bool) {
	for key, member := range v.Members() {
		if limit <= 0 {
			return o, false
		}
		o, limit = append(o, Member{key, member}), limit-1
	}
	return o, true
}

// Array joins the values that encode gives for items.
func Array[T any](items []T, encode func(T) Value) Value {
	out := append(make([]byte, 0, 2+4*len(items)), '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, encode(item)...)
	}
	return Value(freeze(append(out, ']')))
}

// List joins values into an array.
func List(items []Value) Value { return Array(items, func(v Value) Value { return v }) }

// Clone returns a copy of v that does not keep the text around it in memory.
func (v Value) Clone() Value { return Value(strings.Clone(string(v))) }

// Sum returns the SHA-256 of v's text.
func (v Value) Sum() [sha256.Size]byte { return sha256.Sum256(v.Bytes()) }

// Bytes returns v's own memory, which must only be read.
func (v Value) Bytes() []byte { return unsafe.Slice(unsafe.StringData(string(v)), len(v)) }

// Quote returns s as a string in the Python form. Invalid UTF-8 is not
// repaired, so check what may hold any.
func Quote(s string) Value {
	return Value(freeze(AppendQuoted(make([]byte, 0, len(s)+2), s)))
}

// AppendQuoted appends what [Quote] returns.
func AppendQuoted(dst []byte, s string) []byte { return appendString(dst, s, false) }

// QuoteOr is Quote, with fallback standing for the empty string.
func QuoteOr(s string, fallback Value) Value {
	if s == "" {
		return fallback
	}
	return Quote(s)
}

// Int returns n as a number.
func Int(n int) Value { return Value(strconv.Itoa(n)) }

// Bool returns b as true or false.
func Bool(b bool) Value { return Value(strconv.FormatBool(b)) }

// Float returns f in the Python form.
func Float(f float64) Value { return Value(appendFloat(nil, f, Python)) }

// OffsetOf returns where in v a value lies that one of its methods returned.
func (v Value) OffsetOf(piece Value) int {
	return int(uintptr(unsafe.Pointer(unsafe.StringData(string(piece)))) - uintptr(unsafe.Pointer(unsafe.StringData(string(v)))))
}
