package evallog

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

const proofSchema = "inspect-receipts.sample-proof/1"

// MaxProofSize is the limit on a proof file, in bytes.
const MaxProofSize = 256 << 20

// ErrGuessable means that a log's samples have no uuid. A proof holds hashes of
// other samples, against which its reader could then test guesses at their content.
var ErrGuessable = errors.New("the log has samples without a uuid, so a proof would let its reader confirm guesses at other samples")

// A Selection names the sample to disclose.
type Selection struct {
	ID    string // as text: "7" finds both the number and the string
	Epoch int    // may be 0 if the sample ran once
	// UnsafeAllowGuessing goes on where [ErrGuessable] would be returned.
	UnsafeAllowGuessing bool
}

// Disclose returns a proof file: one sample of a log, with the hashes that lead
// from it to the root in the log's receipt. It needs neither the receipt nor a key.
func Disclose(ctx context.Context, path string, sel Selection) ([]byte, error) {
	f, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	proof, err := DiscloseAt(ctx, f, size, sel)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return proof, nil
}

// DiscloseAt is [Disclose] for a log from anywhere, as [ReadAt] takes it.
func DiscloseAt(ctx context.Context, r io.ReaderAt, size int64, sel Selection) ([]byte, error) {
	c, err := readContents(ctx, r, size, request{disclose: &sel.ID})
	if err != nil {
		return nil, err
	} else if c.samples == nil || len(c.samples.records) == 0 {
		return nil, errors.New("the log has no samples")
	}
	t, err := c.samples.tree()
	if err != nil {
		return nil, err
	}
	records := c.samples.records
	index, err := sel.find(records)
	if err != nil {
		return nil, err
	}
	if !sel.UnsafeAllowGuessing && slices.ContainsFunc(records, func(r record) bool { return !r.salted }) {
		return nil, ErrGuessable
	}
	path, err := tlog.ProveRecord(int64(len(records)), int64(index), t)
	if err != nil {
		return nil, err
	}
	proof := cjson.Pairs(
		"index", cjson.Int(index),
		"path", cjson.Array(path, func(h tlog.Hash) cjson.Value { return cjson.Quote(hex.EncodeToString(h[:])) }),
		"recipe", cjson.Int(sampleRecipe),
		"sample", cjson.Value(records[index].leaf),
		"schema", cjson.Quote(proofSchema),
	).Value()
	if _, err := cjson.Parse(string(proof)); err != nil { // the sample is one level deeper here
		return nil, fmt.Errorf("the proof: %w", err)
	}
	file := cjson.Indent(proof, MaxProofSize)
	if file == nil {
		return nil, fmt.Errorf("the proof would be %w", &text.TooLargeError{Limit: MaxProofSize})
	}
	return file, nil
}

func (sel Selection) find(records []record) (int, error) {
	var found, epochs []int
	for i, r := range records {
		if r.id == sel.ID {
			if epochs = append(epochs, r.epoch); sel.Epoch == 0 || r.epoch == sel.Epoch {
				found = append(found, i)
			}
		}
	}
	id, epochs := text.Short(sel.ID), slices.Compact(epochs)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(epochs) == 0:
		return 0, fmt.Errorf("no sample has the id %q", id)
	case len(found) == 0:
		return 0, fmt.Errorf("sample %q has no epoch %d, only %s", id, sel.Epoch, text.Short(fmt.Sprint(epochs)))
	case sel.Epoch == 0 && len(epochs) > 1:
		return 0, fmt.Errorf("sample %q has the epochs %s, so name one", id, text.Short(fmt.Sprint(epochs)))
	}
	return 0, fmt.Errorf("the log holds %v more than once", records[found[0]].sampleKey)
}

// A Sample is the content of a proof that holds.
type Sample struct {
	ID    receipt.Scalar
	Epoch int
	// Index is its place among the Count leaves that the receipt signs.
	Index, Count int
	// JSON is exactly what was hashed. It is the log's own text, so escape it before it reaches a terminal or a page.
	JSON []byte
}

// CheckProof returns the sample in a proof file if it is under r's sample root.
// It does not verify r: pass a receipt that a verifier has found VALID.
// Errors carry a [reason.Code].
func CheckProof(r *receipt.Receipt, file []byte) (*Sample, error) {
	switch {
	case r == nil || r.Samples == nil:
		return nil, reason.NoSamples.Errorf("the receipt has no sample root to check a proof against")
	case r.Samples.Recipe != sampleRecipe:
		return nil, reason.UnknownRecipe.Errorf("the sample root follows recipe %d, which this release does not know", r.Samples.Recipe)
	case len(file) > MaxProofSize:
		return nil, reason.BadProof.Errorf("the proof is %w", &text.TooLargeError{Limit: MaxProofSize})
	}
	sample, path, err := parseProof(file)
	if reason.Of(err) != "" {
		return nil, err
	} else if err != nil {
		return nil, reason.BadProof.Errorf("the proof is malformed: %w", err)
	}
	sample.Count = r.Samples.Count
	root, ok := parseHash(r.Samples.Root)
	const most = 1 << 62 // past which tlog never returns
	if !ok || int64(sample.Count) > most || tlog.CheckRecord(path, int64(sample.Count), root, int64(sample.Index), tlog.RecordHash(sample.JSON)) != nil {
		return nil, reason.BadProof.Errorf("the sample in the proof is not under the receipt's root: it was altered, or is from another log")
	}
	return sample, nil
}

// parseProof refuses repeated and unknown members, which a person who opens the file could take for checked.
func parseProof(file []byte) (_ *Sample, path tlog.RecordProof, err error) {
	members, err := cjson.CanonicalObject(text.Decode(file))
	if err != nil {
		return nil, nil, err
	}
	n := node{members: members, err: &err}
	if schema := n.text("schema", required); err == nil && schema != proofSchema {
		return nil, nil, reason.UnknownSchema.Errorf("the proof's schema is %q, where this release knows %q", text.Short(schema), proofSchema)
	}
	for _, m := range members {
		if !slices.Contains([]string{"index", "path", "recipe", "sample", "schema"}, m.Key) {
			n.fail(m.Key, m.Value, "absent")
		}
	}
	n.get("recipe", required, func(v cjson.Value) bool { return v == cjson.Int(sampleRecipe) }, "the receipt's")
	for v := range n.list("path", required).Items() {
		hash, ok := parseHash(v.Text())
		if !ok {
			n.fail("path[]", v, "64 lower-case hex digits")
			break
		}
		path = append(path, hash)
	}
	leaf, _ := members.Get("sample").Or(cjson.Null).Evidence() // it is canonical JSON already
	content := n.child("sample", leaf)
	sample := &Sample{
		ID: content.id("id", content.members.Get("id")), Epoch: content.int("epoch", required),
		Index: n.int("index", required), JSON: []byte(leaf),
	}
	return sample, path, err
}

func parseHash(s string) (hash tlog.Hash, ok bool) {
	raw, _ := hex.DecodeString(s)
	copy(hash[:], raw)
	return hash, hex.EncodeToString(hash[:]) == s
}
