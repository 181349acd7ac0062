package awskms_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"

	"github.com/inspect-receipts/receipt/internal/rig/backends"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/awskms"
	"github.com/inspect-receipts/receipt/signer/signertest"
)

var seed = backends.Seed{3}

func TestMiniStack(t *testing.T) {
	m := backends.MiniStack(t, seed)
	create := func(t *testing.T, spec types.KeySpec, usage types.KeyUsageType) *string {
		created, err := m.KMS.CreateKey(t.Context(), &kms.CreateKeyInput{KeySpec: spec, KeyUsage: usage})
		if err != nil {
			t.Fatal(err)
		}
		return created.KeyMetadata.Arn
	}
	t.Run("contract", func(t *testing.T) {
		if err := signertest.Check(t.Context(), m.Open(t), seed[:]); err != nil {
			t.Error(err)
		}
	})
	t.Run("other key types", func(t *testing.T) {
		for want, arn := range map[string]*string{
			"ECC_NIST_P256": create(t, types.KeySpecEccNistP256, types.KeyUsageTypeSignVerify),
			"symmetric":     create(t, types.KeySpecSymmetricDefault, types.KeyUsageTypeEncryptDecrypt),
		} {
			_, err := awskms.New(t.Context(), m.KMS, *arn)
			if m.WantError(t, err, want); !errors.Is(err, signer.ErrKeyType) {
				t.Errorf("%v is not ErrKeyType", err)
			}
		}
	})
	t.Run("missing key", func(t *testing.T) {
		_, err := awskms.New(t.Context(), m.KMS, "alias/absent")
		m.WantError(t, err, "NotFoundException")
	})
	t.Run("region", func(t *testing.T) {
		arn := create(t, types.KeySpecEccNistEdwards25519, types.KeyUsageTypeSignVerify)
		unset := []string{"AWS_REGION=", "AWS_DEFAULT_REGION="}
		m.With("awskms:///"+*arn, unset...).Open(t)
		m.With(m.URI+"?region=us-east-1", unset...).Open(t)
		_, err := m.With(m.URI, unset...).TryOpen(t)
		m.WantError(t, err, "no AWS region")
	})
	t.Run("alias moves, then the key is disabled", func(t *testing.T) {
		before, next := m.Open(t), create(t, types.KeySpecEccNistEdwards25519, types.KeyUsageTypeSignVerify)
		if _, err := m.KMS.UpdateAlias(t.Context(), &kms.UpdateAliasInput{AliasName: aws.String("alias/receipts"), TargetKeyId: next}); err != nil {
			t.Fatal(err)
		}
		after := m.Open(t)
		if err := errors.Join(backends.Sign(t, before), backends.Sign(t, after)); err != nil || before.Public().Equal(after.Public()) {
			t.Errorf("want two working keys; got error %v", err)
		}
		if _, err := m.KMS.DisableKey(t.Context(), &kms.DisableKeyInput{KeyId: next}); err != nil {
			t.Fatal(err)
		}
		m.WantError(t, backends.Sign(t, after), "DisabledException")
	})
}

func TestContractWhereTheLimitIsEnforced(t *testing.T) {
	if err := signertest.Check(t.Context(), backends.AWSStub(t, seed).Open(t), seed[:]); err != nil {
		t.Error(err)
	}
}

func TestFaults(t *testing.T) {
	stub := backends.AWSStub(t, seed)
	client := kms.New(stub.KMS.Options(), func(o *kms.Options) { o.Retryer = retry.AddWithMaxBackoffDelay(o.Retryer, time.Millisecond) })
	key, err := awskms.New(t.Context(), client, "alias/receipts")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		fault        backends.Fault
		times, calls int
		want         string
	}{
		{backends.Throttle, 2, 3, ""},
		{backends.Unavailable, 1, 2, ""},
		{backends.Throttle, 99, 3, "ThrottlingException"},
		{backends.Deny, 99, 1, "AccessDeniedException"},
		{backends.WrongSignature, 99, 1, "does not match the public key"},
		{backends.EmptyReply, 99, 1, "does not match the public key"},
	} {
		stub.Fail(c.fault, c.times)
		if err := backends.Sign(t, key); err != nil && c.want == "" || stub.Calls() != c.calls {
			t.Errorf("%+v: %d calls, %v", c, stub.Calls(), err)
		} else if c.want != "" {
			stub.WantError(t, err, c.want)
		}
	}

	stub.Fail(backends.Hang, 1)
	if _, err := key.Sign(backends.Impatient(t), []byte("receipt")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("hang: got %v", err)
	}
	stub.Stop()
	stub.WantError(t, backends.Sign(t, key), "refused")
}
