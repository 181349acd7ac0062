// Llmjudge is a scoring service on loopback whose scores come from a language
// model behind an OpenAI-compatible endpoint.
//
//	OPENAI_API_KEY=... go run ./examples/llmjudge -key lab.key -rubric rubric.md \
//		-url https://api.openai.com/v1 -model MODEL
//
// It has been tested against a loopback stub, not a real provider.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/inspect-receipts/receipt/score"
	"github.com/inspect-receipts/receipt/signer/file"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	judge := Judge{APIKey: os.Getenv("OPENAI_API_KEY")}
	flag.StringVar(&judge.BaseURL, "url", "", "the endpoint's base `URL`, before /chat/completions")
	flag.StringVar(&judge.Model, "model", "", "the `name` of the model")
	seedFile := flag.String("key", "", "the seed `file` to sign with")
	rubricFile := flag.String("rubric", "", "the rubric, a Markdown `file`")
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to listen on")
	if flag.Parse(); judge.BaseURL == "" || judge.Model == "" || *seedFile == "" || *rubricFile == "" {
		return errors.New("give -url, -model, -key and -rubric")
	}

	key, err := file.Open(*seedFile)
	if err != nil {
		return err
	}
	rubric, err := os.ReadFile(*rubricFile)
	if err != nil {
		return err
	}
	handler, err := score.NewHandler(score.Options{
		Signer: key,
		Scorer: judge,
		// With this version, each receipt pins the rubric's text and the model that applied it.
		Rubrics: []score.Rubric{{Version: fmt.Sprintf("%s/sha256:%x", judge.Model, sha256.Sum256(rubric)), Markdown: string(rubric)}},
		Token:   os.Getenv("INSPECT_RECEIPTS_SCORE_TOKEN"),
		Logger:  slog.Default(),
	})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return handler.Serve(ctx, listener)
}
