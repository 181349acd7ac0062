package backends

import (
	"crypto/ed25519"
	"encoding/pem"
	"os/exec"
	"testing"

	"github.com/inspect-receipts/receipt/internal/rig"
)

// A SoftHSMRig is a real SoftHSM token labelled "lab", with a key labelled
// "receipts". Secret is the PIN.
//
// The module reads its configuration when a process opens its first key, so
// close every key of one rig before opening a key of another.
type SoftHSMRig struct {
	Rig
	// Module is the path of the PKCS#11 library.
	Module string
}

// SoftHSM makes a token and imports the seed.
func SoftHSM(t testing.TB, seed Seed) *SoftHSMRig {
	t.Helper()
	if !hasCgo {
		rig.Missing(t, "cgo")
	}
	const pin = "pin-7391-of-the-lab"
	config := writeFile(t, "softhsm2.conf", []byte("directories.tokendir = "+t.TempDir()+"\nlog.level = ERROR\n"))
	h := &SoftHSMRig{Module: rig.Tool(t, "libsofthsm2.so")}
	h.Rig = Rig{Name: "pkcs11", URI: h.URIFor("object=receipts"), Env: isolated("SOFTHSM2_CONF="+config, "INSPECT_RECEIPTS_PIN="+pin), Secret: pin}
	h.util(t, "--init-token", "--free", "--label", "lab", "--so-pin", "officer")
	h.Import(t, "receipts", "01", ed25519.NewKeyFromSeed(seed[:]))
	return h
}

// URIFor returns the URI of the key on the token with the given path attributes.
func (h *SoftHSMRig) URIFor(attributes string) string {
	return "pkcs11:token=lab;" + attributes + "?module-path=" + h.Module
}

// Import adds a key pair of any type to the token. The ID is in hex.
func (h *SoftHSMRig) Import(t testing.TB, label, id string, private any) {
	t.Helper()
	path := writeFile(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8(t, private)}))
	h.util(t, "--import", path, "--token", "lab", "--label", label, "--id", id)
}

func (h *SoftHSMRig) util(t testing.TB, args ...string) {
	t.Helper()
	cmd := exec.Command(rig.Tool(t, "softhsm2-util"), append(args, "--module", h.Module, "--pin", h.Secret)...)
	cmd.Env = h.Environ()
	rig.Output(t, cmd)
}
