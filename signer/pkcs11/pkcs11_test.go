//go:build cgo

package pkcs11_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	p11 "github.com/miekg/pkcs11"

	"github.com/inspect-receipts/receipt/internal/rig/backends"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/pkcs11"
	"github.com/inspect-receipts/receipt/signer/signertest"
)

var seed = backends.Seed{5}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A neighbour is other code in the process that uses the same token.
type neighbour struct {
	*p11.Ctx
	slot    uint
	session p11.SessionHandle
}

// join needs the module to be initialized.
func join(t *testing.T, h *backends.SoftHSMRig) neighbour {
	n := neighbour{Ctx: p11.New(h.Module)}
	slots, err := n.GetSlotList(true)
	check(t, err)
	n.slot = slots[0]
	n.session, err = n.OpenSession(n.slot, p11.CKF_SERIAL_SESSION|p11.CKF_RW_SESSION)
	check(t, err)
	return n
}

func TestContract(t *testing.T) {
	h := backends.SoftHSM(t, seed)
	for query, limit := range map[string]int{"": 0, "&max-message-size=2000&max-sessions=1": 2000} {
		key := h.With(h.URI + query).Open(t)
		check(t, signertest.Check(t.Context(), key, seed[:]))
		if key.MaxMessageSize() != limit {
			t.Errorf("%q: the limit is %d", query, key.MaxMessageSize())
		}
	}
}

func TestFindingTheKey(t *testing.T) {
	h := backends.SoftHSM(t, seed)
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	_, twin, _ := ed25519.GenerateKey(nil)
	h.Import(t, "p256", "02", p256)
	h.Import(t, "receipts", "ff2b", twin)

	for uri, want := range map[string]string{
		h.URI:                     "several private keys",
		h.URIFor("object=absent"): "no such private key",
		h.URIFor("object=p256"):   signer.ErrKeyType.Error() + ": found CKK_EC",
		h.URIFor("serial=0"):      `0 tokens match, and exactly one must; the module has ["lab"]`,
		h.URIFor("slot-id=99999"): "0 tokens match",
		"pkcs11:?module-path=" + filepath.Join(t.TempDir(), "absent.so"): "no such file",
		"pkcs11:?module-path=pkcs11_test.go":                             "not a PKCS#11 module",
	} {
		_, err := h.With(uri).TryOpen(t)
		h.WantError(t, err, want)
	}
	key := h.With(h.URIFor("model=SoftHSM%20v2;manufacturer=SoftHSM%20project;object=receipts;id=%ff+;type=private")).Open(t)
	check(t, signertest.Check(t.Context(), key, twin.Seed()))
}

func TestPINSources(t *testing.T) {
	h := backends.SoftHSM(t, seed)
	path := filepath.Join(t.TempDir(), "pin")
	check(t, os.WriteFile(path, []byte("\ufeff"+h.Secret+"\r\n"), 0o600))
	for _, query := range []string{"&pin-value=" + h.Secret, "&pin-source=" + path, "&pin-source=file:" + path, "&pin-source=file://" + path} {
		key := h.With(h.URI+query, "INSPECT_RECEIPTS_PIN=overruled").Open(t)
		check(t, errors.Join(backends.Sign(t, key), key.Close()))
	}
	_, err := h.With(h.URI, "INSPECT_RECEIPTS_PIN=").TryOpen(t)
	h.WantError(t, err, "no PIN was given")
	_, err = h.With(h.URI + "&pin-value=" + h.Secret + "x").TryOpen(t)
	h.WantError(t, err, "refused the PIN")
}

func TestDeadSessionsAreReplaced(t *testing.T) {
	h := backends.SoftHSM(t, seed)
	key := h.Open(t)
	for name, kill := range map[string]func(neighbour) error{
		"closed":     func(n neighbour) error { return n.CloseAllSessions(n.slot) },
		"logged out": func(n neighbour) error { return n.Logout(n.session) },
		"finalized":  func(n neighbour) error { return n.Finalize() },
	} {
		check(t, signertest.Check(t.Context(), key, seed[:])) // fills the pool
		check(t, kill(join(t, h)))
		failures := make(chan error)
		for range 64 {
			go func() { failures <- backends.Sign(t, key) }()
		}
		for range 64 {
			if err := <-failures; err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestRefusedPINIsNotSentAgain(t *testing.T) {
	h := backends.SoftHSM(t, seed)
	key := h.Open(t)
	n := join(t, h)
	check(t, errors.Join(n.SetPIN(n.session, h.Secret, "changed"), n.Logout(n.session)))
	h.WantError(t, backends.Sign(t, key), "refused the PIN")

	// The old PIN would work now, so a signature would show that it had been sent.
	check(t, n.SetPIN(n.session, "changed", h.Secret))
	h.WantError(t, backends.Sign(t, key), "refused the PIN")
	check(t, backends.Sign(t, h.Open(t)))
}

func TestKeysShareAModule(t *testing.T) {
	h := backends.SoftHSM(t, seed)
	link := filepath.Join(t.TempDir(), "link.so")
	check(t, os.Symlink(h.Module, link))
	first, second := h.Open(t), h.With(strings.Replace(h.URI, h.Module, link, 1)).Open(t)
	n := join(t, h)

	check(t, first.Close())
	h.WantError(t, backends.Sign(t, first), "closed")
	_, err := n.GetSessionInfo(n.session)
	check(t, errors.Join(err, backends.Sign(t, second), second.Close()))
	_, err = n.GetInfo()
	h.WantError(t, err, "CKR_CRYPTOKI_NOT_INITIALIZED")
}

func TestProgramsOwnModuleIsLeftRunning(t *testing.T) {
	h := backends.SoftHSM(t, seed)
	h.Setenv(t)
	own := p11.New(h.Module)
	check(t, own.Initialize())
	check(t, h.Open(t).Close())
	check(t, own.Finalize())
}

func TestPrintingAConfigShowsNoPIN(t *testing.T) {
	c := pkcs11.Config{Label: "receipts", PIN: "7391"}
	if got := fmt.Sprintf("%v %+v %#v", c, &c, c); strings.Contains(got, c.PIN) {
		t.Error(got)
	}
}
