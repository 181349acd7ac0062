package main

import (
	"strings"
	"testing"

	"github.com/inspect-receipts/receipt/internal/rig"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), &out, rig.Fixture("logs", "arithmetic.eval"))
	if want := "before publishing: UNTRUSTED\npublished: VALID\nrevoked: UNTRUSTED\n"; err != nil || out.String() != want {
		t.Fatalf("got %q, %v", out.String(), err)
	}
}
