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
	s.faster("`sign` a small log, against the Python package", c[0], c[1], 40)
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

func (s *suite) large() {
	for _, f := range []struct {
		format        string
		summary, root float64
	}{{"eval", 100, 15}, {"json", 20, 8}} {
		log, receipt, proof := s.largeLog(5000, f.format), s.path("large-"+f.format), s.path("proof-"+f.format)
		run(s.sign(s.ours, log, "--out", receipt)...)
		disclose := []string{s.ours, "disclose", log, "--sample", "4321"}
		check(os.WriteFile(proof, run(disclose...), 0o644))
		c := race(3, s.sign(s.reference, log), s.sign(s.ours, log, "--no-samples"), s.sign(s.ours, log),
			s.sign(s.ours, s.largeLog(50000, f.format)), s.verify(receipt, "--log", log), disclose, s.verify(receipt, "--proof", proof))

		name := fmt.Sprintf("`sign` 5,000 samples as `.%s`", f.format)
		s.faster(name+" with `--no-samples`, against the Python package", c[1], c[0], f.summary)
		s.memory(c[1], 48)
		s.faster(name+" with the sample root, against the Python package, which makes none", c[2], c[0], f.root)
		s.memory(c[2], 96)
		s.relative("…ten times the samples, against that", c[3], c[2], 11)
		s.memory(c[3], 192)
		s.relative("…`verify --log` of the 5,000, against signing them", c[4], c[2], 0)
		s.relative("…`disclose` one, against signing them", c[5], c[2], 0)
		s.relative("…`verify --proof`, against signing them", c[6], c[2], 0)
	}
}
