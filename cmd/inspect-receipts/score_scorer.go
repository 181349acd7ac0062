package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/score"
)

// scorerFlags are the flags that say how content is scored.
type scorerFlags struct {
	command string
	env     []string
	stderr  bool
}

func (f *scorerFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.command, "scorer", "", "score with the shell command `CMD`")
	flags.StringArrayVar(&f.env, "scorer-env", nil, "pass the variable `NAME` to the scorer, which gets only basics such as PATH (repeatable)")
	flags.BoolVar(&f.stderr, "scorer-stderr", false, "show the scorer's standard error, which may quote the content")
}

// open returns the scorer, or nil if none was named.
func (f *scorerFlags) open(ctx context.Context) (score.Scorer, error) {
	if f.command == "" {
		return nil, nil
	}
	env, err := f.environ()
	if err != nil {
		return nil, err
	}
	command := score.Command{Path: "/bin/sh", Args: []string{"-c", f.command}, Env: env}
	if runtime.GOOS == "windows" {
		command.Path, command.Args[0] = "cmd", "/C"
	}
	if f.stderr {
		command.Stderr = os.Stderr
	}
	abort := secondInterrupt(ctx)
	return score.ScorerFunc(func(ctx context.Context, content []byte, rubric score.Rubric) (score.Assessment, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(abort, cancel)()
		return command.Score(ctx, content, rubric)
	}), nil
}

// environ lists what to keep, not what to drop, because an HSM's or a cloud's secret can have any name.
func (f *scorerFlags) environ() (env []string, err error) {
	for _, name := range f.env {
		if strings.Contains(name, "=") {
			return nil, errors.New("--scorer-env takes a variable's name, without a value")
		} else if strings.HasPrefix(strings.ToUpper(name), "INSPECT_RECEIPTS_") {
			return nil, fmt.Errorf("--scorer-env %s: the service's own settings are never passed to a scorer", name)
		} else if _, ok := os.LookupEnv(name); !ok {
			return nil, fmt.Errorf("--scorer-env %s: no such variable is set", name)
		}
	}
	basics := strings.Fields("PATH HOME USER LANG LC_ALL LC_CTYPE TZ TMPDIR SYSTEMROOT COMSPEC PATHEXT USERPROFILE TEMP TMP")
	for _, name := range slices.Concat(basics, f.env) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env, nil
}

// secondInterrupt returns a context that ends on a signal after the one that ended
// ctx. Exiting at once, as other commands do, would leave the scorers running.
func secondInterrupt(ctx context.Context) context.Context {
	abort, cancel := context.WithCancel(context.WithoutCancel(ctx))
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		<-signals
		cancel()
		signal.Stop(signals)
	}()
	return abort
}
