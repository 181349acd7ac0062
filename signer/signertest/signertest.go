// Package signertest checks that a signer keeps the contract that receipts rely
// on. Every backend in this module passes it, and yours should too:
//
//	if err := signertest.Check(t.Context(), key, seed); err != nil {
//		t.Fatal(err)
//	}
package signertest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/inspect-receipts/receipt/signer"
)

const (
	goroutines = 64
	// largeSize stands in for the limit of a signer that declares none.
	largeSize = 1 << 20
)

// Check makes about 150 signatures with s, some from 64 goroutines at once, and
// returns every breach of the contract that it finds. Run it under the race
// detector. If the key's seed is known, the public key and the signatures must
// be those of crypto/ed25519; otherwise pass nil.
//
// The empty message is left out: no receipt is empty, and cloud services refuse it.
func Check(ctx context.Context, s signer.Signer, seed []byte) error {
	if n := len(s.Public()); n != ed25519.PublicKeySize {
		return fmt.Errorf("public key: it has %d bytes", n)
	}
	c := checker{Signer: s, public: bytes.Clone(s.Public())}
	if limited, ok := s.(interface{ MaxMessageSize() int }); ok {
		c.limit = limited.MaxMessageSize()
	}
	if seed != nil {
		if len(seed) != ed25519.SeedSize {
			return fmt.Errorf("the seed has %d bytes, not %d", len(seed), ed25519.SeedSize)
		}
		c.private = ed25519.NewKeyFromSeed(seed)
		if !c.public.Equal(c.private.Public()) {
			return errors.New("public key: it is not the seed's")
		}
	}
	var breaches []error
	for _, check := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"sizes", c.sizes}, {"limit", c.overLimit}, {"determinism", c.determinism},
		{"cancellation", c.cancellation}, {"concurrency", c.concurrency},
	} {
		if err := check.run(ctx); err != nil {
			breaches = append(breaches, fmt.Errorf("%s: %w", check.name, err))
		}
	}
	return errors.Join(breaches...)
}

type checker struct {
	signer.Signer
	public  ed25519.PublicKey
	private ed25519.PrivateKey // nil if unknown
	limit   int
}

// message returns bytes that are not text and that differ with variant.
func message(size int, variant byte) []byte {
	m := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{variant}).Read(m)
	return m
}

// sign signs a message of the given size, or of the limit if that is smaller, and checks the result.
func (c checker) sign(ctx context.Context, size int, variant byte) ([]byte, error) {
	size = min(size, cmp.Or(c.limit, size))
	sent, kept := message(size, variant), message(size, variant)
	sig, err := c.Sign(ctx, sent)
	switch {
	case err != nil:
		return nil, fmt.Errorf("signing %d bytes: %w", size, err)
	case !bytes.Equal(sent, kept):
		return nil, errors.New("the signer changed the caller's message")
	case !ed25519.Verify(c.public, kept, sig):
		return nil, fmt.Errorf("the signature of %d bytes does not verify as pure Ed25519", size)
	case c.private != nil && !bytes.Equal(sig, ed25519.Sign(c.private, kept)):
		return nil, fmt.Errorf("the signature of %d bytes differs from that of crypto/ed25519", size)
	}
	return sig, nil
}

// sizes includes 32 and 64, which a backend might take for a digest.
func (c checker) sizes(ctx context.Context) error {
	for _, size := range []int{1, 32, 64, 2000, 4096, 4097, cmp.Or(c.limit, largeSize)} {
		if _, err := c.sign(ctx, size, 0); err != nil {
			return err
		}
	}
	return nil
}

func (c checker) overLimit(ctx context.Context) error {
	if c.limit == 0 {
		return nil
	}
	if _, err := c.Sign(ctx, message(c.limit+1, 0)); !errors.Is(err, signer.ErrTooLarge) {
		return errors.Join(errors.New("one byte too many must give signer.ErrTooLarge"), err)
	}
	return nil
}

func (c checker) determinism(ctx context.Context) error {
	first, err := c.sign(ctx, 100, 1)
	if err != nil {
		return err
	}
	kept := bytes.Clone(first)
	if _, err := c.sign(ctx, 100, 2); err != nil {
		return err
	}
	if !bytes.Equal(first, kept) {
		return errors.New("a later call overwrote a signature")
	}
	again, err := c.sign(ctx, 100, 1)
	if err == nil && !bytes.Equal(again, kept) {
		return errors.New("one message gave two signatures")
	}
	return err
}

func (c checker) cancellation(ctx context.Context) error {
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := c.Sign(cancelled, message(1, 0)); !errors.Is(err, context.Canceled) {
		return errors.Join(errors.New("a cancelled context must give context.Canceled"), err)
	}
	_, err := c.sign(ctx, 1, 0) // and must leave the signer working
	return err
}

func (c checker) concurrency(ctx context.Context) error {
	errs := make([]error, goroutines)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			for round := 0; round < 2 && errs[i] == nil; round++ {
				_, errs[i] = c.sign(ctx, 1000, byte(2*i+round))
			}
		})
	}
	wg.Wait()
	return cmp.Or(errs...)
}
