package e2e

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/inspect-receipts/receipt/internal/rig"
	"github.com/inspect-receipts/receipt/internal/rig/backends"
)

// A didLab is a working folder, and a web site that serves the did.json in it.
type didLab struct {
	t           *testing.T
	dir, id     string
	env         []string
	site        *httptest.Server
	connections atomic.Int64
}

// newDIDLab starts the site, with TLS under its own DID or on plain HTTP under another host's.
func newDIDLab(t *testing.T, tls bool) *didLab {
	l := &didLab{t: t, dir: t.TempDir(), id: "did:web:lab.example"}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/did.json", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(l.dir, "did.json"))
	})
	l.site = httptest.NewUnstartedServer(mux)
	l.site.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			l.connections.Add(1)
		}
	}
	t.Cleanup(l.site.Close)
	if !tls {
		l.site.Start()
		return l
	} else if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		t.Skip("SSL_CERT_FILE has no effect here")
	}
	l.site.StartTLS()
	l.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.site.Certificate().Raw})))
	l.id, l.env = "did:web:"+url.QueryEscape(l.site.Listener.Addr().String()), []string{"SSL_CERT_FILE=" + filepath.Join(l.dir, "ca.pem")}
	return l
}

func (l *didLab) url() string { return l.site.URL + "/.well-known/did.json" }

func (l *didLab) run(args ...string) rig.Outcome { return rig.Run(l.t, l.dir, l.env, args...) }

func (l *didLab) write(name, content string) {
	if err := os.WriteFile(filepath.Join(l.dir, name), []byte(content), 0o600); err != nil {
		l.t.Fatal(err)
	}
}

func (l *didLab) keygen(names ...string) {
	for _, name := range names {
		l.run("keygen", name).Want(l.t, 0)
	}
}

func (l *didLab) publish(args ...string) {
	l.t.Helper()
	l.write("did.json", l.run(append([]string{"did", l.id}, args...)...).Want(l.t, 0, "/.well-known/did.json").Stdout)
}

var didKid = regexp.MustCompile(`"kid": "([^"]*)"`)

// sign writes a receipt, and returns its text and its key id.
func (l *didLab) sign(name string, args ...string) (receipt, kid string) {
	l.t.Helper()
	receipt = l.run(append([]string{"sign", rig.Fixture("logs", "arithmetic.eval")}, args...)...).Want(l.t, 0).Stdout
	l.write(name, receipt)
	return receipt, didKid.FindStringSubmatch(receipt)[1]
}

// verifyAs checks a receipt whose key id has been replaced.
func (l *didLab) verifyAs(receipt, kid string, args ...string) rig.Outcome {
	l.write("renamed.json", didKid.ReplaceAllLiteralString(receipt, `"kid": "`+kid+`"`))
	return l.run(append([]string{"verify", "renamed.json"}, args...)...)
}

