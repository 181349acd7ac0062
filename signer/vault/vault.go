// Package vault signs with an Ed25519 key in HashiCorp Vault's transit engine.
//
// Give [New] a client whose address, TLS settings and namespace are set, and
// either a token on that client or a way to log in. The policy needs "read" on
// transit/keys/NAME and "update" on transit/sign/NAME.
package vault

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/vault/api"

	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/internal/bounded"
)

// MaxMessageSize is the longest message whose base64 fits the 1 MiB that
// Vault's listener allows one JSON string by default.
const MaxMessageSize = 786432

// Options adjust [New]. The zero value is ready to use.
type Options struct {
	// Mount is the path of the transit engine. The default is "transit".
	Mount string
	// Version is the key version. The default is the newest at the time of opening.
	Version int
	// Login gets a token on opening, and again whenever Vault stops taking it.
	// It is an [AppRole], a [Kubernetes] or any of Vault's own auth methods.
	// Without it the client's current token is used.
	Login api.AuthMethod
}

// New opens one version of the named key, and keeps to it when the key is
// rotated. It leaves client unchanged, and opts may be nil. The token is
// renewed in the background until the key is closed.
func New(ctx context.Context, client *api.Client, name string, opts *Options) (*signer.Key, error) {
	opts = cmp.Or(opts, &Options{})
	k := &transitKey{mount: strings.Trim(cmp.Or(opts.Mount, "transit"), "/"), name: name, version: opts.Version}
	key, err := bounded.Call(ctx, signer.DefaultTimeout, func(ctx context.Context) (*signer.Key, error) {
		return k.open(ctx, client, opts.Login)
	}, (*signer.Key).Close)
	if err != nil {
		return nil, fmt.Errorf("opening Vault key %q: %w", k.mount+"/"+name, err)
	}
	return key, nil
}

type transitKey struct {
	session     *session
	mount, name string
	version     int
}

func (k *transitKey) open(ctx context.Context, client *api.Client, login api.AuthMethod) (*signer.Key, error) {
	// The client cleans paths, so a slash or a dot segment would reach some other endpoint.
	segments := strings.Split(k.mount+"/"+k.name, "/")
	if strings.Contains(k.name, "/") || slices.ContainsFunc(segments, func(s string) bool { return strings.Trim(s, ".") == "" }) {
		return nil, errors.New("a key name is one path segment, and neither it nor the mount may hold an empty or dot segment")
	}
	var err error
	if k.session, err = newSession(ctx, client, login); err != nil {
		return nil, err
	}
	public, err := k.pinVersion(ctx)
	if err != nil {
		return nil, err
	}
	renewal, stop := context.WithCancel(context.Background())
	key, err := signer.New(signer.Backend{
		Name:           fmt.Sprintf("Vault key %q version %d", k.mount+"/"+k.name, k.version),
		Public:         public,
		MaxMessageSize: MaxMessageSize,
		Sign:           k.sign,
		Close:          func() error { stop(); return nil },
	})
	if err != nil {
		stop()
		return nil, err
	}
	go k.session.renew(renewal)
	return key, nil
}

// pinVersion settles which version signs, and returns its public key.
func (k *transitKey) pinVersion(ctx context.Context) ([]byte, error) {
	data, err := k.session.call(ctx, func(l *api.Logical) (*api.Secret, error) {
		return l.ReadWithContext(ctx, k.mount+"/keys/"+k.name)
	})
	if err != nil {
		return nil, err
	}
	if data == nil {
		return nil, errors.New("no such key; check its name, mount and namespace")
	}
	if data["type"] != "ed25519" {
		return nil, fmt.Errorf("%w: found type %q", signer.ErrKeyType, fmt.Sprint(data["type"]))
	}
	if data["derived"] == true {
		return nil, fmt.Errorf("%w: a derived key has no single public key", signer.ErrKeyType)
	}
	latest, _ := strconv.Atoi(fmt.Sprint(data["latest_version"]))
	k.version = cmp.Or(k.version, latest)

	versions, _ := data["keys"].(map[string]any)
	entry, _ := versions[strconv.Itoa(k.version)].(map[string]any)
	encoded, ok := entry["public_key"].(string)
	if !ok {
		return nil, fmt.Errorf("version %d is not available; the newest is %d", k.version, latest)
	}
	return base64.StdEncoding.DecodeString(encoded)
}

func (k *transitKey) sign(ctx context.Context, message []byte) ([]byte, error) {
	request := map[string]any{"input": base64.StdEncoding.EncodeToString(message), "key_version": k.version}
	data, err := k.session.call(ctx, func(l *api.Logical) (*api.Secret, error) {
		return l.WriteWithContext(ctx, k.mount+"/sign/"+k.name, request)
	})
	if err != nil {
		return nil, err
	}
	text, _ := data["signature"].(string)
	encoded, ok := strings.CutPrefix(text, "vault:v"+strconv.Itoa(k.version)+":")
	sig, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return nil, errors.New("the reply holds no signature by this version")
	}
	return sig, nil
}
