package didweb_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mr-tron/base58"
	"golang.org/x/text/encoding/unicode"

	"github.com/inspect-receipts/receipt/didweb"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/verifier"
)

const lab = "did:web:lab.example"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func key(n byte) *signer.Key { return signer.FromSeed([32]byte{n}) }

func year(y int) time.Time { return time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC) }

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %v", want, err)
	}
}

// document makes lab's document from its other members, with ' for " and $ for key material.
func document(members string) []byte {
	identity := append([]byte{1}, make([]byte, 31)...)
	return []byte(strings.NewReplacer(
		"'", `"`,
		"$1", `"publicKeyJwk":`+string(pubkey.JWK(key(1).Public()).Value()),
		"$2", `"publicKeyMultibase":"`+pubkey.Fingerprint(key(2).Public())+`"`,
		"$base58", base58.Encode(key(3).Public()),
		"$weak", `"publicKeyJwk":`+string(pubkey.JWK(identity).Value()),
	).Replace("{'id':'" + lab + "'," + members + "}"))
}

// describe lists keys as fragment=number, with the years in which trust ends.
func describe(keys verifier.Keys) string {
	var parts []string
	for _, k := range keys {
		s := strings.Replace(strings.TrimPrefix(k.ID, lab+"#"), pubkey.Fingerprint(k.Public), "z", 1)
		for n := range byte(4) {
			if k.Public.Equal(key(n).Public()) {
				s += fmt.Sprint("=", n)
			}
		}
		if !k.Revoked.IsZero() {
			s += fmt.Sprint(" revoked ", k.Revoked.UTC().Year())
		}
		if !k.Expires.IsZero() {
			s += fmt.Sprint(" expires ", k.Expires.UTC().Year())
		}
		parts = append(parts, s)
	}
	return strings.Join(parts, ", ")
}

var documents = []struct{ name, members, want string }{
	{"no keys", `'service':[]`, ""},
	{"listed", `'verificationMethod':[{'id':'#a',$1},{'id':'did:web:lab.example#b',$2}],'assertionMethod':['did:web:lab.example#a','#b']`, "a=1, b=2"},
	{"embedded", `'assertionMethod':[{'id':'#a',$1}]`, "a=1"},
	{"base58 in the legacy list", `'publicKey':[{'id':'#a','type':'Ed25519VerificationKey2018','publicKeyBase58':'$base58'}]`, "a=3"},
	{"multibase without a codec", `'assertionMethod':[{'id':'#a','type':'Ed25519VerificationKey2020','publicKeyMultibase':'z$base58'}]`, "a=3"},
	{"base58 for another curve", `'verificationMethod':[{'id':'#a','type':'X25519KeyAgreementKey2019','publicKeyBase58':'$base58'}]`, ""},
	{"in no relationship", `'verificationMethod':[{'id':'#a',$1},{'id':'#b',$2}],'assertionMethod':['#b']`, "a=1, b=2"},
	{"retired under an unknown member", `'verificationMethod':[{'id':'#a',$1}],'retiredKeys':[{'id':'#b',$2}]`, "a=1"},
	{"only for another purpose", `'verificationMethod':[{'id':'#a',$1}],'authentication':['did:web:lab.example#a'],'keyAgreement':[{'id':'#b',$2}]`, ""},
	{"for both purposes", `'verificationMethod':[{'id':'#a',$1}],'authentication':['#a',{'id':'#b',$2}],'assertionMethod':['#a','#b']`, "a=1, b=2"},
	{"namesake for another purpose", `'verificationMethod':[{'id':'#a',$1}],'authentication':[{'id':'#a',$2}],'assertionMethod':['#a']`, "a=1"},
	{"in another's name", `'assertionMethod':[{'id':'did:web:other.example#a',$1},{$2}]`, "z=1, z=2"},
	{"small order beside a sound key", `'verificationMethod':[{'id':'#w',$weak},{'id':'#a',$1}]`, "a=1"},
	{"revoked and unlisted", `'verificationMethod':[{'id':'#a',$1,'revoked':'2024-06-01T00:00:00+02:00'}],'assertionMethod':[]`, "a=1 revoked 2024"},
	{"revoked under one of two ids", `'verificationMethod':[{'id':'#a',$1},{'id':'#b',$1,'revoked':'2024-06-01T00:00:00Z'}]`, "a=1 revoked 2024, b=1 revoked 2024"},
	{"revoked by id alone", `'verificationMethod':[{'id':'#a',$1}],'assertionMethod':[{'id':'#a','revoked':'2024-06-01T00:00:00Z'}]`, "a=1 revoked 2024"},
	{"revoked where it does not sign", `'verificationMethod':[{'id':'#a',$1}],'authentication':[{'id':'#b',$1,'revoked':'2024-06-01T00:00:00Z'}]`, "a=1 revoked 2024"},
	{"revoked and never for signing", `'authentication':[{'id':'#a',$1,'revoked':'2024-06-01T00:00:00Z'}]`, "a=1 revoked 1970"},
	{"revoked is true", `'assertionMethod':[{'id':'#a',$1,'revoked':true}]`, "a=1 revoked 1970"},
	{"revoked is empty", `'assertionMethod':[{'id':'#a',$1,'revoked':''}]`, "a=1 revoked 1970"},
	{"revoked at Go's zero time", `'assertionMethod':[{'id':'#a',$1,'revoked':'0001-01-01T00:00:00Z'}]`, "a=1 revoked 1970"},
	{"null times", `'assertionMethod':[{'id':'#a',$1,'revoked':null,'expires':null}]`, "a=1"},
	{"expires", `'assertionMethod':[{'id':'#a',$1,'expires':'2090-06-01T00:00:00Z'},{'id':'#b',$2,'expires':'2090-06-01'}]`, "a=1 expires 2090, b=2 expires 1970"},
}

