//go:build linux

package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
)

const lmEvalTime = "2025-01-02T03-04-05.000006"

func (s *suite) lmEval() {
	for _, shots := range []int{25, 8, 3, 0} {
		results, samples, lines := s.writeLMEval(shots, 1e9)
		receipt := s.path("lm-eval.receipt.json")
		run(s.sign(s.ours, results, "--out", receipt)...)
		run(s.verify(receipt, "--log", results, "--require-recomputed")...)
		check(os.Remove(receipt))
		c := race(5, s.sign(s.ours, results), []string{"openssl", "sha256", samples})

		what := fmt.Sprintf("`sign` 1 GB of lm-eval's samples, %d-shot (%.1f kB a line), against `openssl sha256`", shots, 1e6/float64(lines))
		s.relative(what, c[0], c[1], 2)
		s.memory(c[0], 192)
	}
}

// writeLMEval writes a result whose lines are laid out as lm-evaluation-harness writes GSM8K's, and are as long.
func (s *suite) writeLMEval(shots, size int) (results, samples string, lines int) {
	const line = `{"doc_id": %d, "doc": {"question": "%s", "answer": "%s"}, "target": "%[3]s", ` +
		`"arguments": {"gen_args_0": {"arg_0": "%sQuestion: %[2]s\nAnswer:", "arg_1": {"until": ["Question:", "</s>", "<|im_end|>"], "do_sample": false, "temperature": 0.0}}}, ` +
		`"resps": [["%[5]s"]], "filtered_resps": ["%[1]d"], "filter": "none", "metrics": ["exact_match"], ` +
		`"doc_hash": "%[6]s", "prompt_hash": "%[6]s", "target_hash": "%[6]s", "exact_match": %d.0}` + "\n"
	const result = `{"results": {"sums": {"exact_match,none": %v}}, "versions": {"sums": 1.0}, "date": 1735787045.5,
		"configs": {"sums": {"metric_list": [{"metric": "exact_match", "aggregation": "mean"}]}},
		"n-samples": {"sums": {"original": %d, "effective": %[2]d}}, "task_hashes": {"sums": "%x"},
		"config": {"model": "dummy", "model_args": "pretrained=toy/model"}}`

	results, samples = s.path("results_"+lmEvalTime+".json"), s.path("samples_sums_"+lmEvalTime+".jsonl")
	file := must(os.Create(samples))
	w, taskHash, random := bufio.NewWriter(file), sha256.New(), rand.New(rand.NewPCG(1, 2))
	question, answer := func() string { return prose(random, 1, 235) }, func() string { return prose(random, 4, 70) }
	correct := 0
	for written := 0; written < size; lines++ {
		var examples strings.Builder
		for range shots {
			examples.WriteString("Question: " + question() + `\nAnswer: ` + answer() + `\n\n`)
		}
		hash, score := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, lines))), random.IntN(2)
		written += must(fmt.Fprintf(w, line, lines, question(), answer(), examples.String(), answer(), hash, score))
		must(io.WriteString(taskHash, hash+hash+hash))
		correct += score
	}
	check(w.Flush())
	check(file.Close())
	check(os.WriteFile(results, fmt.Appendf(nil, result, float64(correct)/float64(lines), lines, taskHash.Sum(nil)), 0o644))
	return results, samples, lines
}

// prose returns some lines of about that length, escaped for JSON.
func prose(random *rand.Rand, lines, length int) string {
	words := []string{"apples", "each", "day", "she", "sells", "16", "the", "of", "and", "makes", "how", "many", "at", "market", "$2", "total"}
	var text strings.Builder
	for i := range lines {
		if i > 0 {
			text.WriteString(`\n`)
		}
		for start := text.Len(); text.Len()-start < length; {
			text.WriteString(words[random.IntN(len(words))] + " ")
		}
	}
	return text.String()
}
