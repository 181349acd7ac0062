// Package receipt issues and reads csoai.inspect-receipt/0.2 receipts: signed,
// hash-chained statements of what an AI eval reported.
//
// To issue one, make an [Issuer] from a key and hand it an [EvalLog], which the
// evallog package reads from disk and any other platform can fill in:
//
//	issuer, err := receipt.NewIssuer(key, receipt.Options{DID: "did:web:lab.example"})
//	r, err := issuer.Task(ctx, &log.EvalLog, receipt.Link{})
//	err = os.WriteFile(r.FileName(), r.Bytes(), 0o644)
//
// To check one, use the verifier package, which adds the question that matters:
// whether you trust the key. To keep receipts in a chain, use the store package.
//
// A receipt shows what was claimed, and by whom. It does not show that the eval
// was sound. The bytes are specified in docs/spec/receipts.md, and a receipt that one
// release wrote verifies in every later one.
package receipt

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// MaxSize is the size in bytes of the largest receipt file that is read or issued.
const MaxSize = 256 << 20

// maxAnchors bounds the work that a stranger's file can ask of a verifier.
const maxAnchors = 32

// A Kind says what a receipt is for.
type Kind string

// These are the kinds that this release knows.
const (
	KindTask  Kind = "task"  // for one log
	KindRun   Kind = "run"   // lists the logs of one run
	KindStart Kind = "start" // says that an attempt began
	KindNote  Kind = "note"  // says what became of a log, or fixes a plan
)

func (k Kind) isKnown() bool {
	return slices.Contains([]Kind{KindTask, KindRun, KindStart, KindNote}, k)
}

// A Receipt is an issued or parsed receipt. Its fields are for reading:
// changing one does not change its bytes. A compact receipt reads like a full one.
type Receipt struct {
	Schema    string
	Kind      Kind
	IssuedAt  time.Time // by the issuer's own clock; only an anchor proves a time
	ContentID string    // hex SHA-256 of the body
	Link

	RunID string
	Logs  []Claim // one for a task, and none for a start or a note

	// EvalID is empty in a run receipt and in a plan.
	EvalID string
	// Evidence is set in a task receipt. A start has only the Source.
	Evidence

	// Each of these is nil unless the receipt is of its kind.
	Start *Start
	Note  *Note

	// These are set in a run receipt, as in [Run].
	Exception string
	Extends   string

	// The rest is not signed. KeyID is a hint, and never a reason for trust.
	KeyID     string
	PublicKey ed25519.PublicKey // nil if the receipt is unsigned
	Anchors   []Anchor

	file     []byte
	body     cjson.Object // as signed, in the Python form
	envelope cjson.Object // the signature member
	form     cjson.Form
	sig      []byte
	verified bool
}

// An Anchor is outside evidence that a signed receipt existed, such as a
// timestamp. The packages under anchor make and check them.
type Anchor struct {
	Type string
	JSON []byte // the whole entry in signature.anchors: an object that includes "type"
}

// Bytes returns the receipt's file. The caller must not modify it.
func (r *Receipt) Bytes() []byte { return r.file }

// SignedBytes returns the message that the signature is over.
func (r *Receipt) SignedBytes() []byte { return r.encode(r.body) }

// encode writes part of the body in the receipt's canonical form.
func (r *Receipt) encode(o cjson.Object) []byte {
	if r.form == cjson.Python {
		return o.Append(nil)
	}
	v, _ := inForm(o.Value(), r.form) // Parsing has shown that the form can hold the body.
	return []byte(v)
}

// digestOf returns the hex SHA-256 of what encode writes.
func (r *Receipt) digestOf(o cjson.Object) string {
	if r.form != cjson.Python {
		return digestBytes(r.encode(o))
	}
	sum := o.Sum()
	return hex.EncodeToString(sum[:])
}

// FileName returns the usual name for the receipt's file: its kind and then its eval id or, for
// a run, its run id, as in task-<eval id>.receipt.json. An id that is unfit for a file name is replaced
// by its hash. A note, and a receipt that supersedes another, add part of their content id.
func (r *Receipt) FileName() string {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	kind, id := KindTask, r.EvalID
	if r.Kind.isKnown() {
		kind = r.Kind
	}
	if kind == KindRun {
		id = r.RunID
	}
	if kind == KindNote && r.Note.Type == NotePlan {
		id = string(NotePlan)
	}
	if id == "" || len(id) > 100 || strings.Trim(id, allowed) != "" {
		id = digest(cjson.Value(id))[:32]
	}
	if r.Supersedes != "" || kind == KindNote {
		id += "." + r.ContentID[:12]
	}
	return string(kind) + "-" + id + ".receipt.json"
}

// AnchorDigest returns what anchors cover: the SHA-256 of the signed bytes followed by the signature.
func (r *Receipt) AnchorDigest() [sha256.Size]byte {
	return sha256.Sum256(append(r.SignedBytes(), r.sig...))
}

// WithAnchor returns a copy of r with one more anchor. The signed bytes stay as they are.
func (r *Receipt) WithAnchor(a Anchor) (*Receipt, error) {
	if r.PublicKey == nil {
		return nil, errors.New("an unsigned receipt cannot be anchored")
	}
	entry, err := canonical(string(a.JSON), cjson.Python)
	if err != nil {
		return nil, err
	}
	entries := append(slices.Collect(r.envelope.Get("anchors").Items()), entry)
	anchored, err := assemble(r.body, r.envelope.With("anchors", cjson.List(entries)))
	if err != nil {
		return nil, err
	}
	anchored.verified = r.verified
	return anchored, nil
}

