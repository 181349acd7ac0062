package score

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/inspect-receipts/receipt/internal/text"
)

const (
	// Bodies under smallBody never wait, so slow uploads cannot hold up ordinary requests.
	smallBody   = 64 << 10
	largeBodies = 4
	// queueTime is how long a request waits for a slot.
	queueTime = 30 * time.Second
)

// slots ration something costly.
type slots chan struct{}

func (s slots) take(ctx context.Context) *reply {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
	case <-time.After(queueTime):
	}
	return refusal(http.StatusServiceUnavailable, "busy", "the service is busy; try again")
}

func (s slots) release() { <-s }

// readRationed reads a body, and takes a slot if it turns out to be large.
func readRationed(r *http.Request, s slots) (body string, release func(), refused *reply) {
	release = func() {}
	if r.ContentLength > MaxSize {
		return "", release, tooLarge()
	}
	var start bytes.Buffer
	start.Grow(int(min(r.ContentLength, smallBody)) + bytes.MinRead)
	if n, err := start.ReadFrom(io.LimitReader(r.Body, smallBody)); err != nil {
		return "", release, unread(err)
	} else if n < smallBody {
		return start.String(), release, nil
	}
	if refused = s.take(r.Context()); refused != nil {
		return "", release, refused
	}
	body, refused = readBody(r, start.Bytes())
	return body, s.release, refused
}

// readBody reads a body whose start has been read already.
func readBody(r *http.Request, start []byte) (string, *reply) {
	if r.ContentLength > MaxSize {
		return "", tooLarge()
	}
	body, err := text.ReadAll(io.MultiReader(bytes.NewReader(start), r.Body), MaxSize)
	if _, ok := errors.AsType[*text.TooLargeError](err); ok {
		return "", tooLarge()
	} else if err != nil {
		return "", unread(err)
	}
	return string(body), nil
}

func tooLarge() *reply {
	return refusal(http.StatusRequestEntityTooLarge, "too_large", "the body is "+(&text.TooLargeError{Limit: MaxSize}).Error())
}

func unread(err error) *reply {
	return badRequest(errors.New("the body did not arrive whole")).because(err)
}

func badRequest(err error) *reply { return refusal(http.StatusBadRequest, "bad_request", err.Error()) }
