package lmeval

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog/internal/harness"
	"github.com/inspect-receipts/receipt/internal/cjson"
)

// notMetrics are the members that the harness writes in every line. The rest are metrics.
var notMetrics = []string{
	"arguments", "doc", "doc_hash", "doc_id", "filter", "filtered_resps", "metrics", "prompt_hash", "resps", "target", "target_hash",
}

// A line is what is needed of one document under one filter. Its values, others and hashes share the memory of its text.
type line struct {
	docID  receipt.Scalar
	filter *string // nil before release 0.4.6
	// values are the metrics that are numbers or booleans. The
	// others, such as the pair of texts that BLEU is computed from, must stay out of a leaf.
	values cjson.Object
	others []string
	hashes [3]string // what the line adds to its task's hash

	item, digest contents.Digest
	copy         func(io.Writer) error
}

func parseLine(stored harness.Line, write func(io.Writer) error) (line, error) {
	members := stored.Members
	if err := harness.RefuseRepeats(members); err != nil {
		return line{}, err
	}
	n := harness.NewNode("", members)
	l := line{
		docID:  n.ID("doc_id", members.Get("doc_id")),
		filter: n.OptionalText("filter"),
		hashes: [...]string{members.Get("doc_hash").Text(), members.Get("prompt_hash").Text(), members.Get("target_hash").Text()},
		item:   harness.CompactDigest(members.Get("doc_id"), members.Get("doc"), members.Get("target")),
		digest: stored.Digest,
		copy:   harness.CopyChecked(write, checkArguments),
	}
	// An old line does not list its metrics, and then every other member counts as one.
	hasList, listed := members.Get("metrics").IsArray(), map[string]bool{}
	for name := range members.Get("metrics").Items() {
		listed[name.Text()] = true
	}
	l.values = make(cjson.Object, 0, min(len(listed), len(members)))
	for _, m := range members {
		if slices.Contains(notMetrics, m.Key) {
			continue
		}
		name := n.CheckUnicode(m.Key, m.Key)
		isValue := m.Value.IsNumber() || m.Value == "true" || m.Value == "false"
		if isValue && (listed[name] || !hasList) {
			l.values = append(l.values, cjson.Member{Key: name, Value: m.Value})
		} else {
			l.others = append(l.others, name)
		}
	}
	return l, n.Err()
}

// detach cuts the line's tie to the text that it was read from.
func (l *line) detach() {
	for i, hash := range l.hashes {
		l.hashes[i] = strings.Clone(hash)
	}
	for i, m := range l.values {
		l.values[i] = cjson.Member{Key: strings.Clone(m.Key), Value: m.Value.Clone()}
	}
	for i, name := range l.others {
		l.others[i] = strings.Clone(name)
	}
}

// checkArguments looks for a credential in a line's generation settings, which go to the model's API as they are.
func checkArguments(sample cjson.Object) error {
	check := func(pointer string, settings cjson.Value) error {
		if !settings.IsObject() { // It is a text that the model is to continue.
			return nil
		}
		return harness.CheckSettings("the sample", pointer, settings)
	}
	var err error
	for key, request := range sample.Get("arguments").Members() {
		err = cmp.Or(err, check(harness.Pointer("/arguments", key)+"/arg_1", request.Get("arg_1")))
	}
	// Some releases keep each request as a list.
	for i, request := range slices.Collect(sample.Get("arguments").Items()) {
		if arguments := slices.Collect(request.Items()); len(arguments) > 1 {
			err = cmp.Or(err, check(fmt.Sprintf("/arguments/%d/1", i), arguments[1]))
		}
	}
	return err
}

// column names the member of a leaf's scores that has the values of a task or a group under one filter.
func column(name, filter string) string { return name + "," + filter }

// A leafMaker turns lines into leaves, in buffers that it reuses.
type leafMaker struct {
	columns        cjson.Object // in key order
	values, scores []byte
	leaf           contents.Sample
}

// newLeafMaker returns a maker that lists a line's values under each column, so that a group's mean can be recomputed too.
func newLeafMaker(columns []string) *leafMaker {
	m := &leafMaker{}
	for _, name := range columns {
		m.columns = append(m.columns, cjson.Member{Key: name})
	}
	m.columns = m.columns.Sort()
	return m
}

// sample returns the line's leaf, which is good until the next call.
func (m *leafMaker) sample(l line, taskName string, epoch int) *contents.Sample {
	m.values = l.values.Append(m.values[:0])
	for i := range m.columns {
		m.columns[i].Value = cjson.Borrow(m.values)
	}
	m.scores = m.columns.Append(m.scores[:0])
	m.leaf = contents.Sample{ID: receipt.String(taskName + "/" + l.docID.String()), Epoch: epoch, Scores: m.scores, Item: l.item}
	return &m.leaf
}

// readSample takes from the leaf what only the results file tells: the task, its groups, and an old line's filter.
func readSample(part io.Reader, leaf contents.Sample) (contents.Sample, error) {
	members, err := harness.ReadObject(part)
	if err != nil {
		return contents.Sample{}, err
	}
	l, err := parseLine(harness.Line{Members: members}, nil)
	if err != nil {
		return contents.Sample{}, err
	}
	taskName := strings.TrimSuffix(leaf.ID.String(), "/"+l.docID.String())
	listed := cjson.Borrow(leaf.Scores).Object()
	filter := ""
	for _, m := range listed {
		if itsFilter, ok := strings.CutPrefix(m.Key, column(taskName, "")); ok {
			filter = itsFilter
		}
	}
	if l.filter != nil {
		filter = *l.filter
	}
	columns := []string{column(taskName, filter)}
	for _, m := range listed {
		if strings.HasSuffix(m.Key, column("", filter)) {
			columns = append(columns, m.Key)
		}
	}
	return *newLeafMaker(columns).sample(l, taskName, leaf.Epoch), nil
}
