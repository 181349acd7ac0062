package pubkey_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"testing"

	"filippo.io/edwards25519"

	"github.com/inspect-receipts/receipt/internal/pubkey"
)

// The look-up must agree with the curve on every small-order point, and on every unreduced spelling.
func TestSmallOrderLookup(t *testing.T) {
	var candidates [][]byte
	for low := 0xed; low <= 0xff; low++ { // y from p to 2^255-1
		candidates = append(candidates, append(append([]byte{byte(low)}, bytes.Repeat([]byte{0xff}, 30)...), 0x7f))
	}
	// Multiplying any point by the group's order leaves its small-order part.
	one, _ := edwards25519.NewScalar().SetCanonicalBytes(append([]byte{1}, make([]byte, 31)...))
	orderLessOne := edwards25519.NewScalar().Negate(one)
	for i := range 200 {
		random := sha256.Sum256([]byte{byte(i)})
		if p, err := new(edwards25519.Point).SetBytes(random[:]); err == nil {
			torsion := new(edwards25519.Point).ScalarMult(orderLessOne, p)
			candidates = append(candidates, random[:], torsion.Add(torsion, p).Bytes())
		}
	}
	small := map[string]bool{}
	for _, key := range candidates {
		for range 2 {
			key[31] ^= 0x80
			p, err := new(edwards25519.Point).SetBytes(key)
			want := err == nil && p.MultByCofactor(p).Equal(edwards25519.NewIdentityPoint()) == 1
			if _, checkErr := pubkey.Check(key); pubkey.IsSmallOrder(key) != want || (checkErr != nil) != (want || err != nil) {
				t.Errorf("%x: small order is %v, but Check gives %v", key, want, checkErr)
			} else if want {
				small[hex.EncodeToString(key)] = true
			}
		}
	}
	if len(small) != 14 {
		t.Errorf("met %d of the 14 spellings", len(small))
	}
}

func TestDIDKey(t *testing.T) {
	// The all-zero seed is the first test vector of the did:key method.
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	const want = "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp"
	if back, err := pubkey.FromLine(want); pubkey.DIDKey(key) != want || err != nil || !key.Equal(back) {
		t.Errorf("got %s, and back %x (%v)", pubkey.DIDKey(key), back, err)
	}
}
