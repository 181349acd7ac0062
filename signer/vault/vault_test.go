package vault_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/inspect-receipts/receipt/internal/rig/backends"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/signertest"
	"github.com/inspect-receipts/receipt/signer/vault"
)

var seed = backends.Seed{2}

type fields = map[string]any

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTransit(t *testing.T) {
	v := backends.Vault(t, seed)
	t.Run("contract, with the least policy", func(t *testing.T) {
		check(t, signertest.Check(t.Context(), v.Open(t), seed[:]))
	})
	t.Run("saved token", func(t *testing.T) {
		home := filepath.Dir(save(t, ".vault-token", v.Secret+"\n"))
		check(t, backends.Sign(t, v.With(v.URI, "VAULT_TOKEN=", "HOME="+home).Open(t)))
	})
	t.Run("another mount", func(t *testing.T) {
		v.Write(t, "sys/mounts/lab/signing", fields{"type": "transit"})
		v.Write(t, "lab/signing/keys/other", fields{"type": "ed25519"})
		root := "VAULT_TOKEN=" + v.Root.Token()
		check(t, backends.Sign(t, v.With("hashivault://other?mount=lab/signing", root).Open(t)))
		check(t, backends.Sign(t, v.With("hashivault://other", root, "TRANSIT_SECRET_ENGINE_PATH=lab/signing/").Open(t)))
	})
	t.Run("unusable keys", func(t *testing.T) {
		v.Write(t, "transit/keys/p256", fields{"type": "ecdsa-p256"})
		v.Write(t, "transit/keys/derived", fields{"type": "ed25519", "derived": true})
		for name, want := range map[string]string{
			"p256":            signer.ErrKeyType.Error() + `: found type "ecdsa-p256"`,
			"derived":         "a derived key",
			"absent":          "no such key",
			"":                "one path segment",
			"..":              "one path segment",
			"receipts/config": "one path segment",
		} {
			_, err := vault.New(t.Context(), v.Root, name, nil)
			v.WantError(t, err, want)
		}
		_, err := v.With(v.URI + "?version=9").TryOpen(t)
		v.WantError(t, err, "version 9 is not available")
		_, err = v.With("hashivault://p256").TryOpen(t)
		v.WantError(t, err, "permission denied")
	})
	t.Run("the caller replaces its token", func(t *testing.T) {
		client := v.Root.WithNamespace("")
		client.SetToken(v.Write(t, "auth/token/create", fields{"policies": "receipts"}).Auth.ClientToken)
		key, err := vault.New(t.Context(), client, "receipts", nil)
		check(t, err)
		defer key.Close()
		v.Write(t, "auth/token/revoke", fields{"token": client.Token()})
		v.WantError(t, backends.Sign(t, key), "403")
		client.SetToken(v.Secret)
		check(t, backends.Sign(t, key))
	})
	t.Run("rotation", func(t *testing.T) {
		before := v.Open(t)
		v.Rotate(t)
		after, pinned := v.Open(t), v.With(v.URI+"?version=1").Open(t)
		check(t, errors.Join(backends.Sign(t, before), backends.Sign(t, after), backends.Sign(t, pinned)))
		if after.Public().Equal(before.Public()) || !pinned.Public().Equal(before.Public()) {
			t.Error("the default must be the newest version, and version=1 the first")
		}
		v.Write(t, "transit/keys/receipts/config", fields{"min_encryption_version": 2})
		// The two retries would outlast this context.
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, err := before.Sign(ctx, []byte("receipt"))
		v.WantError(t, err, "minimum encryption key version")
	})
	t.Run("sealed, then down", func(t *testing.T) {
		key := v.With(v.URI, "VAULT_MAX_RETRIES=0").Open(t)
		check(t, v.Root.Sys().Seal())
		v.WantError(t, backends.Sign(t, key), "sealed")
		v.Stop()
		v.WantError(t, backends.Sign(t, key), "connection")
	})
}
