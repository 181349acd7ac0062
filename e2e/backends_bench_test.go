//go:build cgo

package e2e

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/vault/api"
	p11 "github.com/miekg/pkcs11"
	"golang.org/x/sync/errgroup"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/rig"
	"github.com/inspect-receipts/receipt/internal/rig/backends"
	"github.com/inspect-receipts/receipt/signer"
)

// BenchmarkBackend sets issuing a small receipt beside the least that it could
// cost: the vendor's call to sign the same bytes, and a check of the signature.
func BenchmarkBackend(b *testing.B) {
	b.Run("vault", func(b *testing.B) {
		t, key := backendTest{b}, backends.Vault(b, backendSeed).Open(b)
		client, err := api.NewClient(nil) // with the address and token that the key uses
		t.check(err)
		compareWithBare(b, key, func(_ int, message []byte) ([]byte, error) {
			reply, err := client.Logical().Write("transit/sign/receipts",
				map[string]any{"input": base64.StdEncoding.EncodeToString(message), "key_version": 1})
			if err != nil {
				return nil, err
			}
			return base64.StdEncoding.DecodeString(strings.TrimPrefix(reply.Data["signature"].(string), "vault:v1:"))
		})
	})
	b.Run("softhsm", func(b *testing.B) {
		const ckmEdDSA = 0x1057
		t, hsm := backendTest{b}, backends.SoftHSM(b, backendSeed)
		key := hsm.Open(b) // initializes the module and logs in
		module := p11.New(hsm.Module)
		slots, err := module.GetSlotList(true)
		t.check(err)
		sessions := make([]p11.SessionHandle, benchCallers)
		for i := range sessions {
			sessions[i], err = module.OpenSession(slots[0], p11.CKF_SERIAL_SESSION)
			t.check(err)
		}
		session := sessions[0]
		t.check(module.FindObjectsInit(session, []*p11.Attribute{p11.NewAttribute(p11.CKA_CLASS, p11.CKO_PRIVATE_KEY)}))
		keys, _, err := module.FindObjects(session, 1)
		t.check(err)
		t.check(module.FindObjectsFinal(session))
		compareWithBare(b, key, func(caller int, message []byte) ([]byte, error) {
			if err := module.SignInit(sessions[caller], []*p11.Mechanism{p11.NewMechanism(ckmEdDSA, nil)}, keys[0]); err != nil {
				return nil, err
			}
			return module.Sign(sessions[caller], message)
		})
	})
}

const benchCallers = 8

func compareWithBare(b *testing.B, key *signer.Key, bare func(caller int, message []byte) ([]byte, error)) {
	t := backendTest{b}
	issuer, log := t.issuer(key, 0), t.read(rig.Fixture("logs", "arithmetic.eval"))
	first, err := issuer.Task(b.Context(), log, receipt.Link{})
	t.check(err)
	public, message, ctx := key.Public(), first.SignedBytes(), b.Context()

	for _, callers := range []int{1, benchCallers} {
		measure := func(name string, call func(caller int) error) {
			b.Run(fmt.Sprintf("%d/%s", callers, name), func(b *testing.B) {
				var calls atomic.Int64
				var group errgroup.Group
				for caller := range callers {
					group.Go(func() (err error) {
						for err == nil && calls.Add(1) <= int64(b.N) {
							err = call(caller)
						}
						return err
					})
				}
				backendTest{b}.check(group.Wait())
			})
		}
		measure("bare", func(caller int) error {
			sig, err := bare(caller, message)
			if err == nil && !ed25519.Verify(public, message, sig) {
				return signer.ErrWrongSignature
			}
			return err
		})
		measure("issue", func(int) error {
			_, err := issuer.Task(ctx, log, receipt.Link{})
			return err
		})
	}
}
