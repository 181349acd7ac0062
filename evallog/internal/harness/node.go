package harness

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/scores"
	"github.com/inspect-receipts/receipt/internal/text"
)

// Required is the fallback of a member that has none.
const Required cjson.Value = ""

// A Node reads the members of an object in a log. On a fault its methods return
// zero values, and the first fault, named by its path, is kept for [Node.Err].
// A fallback stands in for a member that is absent.
type Node struct {
	Members cjson.Object
	// Lax makes the node and those below it convert values as pydantic does, so that "2" is read as 2.
	Lax bool

	path  string
	state *nodeState // shared with the nodes below
}

type nodeState struct {
	err       error
	nameBytes int
	metrics   int // and scores
}

// NewNode returns the node for an object. prefix starts the name of each member in an error.
func NewNode(prefix string, members cjson.Object) Node {
	return Node{Members: members, path: prefix, state: new(nodeState)}
}

// Err returns the first fault that this node or one below it met.
func (n Node) Err() error { return n.state.err }

// Fail records that a member is not what it must be.
func (n Node) Fail(key string, got cjson.Value, want string) {
	if n.state.err == nil {
		n.state.err = fmt.Errorf("%s is %s, but must be %s", n.path+text.Short(key), text.Short(got.Or("missing")), want)
	}
}

func (n Node) failLimit(what string) {
	if n.state.err == nil {
		n.state.err = &LimitError{what}
	}
}

// isShort refuses a name, an id or a number that is too long.
func (n Node) isShort(key, s string) bool {
	if len(s) > maxName {
		n.Fail(key, cjson.Value(s), "within the limit of 64 KiB")
	}
	return len(s) <= maxName
}

func (n Node) countNames(size int) {
	n.state.nameBytes += size
	if n.state.nameBytes > maxNames {
		n.failLimit("16 MiB of names in its header")
	}
}

// Name counts a name that goes into the summary, and returns it. After any fault it returns "".
func (n Node) Name(key, s string) string {
	if n.isShort(key, s) {
		n.countNames(len(s))
	}
	if n.Err() != nil {
		return ""
	}
	return s
}

// CountScore counts a score of the results before its metrics are read, each of which
// is known by the score's names too. It reports whether there has been no fault.
func (n Node) CountScore(metrics int, names ...string) bool {
	n.state.metrics += 1 + metrics
	if n.state.metrics > scores.MaxMetrics {
		n.failLimit("200,000 scores and metrics")
		return false
	}
	for _, name := range names {
		n.countNames(min(len(name), maxNames/max(metrics, 1)+1) * metrics)
	}
	return n.Err() == nil
}

// Has reports whether a member is there and is not null.
func (n Node) Has(key string) bool { return !n.Members.Get(key).IsNull() }

// Child returns the node for v, which must be an object, and calls it key.
func (n Node) Child(key string, v cjson.Value) Node {
	if !v.IsObject() {
		n.Fail(key, v, "an object")
	}
	return Node{Members: v.Object(), Lax: n.Lax, path: n.path + text.Short(key) + ".", state: n.state}
}

// Object returns the node for a member that is an object.
func (n Node) Object(key string, fallback cjson.Value) Node {
	return n.Child(key, n.Members.Get(key).Or(fallback))
}

// List returns a member that is a list.
func (n Node) List(key string, fallback cjson.Value) cjson.Value {
	v := n.Members.Get(key).Or(fallback)
	if !v.IsArray() {
		n.Fail(key, v, "a list")
		return ""
	}
	return v
}

// Unicode is [Node.Name], and also refuses a lone surrogate. It returns a copy, which does not keep the log in memory.
func (n Node) Unicode(key, s string) string { return strings.Clone(n.CheckUnicode(key, s)) }

// CheckUnicode is [Node.Unicode] without the copy.
func (n Node) CheckUnicode(key, s string) string {
	s = n.Name(key, s)
	if !utf8.ValidString(s) {
		n.Fail(key, "text with a lone surrogate", "Unicode")
	}
	return s
}

// Text returns a member that is a string.
func (n Node) Text(key string, fallback cjson.Value) string {
	v := n.Members.Get(key).Or(fallback)
	if !v.IsString() {
		n.Fail(key, v, "a string")
	}
	return n.Unicode(key, v.Text())
}

// OptionalText returns a member that is a string, or nil if it is null or absent.
func (n Node) OptionalText(key string) *string {
	if !n.Has(key) {
		return nil
	}
	return new(n.Text(key, Required))
}

// OptionalBool returns a member that is true or false, or nil if it is null or absent.
func (n Node) OptionalBool(key string) *bool {
	if !n.Has(key) {
		return nil
	}
	stored := n.Members.Get(key)
	v := stored
	if n.Lax {
		v = laxBool(stored)
	}
	if v != "true" && v != "false" {
		n.Fail(key, stored, "true or false")
	}
	return new(v == "true")
}

// Int returns a member that is an integer.
func (n Node) Int(key string, fallback cjson.Value) int {
	v := n.Members.Get(key).Or(fallback)
	if !n.isShort(key, string(v)) {
		return 0
	}
	i, ok := n.integer(v).Int()
	if !ok {
		n.Fail(key, v, "an integer")
	}
	return i
}

// Count returns a member that is an integer from 0, and small enough to be added to others.
func (n Node) Count(key string, fallback cjson.Value) int {
	count := n.Int(key, fallback)
	if count < 0 || count > math.MaxInt32 {
		n.Fail(key, n.Members.Get(key), "a count")
	}
	return count
}

// integer returns v spelled as an integer, or "" if it stands for none. JSON does not tell 2.0 from 2.
func (n Node) integer(v cjson.Value) cjson.Value {
	if n.Lax && !v.IsNumber() {
		return laxInteger(v)
	}
	return wholeNumber(v)
}

// Time returns a timestamp as Inspect spells it. Only one with a fallback may be empty.
func (n Node) Time(key string, fallback cjson.Value) string {
	stored := n.Text(key, fallback)
	if stored == "" && fallback != Required {
		return ""
	}
	t, ok := NormalizeTime(stored)
	if !ok {
		n.Fail(key, n.Members.Get(key), "an ISO 8601 time")
	}
	return t
}

// ID converts v, which must be an integer or a string, and calls it key.
func (n Node) ID(key string, v cjson.Value) receipt.Scalar {
	if !n.isShort(key, string(v)) {
		return receipt.Scalar{}
	}
	id := v
	if !v.IsString() {
		id = n.integer(v)
	}
	if id == "" {
		n.Fail(key, v, "an integer or a string")
	}
	return n.scalar(key, id)
}

// Number returns a member that is a number, and keeps an integer apart from a float.
func (n Node) Number(key string) receipt.Scalar {
	stored := n.Members.Get(key)
	v := cjson.Value(n.Name(key, string(stored)))
	if n.Lax && !v.IsNumber() {
		v = laxInteger(v).Or(laxFloat(v))
	}
	if !v.IsNumber() {
		n.Fail(key, stored, "a number")
	}
	return n.scalar(key, v)
}

func (n Node) scalar(key string, v cjson.Value) (s receipt.Scalar) {
	if v.IsInteger() {
		if i, ok := v.Int(); ok {
			return receipt.Int(i)
		}
	}
	if s.UnmarshalJSON(v.Bytes()) != nil {
		n.Fail(key, v, "a number or Unicode text")
	}
	return s
}
