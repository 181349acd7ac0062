package keyuri

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/vault/api"

	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/internal/secretfile"
	"github.com/inspect-receipts/receipt/signer/vault"
)

func parseVault(rest string) (opener, error) {
	name, p, err := splitURL(rest, "mount", "version", "namespace", "auth", "auth-mount", "role", "secret-file")
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(name, "/:") {
		return nil, errors.New("give only the key's name: the address goes in VAULT_ADDR, and the engine's path in ?mount=")
	}
	// The variable is the one that cosign reads.
	opts := &vault.Options{Mount: cmp.Or(p["mount"], os.Getenv("TRANSIT_SECRET_ENGINE_PATH"))}
	if opts.Version, err = p.count("version"); err != nil {
		return nil, err
	}
	if opts.Login, err = vaultLogin(p); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (*signer.Key, error) {
		client, err := api.NewClient(nil)
		if _, ok := errors.AsType[*url.Error](err); ok { // which quotes the URL, password and all
			return nil, errors.New("setting up the Vault client: VAULT_ADDR or another address is not a URL")
		} else if err != nil {
			return nil, fmt.Errorf("setting up the Vault client: %w", err)
		}
		if namespace := p["namespace"]; namespace != "" {
			client.SetNamespace(namespace)
		}
		if opts.Login == nil && client.Token() == "" {
			if err := useSavedToken(client); err != nil {
				return nil, err
			}
		}
		return vault.New(ctx, client, name, opts)
	}, nil
}

func vaultLogin(p params) (api.AuthMethod, error) {
	switch p["auth"] {
	case "", "token":
		if p["auth-mount"]+p["role"]+p["secret-file"] != "" {
			return nil, errors.New("auth-mount, role and secret-file need auth=approle or auth=kubernetes")
		}
		return nil, nil
	case "approle":
		role := cmp.Or(p["role"], os.Getenv("VAULT_ROLE_ID"))
		if role == "" {
			return nil, errors.New("auth=approle needs role or VAULT_ROLE_ID")
		}
		return vault.AppRole{Mount: p["auth-mount"], RoleID: role, SecretID: os.Getenv("VAULT_SECRET_ID"), SecretIDFile: p["secret-file"]}, nil
	case "kubernetes":
		if p["role"] == "" {
			return nil, errors.New("auth=kubernetes needs role")
		}
		return vault.Kubernetes{Mount: p["auth-mount"], Role: p["role"], TokenFile: p["secret-file"]}, nil
	default:
		return nil, errors.New("auth must be token, approle or kubernetes")
	}
}

// useSavedToken takes the token that "vault login" saves. Having none is no
// error, because a Vault Agent or Proxy adds its own.
func useSavedToken(client *api.Client) error {
	home, _ := os.UserHomeDir()
	if home == "" {
		return nil
	}
	token, err := secretfile.Read(filepath.Join(home, ".vault-token"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("~/.vault-token: %w", err)
	}
	client.SetToken(token)
	return nil
}
