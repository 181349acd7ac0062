package keyuri

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/signer/internal/secretfile"
	"github.com/inspect-receipts/receipt/signer/pkcs11"
)

// pkcs11Path lists the attributes that may come before the "?".
func pkcs11Path() []string {
	return []string{"token", "serial", "manufacturer", "model", "slot-id", "object", "id", "type"}
}

// parsePKCS11 reads an RFC 7512 URI. It refuses the attributes that it cannot
// honour, since ignoring one could pick another key.
func parsePKCS11(rest string) (opener, error) {
	path, query, _ := strings.Cut(rest, "?")
	if strings.Contains(path, "pin-value") {
		return nil, errors.New(`pin-value goes after the "?"`)
	}
	p := params{}
	if err := p.add(path, ";", pkcs11Path()...); err != nil {
		return nil, fmt.Errorf(`before the "?", %w`, err)
	}
	if err := p.add(query, "&", "module-path", "pin-source", "pin-value", "max-message-size", "max-sessions"); err != nil {
		return nil, fmt.Errorf(`after the "?", %w`, err)
	}
	c, err := pkcs11Config(p)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (*signer.Key, error) {
		c.PIN = cmp.Or(p["pin-value"], strings.TrimRight(os.Getenv("INSPECT_RECEIPTS_PIN"), "\r\n"))
		if source := p["pin-source"]; source != "" {
			if c.PIN, err = secretfile.Read(strings.TrimPrefix(strings.TrimPrefix(source, "file://"), "file:")); err != nil {
				return nil, fmt.Errorf("pin-source: %w", err)
			}
		}
		return pkcs11.New(ctx, c)
	}, nil
}

func pkcs11Config(p params) (c pkcs11.Config, err error) {
	c = pkcs11.Config{
		Module: p["module-path"],
		Token:  p["token"], Serial: p["serial"], Manufacturer: p["manufacturer"], Model: p["model"],
		Label: p["object"], ID: []byte(p["id"]),
	}
	for name, value := range p {
		// With the wrong separator the PIN becomes part of a value that errors quote.
		if name != "pin-value" && strings.Contains(value, "pin-value") {
			return c, errors.New(`"&" goes before pin-value`)
		}
	}
	switch {
	case c.Module == "":
		return c, errors.New("module-path is missing")
	case p["pin-value"] != "" && p["pin-source"] != "":
		return c, errors.New("give pin-source or pin-value, not both")
	case cmp.Or(p["type"], "private") != "private":
		return c, errors.New("type must be private")
	}
	if text := p["slot-id"]; text != "" {
		slot, err := strconv.ParseUint(text, 10, 0)
		if err != nil {
			return c, errors.New("slot-id must be a decimal number")
		}
		c.Slot = new(uint(slot))
	}
	if c.MaxMessageSize, err = p.count("max-message-size"); err != nil {
		return c, err
	}
	c.MaxSessions, err = p.count("max-sessions")
	return c, err
}
