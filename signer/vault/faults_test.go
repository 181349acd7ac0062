package vault_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/inspect-receipts/receipt/internal/rig/backends"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/vault"
)

const stubSecret = "hvs.stub-secret"

// stub serves a key, and leaves requests for signatures to sign. It gives the
// answers that a real server cannot be made to give.
func stub(t *testing.T, sign http.HandlerFunc) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/transit/sign/receipts":
			sign(w, r)
		case "/v1/transit/keys/receipts":
			fmt.Fprintf(w, `{"data":{"type":"ed25519","latest_version":1,"keys":{"1":{"public_key":%q}}}}`,
				base64.StdEncoding.EncodeToString(signer.FromSeed(seed).Public()))
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func clientFor(t *testing.T, address string) *api.Client {
	client, err := api.NewClient(&api.Config{
		Address: strings.Replace(address, "//", "//user:"+stubSecret+"@", 1), MaxRetries: 2, MinRetryWait: time.Millisecond, MaxRetryWait: time.Millisecond,
	})
	check(t, err)
	client.SetToken(stubSecret)
	return client
}

func TestFaults(t *testing.T) {
	zeros := base64.StdEncoding.EncodeToString(make([]byte, 64))
	for _, c := range []struct {
		status     int
		body, want string
		calls      int32
	}{
		{429, `{"errors":["rate limit quota exceeded"]}`, "quota", 3},
		{412, `{"errors":["required index state not present"]}`, "412", 3},
		{500, `{"errors":["internal\nerror"]}`, "internal error", 3},
		{502, "<html>a proxy repeats " + stubSecret, "502 Bad Gateway", 3},
		{500, `{"errors":["less than the minimum encryption key version"]}`, "key version", 1},
		{400, `{"errors":["signing key not found"]}`, "not found", 1},
		{403, `{"errors":["permission denied"]}`, "permission denied", 1},
		{204, "", "no signature", 1},
		{200, `{"data":{}}`, "no signature", 1},
		{200, `{"data":{"signature":"vault:v2:` + zeros + `"}}`, "no signature by this version", 1},
		{200, `{"data":{"signature":"vault:v1:` + zeros + `"}}`, "does not match the public key", 1},
	} {
		var calls atomic.Int32
		key, err := vault.New(t.Context(), clientFor(t, stub(t, func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})), "receipts", nil)
		check(t, err)
		backends.Rig{Secret: stubSecret}.WantError(t, backends.Sign(t, key), c.want)
		if calls.Load() != c.calls {
			t.Errorf("%+v: %d calls", c, calls.Load())
		}
		check(t, key.Close())
	}
}

// expiringLogin works once.
type expiringLogin struct{ count atomic.Int32 }

func (l *expiringLogin) Login(context.Context, *api.Client) (*api.Secret, error) {
	if l.count.Add(1) > 1 {
		return nil, errors.New("the secret ID has expired")
	}
	return &api.Secret{Auth: &api.SecretAuth{ClientToken: stubSecret}}, nil
}

func TestRequestsShareAFailedLogin(t *testing.T) {
	const requests = 8
	var arrived, done sync.WaitGroup
	arrived.Add(requests)
	login := &expiringLogin{}
	key, err := vault.New(t.Context(), clientFor(t, stub(t, func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		w.WriteHeader(http.StatusForbidden)
	})), "receipts", &vault.Options{Login: login})
	check(t, err)
	defer key.Close()
	for range requests {
		done.Go(func() { backends.Rig{Secret: stubSecret}.WantError(t, backends.Sign(t, key), "has expired") })
	}
	done.Wait()
	if n := login.count.Load(); n != 2 {
		t.Errorf("%d logins, want the first and one more", n)
	}
}

func TestOpeningHangs(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer server.Close()
	for _, opts := range []*vault.Options{nil, {Login: vault.AppRole{RoleID: "ci"}}} {
		if _, err := vault.New(backends.Impatient(t), clientFor(t, server.URL), "receipts", opts); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
}

// Only Vault Enterprise has namespaces, so this checks the header alone.
func TestNamespace(t *testing.T) {
	address := stub(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"errors":["in %s"]}`, r.Header.Get("X-Vault-Namespace"))
	})
	r := backends.File(t, seed).With("hashivault://receipts", "VAULT_ADDR="+address, "VAULT_TOKEN=t", "VAULT_NAMESPACE=ambient")
	r.WantError(t, backends.Sign(t, r.Open(t)), "in ambient")
	r.WantError(t, backends.Sign(t, r.With(r.URI+"?namespace=lab/evals").Open(t)), "in lab/evals")
}
