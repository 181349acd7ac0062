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

// ParseKeys reads a file of public keys, which count as one issuer: a JWK, a JWKS,
// or any mix of PEM blocks, lines of hex, base64 or did:key, and # comments. For a DID
// document, use the didweb package. No error quotes the file, in case it is a secret.
func ParseKeys(data []byte) (keys Keys, err error) {
	switch s := strings.TrimSpace(text.Decode(data)); {
	case !utf8.ValidString(s):
		err = errors.New("not a public key: the file is binary, as a seed file is")
	case strings.HasPrefix(s, "{"):
		keys, err = parseJWKs(s)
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

func parseLines(s string) (keys Keys, err error) {
	for rest := s; rest != ""; {
		start := len(s) - len(rest)
		line, after, _ := strings.Cut(rest, "\n")
		line, _, _ = strings.Cut(line, "#")
		var public ed25519.PublicKey
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "-----BEGIN"):
			public, after, err = cutPEM(rest)
		case line != "":
			public, err = pubkey.FromLine(line)
		}
		if rest = after; err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(s[:start], "\n"), err)
		} else if public != nil {
			keys = append(keys, Key{Public: public})
		}
	}
	return keys, nil
}

// cutPEM reads the block at the start of s. Given more, pem.Decode would pass over a damaged one.
func cutPEM(s string) (_ ed25519.PublicKey, rest string, err error) {
	_, rest, _ = strings.Cut(s, "-----END")
	_, rest, _ = strings.Cut(rest, "\n")
	block, _ := pem.Decode([]byte(strings.TrimSpace(s[:len(s)-len(rest)])))
	if block == nil {
		return nil, "", errors.New("the PEM block is damaged")
	}
	public, err := pubkey.FromPEM(block)
	return public, rest, err
}
