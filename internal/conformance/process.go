package conformance

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/inspect-receipts/receipt/internal/text"
)

const (
	maxLine   = 16 << 20
	maxStderr = 300
	// exitGrace is how long an adapter has to exit once it has no more to say or to read.
	exitGrace = time.Second
)

var errTimeout = errors.New("no reply in time")

// An Adapter is an [Implementation] in another process, which is started again
// after any fault. It serves one caller, who must close it.
type Adapter struct {
	Command string        // a line for the shell
	Timeout time.Duration // for the greeting, and for each reply

	cmd    *exec.Cmd // nil unless it is running
	kill   context.CancelFunc
	stdin  io.WriteCloser
	lines  *bufio.Scanner
	stderr tail
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxStderr):]
	return len(p), nil
}

// Greet starts the process and reads its greeting.
func (a *Adapter) Greet(ctx context.Context) (g Greeting, err error) {
	if err = a.start(ctx); err == nil {
		err = a.exchange(ctx, nil, &g)
	}
	return g, err
}

func (a *Adapter) start(ctx context.Context) (err error) {
	ctx, a.kill = context.WithCancel(ctx)
	cmd := shell(ctx, a.Command)
	a.stderr, cmd.Stderr, cmd.WaitDelay = nil, &a.stderr, exitGrace
	if a.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	a.lines = bufio.NewScanner(stdout)
	a.lines.Buffer(nil, maxLine)
	if err = cmd.Start(); err == nil {
		a.cmd = cmd
	}
	return err
}

// Ask sends one request and reads the reply.
func (a *Adapter) Ask(ctx context.Context, request *Request) (reply Reply, err error) {
	line, err := json.Marshal(request)
	if err == nil && a.cmd == nil {
		_, err = a.Greet(ctx)
	}
	if err == nil {
		err = a.exchange(ctx, append(line, '\n'), &reply)
	}
	return reply, err
}

// exchange writes a request, if any, and decodes the next line. After an error the process is gone.
func (a *Adapter) exchange(ctx context.Context, request []byte, into any) error {
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	done, stdin, lines := make(chan error, 1), a.stdin, a.lines
	go func() {
		_, _ = stdin.Write(request) // if the process is gone, the read says so
		if lines.Scan() {
			done <- nil
		} else {
			done <- cmp.Or(lines.Err(), io.EOF)
		}
	}()

	var err error
	select {
	case <-ctx.Done():
		err = fmt.Errorf("%w: waited %v", errTimeout, a.Timeout)
	case err = <-done:
	}
	if err == nil {
		line := strings.TrimPrefix(strings.TrimSpace(lines.Text()), "\uFEFF")
		if !strings.HasPrefix(line, "{") || json.Unmarshal([]byte(line), into) != nil {
			err = fmt.Errorf("it printed a line that is not the JSON object expected: %q", text.Short(line))
		}
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		err = fmt.Errorf("it ended without a reply (%s)", a.stop(exitGrace))
	default:
		a.stop(0)
	}
	if last := strings.TrimSpace(string(a.stderr)); last != "" {
		err = fmt.Errorf("%w; standard error ends: %s", err, last)
	}
	return err
}

// stop closes the process's input, kills it if it outlasts grace, and says how it ended.
func (a *Adapter) stop(grace time.Duration) string {
	cmd := a.cmd
	a.cmd = nil
	_ = a.stdin.Close()
	defer a.kill()
	defer time.AfterFunc(grace, a.kill).Stop()
	_ = cmd.Wait()   // the state below says it all
	_ = cmd.Cancel() // for whatever it left running
	return cmd.ProcessState.String()
}

// Close ends the process.
func (a *Adapter) Close() {
	if a.cmd != nil {
		a.stop(exitGrace)
	}
}
