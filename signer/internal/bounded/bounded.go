// Package bounded puts a time limit on calls that may ignore their context.
package bounded

import (
	"context"
	"fmt"
	"time"
)

// Call returns what f returns, unless ctx ends or the timeout passes first.
//
// A call into C or a crypto.Signer cannot be interrupted, only abandoned. If f
// succeeds after that, its result goes to discard, which may be nil.
func Call[T any](ctx context.Context, timeout time.Duration, f func(context.Context) (T, error), discard func(T) error) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	type result struct {
		value T
		err   error
	}
	done := make(chan result)
	go func() {
		value, err := f(ctx)
		// Clients word the end of a context in their own ways, some of which errors.Is cannot match.
		if ctx.Err() == nil {
			select {
			case done <- result{value, err}:
				return
			case <-ctx.Done():
			}
		}
		if err == nil && discard != nil {
			_ = discard(value)
		}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return none, fmt.Errorf("no answer: %w", ctx.Err())
	}
}
