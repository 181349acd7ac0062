package evallog

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

const (
	// inFlight bounds the bytes of samples in hand. A larger sample is worked on alone.
	inFlight = 16 << 20
	// soloBytes are worked through before goroutines are worth starting.
	soloBytes = 256 << 10
)

// A desk holds the buffers that one goroutine uses again for each sample.
type desk struct {
	leafWriter
	packed, plain []byte
}

type job struct {
	seq  int
	size int64
	do   func(d *desk, seq int) error
}

// A crew does jobs on every core, and keeps the error of the earliest that failed.
type crew struct {
	jobs    chan job
	room    *semaphore.Weighted
	workers sync.WaitGroup
	own     desk
	count   int
	bytes   int64

	failed atomic.Bool
	mu     sync.Mutex
	err    error
	errSeq int
}

// start hands over a job that needs size bytes. After a failure it does nothing.
func (c *crew) start(size int64, do func(d *desk, seq int) error) {
	if c.failed.Load() {
		return
	}
	j := job{c.count, min(size, inFlight), do}
	if c.count, c.bytes = c.count+1, c.bytes+size; c.bytes <= soloBytes {
		c.run(&c.own, j)
		return
	}
	if c.jobs == nil {
		c.jobs, c.room = make(chan job, 256), semaphore.NewWeighted(inFlight)
		for range min(runtime.GOMAXPROCS(0), 16) {
			c.workers.Go(c.work)
		}
	}
	_ = c.room.Acquire(context.Background(), j.size) // jobs end on their own, and their reads can be cancelled
	c.jobs <- j
}

func (c *crew) work() {
	var d desk
	for j := range c.jobs {
		if c.run(&d, j); j.size > inFlight/8 {
			d = desk{} // or each desk would come to keep room for the largest sample
		}
		c.room.Release(j.size)
	}
}

func (c *crew) run(d *desk, j job) {
	if err := j.do(d, j.seq); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.failed.Swap(true) || j.seq < c.errSeq {
			c.err, c.errSeq = err, j.seq
		}
	}
}

// wait must be called once, after the last start.
func (c *crew) wait() error {
	if c.jobs != nil {
		close(c.jobs)
		c.workers.Wait()
	}
	return c.err
}
