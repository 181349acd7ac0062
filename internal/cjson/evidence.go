package cjson

import "strings"

// ParseObject is [Parse] for an object, which it splits in the same pass. The
// members share data's memory, and are good only until that is written again.
func ParseObject(data []byte) (Object, error) {
	s := freeze(data)
	start := skipSpace(s, 0)
	if start == len(s) {
		return nil, ErrTruncated
	} else if s[start] != '{' {
		return nil, errorAt(start, "not a JSON object")
	}
	o := make(Object, 0, 24)
	end, err := scanMembers(s, start, 0, func(key string, v Value) bool {
		o = append(o, Member{key, v})
		return true
	})
	if err != nil {
		return nil, err
	}
	return o, scanEnd(s, end)
}

// Evidence returns v in the form of that name. Most strings already are, and are not copied.
func (v Value) Evidence() (Value, error) {
	if v.IsString() && !strings.Contains(string(v), `\u`) && !strings.Contains(string(v), `\/`) || v.IsInteger() && v != "-0" {
		return v, nil
	}
	return Canonical(v, Evidence)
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
			if token = v[i:end]; end == len(s) || s[end] != ':' {
				token = change(token, marked)
			} else {
				marked = outer[len(outer)-1] || mark != nil && mark(token.Text())
			}
		}
		out = append(out, token...)
	}
	return Value(freeze(out))
}
