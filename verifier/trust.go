package verifier

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt/internal/did"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// A Key is a public key that the caller trusts, or once did.
type Key struct {
	Public ed25519.PublicKey
	// ID is the name that results show. It defaults to the key's did:key.
	ID string
	// Issuer groups the keys that may share a chain: a DID, or any other label. It defaults to ID.
	Issuer string
	// Revoked and Expires are zero unless trust in the key ends.
	Revoked, Expires time.Time
}

// A KeyResolver is a source of trusted keys.
type KeyResolver interface {
	// Resolve returns the trusted keys that bear on a receipt: every one with the
	// claimed bytes, revoked or not, and those of the issuer that kid names.
	// Returning more does no harm, and returning none means that the key is
	// unknown. An error means that the lookup failed.
	//
	// Both arguments come from the receipt, so they must not decide whom to ask.
	Resolve(ctx context.Context, kid string, claimed ed25519.PublicKey) ([]Key, error)
}

// Keys is a [KeyResolver] of pinned keys.
type Keys []Key

// Resolve returns k.
func (k Keys) Resolve(context.Context, string, ed25519.PublicKey) ([]Key, error) { return k, nil }

// CheckTime reports whether k still vouches, at the time now, for a signature
// that is proved to have existed by the time given, which is zero without proof.
func (k Key) CheckTime(now, existedBy time.Time) error {
	provedBefore := func(t time.Time) bool { return !existedBy.IsZero() && existedBy.Before(t) }
	const format = "the key %s %s %s, and no trusted timestamp shows that the receipt is older"
	if !k.Revoked.IsZero() && !provedBefore(k.Revoked) {
		return reason.KeyRevoked.Errorf(format, k.ID, "is revoked from", k.Revoked.UTC().Format(time.RFC3339))
	}
	if !k.Expires.IsZero() && !now.Before(k.Expires) && !provedBefore(k.Expires) {
		return reason.KeyExpired.Errorf(format, k.ID, "expired at", k.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// resolve finds the trusted entry for a signing key. The entry has the earliest
// revocation and expiry of all with those bytes, and is returned even with an error.
func resolve(ctx context.Context, sources []KeyResolver, kid string, signing ed25519.PublicKey) (Key, error) {
	var (
		found            Key
		revoked, expires time.Time
		failed           error
		named            = did.Of(kid)
		namesEntry       bool // kid is the id of a trusted key with other bytes
		namesIssuer      bool // kid's DID is a trusted issuer
	)
	// Where a key is trusted twice, prefer the entry that the receipt names, then a published one.
	rank := func(k Key) int {
		switch {
		case k.Public == nil:
			return 0
		case k.ID == kid && k.Issuer == named:
			return 4
		case k.Issuer == named:
			return 3
		case did.Of(k.Issuer) != "":
			return 2
		}
		return 1
	}
	for _, source := range sources {
		keys, err := source.Resolve(ctx, kid, signing)
		failed = errors.Join(failed, err)
		for _, k := range keys {
			if named != "" && k.Issuer == named {
				namesIssuer = true
			}
			if !signing.Equal(k.Public) {
				namesEntry = namesEntry || kid != "" && (k.ID == kid || k.ID == named && strings.HasPrefix(named, "did:key:"))
				continue
			}
			revoked, expires = earliest(revoked, k.Revoked), earliest(expires, k.Expires)
			if rank(k) > rank(found) {
				found = k
			}
		}
	}
	if found.Public != nil {
		if found.ID == "" {
			found.ID = pubkey.DIDKey(signing)
		}
		found.Issuer, found.Revoked, found.Expires = cmp.Or(found.Issuer, found.ID), revoked, expires
	}

	switch {
	case failed != nil: // the silent source may be the one that lists the key, or revokes it
		return found, reason.KeyLookupFailed.Errorf("content and signature agree, but the trusted keys are out of reach: %w", failed)
	case found.Public == nil && namesEntry:
		return found, reason.KeyMismatch.Errorf("it names the trusted key %s, but was signed by another, %s", text.Short(kid), pubkey.DIDKey(signing))
	case found.Public == nil:
		return found, &UnknownKeyError{KeyID: kid, PublicKey: signing}
	case namesIssuer && found.Issuer != named:
		return found, reason.IssuerMismatch.Errorf("it names the issuer %s, but was signed by %s", named, found.ID)
	}
	return found, nil
}

// An UnknownKeyError describes an intact receipt whose key nobody vouches for. It is a [reason.UnknownKey].
type UnknownKeyError struct {
	KeyID     string // what the receipt calls the key, which anyone could have written
	PublicKey ed25519.PublicKey
}

func (e *UnknownKeyError) Error() string {
	return "content and signature agree, but nothing that you trust vouches for the key " + pubkey.DIDKey(e.PublicKey)
}

func (e *UnknownKeyError) Unwrap() error { return reason.UnknownKey }
