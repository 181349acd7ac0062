// Package secretfile reads a PIN or a token from a text file.
package secretfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSize = 64 << 10

// Read returns the file's one line of text without the white space around it.
// Errors leave out the path, because people put the secret there by mistake.
func Read(path string) (string, error) {
	text, err := readText(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the file: %w", err)
	}
	secret := strings.TrimSpace(string(text))
	if secret == "" {
		return "", errors.New("the file is empty")
	}
	// A guess at the secret would use up one of the few tries that a token allows.
	if len(text) > maxSize || strings.ContainsAny(secret, "\r\n\x00") {
		return "", errors.New("the file must hold one line of text")
	}
	return secret, nil
}

func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxSize+1))
}