func TestParseKeys(t *testing.T) {
	for _, c := range documents {
		keys, err := didweb.ParseKeys(document(c.members))
		if got := describe(keys); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestRefusedDocuments(t *testing.T) {
	for data, want := range map[string]string{
		"":                         "not a JSON object",
		"<html>":                   "not a JSON object",
		`{"id":"did:web:a"`:        "ends early",
		`{"id":"did:web:a"} {}`:    "not a DID document",
		`{"id":"did:web:a\u001b"}`: "not a DID",
		`{}`:                       "id is missing",
	} {
		_, err := didweb.ParseKeys([]byte(data))
		wantError(t, err, want)
	}
	for members, want := range map[string]string{
		`'assertionMethod':[{'id':'#a',$1,'revoked':true,'revoked':null}]`: "revoked",
		`'verificationMethod':[{'id':'#a',$1}],'authentication':'#a'`:      "authentication is not a list",
		`'verificationMethod':[{'id':'#w',$weak}]`:                         "small-order",
		`'assertionMethod':[{'publicKeyMultibase':'z0'}]`:                  "not base58",
		`'x':'` + strings.Repeat("x", didweb.MaxSize) + `'`:                "1 MiB",
	} {
		_, err := didweb.ParseKeys(document(members))
		wantError(t, err, want)
	}
}

func TestSavedOnWindows(t *testing.T) {
	data := bytes.ReplaceAll(publish(lab, 1).Bytes(), []byte("\n"), []byte("\r\n"))
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data))
	for _, saved := range [][]byte{data, append([]byte("\ufeff"), data...), utf16} {
		if got := describe(must(didweb.ParseKeys(saved))); got != "z=1" {
			t.Errorf("got %q", got)
		}
	}
}

func publish(id string, keys ...byte) *didweb.Document {
	d := must(didweb.NewDocument(id))
	for _, n := range keys {
		d = must(d.WithKey(key(n).Public(), ""))
	}
	return d
}

func TestWithKeyKeepsTheRest(t *testing.T) {
	const (
		context = `'https://www.w3.org/ns/did/v1'`
		rest    = `,'x-note':{'é':[1.0,null]},'verificationMethod':[{'id':'#a',$2,'x-room':7}`
	)
	old := must(didweb.ParseDocument(document(`'@context':` + context + rest + `]`)))
	d := must(old.WithKey(key(1).Public(), "b"))
	var got, want any
	_ = json.Unmarshal(d.Bytes(), &got)
	_ = json.Unmarshal(document(`'@context':[`+context+`,'https://w3id.org/security/suites/jws-2020/v1']`+rest+
		`,{'id':'did:web:lab.example#b','controller':'did:web:lab.example','type':'JsonWebKey2020',$1}],'assertionMethod':['did:web:lab.example#b']`), &want)
	if want == nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", d.Bytes())
	}
	if again := must(d.WithKey(key(1).Public(), "#b")); !bytes.Equal(again.Bytes(), d.Bytes()) {
		t.Errorf("adding the key again gave %s", again.Bytes())
	}
	if got := describe(must(old.Keys())); got != "a=2" {
		t.Errorf("the original became %s", got)
	}
}