func TestDIDWebLifeOfAKey(t *testing.T) {
	l := newDIDLab(t, true)
	l.keygen("old.key", "new.key")
	_, didKey := l.sign("early.json", "--key", "old.key")
	l.run("verify", "early.json").Want(t, 3, "UNTRUSTED")
	l.run("verify", "early.json", "--trust", didKey).Want(t, 0, "signed by "+didKey)

	l.publish("--key", "old.key")
	old, oldID := l.sign("old.json", "--key", "old.key", "--did", l.id)
	l.run("verify", "old.json").Want(t, 3, "claims to be from "+l.id, "--did-web "+l.id)
	for _, trust := range [][]string{{"--did-web", l.id}, {"--did-web=" + l.id}, {"--did-web", l.url()}, {"--trust", "did.json"}} {
		l.run(append([]string{"verify", "old.json", "early.json"}, trust...)...).
			Want(t, 0, "old.json: VALID — signed by "+oldID, "early.json: VALID — signed by "+oldID)
	}
	rig.Run(t, l.dir, nil, "verify", "old.json", "--did-web", l.id).Want(t, 4, "certificate")

	l.publish("--key", "new.key", "--update", "did.json")
	_, newID := l.sign("new.json", "--key", "new.key", "--did", l.id)
	l.run("verify", "old.json", "new.json", "--did-web", l.id).Want(t, 0, oldID, newID)

	l.env = append(l.env, "INSPECT_RECEIPTS_KEY=lost.key")
	l.publish("--update", "did.json", "--revoke", oldID, "--at", "2025-01-02T03:04:05Z")
	for _, kid := range []string{oldID, newID, didKey, l.id, "anything"} {
		l.verifyAs(old, kid, "--did-web", l.id, "--trust", "old.key.pub").Want(t, 3, "UNTRUSTED", "revoked from 2025-01-02T03:04:05Z")
	}
	l.run("verify", "old.json", "--trust", "did.json").Want(t, 3, "revoked")
	l.run("verify", "new.json", "--did-web", l.id).Want(t, 0)

	l.publish("--key", "new.key")
	for _, kid := range []string{oldID, didKey, l.id, "anything"} {
		l.verifyAs(old, kid, "--did-web", l.id).Want(t, 3, "UNTRUSTED")
	}
	// Once the document has forgotten a key, borrowing a listed id is forgery like any other.
	l.verifyAs(old, newID, "--did-web", l.id).Want(t, 1, "INVALID", "signed by another")

	l.site.Close()
	l.run("verify", "new.json", "--did-web", l.id).Want(t, 4, "UNCHECKABLE", l.url())
	l.run("verify", "new.json", "--trust", "did.json").Want(t, 0)
}

func TestDIDWebVaultRotation(t *testing.T) {
	l, vault := newDIDLab(t, true), backends.Vault(t, backends.Seed{7})
	l.env = append(append(l.env, vault.Env...), "INSPECT_RECEIPTS_KEY="+vault.URI)
	l.sign("early.json")

	l.env = append(l.env, "INSPECT_RECEIPTS_DID="+l.id)
	l.publish()
	_, oldID := l.sign("old.json")
	vault.Rotate(t)
	_, newID := l.sign("new.json")
	l.run("verify", "new.json", "--did-web", l.id).Want(t, 3, "UNTRUSTED")

	l.publish("--update", "did.json")
	l.run("verify", "early.json", "old.json", "new.json", "--did-web", l.id).Want(t, 0,
		"early.json: VALID — signed by "+oldID, "old.json: VALID — signed by "+oldID, "new.json: VALID — signed by "+newID)
}

func TestDIDWebAsksOnlyNamedIssuers(t *testing.T) {
	l, stranger := newDIDLab(t, true), newDIDLab(t, true)
	for _, lab := range []*didLab{l, stranger} {
		lab.keygen("lab.key")
		lab.publish("--key", "lab.key")
	}
	receipt, _ := stranger.sign("r.json", "--key", "lab.key", "--did", stranger.id)
	if !strings.Contains(receipt, stranger.url()) {
		t.Fatal("the receipt does not name its document")
	}
	l.write("r.json", receipt)
	l.run("verify", "r.json").Want(t, 3)
	l.run("verify", "r.json", "--did-web", l.id).Want(t, 3, "--did-web "+stranger.id)
	if n := stranger.connections.Load(); n != 0 {
		t.Fatalf("%d connections to a host that only the receipt named", n)
	}
	l.run("verify", "r.json", "--did-web", l.id, "--did-web", stranger.id).Want(t, 0)
	if n := stranger.connections.Load(); n != 1 {
		t.Fatalf("%d connections once it was named", n)
	}
}

