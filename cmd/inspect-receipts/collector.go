package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// By default, Go collects a small heap very often and lets a large one double. The command wants the
// opposite, so after each collection it sets a limit a fifth above what is in use, or leastRoom if that is more. The limit also
// makes the runtime hand freed pages back before it takes new ones, which matters for large samples.
const (
	leastLimit   = 88 << 20
	leastRoom    = 24 << 20 // for garbage
	manyPointers = 80 << 20 // in bytes of the objects that hold them
	overhead     = 8 << 20  // the runtime's own tables
)

// expectedHeap is a size that a command knows it will reach. Nothing is gained by collecting to stay below that.
var expectedHeap atomic.Int64

func init() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		followHeap(struct{}{})
		debug.SetGCPercent(800) // The first collection then waits for 32 MiB, which most commands never reach.
	}
}

// followHeap sets the limit, and has itself called again after the next collection.
func followHeap(struct{}) {
	debug.SetGCPercent(300)
	live := readMetric("/gc/heap/live:bytes") + readMetric("/memory/classes/heap/stacks:bytes")
	// A collection takes time for each pointer, so a heap with very many of them is collected less often.
	pointerRoom := max(readMetric("/gc/scan/heap:bytes")-manyPointers, 0) / 2
	debug.SetMemoryLimit(max(leastLimit, expectedHeap.Load(), live+max(live/5, leastRoom)+overhead+pointerRoom))
	runtime.AddCleanup(new(*int), followHeap, struct{}{})
}

func readMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
