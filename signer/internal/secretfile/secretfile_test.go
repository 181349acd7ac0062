package secretfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for saved, want := range map[string]string{
		"12 34":                          "12 34",
		"1234\n":                         "1234",
		"\ufeff1234 \r\n\r\n":            "1234",
		"\xff\xfe1\x002\x00\r\x00\n\x00": "12",
		"\n":                             "",
		"1234\n5678\n":                   "",
		"1\x002\x00":                     "",
		strings.Repeat("1", maxSize+1):   "",
	} {
		path := filepath.Join(t.TempDir(), "pin")
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path); got != want || (err != nil) != (want == "") {
			t.Errorf("%.20q: got %q, %v", saved, got, err)
		}
	}
}

func TestSecretGivenAsPathIsNotShown(t *testing.T) {
	if _, err := Read("7391"); err == nil || strings.Contains(err.Error(), "7391") {
		t.Errorf("got %v", err)
	}
}