// ParseUnverified reads a receipt without checking its hashes, its signature or
// who signed it, so nothing in the result can be believed. Use the verifier
// package for that. The receipt keeps data, which must not be modified afterwards.
//
// White space, key order, a byte order mark and UTF-16 make no difference.
// Errors carry a [reason.Code].
func ParseUnverified(data []byte) (*Receipt, error) {
	if len(data) > MaxSize {
		return nil, reason.TooLarge.Errorf("the receipt is %w", &text.TooLargeError{Limit: MaxSize})
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, reason.Malformed.Errorf("the file is empty")
	}
	members, err := cjson.CanonicalObject(text.Borrow(data))
	if err != nil {
		return nil, reason.Malformed.Errorf("%w", err)
	}
	return fromMembers(members.With("signature", ""), members.Get("signature").Object(), data)
}

// fromMembers reads a receipt from its two parts, which are in the Python form.
func fromMembers(body, envelope cjson.Object, file []byte) (*Receipt, error) {
	form, err := formOf(body)
	if err != nil {
		return nil, err
	}
	if form != cjson.Python {
		// The other forms cannot hold every number.
		if _, err := inForm(body.Value(), form); err != nil {
			return nil, err
		}
	}
	r := &Receipt{file: file, body: body, envelope: envelope, form: form}
	if err := r.readEnvelope(); err != nil {
		return nil, err
	}
	whole, err := attach(body, envelope.Get("detached"), form)
	if err != nil {
		return nil, err
	}
	if err := r.readBody(whole); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Receipt) readEnvelope() (err error) {
	if r.KeyID, err = optionalText(r.envelope, "kid"); err != nil {
		return err
	}
	if r.Anchors, err = parseAnchors(r.envelope.Get("anchors")); err != nil {
		return err
	}
	switch status := r.envelope.Get("status").Text(); {
	case status == "UNSIGNED":
		return nil
	case status != "SIGNED":
		return reason.Malformed.Errorf("signature.status must be SIGNED or UNSIGNED")
	case r.envelope.Get("alg").Text() != "Ed25519":
		return reason.Malformed.Errorf("signature.alg must be Ed25519")
	}
	if r.PublicKey, err = hexMember(r.envelope, "signer_public_key", ed25519.PublicKeySize); err != nil {
		return err
	}
	r.sig, err = hexMember(r.envelope, "sig", ed25519.SignatureSize)
	return err
}

func parseAnchors(list cjson.Value) ([]Anchor, error) {
	if !list.IsNull() && !list.IsArray() {
		return nil, reason.BadAnchor.Errorf("signature.anchors must be a list")
	}
	var anchors []Anchor
	for entry := range list.Items() {
		a := Anchor{Type: entry.Get("type").Text(), JSON: []byte(entry)}
		if a.Type == "" {
			return nil, reason.BadAnchor.Errorf("an anchor has no type")
		}
		if len(anchors) == maxAnchors {
			return nil, reason.BadAnchor.Errorf("a receipt may have at most %d anchors", maxAnchors)
		}
		anchors = append(anchors, a)
	}
	return anchors, nil
}

func (r *Receipt) readBody(body cjson.Object) (err error) {
	r.Schema = body.Get("schema").Text()
	r.Kind = Kind(body.Get("kind").Text())
	if r.Kind == "" {
		return reason.Malformed.Errorf("kind is missing")
	}
	// Audits keep the content id of every receipt, and the copy lets the rest be freed.
	r.ContentID = strings.Clone(body.Get("content_id").Text())
	if !isDigest(r.ContentID) {
		return reason.Malformed.Errorf("content_id must be 64 lower-case hex digits")
	}
	var ok bool
	if r.IssuedAt, ok = parseTime(body.Get("issued_at").Text()); !ok {
		return reason.Malformed.Errorf("issued_at must be a time such as 2025-01-02T03:04:05Z")
	}
	if r.Link, err = parseLink(body); err != nil {
		return err
	}
	if r.EvalID, err = optionalText(body, "eval_id"); err != nil {
		return err
	}
	if r.RunID, err = optionalText(body, "run_id"); err != nil {
		return err
	}
	if r.Exception, err = optionalText(body, "exception"); err != nil {
		return err
	}
	if r.Extends, err = optionalText(body, "extends"); err != nil {
		return err
	}
	if r.Evidence, err = parseEvidence(body); err != nil {
		return err
	}
	switch r.Kind {
	case KindStart:
		r.Start, err = parseStart(body)
	case KindNote:
		r.Note, err = parseNote(body)
	default:
		r.Logs, err = r.parseClaims(body)
	}
	return err
}

// rfc3339 rules out what time.Parse takes beyond the standard: a one-digit hour,
// a comma before the fraction, and an offset out of range.
var rfc3339 = regexp.MustCompile(`^.{10}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

func parseTime(s string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339, s)
	return t, err == nil && rfc3339.MatchString(s)
}

func optionalText(o cjson.Object, key string) (string, error) {
	v := o.Get(key)
	if !v.IsNull() && !v.IsString() {
		return "", reason.Malformed.Errorf("%s must be a string or null", key)
	}
	return v.Text(), nil
}

func hexMember(envelope cjson.Object, key string, size int) ([]byte, error) {
	raw, err := hex.DecodeString(envelope.Get(key).Text())
	if err != nil || len(raw) != size {
		return nil, reason.Malformed.Errorf("signature.%s must be %d hex digits", key, 2*size)
	}
	return raw, nil
}
