package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/score"
)

const scoreTokenVariable = "INSPECT_RECEIPTS_SCORE_TOKEN"

type scoreServeFlags struct {
	key                         keyFlag
	scorer                      scorerFlags
	opts                        score.Options
	listen, tokenFile           string
	rubricFiles, rubricVersions []string
	quiet                       bool
}

func scoreServeCommand() *cobra.Command {
	var f scoreServeFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Score, sign and verify over HTTP",
		Long: `Serve /v1/score, /v1/verify, /v1/public-key and /v1/rubric until interrupted,
with a JSON log on standard error. Without --scorer, the service only verifies.

The scorer is a shell command. It gets the content on standard input and
RUBRIC_VERSION in its environment, and prints a whole number from 0 to 100 or
{"score": N, "breakdown": ...}.

On any address but loopback, /v1/score needs a bearer token, from --token-file
or ` + scoreTokenVariable + `. Set one behind a proxy too.`,
		Example: `  inspect-receipts score serve --key lab.key --scorer ./judge.py --rubric rubric.md
  inspect-receipts score serve --key lab.key --scorer ./judge.py --scorer-env OPENAI_API_KEY \
      --listen :8080 --token-file token.txt`,
		Args: arguments(0, 0),
		RunE: f.run,
	}
	f.key.register(cmd)
	f.scorer.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "listen on `HOST:PORT`")
	flags.StringVar(&f.tokenFile, "token-file", "", "read the bearer token for /v1/score from `FILE`")
	flags.StringArrayVar(&f.rubricFiles, "rubric", nil, "publish the Markdown `FILE` as the rubric (one for each --rubric-version)")
	flags.StringArrayVar(&f.rubricVersions, "rubric-version", []string{defaultRubricVersion}, "offer the rubric version `V` (repeatable; the first is the default)")
	flags.DurationVar(&f.opts.Timeout, "scorer-timeout", score.DefaultTimeout, "kill a scorer after this `TIME`")
	flags.IntVar(&f.opts.Concurrency, "concurrency", score.DefaultConcurrency, "run up to `N` scorers at once")
	flags.BoolVar(&f.quiet, "quiet", false, "log only the requests that fail")
	return cmd
}

func (f *scoreServeFlags) run(cmd *cobra.Command, _ []string) (err error) {
	if f.opts.Timeout <= 0 || f.opts.Concurrency <= 0 {
		return errors.New("--scorer-timeout and --concurrency must be more than 0")
	}
	if f.opts.Token, err = f.token(); err != nil {
		return err
	}
	if f.opts.Rubrics, err = f.rubrics(); err != nil {
		return err
	}
	if f.opts.Scorer, err = f.scorer.open(cmd.Context()); err != nil {
		return err
	}
	key, err := f.key.open(cmd.Context())
	if err != nil {
		return err
	}
	defer key.Close()
	level := slog.LevelInfo
	if f.quiet {
		level = slog.LevelWarn
	}
	f.opts.Signer, f.opts.Logger = key, slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	handler, err := score.NewHandler(f.opts)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return err
	}
	if err = handler.Serve(cmd.Context(), listener); errors.Is(err, score.ErrTokenNeeded) {
		return fmt.Errorf("%w: give --token-file or set %s", err, scoreTokenVariable)
	}
	return err
}

// token refuses an empty token, which would otherwise turn the check off.
func (f *scoreServeFlags) token() (string, error) {
	source := scoreTokenVariable
	token, given := os.LookupEnv(source)
	if f.tokenFile != "" {
		data, err := text.ReadFile(f.tokenFile, 4<<10)
		if err != nil {
			return "", err
		}
		source, token, given = f.tokenFile, text.Decode(data), true
	}
	if token = strings.TrimSpace(token); given && token == "" {
		return "", fmt.Errorf("%s holds no token", source)
	}
	return token, nil
}

func (f *scoreServeFlags) rubrics() ([]score.Rubric, error) {
	if len(f.rubricFiles) > 0 && len(f.rubricFiles) != len(f.rubricVersions) {
		return nil, errors.New("give one --rubric-version for each --rubric, in the same order")
	}
	rubrics := make([]score.Rubric, len(f.rubricVersions))
	for i, version := range f.rubricVersions {
		rubrics[i].Version = version
	}
	for i, path := range f.rubricFiles {
		data, err := text.ReadFile(path, 1<<20)
		if err != nil {
			return nil, err
		}
		if rubrics[i].Markdown = text.Decode(data); rubrics[i].Markdown == "" || !utf8.ValidString(rubrics[i].Markdown) {
			return nil, fmt.Errorf("%s: a rubric must be text in UTF-8, and not empty", path)
		}
	}
	return rubrics, nil
}
