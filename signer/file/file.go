// Package file keeps a signing key in a seed file.
//
// [Create] makes one and [Open] loads it. The file holds the 32-byte Ed25519
// seed raw, as hex or base64 the way secret managers hand it back, or as
// unencrypted PKCS#8 PEM. No error quotes its contents.
package file

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/inspect-receipts/receipt/internal/atomicfile"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/signer"
)

const maxSize = 64 << 10

type seed = [ed25519.SeedSize]byte

// Create writes a new seed to path, readable only by its owner, and the public
// key as PEM to path + ".pub". It overwrites neither.
func Create(path string) (*signer.Key, error) {
	var s seed
	_, _ = rand.Read(s[:]) // never fails
	key := signer.FromSeed(s)
	if err := atomicfile.Create(path, s[:], 0o600); err != nil {
		return nil, err
	}
	// PEM, unlike hex, cannot be mistaken for a seed and signed with.
	if err := atomicfile.Create(path+".pub", []byte(pubkey.PEM(key.Public())), 0o644); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return key, nil
}

// Open loads the key in a seed file.
func Open(path string) (*signer.Key, error) {
	data, err := text.ReadFile(path, maxSize)
	if _, unnamed := errors.AsType[*fs.PathError](err); unnamed && looksLikeSeed(path) {
		return nil, errors.New("the key setting must name a seed file, but holds what looks like a seed")
	} else if err != nil {
		return nil, fmt.Errorf("reading the key: %w", err)
	}
	key, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func looksLikeSeed(path string) bool {
	_, err := decode(path[strings.LastIndexByte(path, ':')+1:]) // as in base64:SEED
	return err == nil || strings.Contains(path, "PRIVATE KEY")
}

// Parse loads the key from a seed file's contents.
func Parse(data []byte) (*signer.Key, error) {
	raw := data
	if len(data) != ed25519.SeedSize {
		var err error
		if raw, err = decode(text.Decode(data)); err != nil {
			return nil, err
		}
	}
	return signer.FromSeed(seed(raw)), nil
}

func decode(s string) ([]byte, error) {
	if block, _ := pem.Decode([]byte(s)); block != nil {
		if block.Type != "PRIVATE KEY" {
			return nil, fmt.Errorf("the PEM block is a %.40q, not an unencrypted PKCS#8 PRIVATE KEY", block.Type)
		}
		parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
		if err != nil {
			return nil, errors.New("the PEM block is not a readable PKCS#8 key")
		}
		private, ok := parsed.(ed25519.PrivateKey)
		if !ok {
			return nil, fmt.Errorf("%w: found %T", signer.ErrKeyType, parsed)
		}
		return private.Seed(), nil
	}
	s = strings.TrimRight(strings.Join(strings.Fields(s), ""), "=")
	for _, decode := range []func(string) ([]byte, error){
		hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString,
	} {
		if raw, err := decode(s); err == nil && len(raw) == ed25519.SeedSize {
			return raw, nil
		}
	}
	return nil, errors.New("not a seed: want 32 raw bytes, 64 hex digits, base64 or PKCS#8 PEM")
}
