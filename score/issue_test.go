package score_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/score"
	"github.com/inspect-receipts/receipt/signer"
)

func TestSignedBytesAreRFC8785(t *testing.T) {
	c := claim
	c.RubricVersion = "\"\\/\b\n\x1f\x7f<&é\u2028😀"
	got := string(issue("", c).SignedBytes())
	if want := `"rubric_version":"\"\\/\b\n\u001f` + "\x7f<&é\u2028😀\","; !strings.Contains(got, want) {
		t.Errorf("want %s in %s", want, got)
	}
	if jcs, err := cjson.Canonical(got, cjson.JCS); err != nil || string(jcs) != got {
		t.Errorf("%s is not canonical: %v", got, err)
	}
}

func TestIssueDefaults(t *testing.T) {
	c := score.Claim{RubricVersion: "v1"}
	before := time.Now().Truncate(time.Millisecond)
	a, b := issue(essay, c), issue(essay, c)
	at, err := time.Parse(time.RFC3339, a.Timestamp)
	if a.ID == b.ID || err != nil || at.Before(before) || at.After(time.Now()) {
		t.Errorf("got %+v and %+v", a, b)
	}
	c.Time = time.Date(2025, 1, 1, 0, 30, 0, 0, time.FixedZone("", 3600))
	if got := issue(essay, c).Timestamp; got != "2024-12-31T23:30:00.000Z" {
		t.Errorf("got %s", got)
	}
}

// liar returns signatures that do not hold.
type liar struct{ signer.Signer }

func (liar) Sign(context.Context, []byte) ([]byte, error) {
	return make([]byte, ed25519.SignatureSize), nil
}

func TestIssueRefuses(t *testing.T) {
	for _, c := range []score.Claim{
		{Score: -1, RubricVersion: "v"},
		{Score: 101, RubricVersion: "v"},
		{},
		{RubricVersion: "\xff"},
		{RubricVersion: strings.Repeat("v", 257)},
		{RubricVersion: "v", ID: "7"},
		{RubricVersion: "v", Time: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)},
	} {
		if r, err := score.Issue(t.Context(), key, strings.NewReader(essay), c); err == nil || r != nil {
			t.Errorf("issued %+v", c)
		}
	}
	if _, err := score.Issue(t.Context(), liar{key}, strings.NewReader(essay), claim); !errors.Is(err, signer.ErrWrongSignature) {
		t.Errorf("a wrong signature gave %v", err)
	}
	if _, err := score.Issue(t.Context(), key, iotest.ErrReader(io.ErrClosedPipe), claim); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("unreadable content gave %v", err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestIssueStopsHashing(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := score.Issue(ctx, key, endless{}, claim); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkIssue(b *testing.B) {
	content := strings.Repeat("a", 1<<10)
	b.ReportAllocs()
	for b.Loop() {
		issue(content, score.Claim{Score: 87, RubricVersion: "v1"})
	}
}
