package score

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/inspect-receipts/receipt/signer"
)

// maxVersion keeps the signed bytes, however they are escaped, within every backend's limit.
const maxVersion = 256

// A Claim is what a receipt says about its content.
type Claim struct {
	Score         int    // from 0 to 100
	RubricVersion string // from 1 to 256 bytes of UTF-8
	// ID is a UUID. It defaults to a random one.
	ID string
	// Time defaults to now. It is written in UTC, to the millisecond.
	Time time.Time
}

// Issue reads content to its end and signs the claim about it.
func Issue(ctx context.Context, s signer.Signer, content io.Reader, c Claim) (*Receipt, error) {
	key, err := signer.Guard(s)
	if err != nil {
		return nil, err
	}
	if c.ID == "" {
		c.ID = uuid.NewString()
	}
	if c.Time.IsZero() {
		c.Time = time.Now()
	}
	r := &Receipt{Score: c.Score, RubricVersion: c.RubricVersion, ID: c.ID, Timestamp: c.Time.UTC().Format("2006-01-02T15:04:05.000Z")}
	switch {
	case !inRange(r.Score):
		return nil, fmt.Errorf("the score must be %s, not %d", scoreRange, r.Score)
	case !uuidShape().MatchString(r.ID):
		return nil, errors.New("the receipt's id must be a UUID")
	case !isTimestamp(r.Timestamp):
		return nil, errors.New("the time must be in the years 0 to 9999")
	}
	if err := checkVersion(r.RubricVersion); err != nil {
		return nil, err
	}
	if r.ContentHash, err = hashContent(ctx, content); err != nil {
		return nil, err
	}
	signature, err := key.Sign(ctx, r.SignedBytes())
	if err != nil {
		return nil, err
	}
	r.Signature = hex.EncodeToString(signature)
	return r, nil
}

func checkVersion(version string) error {
	if version == "" || len(version) > maxVersion || !utf8.ValidString(version) {
		return fmt.Errorf("a rubric version must be from 1 to %d bytes of UTF-8", maxVersion)
	}
	return nil
}

func hashContent(ctx context.Context, content io.Reader) (string, error) {
	h := sha256.New()
	if _, err := io.Copy(untilDone{ctx, h}, content); err != nil {
		return "", fmt.Errorf("reading the content: %w", err)
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// untilDone fails once its context ends. Wrapping the writer, not the reader,
// lets content that is already in memory be hashed without a copy.
type untilDone struct {
	ctx context.Context
	w   io.Writer
}

func (u untilDone) Write(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.w.Write(p)
}
