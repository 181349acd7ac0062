//go:build cgo

package pkcs11

import (
	"bytes"
	"errors"
	"testing"

	"github.com/inspect-receipts/receipt/signer"
)

func TestDecodePoint(t *testing.T) {
	bare := append([]byte{0x04, 0x20}, bytes.Repeat([]byte{7}, 30)...) // starts like the DER
	for _, point := range [][]byte{bare, append([]byte{0x04, 0x20}, bare...)} {
		if got, err := decodePoint(point); !bytes.Equal(got, bare) {
			t.Errorf("%x: got %x, %v", point, got, err)
		}
	}
	for _, size := range []int{0, 34, 57, 59} {
		if _, err := decodePoint(make([]byte, size)); !errors.Is(err, signer.ErrKeyType) {
			t.Errorf("%d zeros: got %v", size, err)
		}
	}
}
