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

	"github.com/inspect-receipts/receipt/internal/text"
)

const lmEvalTime = "2025-01-02T03-04-05.000006"

func (s *suite) lmEval() {
	for _, task := range []struct{ shots, metrics int }{{25, 1}, {8, 1}, {3, 1}, {0, 1}, {1, 12}} {
		results, samples, lines := s.writeLMEval(task.shots, task.metrics, 1e9)
		receipt := s.path("lm-eval.receipt.json")
		run(s.sign(s.ours, results, "--out", receipt)...)
		run(s.verify(receipt, "--log", results, "--require-recomputed")...)
		check(os.Remove(receipt))
		c := race(5, s.sign(s.ours, results), []string{"openssl", "sha256", samples})

		what := fmt.Sprintf("`sign` 1 GB of lm-eval's samples, %d-shot (%.1f kB and %s a line), against `openssl sha256`",
			task.shots, 1e6/float64(lines), text.Count(task.metrics, "metric"))
		s.relative(what, c[0], c[1], 2)
		s.memory(c[0], 192)
	}
}

// writeLMEval writes a result whose lines are laid out as lm-evaluation-harness writes GSM8K's, and are as long.
// Any metrics beyond the first are fractions that differ from line to line, as TruthfulQA's do.
func (s *suite) writeLMEval(shots, metrics, size int) (results, samples string, lines int) {
	const line = `{"doc_id": %d, "doc": {"question": "%s", "answer": "%s"}, "target": "%[3]s", ` +
		`"arguments": {"gen_args_0": {"arg_0": "%sQuestion: %[2]s\nAnswer:", "arg_1": {"until": ["Question:", "</s>", "<|im_end|>"], "do_sample": false, "temperature": 0.0}}}, ` +
		`"resps": [["%[5]s"]], "filtered_resps": ["%[1]d"], "filter": "none", "metrics": ["exact_match"%[8]s], ` +
		`"doc_hash": "%[6]s", "prompt_hash": "%[6]s", "target_hash": "%[6]s", "exact_match": %d.0%[9]s}` + "\n"
	const result = `{"results": {"sums": {"exact_match,none": %v%[4]s}}, "versions": {"sums": 1.0}, "date": 1735787045.5,
		"configs": {"sums": {"metric_list": [{"metric": "exact_match", "aggregation": "mean"}%[5]s]}},
		"n-samples": {"sums": {"original": %[2]d, "effective": %[2]d}}, "task_hashes": {"sums": "%x"},
		"config": {"model": "dummy", "model_args": "pretrained=toy/model"}}`

	results, samples = s.path("results_"+lmEvalTime+".json"), s.path("samples_sums_"+lmEvalTime+".jsonl")
	file := must(os.Create(samples))
	w, taskHash, random := bufio.NewWriter(file), sha256.New(), rand.New(rand.NewPCG(1, 2))
	question, answer := func() string { return prose(random, 1, 235) }, func() string { return prose(random, 4, 70) }
	correct, sums := 0, make([]float64, metrics-1)
	// forOthers joins what spell makes of each metric beyond the first.
	forOthers := func(spell func(i int) string) (joined string) {
		for i := range sums {
			joined += ", " + spell(i)
		}
		return joined
	}
	names := forOthers(func(i int) string { return fmt.Sprintf(`"rouge%d"`, i) })
	for written := 0; written < size; lines++ {
		var examples strings.Builder
		for range shots {
			examples.WriteString("Question: " + question() + `\nAnswer: ` + answer() + `\n\n`)
		}
		hash, score := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, lines))), random.IntN(2)
		values := forOthers(func(i int) string {
			value := 100 * random.Float64()
			sums[i] += value
			return fmt.Sprintf(`"rouge%d": %v`, i, value)
		})
		written += must(fmt.Fprintf(w, line, lines, question(), answer(), examples.String(), answer(), hash, score, names, values))
		must(io.WriteString(taskHash, hash+hash+hash))
		correct += score
	}
	check(w.Flush())
	check(file.Close())
	means := forOthers(func(i int) string { return fmt.Sprintf(`"rouge%d,none": %v`, i, sums[i]/float64(lines)) })
	listed := forOthers(func(i int) string { return fmt.Sprintf(`{"metric": "rouge%d", "aggregation": "mean"}`, i) })
	check(os.WriteFile(results, fmt.Appendf(nil, result, float64(correct)/float64(lines), lines, taskHash.Sum(nil), means, listed), 0o644))
	return results, samples, lines
}

// prose returns some lines of about that length, escaped for JSON.
func prose(random *rand.Rand, lines, length int) string {
	words := []string{"apples", "each", "day", "she", "sells", "16", "the", "of", "and", "makes", "how", "many", "at", "market", "$2", "total"}
	var out strings.Builder
	for i := range lines {
		if i > 0 {
			out.WriteString(`\n`)
		}
		for start := out.Len(); out.Len()-start < length; {
			out.WriteString(words[random.IntN(len(words))] + " ")
		}
	}
	return out.String()
}
