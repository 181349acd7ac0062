package receipt

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// MaxSize is the size in bytes of the largest receipt file that is read or issued.
const MaxSize = 256 << 20

// usualMembers is the capacity of a list that stays on the stack and holds the members of most receipts.
const usualMembers = 24

// A Kind says what a receipt is for.
type Kind string

// A task receipt is for one log, and a run receipt lists the logs of one run.
const (
	KindTask Kind = "task"
	KindRun  Kind = "run"
)

// A Receipt is an issued or parsed receipt. Its fields are for reading:
// changing one does not change its bytes. A compact receipt reads like a full one.
type Receipt struct {
	Schema    string
	Kind      Kind
	IssuedAt  time.Time // by the issuer's own clock; only an anchor proves a time
	ContentID string    // hex SHA-256 of the body
	Link

	EvalID    string // for a task
	RunID     string
	Exception string  // for a run that failed
	Logs      []Claim // one for a task
	Samples   *SampleRoot
	Setup     *SetupDigest

	// The rest is not signed. KeyID is a hint, and never a reason for trust.
	KeyID     string
	PublicKey ed25519.PublicKey // nil if the receipt is unsigned
	Anchors   []Anchor

	file     []byte
	body     cjson.Object // as signed, in the Python form
	envelope cjson.Object // the signature member
	form     cjson.Form
	sig      []byte
}

// Bytes returns the receipt's file. The caller must not modify it.
func (r *Receipt) Bytes() []byte { return r.file }

// SignedBytes returns the message that the signature is over.
func (r *Receipt) SignedBytes() []byte { return r.spell(nil, r.body) }

// spell appends part of the body in the receipt's form, which parsing has shown can hold it.
func (r *Receipt) spell(dst []byte, o cjson.Object) []byte {
	if r.form == cjson.Python {
		return o.Append(dst)
	}
	v, _ := respell(o.Value(), r.form)
	return append(dst, v...)
}

// FileName returns the usual name for the receipt's file: task-<eval id>.receipt.json
// or run-<run id>.receipt.json. An id that is unfit for a file name is replaced
// by its hash, and a receipt that supersedes another adds part of its content id.
func (r *Receipt) FileName() string {
	const fit = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	kind, id := KindTask, r.EvalID
	if r.Kind == KindRun {
		kind, id = KindRun, r.RunID
	}
	if id == "" || len(id) > 100 || strings.Trim(id, fit) != "" {
		id = hexOf(cjson.Value(id).Sum())[:32]
	}
	if r.Supersedes != "" {
		id += "." + r.ContentID[:12]
	}
	return string(kind) + "-" + id + ".receipt.json"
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
	} else if len(bytes.TrimSpace(data)) == 0 {
		return nil, reason.Malformed.Errorf("the file is empty")
	}
	doc, err := cjson.CanonicalObject(text.Borrow(data))
	if err != nil {
		return nil, reason.Malformed.Errorf("%w", err)
	}
	envelope := doc.Get("signature").Object()
	return fromMembers(doc.Set("signature", ""), envelope, data)
}

// fromMembers reads a receipt from its two parts, which are in the Python form.
func fromMembers(body, envelope cjson.Object, file []byte) (r *Receipt, err error) {
	r = &Receipt{file: file, body: body, envelope: envelope}
	if r.form, err = formOf(r.body); err != nil {
		return nil, err
	}
	if r.form != cjson.Python {
		if _, err = respell(r.body.Value(), r.form); err != nil {
			return nil, err
		}
	}
	if err = r.readEnvelope(); err != nil {
		return nil, err
	}
	whole, err := attach(r.body, r.envelope.Get("detached"), r.form)
	if err != nil {
		return nil, err
	}
	if err = r.readBody(whole); err != nil {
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

func (r *Receipt) readBody(body cjson.Object) (err error) {
	r.Schema, r.Kind = body.Get("schema").Text(), Kind(body.Get("kind").Text())
	if r.Kind == "" {
		return reason.Malformed.Errorf("kind is missing")
	}
	if r.ContentID = strings.Clone(body.Get("content_id").Text()); !isDigest(r.ContentID) {
		return reason.Malformed.Errorf("content_id must be 64 lower-case hex digits")
	}
	if r.IssuedAt, err = parseTime(body.Get("issued_at").Text()); err != nil {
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
	if r.Samples, r.Setup, err = parseEvidence(body); err != nil {
		return err
	}
	r.Logs, err = parseClaims(r.Kind, body)
	return err
}

// parseTime reads RFC 3339. time.Parse alone also takes a one-digit hour, a comma and an offset out of range.
func parseTime(s string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, s)
	if n := len(s); err == nil && (s[13] != ':' || s[19] == ',' || s[n-1] != 'Z' && (s[n-5:n-3] > "23" || s[n-2] > '5')) {
		err = reason.Malformed
	}
	return t, err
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
