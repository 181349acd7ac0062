package keyuri

import (
	"regexp"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt/internal/text"
)

const hidden = "REDACTED"

// Redact returns a form of uri that is safe to print: it says which key is
// meant, and has no query, credentials or control characters. It also hides a
// seed or a PIN that was given where a path belongs.
func Redact(uri string) string { return text.Printable(redact(uri)) }

func redact(uri string) string {
	scheme, rest := cutScheme(uri)
	location, _, _ := strings.Cut(rest, "?")
	switch {
	case scheme == "" && looksSecret(uri):
		return hidden
	case scheme == "":
		return uri
	case scheme == "pkcs11":
		// Whatever follows a misplaced PIN may be more of it.
		attributes := strings.Split(location, ";")
		if i := slices.IndexFunc(attributes, isPrivateAttribute); i >= 0 {
			attributes = append(attributes[:i], hidden)
		}
		return "pkcs11:" + strings.Join(attributes, ";")
	case parserFor(scheme) == nil || strings.ContainsAny(location, "=#") || strings.Contains(rest, "@"):
		return scheme + "://" + hidden
	default:
		return scheme + ":" + location
	}
}

func isPrivateAttribute(attribute string) bool {
	name, value, _ := strings.Cut(attribute, "=")
	return attribute != "" && (!slices.Contains(pkcs11Path(), name) || strings.Contains(value, "="))
}

// looksSecret reports whether a supposed path is more likely a key in hex,
// base64 or PEM, or a mistyped URI with a PIN in it.
func looksSecret(path string) bool {
	const (
		hex    = `(0x)?[0-9a-f]{64,}`
		base64 = `[\w+/-]{43}(=|[\w+/-]{43}==)|[\w+-]{43}|MC4CAQAw\S+`
	)
	return regexp.MustCompile(`(?i)PRIVATE KEY-|pin-value|^[\s"']*(` + hex + `|` + base64 + `)[\s"']*$`).MatchString(path)
}
