package cjson

import (
	"crypto/sha256"
	"iter"
	"slices"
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
	end, err := scanDigits(strings.TrimPrefix(string(v), "-"), 0)
	return err == nil && end == len(strings.TrimPrefix(string(v), "-"))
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
			end, err := scanValue(s, i, 0)
			if err != nil || !yield(v[i:end]) {
				return
			}
			i, more, _ = advance(s, end, ']')
		}
	}
}

// Members yields an object's members as they are written, repeats included.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.IsObject() {
			_, _ = scanMembers(string(v), 0, 0, yield)
		}
	}
}

// scanMembers checks the object that starts at i, yields its members and returns its end.
func scanMembers(s string, i, depth int, yield func(string, Value) bool) (int, error) {
	i, more := enter(s, i, '}')
	for more {
		end, escaped, err := scanString(s, i)
		if err != nil {
			return 0, err
		}
		key := s[i+1 : end-1]
		if escaped {
			key, _ = unescape(key)
		}
		if i, err = scanColon(s, end); err != nil {
			return 0, err
		}
		if end, err = scanValue(s, i, depth+1); err != nil || !yield(key, Value(s[i:end])) {
			return 0, err
		}
		if i, more, err = advance(s, end, '}'); err != nil {
			return 0, err
		}
	}
	return i, nil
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

// Object splits an object into its members.
func (v Value) Object() Object {
	if !v.IsObject() {
		return nil
	}
	o := make(Object, 0, min(len(v)/16, 16))
	for key, member := range v.Members() {
		o = append(o, Member{key, member})
	}
	return o
}

// A Member is a decoded key and its value.
type Member struct {
	Key   string
	Value Value
}

// An Object lists members. Those made by [Pairs] or from canonical text are in
// key order, which With keeps.
type Object []Member

// Pairs makes an object of alternating plain-text keys and values, leaving out absent values.
func Pairs(pairs ...Value) Object {
	return make(Object, 0, len(pairs)/2).appendPairs(pairs)
}

// Join is Pairs(pairs...).Value(), with less garbage.
func Join(pairs ...Value) Value { return make(Object, 0, 8).appendPairs(pairs).Value() }

func (o Object) appendPairs(pairs []Value) Object {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			o = append(o, Member{string(pairs[i]), pairs[i+1]})
		}
	}
	return o.Sort()
}

// Sort puts o in code point order, in place, keeping the last of a repeated key.
func (o Object) Sort() Object {
	inOrder := 1
	for inOrder < len(o) && o[inOrder-1].Key < o[inOrder].Key {
		inOrder++
	}
	if inOrder >= len(o) {
		return o
	}
	slices.SortStableFunc(o, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
	kept := o[:0]
	for i, m := range o {
		if i+1 == len(o) || o[i+1].Key != m.Key {
			kept = append(kept, m)
		}
	}
	return kept
}

// Get returns the last member with that key.
func (o Object) Get(key string) Value {
	for i := len(o) - 1; i >= 0; i-- {
		if o[i].Key == key {
			return o[i].Value
		}
	}
	return ""
}

// With returns a copy of o in which key has that value, or is left out if the value is absent.
func (o Object) With(key string, value Value) Object {
	i, found := slices.BinarySearchFunc(o, key, func(m Member, key string) int { return strings.Compare(m.Key, key) })
	out := append(make(Object, 0, len(o)+1), o[:i]...)
	if value != "" {
		out = append(out, Member{key, value})
	}
	if found {
		i++
	}
	return append(out, o[i:]...)
}

// Size returns how many bytes Append writes, if no key needs escaping.
func (o Object) Size() int {
	size := max(1, 2-len(o))
	for _, m := range o {
		size += len(m.Key) + len(m.Value) + len(`"":,`)
	}
	return size
}

// Append writes o without white space, so canonical members in key order make a canonical object.
func (o Object) Append(dst []byte) []byte {
	if size := o.Size(); cap(dst)-len(dst) < size {
		dst = append(make([]byte, 0, len(dst)+size), dst...)
	}
	dst = append(dst, '{')
	for i, m := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(appendString(dst, m.Key, false), ':'), m.Value...)
	}
	return append(dst, '}')
}

// Value is Append as a Value.
func (o Object) Value() Value { return Value(freeze(o.Append(nil))) }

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

// Sum returns the SHA-256 of v's text.
func (v Value) Sum() [sha256.Size]byte {
	return sha256.Sum256(unsafe.Slice(unsafe.StringData(string(v)), len(v)))
}

// Quote returns s as a string in the Python form. Invalid UTF-8 is not
// repaired, so check what may hold any.
func Quote(s string) Value {
	return Value(freeze(appendString(make([]byte, 0, len(s)+2), s, false)))
}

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
