package backends

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/inspect-receipts/receipt/signer"
)

// WantError fails the test unless err holds want, and not the rig's secret.
func (r Rig) WantError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got: %v", want, err)
	} else if r.Secret != "" && strings.Contains(err.Error(), r.Secret) {
		t.Errorf("the error holds the secret: %v", err)
	}
}

// Sign signs a short message. A [signer.Key] verifies what it returns, so the error tells all.
func Sign(t testing.TB, key *signer.Key) error {
	_, err := key.Sign(t.Context(), []byte("receipt"))
	return err
}

// Impatient returns a context that soon ends, for a call that is meant to hang.
func Impatient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}
