//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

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
	const rounds = 9
	paths, document := s.issue("bulk", "", 10000), run(s.ours, "did", issuerDID, "--key", s.path("lab.key"))
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = w.Write(document)
	}))
	defer server.Close()

	c := race(rounds, s.verify(paths...), append([]string{s.reference, "verify"}, paths...),
		append([]string{s.ours, "verify", "--did-web", server.URL + "/did.json"}, paths...))
	s.faster("`verify` 10,000 receipts, against the Python package", c[0], c[1], 3.5)
	s.relative("…with `--did-web`, against a pinned key", c[2], c[0], 1.1)
	s.row("…requests that it makes", "%.0f", float64(requests.Load())/rounds, goal{most: 1}, "")
}

func (s *suite) chains() {
	s.issue("short", "ledger:bench", 10000)
	s.issue("long", "ledger:bench", 100000)
	c := race(3, s.verify(s.path("long"), "--count", "100000"), s.verify(s.path("short"), "--count", "10000"))
	s.relative("`verify` a chain of 100,000, against one of 10,000", c[0], c[1], 11)
	s.memory(c[0], 200)

	// A hundred runs of ten tasks. Each round signs into a new store.
	template := must(os.ReadFile(filepath.Join(s.root, "testdata", "logs", "arithmetic.json")))
	ids := must(evallog.ReadAt(context.Background(), bytes.NewReader(template), int64(len(template)), evallog.Options{}))
	check(os.Mkdir(s.path("logs"), 0o755))
	for i := range 1000 {
		data := bytes.ReplaceAll(template, []byte(ids.EvalID), fmt.Appendf(nil, "e%021d", i))
		data = bytes.ReplaceAll(data, []byte(ids.RunID), fmt.Appendf(nil, "r%021d", i/10))
		check(os.WriteFile(s.path(fmt.Sprintf("logs/%04d.json", i)), data, 0o644))
	}
	var first, again, python []time.Duration
	for round := range 5 {
		sign := s.sign(s.ours, s.path("logs"), "--store", s.path(fmt.Sprint("store", round)))
		c = race(1, sign, sign, s.sign(s.reference, s.smallLog()))
		first, again, python = append(first, c[0].wall), append(again, c[1].wall), append(python, c[2].wall)
	}
	s.relative("`sign DIR` of 1,000 small logs, against one `sign` by the Python package", cost{wall: median(first)}, cost{wall: median(python)}, 3)
	s.relative("…run again with nothing new, against the same", cost{wall: median(again)}, cost{wall: median(python)}, 0)
	s.relative("…`verify DIR --log DIR`, against the same", race(3, s.verify(s.path("store0"), "--log", s.path("logs")))[0], cost{wall: median(python)}, 0)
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
