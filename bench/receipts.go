//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/signer/file"
)

const issuerDID = "did:web:lab.example"

// issue writes distinct receipts for the small log to a new folder, as a chain
// if one is named, and returns their paths.
func (s *suite) issue(dir, chain string, count int) (paths []string) {
	ctx, link := context.Background(), receipt.Link{Chain: chain}
	issuer := must(receipt.NewIssuer(must(file.Open(s.path("lab.key"))), receipt.Options{DID: issuerDID}))
	small := must(evallog.Read(ctx, s.smallLog(), evallog.Options{}))
	check(os.Mkdir(s.path(dir), 0o755))
	for i := range count {
		small.EvalID = fmt.Sprintf("%022d", i)
		r := must(issuer.Task(ctx, &small.EvalLog, link))
		if chain != "" {
			link = r.Next()
		}
		paths = append(paths, filepath.Join(s.path(dir), r.FileName()))
		check(os.WriteFile(paths[i], r.Bytes(), 0o644))
	}
	return paths
}

func (s *suite) bulk() {
	const rounds = 11
	paths, document := s.issue("bulk", "", 10000), run(s.ours, "did", issuerDID, "--key", s.path("lab.key"))
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = w.Write(document)
	}))
	defer server.Close()

	c := race(rounds, s.verify(paths...), append([]string{s.reference, "verify"}, paths...),
		append([]string{s.ours, "verify", "--did-web", server.URL + "/did.json"}, paths...))
	s.faster("`verify` 10,000 receipts, against the Python package", c[0], c[1], 4)
	s.relative("…with `--did-web`, against a pinned key", c[2], c[0], 1.1)
	s.row("…requests that it makes", "%.0f", float64(requests.Load())/rounds, goal{most: 1}, "")
}

func (s *suite) chains() {
	s.issue("short", "ledger:bench", 10000)
	s.issue("long", "ledger:bench", 100000)
	c := race(3, s.verify(s.path("long"), "--count", "100000"), s.verify(s.path("short"), "--count", "10000"))
	s.relative("`verify` a chain of 100,000, against one of 10,000", c[0], c[1], 11)
	s.memory(c[0], 200)
}

func (s *suite) hook() {
	var added struct {
		Milliseconds *float64 `json:"added_ms"`
	}
	out := run(s.tool("python/bin/python"), "bench/hook.py")
	if check(json.Unmarshal(out, &added)); added.Milliseconds == nil {
		log.Panicf("bench/hook.py printed %s", out)
	}
	s.row("Hook: time added to a small task", "%.0f ms", *added.Milliseconds, goal{most: 50}, string(out))
}
