package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/dataset"
)

// sampleRecipe names what a leaf holds. docs/spec/samples.md specifies it, and signed
// roots depend on every byte, so any change here needs a new number.
const sampleRecipe = 1

// unnamedScorer is what Inspect calls the one score of its oldest samples, until it takes a name from the results.
const unnamedScorer = "88F74D2C"

// A leafWriter spells samples in the canonical form. Members are written in key order.
type leafWriter struct {
	out []byte
	err error
	// values counts the JSON values that have been read, and attached the bytes that references have pulled in.
	values   int
	attached int64
	// members has those of every object that is being read.
	members cjson.Object

	sample      cjson.Object
	attachments map[string]cjson.Value      // filled on first use
	media       map[cjson.Value]cjson.Value // the digest of each attachment that holds media
	room        int64                       // for text that references pull in
	// referenced, if it is not nil, gathers the keys of attachments, which are then not looked up.
	referenced map[string]bool

	item dataset.Item // what the leaf has of the dataset's item
}

// leaf returns the leaf for a sample, good until the next call.
func (w *leafWriter) leaf(stored storedSample, identity *contents.Sample, scores cjson.Object) ([]byte, error) {
	sample := stored.members
	*w = leafWriter{out: w.out[:0], members: w.members[:0], sample: sample, room: min(1<<20+64*stored.size, harness.MaxSample)}
	w.count(len(sample))
	if sample.Get("transcript") == "" {
		w.attachments = stored.attachments
	}
	output := w.object("output", sample.Get("output"))
	var replies []cjson.Value
	for choice := range w.list("output.choices", output.Get("choices")).Items() {
		if !w.count(1) {
			break
		}
		replies = append(replies, choice.Get("message"))
	}
	id, _ := identity.ID.MarshalJSON() // It never fails.

	w.open("", '{')
	w.item.Choices = w.member("choices", sample.Get("choices"))
	if completion := output.Get("completion"); completion.Text() != "" && completion.Text() != w.firstText(replies) {
		w.member("completion", completion)
	}
	w.member("epoch", cjson.Int(identity.Epoch))
	w.flag("errored", !sample.Get("error").IsNull())
	w.item.ID = w.member("id", cjson.Value(id))
	w.item.Input = w.input(sample.Get("input"))
	w.flag("invalidated", !sample.Get("invalidation").IsNull())
	w.member("limit", sample.Get("limit").Get("type"))
	w.each("messages", sample.Get("messages"), func(m cjson.Value) { w.message(m, true) })
	if len(replies) > 0 {
		w.open("output", '[')
		for _, m := range replies {
			w.message(m, false)
		}
		w.close(']')
	}
	w.scores(scores)
	w.item.Target = w.member("target", sample.Get("target"))
	w.copy(sample, "uuid")
	w.close('}')
	return w.out, w.err
}

var leafWriters = sync.Pool{New: func() any { return new(leafWriter) }}

// recycle lets go of the sample's text, and keeps the buffers for the next sample unless they have grown large.
func (w *leafWriter) recycle() {
	clear(w.members[:cap(w.members)])
	if cap(w.out) <= maxBuffered && cap(w.members) <= cjson.MaxMembers {
		*w = leafWriter{out: w.out, members: w.members}
		leafWriters.Put(w)
	}
}

// input writes the member of that name, and returns its value, which is absent if it was left out.
func (w *leafWriter) input(stored cjson.Value) cjson.Value {
	if !stored.IsArray() {
		return w.member("input", stored)
	}
	start := len(w.out)
	w.each("input", stored, func(m cjson.Value) { w.message(m, true) })
	return cjson.Borrow(bytes.TrimPrefix(w.out[start:], []byte(`,"input":`)))
}

// firstText is the completion that Inspect fills in where a log has none.
func (w *leafWriter) firstText(replies []cjson.Value) string {
	if len(replies) == 0 {
		return ""
	}
	content := replies[0].Get("content")
	if content.IsString() {
		return content.Text()
	}
	var texts []string
	for v := range content.Items() {
		if !w.count(1) {
			break
		}
		if part := w.split(v); part.Get("type").Text() == "text" {
			texts = append(texts, part.Get("text").Text())
		}
	}
	return strings.Join(texts, "\n")
}

// sampleScores returns a sample's scores in name order, with an unnamed one called scorer.
func sampleScores(sample cjson.Object, scorer string) (scores cjson.Object, unnamed bool, err error) {
	stored, old := sample.Get("scores"), sample.Get("score")
	if !stored.IsNull() && (!stored.IsObject() || !old.IsNull()) {
		return nil, false, errors.New("scores must be an object, with no score beside it")
	}
	scores, ok := stored.AppendMembers(nil, cjson.MaxMembers)
	if !ok {
		return nil, false, cjson.ErrMembers
	}
	scores = scores.Sort()
	if old.IsNull() {
		old = scores.Get(unnamedScorer)
	}
	if old == "" {
		return scores, false, nil
	}
	return scores.With(unnamedScorer, "").With(scorer, old), true, nil
}

func (w *leafWriter) scores(scores cjson.Object) {
	if len(scores) == 0 {
		return
	}
	w.open("scores", '{')
	for _, m := range scores {
		if !utf8.ValidString(m.Key) {
			w.fail(errors.New("a scorer's name has a lone surrogate"))
		}
		score := w.object("a score", m.Value)
		w.key("")
		w.out = append(append(w.out, cjson.Quote(m.Key)...), ':', '{')
		w.copy(score, "answer", "explanation")
		w.each("history", score.Get("history"), func(edit cjson.Value) { w.member("", editedValue(edit)) })
		w.copy(score, "value")
		w.close('}')
	}
	w.close('}')
}

