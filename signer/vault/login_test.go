package vault_test

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/inspect-receipts/receipt/internal/rig/backends"
	"github.com/inspect-receipts/receipt/signer/signertest"
	"github.com/inspect-receipts/receipt/signer/vault"
)

type countedLogin struct {
	api.AuthMethod
	count atomic.Int32
}

func (c *countedLogin) Login(ctx context.Context, client *api.Client) (*api.Secret, error) {
	c.count.Add(1)
	return c.AuthMethod.Login(ctx, client)
}

func appRole(t *testing.T, v *backends.VaultRig, name, maxTTL string) vault.AppRole {
	path := "auth/approle/role/" + name
	v.Write(t, path, fields{"token_policies": "receipts", "token_max_ttl": maxTTL})
	v.Write(t, path+"/role-id", fields{"role_id": name})
	return vault.AppRole{RoleID: name, SecretID: v.Write(t, path+"/secret-id", nil).Data["secret_id"].(string)}
}

func TestLogin(t *testing.T) {
	v := backends.Vault(t, seed)
	v.Write(t, "sys/auth/approle", fields{"type": "approle"})

	t.Run("AppRole", func(t *testing.T) {
		role := appRole(t, v, "ci", "1h")
		uri := v.URI + "?auth=approle"
		check(t, backends.Sign(t, v.With(uri, "VAULT_TOKEN=", "VAULT_ROLE_ID=ci", "VAULT_SECRET_ID="+role.SecretID).Open(t)))
		check(t, backends.Sign(t, v.With(uri+"&role=ci&secret-file="+save(t, "id", role.SecretID+"\r\n"), "VAULT_SECRET_ID=").Open(t)))

		// The good token in the environment must not paper over a failed login.
		_, err := v.With(uri+"&role=ci", "VAULT_SECRET_ID=mistyped-secret").TryOpen(t)
		backends.Rig{Secret: "mistyped-secret"}.WantError(t, err, "logging in")
	})

	t.Run("past the maximum TTL", func(t *testing.T) {
		login, rootToken := &countedLogin{AuthMethod: appRole(t, v, "brief", "3s")}, v.Root.Token()
		key, err := vault.New(t.Context(), v.Root, "receipts", &vault.Options{Login: login})
		check(t, err)
		defer key.Close()
		time.Sleep(4 * time.Second)
		v.Write(t, "auth/approle/role/brief", fields{"token_max_ttl": "1h"})

		failures := make(chan error)
		for range 16 {
			go func() { failures <- backends.Sign(t, key) }()
		}
		for range 16 {
			check(t, <-failures)
		}
		if n := login.count.Load(); n != 2 || v.Root.Token() != rootToken {
			t.Errorf("%d logins; want 2, and the caller's token left alone", n)
		}
	})

	t.Run("an idle token is renewed until the key is closed", func(t *testing.T) {
		periodic := func() backends.Rig {
			return v.With(v.URI, "VAULT_TOKEN="+v.Write(t, "auth/token/create", fields{"policies": "receipts", "period": "4s"}).Auth.ClientToken)
		}
		kept, dropped := periodic().Open(t), periodic()
		check(t, dropped.Open(t).Close())
		time.Sleep(5500 * time.Millisecond)
		check(t, signertest.Check(t.Context(), kept, seed[:]))
		_, err := dropped.TryOpen(t)
		v.WantError(t, err, "403")
	})

	t.Run("Kubernetes", func(t *testing.T) { testKubernetes(t, v) })
}

// testKubernetes uses Vault's own auth method, with a stub for the cluster's TokenReview API.
func testKubernetes(t *testing.T, v *backends.VaultRig) {
	var current atomic.Value
	issue := func(serial string) string {
		encode := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
		current.Store(encode(`{"alg":"RS256"}`) + "." +
			encode(`{"aud":["vault"],"kubernetes.io":{"namespace":"evals","serviceaccount":{"name":"runner","uid":"u1"}}}`) + "." + encode(serial))
		return current.Load().(string)
	}
	cluster := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		review, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"status":{"authenticated":%t,"audiences":["vault"],"user":{"username":"system:serviceaccount:evals:runner","uid":"u1"}}}`,
			strings.Contains(string(review), current.Load().(string)))
	}))
	defer cluster.Close()
	v.Write(t, "sys/auth/cluster", fields{"type": "kubernetes"})
	v.Write(t, "auth/cluster/config", fields{
		"kubernetes_host": cluster.URL, "disable_local_ca_jwt": true,
		"kubernetes_ca_cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cluster.Certificate().Raw})),
	})
	v.Write(t, "auth/cluster/role/runner", fields{
		"bound_service_account_names": "runner", "bound_service_account_namespaces": "evals", "audience": "vault", "token_policies": "receipts",
	})

	file := save(t, "token", issue("first"))
	key := v.With(v.URI+"?auth=kubernetes&auth-mount=cluster&role=runner&secret-file="+file, "VAULT_TOKEN=").Open(t)
	check(t, backends.Sign(t, key))

	replacement := issue("second")
	v.Write(t, "sys/leases/revoke-prefix/auth/cluster", fields{"sync": true})
	v.WantError(t, backends.Sign(t, key), "logging in")
	check(t, os.WriteFile(file, []byte(replacement), 0o600))
	check(t, backends.Sign(t, key))
}
