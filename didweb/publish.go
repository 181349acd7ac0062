package didweb

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/did"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
)

// The JSON-LD contexts that define a document, and the type of key that we write.
const (
	didContext cjson.Value = `"https://www.w3.org/ns/did/v1"`
	jwkContext cjson.Value = `"https://w3id.org/security/suites/jws-2020/v1"`
)

// NewDocument returns a document for a did:web identifier, with no keys yet.
func NewDocument(id string) (*Document, error) {
	if _, err := did.DocumentURL(id); err != nil {
		return nil, err
	}
	return build(cjson.Pairs("@context", didContext, "id", cjson.Quote(id)))
}

// build reads back what was edited, so that no document is made that we would refuse.
func build(members cjson.Object) (*Document, error) {
	data := cjson.Indent(members.Value(), MaxSize)
	if data == nil {
		return nil, fmt.Errorf("the DID document would be %w", &text.TooLargeError{Limit: MaxSize})
	}
	return ParseDocument(data)
}

// Bytes returns the file to publish. It keeps every member that was read, known or not.
func (d *Document) Bytes() []byte {
	if data := cjson.Indent(d.members.Value(), MaxSize); data != nil {
		return data
	}
	return d.members.Append(nil) // read from a dense file, and too large to indent
}

// URL returns where the document must be served, or "" if its DID is not a did:web.
func (d *Document) URL() string {
	url, _ := did.DocumentURL(d.id)
	return url
}

// WithKey returns the document with a signing key added and all others kept.
// The key gets the id that an issuer with the same DID and KeyID writes in its
// receipts, so kid may be empty. An id in use for anything else is refused, and
// so is a revoked key. Adding a key a second time changes nothing.
func (d *Document) WithKey(key ed25519.PublicKey, kid string) (*Document, error) {
	if _, err := pubkey.Check(key); err != nil {
		return nil, err
	}
	id, err := did.KeyID(d.id, kid, key)
	if err != nil {
		return nil, err
	}
	_, fragment, _ := strings.Cut(id, "#")
	if !did.ValidFragment(fragment) {
		return nil, fmt.Errorf("the key id %.100q must end in a fragment that a URL can hold, such as #key-1", id)
	}
	if !d.terms()[string(key)].revoked.IsZero() {
		return nil, fmt.Errorf("the key %s is revoked in this document; make a new one", pubkey.DIDKey(key))
	}

	// A mention anywhere counts, because issuers park retired keys under members of their own.
	all := string(d.members.Value())
	taken := strings.Contains(all, string(cjson.Quote(id))) || strings.Contains(all, string(cjson.Quote("#"+fragment)))
	var present, clash, signs bool
	for _, m := range d.methods {
		if m.id == id {
			present, clash, signs = true, clash || !key.Equal(m.public), signs || m.signs
		}
	}
	switch {
	case clash || taken && !present:
		return nil, fmt.Errorf("the key id %s is taken, and a new key needs a new id", id)
	case signs:
		return d, nil
	}

	members := appendTo(d.members, assertion, cjson.Quote(id))
	if !present {
		members = appendTo(members, declared, cjson.Pairs(
			"controller", cjson.Quote(d.id),
			"id", cjson.Quote(id),
			"publicKeyJwk", pubkey.JWK(key).Value(),
			"type", `"JsonWebKey2020"`,
		).Value())
		if context := members.Get("@context"); !context.IsNull() && !strings.Contains(string(context), string(jwkContext)) {
			members = appendTo(members, "@context", jwkContext)
		}
	}
	return build(members)
}

// appendTo adds an item to a list. A lone value counts as a list of one, as it does in JSON-LD.
func appendTo(members cjson.Object, list string, item cjson.Value) cjson.Object {
	old := members.Get(list)
	items := slices.Collect(old.Items())
	if !old.IsArray() && !old.IsNull() {
		items = append(items, old)
	}
	return members.With(list, cjson.Array(append(items, item), func(v cjson.Value) cjson.Value { return v }))
}

// WithRevocation returns the document with a key marked revoked, under each of its
// ids, from the time given. Name the key by its id, its fragment or its did:key.
// Give the earliest moment at which it may have been stolen: receipts with a trusted
// timestamp from before then stay valid. An earlier revocation stands.
func (d *Document) WithRevocation(kid string, at time.Time) (*Document, error) {
	if at.IsZero() {
		return nil, errors.New("a revocation needs a time")
	}
	stamp := cjson.Quote(at.UTC().Format(time.RFC3339))
	at = endOfTrust(stamp)

	id, doomed := d.absolute(kid), map[string]bool{}
	named, _ := pubkey.FromLine(kid)
	for _, m := range d.methods {
		if m.public != nil && (id != "" && m.id == id || m.public.Equal(named)) {
			doomed[string(m.public)] = true
		}
	}
	if len(doomed) == 0 { // kid is not repeated, in case it is the stolen seed
		return nil, errors.New("the document has no Ed25519 key with that id")
	}

	members := d.members
	for _, list := range keyLists {
		if entries := members.Get(list); entries.IsArray() {
			members = members.With(list, cjson.Array(slices.Collect(entries.Items()), func(v cjson.Value) cjson.Value {
				entry := v.Object()
				if m := d.readMethod(list, entry); doomed[string(m.public)] && (m.revoked.IsZero() || at.Before(m.revoked)) {
					return entry.With("revoked", stamp).Value()
				}
				return v
			}))
		}
	}
	return build(members)
}
