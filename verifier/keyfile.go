package verifier

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
)

// ParseKeys reads a file of public keys, which count as one issuer: PEM blocks,
// a JWK, a JWKS, or lines of hex, base64 or did:key with # comments. For a DID
// document, use the didweb package. No error quotes the file, in case it is a secret.
func ParseKeys(data []byte) (keys Keys, err error) {
	switch s := strings.TrimSpace(text.Decode(data)); {
	case !utf8.ValidString(s):
		err = errors.New("not a public key: the file is binary, as a seed file is")
	case strings.HasPrefix(s, "{"):
		keys, err = parseJWKs(s)
	case strings.Contains(s, "-----BEGIN"):
		keys, err = parsePEM([]byte(s))
	default:
		keys, err = parseLines(s)
	}
	if err != nil {
		return nil, err
	} else if len(keys) == 0 {
		return nil, errors.New("no Ed25519 public key found")
	}
	for i := range keys {
		if keys[i].ID == "" {
			keys[i].ID = pubkey.DIDKey(keys[i].Public)
		}
		keys[i].Issuer = "pinned:" + pubkey.Fingerprint(keys[0].Public)
	}
	return keys, nil
}

func parseJWKs(s string) (keys Keys, err error) {
	doc, err := cjson.Canonical(s, cjson.Python)
	if err != nil {
		return nil, err
	}
	for v := range doc.Get("keys").Or("[" + doc + "]").Items() {
		jwk := v.Object()
		public, err := pubkey.FromJWK(jwk)
		if use := jwk.Get("use"); errors.Is(err, pubkey.ErrOtherType) || use != "" && use != `"sig"` {
			continue
		} else if err != nil {
			return nil, err
		}
		keys = append(keys, Key{Public: public, ID: jwk.Get("kid").Text()})
	}
	return keys, nil
}

func parsePEM(rest []byte) (keys Keys, err error) {
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return keys, nil
		}
		var public ed25519.PublicKey
		if public, err = pubkey.FromPEM(block); err != nil {
			return nil, err
		}
		keys = append(keys, Key{Public: public})
	}
}

func parseLines(s string) (keys Keys, err error) {
	for i, line := range strings.Split(s, "\n") {
		if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) == "" {
			continue
		}
		public, err := pubkey.FromLine(strings.TrimSpace(line))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		keys = append(keys, Key{Public: public})
	}
	return keys, nil
}
