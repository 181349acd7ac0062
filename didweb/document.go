package didweb

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/did"
	"github.com/inspect-receipts/receipt/internal/moment"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/verifier"
)

// MaxSize is the size in bytes of the largest document that is read or written.
const MaxSize = 1 << 20

// The members of a document that can hold keys.
const (
	declared  = "verificationMethod"
	legacy    = "publicKey" // what early drafts called verificationMethod
	assertion = "assertionMethod"
)

var keyLists = [...]string{
	declared, legacy, assertion,
	"authentication", "keyAgreement", "capabilityInvocation", "capabilityDelegation",
}

// A Document is a DID document. It never changes: its With methods return a new one.
type Document struct {
	id      string
	members cjson.Object
	methods []method
}

// A method is one entry that describes a key.
type method struct {
	id               string // absolute
	list             string // the member that holds it
	public           ed25519.PublicKey
	fault            error // why public is nil
	signs            bool  // the document allows it to sign receipts
	revoked, expires time.Time
}

// ParseKeys returns the [Document.Keys] of a saved document. Nothing ties a file
// to the DID that it states, so it is as good as the way in which you got it.
func ParseKeys(data []byte) (verifier.Keys, error) {
	d, err := ParseDocument(data)
	if err != nil {
		return nil, err
	}
	return d.Keys()
}

// ParseDocument reads a DID document.
func ParseDocument(data []byte) (*Document, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the DID document is %w", &text.TooLargeError{Limit: MaxSize})
	}
	s := strings.TrimSpace(text.Decode(data))
	if !strings.HasPrefix(s, "{") {
		return nil, errors.New("not a DID document: it is not a JSON object")
	}
	members, err := cjson.CanonicalObject(s)
	if err != nil {
		return nil, fmt.Errorf("not a DID document: %w", err)
	}
	d := &Document{id: members.Get("id").Text(), members: members}
	if !did.Valid(d.id) {
		return nil, errors.New("not a DID document: its id is missing or is not a DID")
	}
	if err := d.readMethods(); err != nil {
		return nil, err
	}
	return d, nil
}

// ID returns the DID that the document describes.
func (d *Document) ID() string { return d.id }

// absolute expands a key id that is relative to the document.
func (d *Document) absolute(id string) string {
	if id == "" || strings.HasPrefix(id, "did:") {
		return id
	}
	return d.id + "#" + strings.TrimPrefix(id, "#")
}

func (d *Document) readMethods() error {
	// These are by id, but an entry without one is nobody's namesake.
	asserts, otherUse, namesakes := map[string]bool{}, map[string]bool{}, map[string]int{}
	for _, list := range keyLists {
		entries := d.members.Get(list)
		if !entries.IsNull() && !entries.IsArray() {
			return fmt.Errorf("the DID document's %s is not a list", list)
		}
		for entry := range entries.Items() {
			id := d.absolute(entry.Text())
			if entry.IsObject() {
				m := d.readMethod(list, entry.Object())
				d.methods, id = append(d.methods, m), m.id
				namesakes[id]++
			}
			switch {
			case id == "" || list == declared || list == legacy:
			case list == assertion:
				asserts[id] = true
			default:
				otherUse[id] = true
			}
		}
	}
	for i := range d.methods {
		switch m := &d.methods[i]; m.list {
		case assertion:
			m.signs = true
		case declared, legacy:
			m.signs = asserts[m.id] || !otherUse[m.id]
		default:
			m.signs = asserts[m.id] && namesakes[m.id] == 1
		}
	}
	return nil
}

func (d *Document) readMethod(list string, entry cjson.Object) method {
	m := method{
		id:      d.absolute(entry.Get("id").Text()),
		list:    list,
		revoked: endOfTrust(entry.Get("revoked")),
		expires: endOfTrust(entry.Get("expires")),
	}
	m.public, m.fault = readKey(entry)
	return m
}

func readKey(entry cjson.Object) (ed25519.PublicKey, error) {
	if jwk := entry.Get("publicKeyJwk"); jwk.IsObject() {
		return pubkey.FromJWK(jwk.Object())
	}
	// Bare bytes do not say which curve they are for, so the entry's type must.
	typed := strings.HasPrefix(entry.Get("type").Text(), "Ed25519VerificationKey")
	if multibase := entry.Get("publicKeyMultibase").Text(); multibase != "" {
		key, err := pubkey.FromMultibase(multibase)
		if bare, ok := strings.CutPrefix(multibase, "z"); ok && typed && errors.Is(err, pubkey.ErrOtherType) {
			return pubkey.FromBase58(bare)
		}
		return key, err
	}
	if bare := entry.Get("publicKeyBase58").Text(); bare != "" && typed {
		return pubkey.FromBase58(bare)
	}
	return nil, pubkey.ErrOtherType
}

// always is earlier than any timestamp, yet is not the zero time, which means never.
func always() time.Time { return time.Unix(0, 0).UTC() }

// endOfTrust reads revoked or expires. What is not a time, such as true, has always applied.
func endOfTrust(v cjson.Value) time.Time {
	if v.IsNull() {
		return time.Time{}
	}
	if t, err := time.Parse(time.RFC3339, v.Text()); err == nil && t.After(always()) {
		return t
	}
	return always()
}

// A term is when trust in a key ends.
type term struct{ revoked, expires time.Time }

func (t term) within(u term) term {
	return term{moment.Earliest(t.revoked, u.revoked), moment.Earliest(t.expires, u.expires)}
}

// terms gives each key, by its bytes, the earliest end that any entry with those bytes or the same id sets.
func (d *Document) terms() map[string]term {
	byID, byKey := map[string]term{}, map[string]term{}
	for _, m := range d.methods {
		if m.id != "" {
			byID[m.id] = byID[m.id].within(term{m.revoked, m.expires})
		}
	}
	for _, m := range d.methods {
		byKey[string(m.public)] = byKey[string(m.public)].within(term{m.revoked, m.expires}).within(byID[m.id])
	}
	return byKey
}

// Keys returns the Ed25519 keys that may sign receipts: those in assertionMethod,
// and those that no relationship lists. Revoked and expired ones are included and
// marked, so that no other source can vouch for them. A revoked or expires that is
// not an RFC 3339 time counts from 1970.
//
// Keys of other types are passed over, so there may be none. So are damaged and
// small-order keys, which are an error if they leave none.
func (d *Document) Keys() (verifier.Keys, error) {
	var (
		keys  verifier.Keys
		fault error
		terms = d.terms()
		signs = map[string]bool{}
	)
	for _, m := range d.methods {
		signs[string(m.public)] = signs[string(m.public)] || m.signs
	}
	for _, m := range d.methods {
		t := terms[string(m.public)]
		switch {
		case m.fault != nil:
			if fault == nil && m.signs && !errors.Is(m.fault, pubkey.ErrOtherType) {
				fault = fmt.Errorf("the key %q is refused: %w", text.Short(cmp.Or(m.id, m.list)), m.fault)
			}
			continue
		case m.signs:
		case t.revoked.IsZero() || signs[string(m.public)]:
			continue
		default: // it was never meant for receipts, so no timestamp may rescue one
			t.revoked = always()
		}
		id := m.id
		if did.Of(id) != d.id { // a document may list anyone's key, but not speak in their name
			id = d.id + "#" + pubkey.Fingerprint(m.public)
		}
		keys = append(keys, verifier.Key{Public: m.public, ID: id, Issuer: d.id, Revoked: t.revoked, Expires: t.expires})
	}
	if len(keys) == 0 {
		return nil, fault
	}
	return keys, nil
}
