package backends

import (
	"context"
	"crypto/ed25519"
	"sync"
)

// A Fault is a way for a stub to answer a request for a signature.
type Fault int

// The faults that both stubs have, then those of [Google] alone.
const (
	None Fault = iota
	Deny
	Throttle
	Unavailable
	Hang
	WrongSignature
	EmptyReply

	DamageRequest  // the message changes on its way to the service
	DamageReply    // the signature changes on its way back
	IgnoreChecksum // the request's checksum is lost
	WrongName      // the reply is for another key
)

// Faults scripts a stub's answers to requests for signatures.
type Faults struct {
	mu    sync.Mutex
	fault Fault
	left  int
	calls int
}

// Fail makes the next n requests fail, and starts the count of calls again.
func (f *Faults) Fail(fault Fault, n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault, f.left, f.calls = fault, n, 0
}

// Calls returns the number of requests for signatures.
func (f *Faults) Calls() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls
}

// next returns this request's fault, and does the hanging.
func (f *Faults) next(ctx context.Context) Fault {
	f.mu.Lock()
	f.calls++
	fault := None
	if f.left > 0 {
		fault = f.fault
		f.left--
	}
	f.mu.Unlock()
	if fault == Hang {
		<-ctx.Done()
	}
	return fault
}

func (f Fault) sign(private ed25519.PrivateKey, message []byte) []byte {
	if f == WrongSignature {
		message = []byte("another message")
	}
	return ed25519.Sign(private, message)
}
