package bounded

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestLateResultIsDiscarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		discarded := make(chan int)
		got, err := Call(t.Context(), time.Second,
			func(context.Context) (int, error) { time.Sleep(time.Hour); return 7, nil },
			func(n int) error { discarded <- n; return nil })
		if got != 0 || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %d, %v", got, err)
		}
		if n := <-discarded; n != 7 {
			t.Errorf("discarded %d", n)
		}
	})
}
