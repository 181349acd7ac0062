package signer_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/signertest"
)

var (
	seed    = [32]byte{0xa7, 0xa7, 0xa7, 0xa7}
	private = ed25519.NewKeyFromSeed(seed[:])
	public  = private.Public().(ed25519.PublicKey)
)

// signFunc is a signer from outside this module, with a limit of 100 bytes.
type signFunc func(context.Context, []byte) ([]byte, error)

func (signFunc) Public() ed25519.PublicKey                            { return public }
func (signFunc) MaxMessageSize() int                                  { return 100 }
func (f signFunc) Sign(ctx context.Context, m []byte) ([]byte, error) { return f(ctx, m) }

func honest(_ context.Context, m []byte) ([]byte, error) { return ed25519.Sign(private, m), nil }

func must(key *signer.Key, err error) *signer.Key {
	if err != nil {
		panic(err)
	}
	return key
}

func TestContract(t *testing.T) {
	for name, key := range map[string]*signer.Key{
		"FromSeed":   signer.FromSeed(seed),
		"FromCrypto": must(signer.FromCrypto(private, 2000)),
		"Guard":      must(signer.Guard(signFunc(honest))),
	} {
		if err := signertest.Check(t.Context(), key, seed[:]); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOversizeMessageIsNotSent(t *testing.T) {
	key := must(signer.Guard(signFunc(func(context.Context, []byte) ([]byte, error) { return nil, errors.New("sent") })))
	if _, err := key.Sign(t.Context(), make([]byte, 101)); !errors.Is(err, signer.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestWrongSignaturesAreWithheld(t *testing.T) {
	for name, sign := range map[string]signFunc{
		"empty":           func(context.Context, []byte) ([]byte, error) { return nil, nil },
		"zeros":           func(context.Context, []byte) ([]byte, error) { return make([]byte, 64), nil },
		"altered message": func(ctx context.Context, m []byte) ([]byte, error) { m[0]++; return honest(ctx, m) },
	} {
		sig, err := must(signer.Guard(sign)).Sign(t.Context(), []byte("receipt"))
		if sig != nil || !errors.Is(err, signer.ErrWrongSignature) {
			t.Errorf("%s: got %x, %v", name, sig, err)
		}
	}
}

func TestHungBackendIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		key := must(signer.Guard(signFunc(func(context.Context, []byte) ([]byte, error) { <-release; return nil, nil })))
		start := time.Now()
		_, err := key.Sign(t.Context(), []byte("receipt"))
		if waited := time.Since(start); !errors.Is(err, context.DeadlineExceeded) || waited != signer.DefaultTimeout {
			t.Errorf("got %v after %v", err, waited)
		}
	})
}

func TestUnusableKeysAreRefused(t *testing.T) {
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if _, err := signer.FromCrypto(p256, 0); !errors.Is(err, signer.ErrKeyType) || !strings.Contains(err.Error(), "ecdsa") {
		t.Errorf("P-256: got %v", err)
	}
	for name, b := range map[string]signer.Backend{
		"short key":      {Public: public[:31], Sign: honest},
		"no Sign":        {Public: public},
		"negative limit": {Public: public, Sign: honest, MaxMessageSize: -1},
	} {
		if _, err := signer.New(b); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	for _, s := range []signer.Signer{nil, (*signer.Key)(nil)} {
		if _, err := signer.Guard(s); err == nil {
			t.Errorf("a nil %T was accepted", s)
		}
	}
}

func TestBackendIsClosedOnce(t *testing.T) {
	calls := 0
	key := must(signer.New(signer.Backend{Public: public, Sign: honest, Close: func() error { calls++; return nil }}))
	if err := errors.Join(key.Close(), key.Close()); err != nil || calls != 1 {
		t.Errorf("%d calls, %v", calls, err)
	}
}

func TestPrintingAKeyShowsNoSeed(t *testing.T) {
	key := signer.FromSeed(seed)
	for _, verb := range []string{"%v", "%+v", "%#v", "%x", "%d"} {
		if got := fmt.Sprintf(verb+" "+verb, key, *key); got != "in-memory key in-memory key" {
			t.Errorf("%s printed %s", verb, got)
		}
	}
}

func ExampleNew() {
	key, err := signer.New(signer.Backend{
		Name:           "the lab's signing service",
		Public:         public,
		MaxMessageSize: 2000,
		Sign: func(_ context.Context, message []byte) ([]byte, error) {
			return ed25519.Sign(private, message), nil // call your service here
		},
	})
	if err != nil {
		panic(err)
	}
	_, err = key.Sign(context.Background(), make([]byte, 2001))
	fmt.Println(err)
	// Output: signing with the lab's signing service: message is too large for this key: 2001 bytes, and the limit is 2000
}