// unchanged is the value in an edit that left a score's value alone.
const unchanged cjson.Value = `"UNCHANGED"`

func editedValue(edit cjson.Value) cjson.Value {
	if v := edit.Get("value"); !v.IsNull() {
		return v
	}
	return unchanged
}

// message resolves references in just the places where Inspect does. Elsewhere they are text.
func (w *leafWriter) message(v cjson.Value, resolve bool) {
	defer w.dropMembers(len(w.members))
	m := w.object("a message", v)
	content := m.Get("content")
	w.open("", '{')
	if content.IsString() {
		w.open("content", '[')
		w.part(cjson.Object{{Key: "text", Value: content}, {Key: "type", Value: `"text"`}}, resolve)
		w.close(']')
	} else {
		w.each("content", content, func(part cjson.Value) { w.part(w.object("a content part", part), resolve) })
	}
	failure := w.object("a message's error", m.Get("error"))
	if old := m.Get("tool_error"); old.Text() != "" {
		failure = cjson.Pairs("message", old, "type", `"unknown"`)
	}
	if failure != nil {
		w.open("error", '{')
		w.copy(failure, "message", "type")
		w.close('}')
	}
	w.copy(m, "function", "role", "tool_call_id")
	w.each("tool_calls", m.Get("tool_calls"), func(v cjson.Value) {
		call := w.object("a tool call", v)
		w.open("", '{')
		w.resolved(call, "arguments", resolve && content.IsArray())
		w.copy(call, "function", "id", "parse_error")
		w.close('}')
	})
	w.close('}')
}

func (w *leafWriter) part(p cjson.Object, resolve bool) {
	w.open("", '{')
	switch kind := p.Get("type").Text(); kind {
	case "text", "data":
		w.resolved(p, kind, resolve)
	case "reasoning":
		w.resolved(p, kind, resolve)
		w.flag("redacted", p.Get("redacted") == "true")
		w.copy(p, "summary")
	case "image", "audio", "video", "document":
		w.member("sha256", w.digest(w.canonical(p.Get(kind)), resolve))
	case "tool_use":
		w.resolved(p, "arguments", resolve)
		w.resolved(p, "error", resolve)
		w.copy(p, "name")
		w.resolved(p, "result", resolve)
	}
	w.copy(p, "type")
	w.close('}')
}

// digest hashes each attachment once, however many messages show it.
func (w *leafWriter) digest(media cjson.Value, resolve bool) cjson.Value {
	if !media.IsString() {
		w.fail(errors.New("the media in a content part must be a string"))
	}
	sum := func(v cjson.Value) cjson.Value {
		return cjson.Value(fmt.Sprintf(`"%x"`, cjson.Value(v.Text()).Sum()))
	}
	if _, isReference := referenceKey(media); !resolve || !isReference {
		return sum(media)
	}
	if w.media == nil {
		w.media = map[cjson.Value]cjson.Value{}
	}
	if w.media[media] == "" {
		w.media[media] = sum(w.follow(media))
	}
	return w.media[media]
}

// resolved writes a member with the references in it replaced.
func (w *leafWriter) resolved(o cjson.Object, key string, resolve bool) {
	v := w.canonical(o.Get(key))
	switch {
	case v.IsNull():
		return
	case resolve && v.IsString():
		v = w.follow(v)
	case resolve && mayHoldReference(v):
		v = v.MapScalars(nil, func(v cjson.Value, _ bool) cjson.Value { return w.follow(v) })
		dropCopies(v)
	}
	w.key(key)
	w.out = append(w.out, v...)
}

func mayHoldReference(v cjson.Value) bool {
	return strings.Contains(string(v), `"attachment://`) || strings.Contains(string(v), `"tc://`)
}

// referenceKey returns what follows the scheme in a canonical string that is a reference, closing quote included.
func referenceKey(v cjson.Value) (cjson.Value, bool) {
	rest, ok := strings.CutPrefix(string(v), `"attachment://`)
	if !ok {
		rest, ok = strings.CutPrefix(string(v), `"tc://`)
	}
	return cjson.Value(rest), ok
}

// follow returns the attachment that v refers to, or else v.
func (w *leafWriter) follow(v cjson.Value) cjson.Value {
	key, ok := referenceKey(v)
	if !ok || w.err != nil {
		return v
	}
	name := (`"` + key).Text()
	if w.referenced != nil {
		w.referenced[name] = true
		return v
	}
	if w.attachments == nil {
		stored := w.sample.Get("attachments")
		if old := w.sample.Get("transcript"); old != "" {
			stored = old.Get("content")
		}
		w.attachments = map[string]cjson.Value{}
		for key, content := range stored.Members() {
			if !w.count(1) {
				return v
			}
			w.attachments[key] = content
		}
	}
	if content := w.attachments[name]; content.IsString() {
		w.attached += int64(len(content))
		if w.attached > w.room {
			w.fail(errors.New("its references to attachments expand past the limit of 64 times its size"))
			return v
		}
		v = w.canonical(content)
	}
	// Inspect may respell the old scheme even in text that refers to nothing.
	if key, ok = referenceKey(v); ok {
		return `"attachment://` + key
	}
	return v
}
