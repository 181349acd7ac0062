package main

import (
	"os/signal"
	"syscall"
)

// dieOnInterrupt is for a command with nothing to finish or undo. One that reads a
// pipe needs it: Ctrl-C also ends the pipe's writer, and the end of input that
// follows must not be taken for the end of the content.
func dieOnInterrupt() {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		if signal.Reset(sig); !signal.Ignored(sig) {
			leaveToKernel(sig)
		}
	}
}
