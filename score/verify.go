package score

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
	"github.com/inspect-receipts/receipt/verifier"
)

// A Result is the judgement of a receipt and its content. Decide by Err or
// Verdict: both checks can pass under a key that is revoked.
type Result struct {
	Verdict verifier.Verdict
	// Err is nil for VALID, and otherwise carries a [reason.Code].
	Err error
	// ContentMatches reports that the content hashes to content_hash.
	ContentMatches bool
	// SignatureHolds reports that the receipt is well formed and that Key signed it.
	SignatureHolds bool
	// Key is the trusted entry under which the signature holds, if there is one.
	Key verifier.Key
	// Receipt is what was signed, and is nil unless Err is.
	Receipt *Receipt
}

// Verify judges a receipt file against its content. The file may also be a whole
// /v1/score reply. White space, a byte order mark and UTF-16 make no difference to it.
//
// A receipt names no key, so each source is asked with no key id and no claimed
// key, and every key that it returns is tried.
func Verify(ctx context.Context, content io.Reader, file []byte, trust ...verifier.KeyResolver) Result {
	if len(file) > MaxSize {
		return Result{}.conclude(nil, reason.TooLarge.Errorf("the receipt is %w", &text.TooLargeError{Limit: MaxSize}))
	}
	return verify(ctx, content, text.Decode(file), trust)
}

func verify(ctx context.Context, content io.Reader, file string, trust []verifier.KeyResolver) (res Result) {
	r, malformed := parse(file)
	if r.ContentHash == "" {
		return res.conclude(nil, malformed)
	}
	hash, err := hashContent(ctx, content)
	if err != nil {
		return res.conclude(nil, reason.Unreadable.Errorf("%w", err))
	}
	if res.ContentMatches = hash == r.ContentHash; malformed != nil {
		return res.conclude(nil, malformed)
	}
	res.Key, err = findSigner(ctx, &r, trust)
	res.SignatureHolds = res.Key.Public != nil
	if !res.ContentMatches {
		err = reason.ContentMismatch.Errorf("the content hashes to %s, but the receipt is for %s", hash, r.ContentHash)
	}
	return res.conclude(&r, err)
}

func (res Result) conclude(r *Receipt, err error) Result {
	if res.Verdict, res.Err = verifier.VerdictOf(err), err; err == nil {
		res.Receipt = r
	}
	return res
}

// findSigner returns the trusted key that signed r, if any did, even with an error.
func findSigner(ctx context.Context, r *Receipt, trust []verifier.KeyResolver) (verifier.Key, error) {
	var keys []verifier.Key
	var failed error
	for _, source := range trust {
		found, err := source.Resolve(ctx, "", nil)
		keys, failed = append(keys, found...), errors.Join(failed, err)
	}
	if failed != nil { // the silent source may be the one that lists the key, or revokes it
		failed = reason.KeyLookupFailed.Errorf("the trusted keys are out of reach: %w", failed)
	}

	message := r.SignedBytes()
	signature, _ := hex.DecodeString(r.Signature) // parse has checked it
	i := slices.IndexFunc(keys, func(k verifier.Key) bool {
		_, unfit := pubkey.Check(k.Public)
		return unfit == nil && ed25519.Verify(k.Public, message, signature)
	})
	switch {
	case i >= 0:
	case failed != nil:
		return verifier.Key{}, failed
	case len(keys) == 0:
		return verifier.Key{}, reason.UnknownKey.Errorf("a score receipt carries no key, and you trust none")
	default:
		return verifier.Key{}, reason.BadSignature.Errorf("the receipt was altered, or signed by a key other than those trusted")
	}

	key := named(keys[i])
	var ended error
	for _, same := range keys[i:] {
		if key.Public.Equal(same.Public) && !errors.Is(ended, reason.KeyRevoked) {
			// The receipt's timestamp is no proof of age: whoever stole the key could write it.
			ended = cmp.Or(named(same).CheckTime(time.Now(), time.Time{}), ended)
		}
	}
	return key, cmp.Or(ended, failed)
}

// named fills in a key's default names.
func named(key verifier.Key) verifier.Key {
	if key.ID == "" {
		key.ID = pubkey.DIDKey(key.Public)
	}
	key.Issuer = cmp.Or(key.Issuer, key.ID)
	return key
}
