package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// A progress is a bar on standard error, if that is a terminal.
type progress struct {
	label string
	total int
	shown bool

	mu    sync.Mutex
	done  int
	drawn time.Time
}

func newProgress(label string, total int) *progress {
	shown := total > 1 && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
	p := &progress{label: label, total: total, shown: shown}
	p.add(0)
	return p
}

func (p *progress) add(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done += n; p.shown && time.Since(p.drawn) > 100*time.Millisecond {
		const width = 24
		fmt.Fprintf(os.Stderr, "\r%s [%-*s] %d/%d", p.label, width, strings.Repeat("=", width*p.done/p.total), p.done, p.total)
		p.drawn = time.Now()
	}
}

func (p *progress) erase() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
