package cjson

import "strings"

// ParseObject is [Parse] for an object, which it splits in the same pass. The
// members share data's memory, and are good only until that is written again.
func ParseObject(data []byte) (Object, error) { return AppendParsed(make(Object, 0, 8), data) }

// AppendParsed is [ParseObject] for a caller that has room for the members.
func AppendParsed(o Object, data []byte) (Object, error) {
	s := freeze(data)
	start := skipSpace(s, 0)
	if start == len(s) {
		return nil, ErrTruncated
	}
	o, end, err := scanMembers(o, s, start, 0)
	if err != nil {
		return nil, err
	}
	return o, scanEnd(s, end)
}

// Evidence returns v in the form of that name. Most strings already are, and are not copied.
func (v Value) Evidence() (Value, error) {
	switch {
	case v.IsString() && !hasLongEscape(string(v)), v.IsInteger() && v != "-0", v == "true", v == "false", v == Null:
		return v, nil
	}
	return Canonical(v, Evidence)
}

// hasLongEscape reports whether a scanned string holds \u or \/, which are the escapes that a canonical form respells.
func hasLongEscape(s string) bool {
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 || i+1 == len(s) {
			return false
		}
		if s[i+1] == 'u' || s[i+1] == '/' {
			return true
		}
		s = s[i+2:]
	}
}

// MapScalars returns v, which has no white space, with each value that is neither
// an array nor an object replaced by what change gives. marked tells change whether
// mark, which may be nil, accepted any key above that value. v is read once.
func (v Value) MapScalars(mark func(key string) bool, change func(v Value, marked bool) Value) Value {
	s, out := string(v), make([]byte, 0, len(v))
	marked, outer := false, []bool{}
	for i, end := 0, 0; i < len(s); i = end {
		token := v[i : i+1]
		switch end = i + 1; s[i] {
		case '{', '[':
			outer = append(outer, marked)
		case '}', ']':
			marked, outer = outer[len(outer)-1], outer[:len(outer)-1]
		case ',', ':':
		default:
			end, _ = scanValue(s, i, 0)
			token = v[i:end]
			if end == len(s) || s[end] != ':' {
				token = change(token, marked)
			} else {
				marked = outer[len(outer)-1] || mark != nil && mark(token.Text())
			}
		}
		out = append(out, token...)
	}
	return Value(freeze(out))
}
