//go:build !cgo

package pkcs11

import (
	"errors"
	"strings"
	"testing"
)

func TestBuildWithoutCgoSaysSo(t *testing.T) {
	if _, err := New(t.Context(), Config{}); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "CGO_ENABLED=1") {
		t.Errorf("got %v", err)
	}
}