func TestDIDWebLoopbackURL(t *testing.T) {
	l := newDIDLab(t, false)
	l.keygen("old.key", "new.key")
	l.publish("--key", "old.key")
	l.publish("--key", "new.key", "--kid", "key-2", "--update", "did.json")
	l.sign("old.json", "--key", "old.key", "--did", l.id)
	l.sign("new.json", "--key", "new.key", "--did", l.id, "--kid", "key-2")
	l.run("verify", "old.json", "new.json", "--did-web", l.url()).Want(t, 0, "signed by "+l.url()+" (which claims "+l.id+"#key-2)")

	t.Run("reference", func(t *testing.T) {
		cmd := exec.Command(rig.Python(t, "inspect-receipts"), "verify", "old.json", "new.json", "--did-web", l.url())
		cmd.Dir = l.dir
		if out := string(rig.Output(t, cmd)); strings.Count(out, ": VALID") != 2 || !strings.Contains(out, "published did:web key") {
			t.Fatal(out)
		}
	})
}

func TestDIDCommandRefuses(t *testing.T) {
	l := newDIDLab(t, false)
	l.keygen("a.key", "b.key")
	l.publish("--key", "a.key", "--kid", "key-1")
	l.write("emptied.json", "")
	const at = " --at 2025-01-02T03:04:05Z"
	for line, want := range map[string]string{
		"lab.example --key a.key": "not a did:web",
		l.id:                      "no key",
		l.id + " --key b.key --update emptied.json":                          "emptied.json is empty",
		l.id + " --key b.key --update absent.json":                           "absent.json",
		l.id + " --key b.key --update a.key":                                 "not a DID document",
		l.id + ":team --key b.key --update did.json":                         "is the document of " + l.id + ",",
		l.id + " --key b.key --kid key-1 --update did.json":                  "is taken",
		l.id + " --key b.key --update did.json" + at:                         "goes with --revoke",
		l.id + " --revoke key-1" + at:                                        "needs --update",
		l.id + " --update did.json --revoke key-1":                           "needs --at",
		l.id + " --update did.json --revoke key-2" + at:                      "no Ed25519 key with that id",
		l.id + " --update did.json --revoke key-1 --key a.key" + at:          "is revoked",
		l.id + " --update did.json --revoke key-1 --at 2999-01-01T00:00:00Z": "future",
	} {
		if out := l.run(strings.Fields("did "+line)...).Want(t, 2, want); out.Stdout != "" {
			t.Errorf("%s printed %s", line, out.Stdout)
		}
	}
}

func TestDIDTrustMistakes(t *testing.T) {
	l := newDIDLab(t, false)
	l.keygen("lab.key")
	l.sign("r.json", "--key", "lab.key")
	l.run("verify", "r.json", "--trust", l.id).Want(t, 2, "use --did-web")
	l.run("verify", "r.json", "--trust", "did:key:z6Mk").Want(t, 2, "did:key")
	l.run("verify", "r.json", "--did-web", l.url(), "--integrity-only").Want(t, 2, "choose one")

	// A document with no keys is still a choice of trust, and the caller's own key does not step in.
	l.write("none.json", `{"id": "did:web:lab.example"}`)
	rig.Run(t, l.dir, []string{"INSPECT_RECEIPTS_KEY=lab.key"}, "verify", "r.json", "--trust", "none.json").Want(t, 3, "lists no Ed25519 key")

	// About half of all seeds also pass for a public key.
	for n := range byte(6) {
		seed := append([]byte("\xff a seed that nobody should see"), n)
		inHex, inBase64 := hex.EncodeToString(seed), base64.StdEncoding.EncodeToString(seed)
		l.write("raw", string(seed))
		l.write("hex", inHex+"\n")
		for _, value := range []string{"raw", "hex", inHex, inBase64, "pkcs11:token=lab?pin-value=nobody"} {
			out := l.run("verify", "r.json", "--trust", value)
			if all := out.Stdout + out.Stderr; out.Status == 0 || strings.Contains(all, "nobody") || strings.Contains(all, inHex[:16]) || strings.Contains(all, inBase64[:16]) {
				t.Errorf("status %d: %s", out.Status, all)
			}
		}
	}
}
