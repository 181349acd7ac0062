//go:build !cgo

package pkcs11

import (
	"errors"
	"fmt"

	"github.com/inspect-receipts/receipt/signer"
)

func open(Config) (*signer.Key, error) {
	return nil, fmt.Errorf("%w: this program was built without cgo, which PKCS#11 needs; build it with CGO_ENABLED=1", errors.ErrUnsupported)
}
