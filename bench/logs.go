//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func (s *suite) sign(command, log string, flags ...string) []string {
	return append([]string{command, "sign", log, "--key", s.path("lab.key")}, flags...)
}

func (s *suite) verify(args ...string) []string {
	return append([]string{s.ours, "verify", "--trust", s.path("lab.key.pub")}, args...)
}

func (s *suite) smallLog() string {
	return filepath.Join(s.root, "testdata", "logs", "arithmetic.eval")
}

func (s *suite) small() {
	log, receipt, cosign, sig := s.smallLog(), s.path("small.json"), s.tool("bin/cosign"), s.path("small.sig")
	run(s.sign(s.ours, log, "--out", receipt)...)
	run(cosign, "generate-key-pair", "--output-key-prefix", s.path("cosign"))

	// These flags keep cosign off the network.
	c := race(15, s.sign(s.ours, log), s.sign(s.reference, log), []string{
		cosign, "sign-blob", log, "--key", s.path("cosign.key"), "--output-signature", sig,
		"--use-signing-config=false", "--new-bundle-format=false", "--tlog-upload=false",
	})
	s.faster("`sign` a small log, against the Python package", c[0], c[1], 100)
	s.faster("`sign` a small log, against `cosign sign-blob`", c[0], c[2], 2)

	c = race(31, s.verify(receipt, "--log", log), []string{s.reference, "verify", receipt}, []string{
		cosign, "verify-blob", log, "--key", s.path("cosign.pub"), "--signature", sig,
		"--new-bundle-format=false", "--insecure-ignore-tlog",
	})
	s.faster("`verify` one receipt and its log, against the Python package on the receipt alone", c[0], c[1], 2)
	s.faster("`verify` one receipt and its log, against `cosign verify-blob`", c[0], c[2], 2)

	s.row("`conformance run`", "%.2f s", race(5, []string{s.ours, "conformance", "run"})[0].wall.Seconds(), goal{most: 2}, "")
}

// largeLog has Inspect write a log of that many samples, once.
func (s *suite) largeLog(samples int, format string) string {
	path := s.tool(fmt.Sprintf("bench/large-%d.%s", samples, format))
	if _, err := os.Stat(path); err != nil {
		run(s.tool("python/bin/python"), "testdata/make_logs.py", filepath.Dir(path), fmt.Sprint("large:", samples))
	}
	return path
}

// agentLog has Inspect run an agent for that many samples and turns, once.
func (s *suite) agentLog(samples, turns int, format string) string {
	path := s.tool(fmt.Sprintf("bench/agent-%dx%d.%s", samples, turns, format))
	if _, err := os.Stat(path); err != nil {
		run(s.tool("python/bin/python"), "testdata/make_agent_logs.py", filepath.Dir(path), fmt.Sprint(samples), fmt.Sprint(turns))
	}
	return path
}

// longAgentLog has few long samples.
func (s *suite) longAgentLog(format string) string { return s.agentLog(20, 250, format) }

// leastSpeedup is the goal against the Python package for 5,000 samples, by format.
var leastSpeedup = map[string]float64{"eval": 22, "json": 12}

func (s *suite) agents() {
	for _, format := range []string{"eval", "json"} {
		s.beside("20 agent runs of 250 turns", s.longAgentLog(format), 0, 0)
		s.beside("5,000 agent runs of 3 turns", s.agentLog(5000, 3, format), leastSpeedup[format], 0)
	}
}

// beside times signing every byte of a log beside the floor and the peers. It returns the receipt.
func (s *suite) beside(what, log string, speedup, mostOfFloor float64) (receipt string) {
	receipt = s.path(filepath.Base(log) + ".signed")
	run(s.sign(s.ours, log, "--out", receipt)...)
	c := race(21, s.sign(s.ours, log), []string{s.path("floor"), log}, s.verify(receipt, "--log", log))
	// The peers take seconds, next to which the noise is small, so they run once.
	peers := race(1, s.sign(s.reference, log), []string{s.tool("proofbundle/bin/python"), "bench/with_proofbundle.py", log})

	size := float64(must(os.Stat(log)).Size()) / 1e6
	s.row(fmt.Sprintf("**`sign` %s, %.0f MB as `%s`**", what, size, filepath.Ext(log)), "%.2f s", c[0].wall.Seconds(), goal{}, c[0].String())
	s.memory(c[0], 128)
	s.relative("…against the floor", c[0], c[1], mostOfFloor)
	s.faster("…against the Python package, which signs the summary", c[0], peers[0], speedup)
	s.faster("…against proofbundle, which signs one metric", c[0], peers[1], 0)
	s.relative("…`verify --log`, against signing", c[2], c[0], 1.3)
	s.memory(c[2], 128)
	return receipt
}

func (s *suite) large() {
	for _, format := range []string{"eval", "json"} {
		log, proof := s.largeLog(5000, format), s.path("proof-"+format)
		mostOfFloor := map[string]float64{"eval": 1.5}[format]
		receipt := s.beside("5,000 questions", log, leastSpeedup[format], mostOfFloor)
		disclose := []string{s.ours, "disclose", log, "--sample", "4321"}
		check(os.WriteFile(proof, run(disclose...), 0o644))
		c := race(3, s.sign(s.ours, log), s.sign(s.ours, log, "--no-samples"), disclose, s.verify(receipt, "--proof", proof),
			s.sign(s.ours, s.largeLog(50000, format)))
		s.relative("…`sign --no-samples`, against signing", c[1], c[0], 0)
		s.relative("…`disclose` one sample, against signing", c[2], c[0], 0)
		s.relative("…`verify --proof`, against signing", c[3], c[0], 0)
		s.relative("…`sign` ten times the samples, against signing", c[4], c[0], 11)
		s.memory(c[4], 128)
	}
}
