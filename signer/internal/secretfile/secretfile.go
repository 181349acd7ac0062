// Package secretfile reads a PIN or a token from a text file.
package secretfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/inspect-receipts/receipt/internal/text"
)

const maxSize = 64 << 10

// Read returns the file's one line of text without the white space around it.
// Errors leave out the path, because people put the secret there by mistake.
func Read(path string) (string, error) {
	data, err := text.ReadFile(path, maxSize)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the file: %w", err)
	}
	secret := strings.TrimSpace(text.Decode(data))
	if secret == "" {
		return "", errors.New("the file is empty")
	}
	// A guess at the secret would use up one of the few tries that a token allows.
	if strings.ContainsAny(secret, "\r\n\x00") {
		return "", errors.New("the file must hold one line of text")
	}
	return secret, nil
}
