package did_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inspect-receipts/receipt/internal/did"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/signer"
)

func ExampleDocumentURL() {
	fmt.Println(did.DocumentURL("did:web:example.org%3A8443:lab"))
	// Output: https://example.org:8443/lab/did.json <nil>
}

func TestDocumentURL(t *testing.T) {
	for id, want := range map[string]string{
		"did:web:example.org":             "https://example.org/.well-known/did.json",
		"did:web:example.org:user:alice":  "https://example.org/user/alice/did.json",
		"did:web:example.org%3a3000":      "https://example.org:3000/.well-known/did.json",
		"did:web:example.org:8443":        "https://example.org/8443/did.json",
		"did:web:example.org:caf%C3%A9:x": "https://example.org/caf%C3%A9/x/did.json",
	} {
		if got, err := did.DocumentURL(id); got != want || err != nil {
			t.Errorf("%s: got %q, %v", id, got, err)
		}
	}
	for _, rest := range []string{
		"", ":a", "a:", "a::b", "a:..", "a:.", "a:%2E%2e:b", "a:b%2Fc", "a:b%5cc", "a/b", "a?b", "a#k", "a\n", "a b",
		"a@b", "a%40b", "a%2Fb", "a%3A", "a%3Ax", "a%3A1%3A2", "-a", "é", "a:%", strings.Repeat("a", 600),
	} {
		if got, err := did.DocumentURL("did:web:" + rest); err == nil {
			t.Errorf("%q: got %s", rest, got)
		}
	}
}

func TestSyntax(t *testing.T) {
	for id, want := range map[string]bool{
		"did:web:a%3A1:b": true, "did:key:z6Mk": true, "did:example:a::b": true,
		"": false, "did:web": false, "did:web:": false, "did:WEB:a": false, "did:web:a#k": false, "did:web:a (b)": false,
	} {
		if did.Valid(id) != want {
			t.Errorf("Valid(%q) is %v", id, !want)
		}
	}
	for s, want := range map[string]bool{"key-1": true, "2025/a%20b": true, "": false, "a b": false, "a#b": false} {
		if did.ValidFragment(s) != want {
			t.Errorf("ValidFragment(%q) is %v", s, !want)
		}
	}
	for kid, want := range map[string]string{"did:web:a#k#l": "did:web:a", "did:web:a": "did:web:a", "k": "", "#did:web:a": ""} {
		if got := did.Of(kid); got != want {
			t.Errorf("Of(%q) is %q", kid, got)
		}
	}
}

func TestKeyID(t *testing.T) {
	key, other := signer.FromSeed([32]byte{1}).Public(), signer.FromSeed([32]byte{2}).Public()
	for _, c := range []struct{ issuer, kid, want string }{
		{"", "", pubkey.DIDKey(key)},
		{"", "label", "label"},
		{"did:web:a", "", "did:web:a#" + pubkey.Fingerprint(key)},
		{"did:web:a", "k", "did:web:a#k"},
		{"did:web:a", "#k", "did:web:a#k"},
		{"did:web:a", "did:web:a#k", "did:web:a#k"},
		{"did:web:a", "did:web:b#k", ""},
		{"did:web:a#k", "", ""},
		{"example.org", "", ""},
		{"", pubkey.DIDKey(other), ""},
		{pubkey.DIDKey(other), "", ""},
	} {
		if got, err := did.KeyID(c.issuer, c.kid, key); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
