package evallog

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// A node is an object in a log. Its accessors return zero values on a fault and
// keep the first one in err, named by its path.
type node struct {
	path    string
	members cjson.Object
	err     *error
}

// required is the fallback of a member that has none.
const required cjson.Value = ""

func (n node) fail(key string, got cjson.Value, want string) {
	if *n.err == nil {
		*n.err = fmt.Errorf("%s%s is %s, but must be %s", n.path, text.Short(key), text.Short(got.Or("missing")), want)
	}
}

func (n node) has(key string) bool { return !n.members.Get(key).IsNull() }

func (n node) get(key string, fallback cjson.Value, ok func(cjson.Value) bool, want string) cjson.Value {
	v := n.members.Get(key).Or(fallback)
	if !ok(v) {
		n.fail(key, v, want)
		return ""
	}
	return v
}

func (n node) child(key string, v cjson.Value) node {
	if !v.IsObject() {
		n.fail(key, v, "an object")
	}
	return node{n.path + text.Short(key) + ".", v.Object(), n.err}
}

func (n node) object(key string, fallback cjson.Value) node {
	return n.child(key, n.members.Get(key).Or(fallback))
}

func (n node) list(key string, fallback cjson.Value) cjson.Value {
	return n.get(key, fallback, cjson.Value.IsArray, "a list")
}

// unicode refuses a lone surrogate, and copies s so that it does not keep the log in memory.
func (n node) unicode(key, s string) string {
	if !utf8.ValidString(s) {
		n.fail(key, "text with a lone surrogate", "Unicode")
	}
	return strings.Clone(s)
}

func (n node) text(key string, fallback cjson.Value) string {
	return n.unicode(key, n.get(key, fallback, cjson.Value.IsString, "a string").Text())
}

func (n node) optionalText(key string) *string {
	if !n.has(key) {
		return nil
	}
	return new(n.text(key, required))
}

func (n node) int(key string, fallback cjson.Value) int {
	v := n.members.Get(key).Or(fallback)
	i, ok := v.Int()
	if !ok {
		n.fail(key, v, "an integer")
	}
	return i
}

// time returns a timestamp as Inspect spells it. Only one with a fallback may be empty.
func (n node) time(key string, fallback cjson.Value) string {
	stored := n.text(key, fallback)
	if stored == "" && fallback != required {
		return ""
	}
	t, ok := normalizeTime(stored)
	if !ok {
		n.fail(key, n.members.Get(key), "an ISO 8601 time")
	}
	return t
}

// id converts v, which must be an integer or a string.
func (n node) id(key string, v cjson.Value) receipt.Scalar {
	if !v.IsInteger() && !v.IsString() {
		n.fail(key, v, "an integer or a string")
	}
	return n.scalar(key, v)
}

func (n node) scalar(key string, v cjson.Value) (s receipt.Scalar) {
	if i, ok := v.Int(); ok {
		return receipt.Int(i)
	} else if s.UnmarshalJSON([]byte(v)) != nil {
		n.fail(key, v, "a number or Unicode text")
	}
	return s
}
