// Package awskms signs with an ECC_NIST_EDWARDS25519 key in AWS KMS.
//
// The caller needs kms:GetPublicKey and kms:Sign on the key. Throttling and
// server faults are retried as the client's own retryer decides.
package awskms

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/internal/bounded"
)

// MaxMessageSize is the longest message that AWS KMS signs. Larger receipts
// are issued in the compact form.
const MaxMessageSize = 4096

// Client is the part of [*kms.Client] that signing needs.
type Client interface {
	GetPublicKey(context.Context, *kms.GetPublicKeyInput, ...func(*kms.Options)) (*kms.GetPublicKeyOutput, error)
	Sign(context.Context, *kms.SignInput, ...func(*kms.Options)) (*kms.SignOutput, error)
}

// New opens the key with the given ID, ARN, alias name or alias ARN. An alias
// is resolved once, so pointing it elsewhere does not affect an open key.
func New(ctx context.Context, client Client, keyID string) (*signer.Key, error) {
	key, err := bounded.Call(ctx, signer.DefaultTimeout, func(ctx context.Context) (*signer.Key, error) {
		return open(ctx, client, keyID)
	}, nil)
	if err != nil {
		return nil, fmt.Errorf("opening AWS KMS key %q: %w", keyID, err)
	}
	return key, nil
}

func open(ctx context.Context, client Client, keyID string) (*signer.Key, error) {
	reply, err := client.GetPublicKey(ctx, &kms.GetPublicKeyInput{KeyId: &keyID})
	if _, ok := errors.AsType[*types.UnsupportedOperationException](err); ok {
		return nil, fmt.Errorf("%w: found a symmetric or HMAC key: %w", signer.ErrKeyType, err)
	} else if err != nil {
		return nil, err
	}
	arn := aws.ToString(reply.KeyId)
	if arn == "" {
		return nil, errors.New("the reply names no key")
	}
	if reply.KeySpec != types.KeySpecEccNistEdwards25519 || reply.KeyUsage != types.KeyUsageTypeSignVerify {
		return nil, fmt.Errorf("%w: found %q for %q", signer.ErrKeyType, reply.KeySpec, reply.KeyUsage)
	}
	parsed, err := x509.ParsePKIXPublicKey(reply.PublicKey)
	if err != nil {
		return nil, fmt.Errorf("reading the public key: %w", err)
	}
	public, _ := parsed.(ed25519.PublicKey) // signer.New refuses any other kind
	return signer.New(signer.Backend{
		Name:           fmt.Sprintf("AWS KMS key %q", arn),
		Public:         public,
		MaxMessageSize: MaxMessageSize,
		Sign: func(ctx context.Context, message []byte) ([]byte, error) {
			// This pair is pure Ed25519. The pre-hashed algorithm does not verify as such.
			signed, err := client.Sign(ctx, &kms.SignInput{
				KeyId:            &arn,
				Message:          message,
				MessageType:      types.MessageTypeRaw,
				SigningAlgorithm: types.SigningAlgorithmSpecEd25519Sha512,
			})
			if err != nil {
				return nil, err
			}
			return signed.Signature, nil
		},
	})
}