func TestWithKeyRefuses(t *testing.T) {
	d := must(didweb.ParseDocument(document(`'verificationMethod':[{'id':'#a',$1,'revoked':true},{'id':'#rsa'}],
		'retired':[{'id':'did:web:lab.example#old',$2}],'service':[{'id':'#home'}]`)))
	for kid, want := range map[string]string{
		"a": "taken", lab + "#a": "taken", "rsa": "taken", "old": "taken", "home": "taken",
		"did:web:other.example#k": "does not belong", lab: "fragment", "my key": "fragment",
	} {
		_, err := d.WithKey(key(3).Public(), kid)
		wantError(t, err, want)
	}
	_, err := d.WithKey(key(1).Public(), "fresh")
	wantError(t, err, "revoked")
	_, err = d.WithKey(make(ed25519.PublicKey, 32), "")
	wantError(t, err, "small-order")
}

func TestWithRevocation(t *testing.T) {
	d := must(didweb.ParseDocument(document(`'verificationMethod':[{'id':'#a',$1},{'id':'#b',$2}],'assertionMethod':['#a',{'id':'#c',$1}]`)))
	for _, kid := range []string{"a", "#c", lab + "#a", pubkey.DIDKey(key(1).Public())} {
		revoked := must(d.WithRevocation(kid, year(2024)))
		if got := describe(must(revoked.Keys())); got != "a=1 revoked 2024, b=2, c=1 revoked 2024" || bytes.Count(revoked.Bytes(), []byte("revoked")) != 2 {
			t.Errorf("%s: got %s", kid, revoked.Bytes())
		}
	}
	for _, step := range [][2]int{{2024, 2024}, {2025, 2024}, {2023, 2023}} {
		d = must(d.WithRevocation("a", year(step[0])))
		if got := must(d.Keys())[0].Revoked; !got.Equal(year(step[1])) {
			t.Errorf("revoking from %d gave %v", step[0], got)
		}
	}
	for _, kid := range []string{"", "d", "did:web:other.example#a"} {
		_, err := d.WithRevocation(kid, year(2024))
		wantError(t, err, "no Ed25519 key")
	}
	_, err := d.WithRevocation("b", time.Time{})
	wantError(t, err, "needs a time")
}

// FuzzDocument checks that keys are sound and in the document's own name, that
// they survive a rewrite and a rotation, and that a revocation always takes.
func FuzzDocument(f *testing.F) {
	for _, c := range documents {
		f.Add(document(c.members))
	}
	f.Add(publish(lab, 1, 2).Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := didweb.ParseDocument(data)
		if err != nil {
			return
		}
		keys, _ := d.Keys()
		if again, _ := must(didweb.ParseDocument(d.Bytes())).Keys(); !reflect.DeepEqual(again, keys) {
			t.Fatalf("rewriting changed %v to %v", keys, again)
		}
		if rotated, err := d.WithKey(key(9).Public(), ""); err == nil {
			var kept verifier.Keys
			for _, k := range must(rotated.Keys()) {
				if !k.Public.Equal(key(9).Public()) {
					kept = append(kept, k)
				}
			}
			if !reflect.DeepEqual(kept, keys) {
				t.Fatalf("rotating changed %v to %v", keys, kept)
			}
		}
		for _, k := range keys {
			owner, _, _ := strings.Cut(k.ID, "#")
			if _, err := pubkey.Check(k.Public); err != nil || k.Issuer != d.ID() || owner != d.ID() {
				t.Fatalf("%s has the key %+v: %v", d.ID(), k, err)
			}
			revoked, err := d.WithRevocation(pubkey.DIDKey(k.Public), year(2024))
			if err != nil {
				wantError(t, err, "1 MiB")
				continue
			}
			for _, r := range must(revoked.Keys()) {
				if r.Public.Equal(k.Public) && (r.Revoked.IsZero() || r.Revoked.After(year(2024)) || !k.Revoked.IsZero() && r.Revoked.After(k.Revoked)) {
					t.Fatalf("revoking %+v gave %+v", k, r)
				}
			}
		}
	})
}
