package verifier

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt/internal/did"
	"github.com/inspect-receipts/receipt/internal/moment"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// A Key is a public key that the caller trusts, or once did.
type Key struct {
	// Public may be nil in an entry that only reserves an ID: a receipt that names it is then INVALID.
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
	// A score receipt names no key, so for one both are empty and every key bears on it.
	// Otherwise they come from the receipt, and must not decide whom to ask.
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

// A standing is what the trusted sources say of a signing key.
type standing struct {
	key     Key      // the entry to show, with the earliest revocation and expiry of all that have its bytes
	issuers []string // all that hold it
}

// named fills in k's defaults, and rates how closely a receipt's kid points to it.
func named(k Key, kid string) (_ Key, closeness int) {
	if k.ID == "" {
		k.ID = pubkey.DIDKey(k.Public)
	}
	k.Issuer = cmp.Or(k.Issuer, k.ID)
	switch issuer := did.Of(kid); {
	case k.ID == kid, k.ID == issuer && strings.HasPrefix(issuer, "did:key:"):
		return k, namesEntry
	case k.Issuer == issuer:
		return k, namesIssuer
	case did.Of(k.Issuer) != "" && !strings.HasPrefix(k.Issuer, "did:key:"):
		return k, published
	}
	return k, pinned
}

const (
	pinned = iota + 1
	published
	namesIssuer
	namesEntry
)

// resolve asks every source about a signing key. The standing is returned even with an error.
func resolve(ctx context.Context, sources []KeyResolver, kid string, signing ed25519.PublicKey) (standing, error) {
	var (
		s                standing
		best             int
		revoked, expires time.Time
		failed           error
		answers          = make([][]Key, 0, 4)
	)
	for _, source := range sources {
		keys, err := source.Resolve(ctx, kid, signing)
		failed, answers = errors.Join(failed, err), append(answers, keys)
		for _, k := range keys {
			if !bytes.Equal(k.Public, signing) {
				continue
			}
			k, closeness := named(k, kid)
			if closeness > best {
				s.key, best = k, closeness
			}
			s.issuers = append(s.issuers, k.Issuer)
			revoked, expires = moment.Earliest(revoked, k.Revoked), moment.Earliest(expires, k.Expires)
		}
	}
	s.key.Revoked, s.key.Expires = revoked, expires
	if failed != nil { // the silent source may be the one that lists the key, or revokes it
		return s, reason.KeyLookupFailed.Errorf("content and signature agree, but the trusted keys are out of reach: %w", failed)
	} else if best >= namesIssuer {
		return s, nil
	}

	// The kid does not point to the signer, so see whether it points to anyone else.
	var misnamed error
	for _, k := range slices.Concat(answers...) {
		switch k, closeness := named(k, kid); {
		case best == 0 && closeness == namesEntry:
			return s, reason.KeyMismatch.Errorf("it names the trusted key %s, but was signed by another, %s", k.ID, pubkey.DIDKey(signing))
		case best == 0 || closeness < namesIssuer || did.Of(kid) == "":
		case slices.Contains(s.issuers, k.Issuer):
			return s, nil
		default:
			misnamed = reason.IssuerMismatch.Errorf("it names %s, but was signed by another issuer's key, %s", text.Short(kid), s.key.ID)
		}
	}
	if best == 0 {
		return s, &UnknownKeyError{KeyID: kid, PublicKey: signing}
	}
	return s, misnamed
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
