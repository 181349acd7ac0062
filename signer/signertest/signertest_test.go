package signertest_test

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha512"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/signertest"
)

var seed = [32]byte{1}

type flawed struct {
	*signer.Key
	limit int
	sign  func(context.Context, []byte) ([]byte, error)
}

func (f flawed) MaxMessageSize() int                                { return f.limit }
func (f flawed) Sign(ctx context.Context, m []byte) ([]byte, error) { return f.sign(ctx, m) }

func TestEachFlawIsFound(t *testing.T) {
	key := signer.FromSeed(seed)
	var busy sync.Mutex
	for want, s := range map[string]flawed{
		"not the seed's":       {signer.FromSeed([32]byte{2}), 0, key.Sign},
		"signer.ErrTooLarge":   {key, 100, key.Sign},
		"context.Canceled":     {key, 0, func(_ context.Context, m []byte) ([]byte, error) { return key.Sign(context.Background(), m) }},
		"4097 bytes does not":  {key, 0, func(ctx context.Context, m []byte) ([]byte, error) { return key.Sign(ctx, m[:min(len(m), 4096)]) }},
		"changed the caller's": {key, 0, func(ctx context.Context, m []byte) ([]byte, error) { defer clear(m); return key.Sign(ctx, m) }},
		"verify as pure": {key, 0, func(_ context.Context, m []byte) ([]byte, error) {
			digest := sha512.Sum512(m)
			return ed25519.NewKeyFromSeed(seed[:]).Sign(nil, digest[:], crypto.SHA512)
		}},
		"concurrency": {key, 0, func(ctx context.Context, m []byte) ([]byte, error) {
			if !busy.TryLock() {
				return nil, errors.New("busy")
			}
			defer busy.Unlock()
			time.Sleep(time.Millisecond)
			return key.Sign(ctx, m)
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			if err := signertest.Check(t.Context(), s, seed[:]); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		})
	}
}

func ExampleCheck() {
	key := signer.FromSeed(seed) // your backend, with the seed loaded into it
	fmt.Println(signertest.Check(context.Background(), key, seed[:]))
	// Output: <nil>
}
