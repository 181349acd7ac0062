package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// build compiles the command to a fixed path, where an up-to-date one costs nothing.
var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(Root(), "dist", "test", "inspect-receipts")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/inspect-receipts")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the command: %w\n%s", err, out)
	}
	return path, nil
})

// Binary returns the path of the command, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Environ returns this process's environment without the developer's own INSPECT_ settings, plus extra.
func Environ(extra ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "INSPECT_") }), extra...)
}

// An Outcome is what a process printed, and its exit status.
type Outcome struct {
	Stdout, Stderr string
	Status         int
}

// Run runs the command in dir, with env added to [Environ].
func Run(t testing.TB, dir string, env []string, args ...string) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, Environ(env...), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Want fails the test unless the process had that status and printed each text on either stream.
func (o Outcome) Want(t testing.TB, status int, texts ...string) Outcome {
	t.Helper()
	printed := o.Stdout + o.Stderr
	if o.Status != status || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(printed, s) }) {
		t.Fatalf("want status %d and %q, got status %d:\n%s", status, texts, o.Status, printed)
	}
	return o
}

// Fixture returns the path of a file in the checkout's testdata folder.
func Fixture(path ...string) string {
	return filepath.Join(Root(), "testdata", filepath.Join(path...))
}
