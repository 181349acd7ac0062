package inspect

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
)

// This file has a leafWriter's means of reading and writing JSON. They count what they read, and do nothing after a failure.

func (w *leafWriter) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// count adds to the values that have been read, and reports whether to go on.
func (w *leafWriter) count(values int) bool {
	w.values += values
	if w.values > harness.MaxSampleValues {
		w.fail(harness.ErrSampleValues)
	}
	return w.err == nil
}

func (w *leafWriter) canonical(v cjson.Value) cjson.Value {
	if v.IsNull() || w.err != nil {
		return ""
	}
	if !v.IsString() && !w.count(v.CountBesidesIntegers(harness.MaxSampleValues)) {
		return ""
	}
	v, err := v.Evidence()
	if syntax, ok := errors.AsType[*cjson.SyntaxError](err); ok {
		err = errors.New(syntax.Problem) // its offset is not one in the file
	}
	w.fail(err)
	dropCopies(v)
	return v
}

// dropCopies frees the copies that were made on the way to a huge value. The collector
// may otherwise get to them only after the next one is made, and the peak would be a third higher.
func dropCopies(v cjson.Value) {
	const huge = 32 << 20
	if len(v) > huge && !v.IsString() {
		runtime.GC()
	}
}

func (w *leafWriter) object(what string, v cjson.Value) cjson.Object {
	if !v.IsNull() && !v.IsObject() {
		w.fail(fmt.Errorf("%s is %s, but must be an object", what, text.Short(v)))
	}
	return w.split(v)
}

// split is [cjson.Value.Object]. The members are good until dropMembers lets go of them.
func (w *leafWriter) split(v cjson.Value) cjson.Object {
	if !v.IsObject() || w.err != nil {
		return nil
	}
	if w.members == nil { // An empty object must not come out as nil.
		w.members = cjson.Object{}
	}
	start := len(w.members)
	var ok bool
	w.members, ok = v.AppendMembers(w.members, cjson.MaxMembers)
	if !ok {
		w.fail(cjson.ErrMembers)
	}
	w.count(len(w.members) - start)
	return w.members[start:]
}

// dropMembers keeps only the first n of w.members.
func (w *leafWriter) dropMembers(n int) { w.members = w.members[:n] }

func (w *leafWriter) list(what string, v cjson.Value) cjson.Value {
	if !v.IsNull() && !v.IsArray() {
		w.fail(fmt.Errorf("%s is %s, but must be a list", what, text.Short(v)))
	}
	return v
}

// key starts a member, or with "" an item.
func (w *leafWriter) key(key string) {
	if n := len(w.out); n > 0 && w.out[n-1] != '{' && w.out[n-1] != '[' {
		w.out = append(w.out, ',')
	}
	if key != "" {
		w.out = append(append(append(w.out, '"'), key...), '"', ':')
	}
}

func (w *leafWriter) open(key string, bracket byte) {
	w.key(key)
	w.out = append(w.out, bracket)
}

func (w *leafWriter) close(bracket byte) { w.out = append(w.out, bracket) }

// member leaves out a value that is null or absent. It returns the value as it was written.
func (w *leafWriter) member(key string, v cjson.Value) cjson.Value {
	v = w.canonical(v)
	if v != "" {
		w.key(key)
		w.out = append(w.out, v...)
	}
	return v
}

func (w *leafWriter) copy(o cjson.Object, keys ...string) {
	for _, key := range keys {
		w.member(key, o.Get(key))
	}
}

func (w *leafWriter) flag(key string, set bool) {
	if set {
		w.key(key)
		w.out = append(w.out, "true"...)
	}
}

// each writes a list item by item, and leaves out an empty one.
func (w *leafWriter) each(key string, list cjson.Value, write func(item cjson.Value)) {
	opened := false
	for item := range w.list(key, list).Items() {
		if !w.count(1) {
			return
		}
		if !opened {
			w.open(key, '[')
			opened = true
		}
		write(item)
	}
	if opened {
		w.close(']')
	}
}
