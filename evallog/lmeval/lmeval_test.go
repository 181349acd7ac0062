package lmeval_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/inspect-receipts/receipt/contents"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/evallog/internal/harness/harnesstest"
	"github.com/inspect-receipts/receipt/evallog/lmeval"
	"github.com/inspect-receipts/receipt/internal/rig"
	"github.com/inspect-receipts/receipt/internal/rig/harnesses"
	"github.com/inspect-receipts/receipt/internal/rig/secrets"
	"github.com/inspect-receipts/receipt/reason"
)

type files = harnesses.Files

const (
	results = "results*.json"
	say     = "samples_toy_say_*"
	pick    = "samples_toy_pick_2*"

	allMeans = "toy_group acc,none; toy_pick acc,none; toy_pick acc_stderr,none; toy_pick_few acc,none; toy_pick_few acc_stderr,none; " +
		"toy_say exact_match,first-letter; toy_say exact_match,whole; toy_say exact_match_stderr,first-letter; toy_say exact_match_stderr,whole"
)

func read(t *testing.T, f files) *evallog.Log {
	t.Helper()
	return harnesstest.Read(t, lmeval.Reader, f.FS(), f.Name(results))
}

func saved(t *testing.T) files { return harnesses.Saved(t, "lm-eval") }

func timeOf(f files) string {
	return strings.TrimSuffix(strings.TrimPrefix(f.Name(results), "results_"), ".json")
}

func replaceAll(f files, pattern, expr, replacement string) {
	f[f.Name(pattern)] = regexp.MustCompile(expr).ReplaceAllString(f[f.Name(pattern)], replacement)
}

func TestTheHarnessItself(t *testing.T) {
	for _, logSamples := range []bool{true, false} {
		t.Run(fmt.Sprint("samples ", logSamples), func(t *testing.T) {
			t.Parallel()
			f := harnesses.Load(t, harnesses.LMEval(t, logSamples))
			log := read(t, f)
			rig.Check(t, log.Problem)
			checkNumbers(t, log, f[f.Name(results)])
			held, recomputed := 0, ""
			if logSamples {
				held, recomputed = 11, allMeans
			}
			if log.Contents.Samples != held || harnesstest.Recomputed(log) != recomputed {
				t.Errorf("%d samples give %s", log.Contents.Samples, harnesstest.Recomputed(log))
			}
			if log.Model != "toy" || log.Task != "toy_group, toy_say" || log.Source.Version != "0.4.13" || log.Results.TotalSamples != 11 {
				t.Errorf("%+v", log.EvalLog)
			}
			refusals := harnesstest.Refusals(t, lmeval.Reader, f.FS(), f.Name(results))
			if len(refusals) != 1 || !strings.Contains(refusals[0], `results.json holds a credential at "/configs/toy_pick/metadata/api_key"`) {
				t.Errorf("%q", refusals)
			}
		})
	}
}

// checkNumbers holds the summary against another reader's view of the results.
func checkNumbers(t *testing.T, log *evallog.Log, file string) {
	t.Helper()
	var stored struct{ Results map[string]map[string]any }
	file = strings.NewReplacer(": Infinity", `: "Infinity"`, ": NaN", `: "NaN"`).Replace(file)
	rig.Check(t, json.Unmarshal([]byte(file), &stored))
	want, got := map[string]any{}, map[string]any{}
	for task, metrics := range stored.Results {
		for key, value := range metrics {
			if _, ok := value.(float64); ok && key != "sample_len" || value == "Infinity" || value == "NaN" {
				want[task+" "+key] = value
			}
		}
	}
	for _, score := range log.Results.Scores {
		for key, value := range score.Metrics {
			got[score.Name+" "+key] = value.Float64()
			if value.IsString() {
				got[score.Name+" "+key] = value.String()
			}
		}
	}
	if len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("the summary has %v, and the file %v", got, want)
	}
}

func TestPublishedResults(t *testing.T) {
	corpus := os.DirFS(rig.Corpus(t, "lm-eval"))
	names, _ := fs.Glob(corpus, "*/*.json")
	if len(names) < 6 {
		t.Fatalf("only %q", names)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			log := harnesstest.Read(t, lmeval.Reader, corpus, name)
			file, _ := fs.ReadFile(corpus, name)
			checkNumbers(t, log, string(file))
			if refusals := harnesstest.Refusals(t, lmeval.Reader, corpus, name); refusals != nil {
				t.Errorf("%q", refusals)
			}
			isCutShort := strings.HasPrefix(name, "evaleval")
			if (log.Problem != nil) != isCutShort || isCutShort && reason.Of(log.Problem) != reason.LogIncomplete {
				t.Errorf("its problem is %v", log.Problem)
			}
			for _, m := range log.Metrics {
				if log.Contents.Samples > 0 && !isCutShort && !m.Recomputed {
					t.Errorf("%s: %s", m.Label(), m.Why)
				}
			}
		})
	}
}

func TestChanges(t *testing.T) {
	edit := func(pattern, old, replacement string) func(files) {
		return func(f files) { f.Edit(pattern, old, replacement) }
	}
	lines := func(change func([]string) []string) func(files) { return func(f files) { f.EditLines(say, change) } }
	harnesstest.CheckChanges(t, lmeval.Reader, saved(t), results, map[string]harnesstest.Change{
		"a response":      {Edit: edit(say, `[["lol"]]`, `[["2"]]`)},
		"a question":      {Edit: edit(pick, "What is", "What was")},
		"a setting":       {Edit: edit(results, `"num_fewshot": 0`, `"num_fewshot": 5`)},
		"the model":       {Edit: func(f files) { replaceAll(f, results, "models/toy", "models/other") }},
		"a group's score": {Edit: edit(results, `"acc,none": 0.6,`, `"acc,none": 0.9,`)},
		"a line's score":  {Edit: edit(say, `"exact_match": 0.0`, `"exact_match": 1.0`), Problem: reason.ResultsMismatch},
		"a mean":          {Edit: edit(results, `"acc,none": 0.5`, `"acc,none": 1.0`), Problem: reason.ResultsMismatch},
		"a standard error": {
			Edit: edit(results, `"acc_stderr,none": 0.5`, `"acc_stderr,none": 0.1`), Problem: reason.ResultsMismatch},
		"a line dropped":  {Edit: lines(func(l []string) []string { return l[:5] }), Problem: reason.LogIncomplete},
		"a line repeated": {Edit: lines(func(l []string) []string { return append(l, l[0]) }), Problem: reason.ResultsMismatch},
		"a line replaced by another": {
			Edit: lines(func(l []string) []string { return append(l[:5], l[4]) }), Problem: reason.ResultsMismatch},
		"lines swapped": {
			Edit: lines(func(l []string) []string { l[0], l[1] = l[1], l[0]; return l }), Problem: reason.ResultsMismatch},
		"a file dropped": {Edit: func(f files) { f.Remove(pick) }, Problem: reason.LogIncomplete},
		"a file dropped, and its count": {
			Edit: func(f files) { f.Remove(pick); f.Edit(results, `"effective": 3`, `"effective": 0`) }, Problem: reason.LogIncomplete},
		"all files dropped": {Edit: func(f files) { f.Remove(say); f.Remove(pick); f.Remove("samples_*") }},
		"an empty file":     {Edit: func(f files) { f["samples_toy_group_"+timeOf(f)+".jsonl"] = "" }},
		"another time":      {Edit: func(f files) { f.Rename(results, "results_2020-01-01T00-00-00.json") }},

		"a file for another task": {Edit: func(f files) { f["samples_x_"+timeOf(f)+".jsonl"] = "" }, Refusal: "do not list its task"},
		"renamed":                 {Edit: func(f files) { f.Rename(results, "results.json") }, Refusal: "seems to have been renamed"},
		"a line cut short":        {Edit: lines(func(l []string) []string { return append(l[:5], l[5][:99]) }), Refusal: "line 6: the JSON ends early"},
		"a line with no id":       {Edit: edit(say, `"doc_id": 1,`, ``), Refusal: "line 2: doc_id is missing"},
		"a repeated score":        {Edit: edit(say, `"doc_id": 0,`, `"doc_id": 0, "exact_match": 0.0,`), Refusal: "repeats a member"},
		"cut short":               {Edit: func(f files) { f[f.Name(results)] = f[f.Name(results)][:3000] }, Refusal: "the JSON ends early"},
		"no results":              {Edit: edit(results, `"results"`, `"x"`), Refusal: "results is missing"},
		"results twice":           {Edit: edit(results, `"groups"`, `"results"`), Refusal: `"results" is repeated`},
		"a later release":         {Edit: edit(results, `"0.4.13"`, `"0.5.0"`), Refusal: "0.5.0 is a version that this release does not know"},
	})
}

func TestSpellings(t *testing.T) { harnesstest.CheckSpellings(t, lmeval.Reader, saved(t), results) }

func TestAGroupIsRecomputedOnlyAsTheMeanOfAllItsLines(t *testing.T) {
	f := saved(t)
	f.Edit(results, `"acc,none": 0.6,`, `"acc,none": 0.5833333333333333,`) // The tasks' unweighted mean.
	log := read(t, f)
	rig.Check(t, log.Problem)
	var headlines []string
	for _, m := range log.Metrics {
		if m.Headline {
			headlines = append(headlines, fmt.Sprint(m.Label(), " ", m.Recomputed))
		}
	}
	want := []string{"toy_group acc,none false", "toy_say bleu,first-letter false", "toy_say bleu,whole false",
		"toy_say exact_match,first-letter true", "toy_say exact_match,whole true"}
	if !slices.Equal(headlines, want) {
		t.Errorf("%q", headlines)
	}
}

// Older releases are imitated by taking out of today's files what they did not write.
func TestOtherLayouts(t *testing.T) {
	withoutFilters := func(f files) {
		for name := range f {
			replaceAll(f, name, `"filter": "[\w-]+", "metrics": \[.*?\], `, "")
		}
	}
	asList := func(lines string) string {
		return "[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",\n") + "]"
	}
	tasks := []string{"toy_pick_few", "toy_pick", "toy_say"}
	for name, change := range map[string]func(files){
		"a stem of the user's": func(f files) { f.Rename(results, "results of 2020-01-01T00-00-00_"+timeOf(f)+".json") },
		"0.4.3":                withoutFilters,
		"samples named .json":  func(f files) { f.Rename(say, strings.TrimSuffix(f.Name(say), "l")) },
		"0.4.2": func(f files) {
			withoutFilters(f)
			replaceAll(f, results, `(?s)"model_args": \{.*?\}`, `"model_args": "pretrained=org/toy"`)
			f.Edit(results, `"n-samples"`, `"x"`)
			f.Edit(results, `"task_hashes"`, `"y"`)
			for _, task := range tasks {
				name := f.Name("samples_" + task + "_*")
				f["pretrained__org__toy_"+task+".jsonl"] = asList(f[name])
				f.Remove(name)
			}
			f.Rename(results, "results.json")
		},
		"saved by a program, with its samples": func(f files) {
			var lists []string
			for _, task := range tasks {
				name := f.Name("samples_" + task + "_*")
				lists = append(lists, fmt.Sprintf("%q: %s", task, asList(f[name])))
				f.Remove(name)
			}
			f.Edit(results, "{", `{"samples": {`+strings.Join(lists, ",")+"},")
			replaceAll(f, results, `"api_key": "\w+"`, `"x": 1`)
			if header := harnesstest.CheckParts(t, lmeval.Reader, f.FS(), f.Name(results))["results.json"]; len(header) == 0 || strings.Contains(string(header), "What is") {
				t.Errorf("the header is %s", header)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := saved(t)
			change(f)
			log := read(t, f)
			if log.Problem != nil || log.Contents.Samples != 11 || harnesstest.Recomputed(log) != allMeans {
				t.Errorf("%v: %d samples give %s", log.Problem, log.Contents.Samples, harnesstest.Recomputed(log))
			}
		})
	}
}

func TestValuesThatAreNoNumbers(t *testing.T) {
	f := saved(t)
	f.Edit(say, `"exact_match": 1.0`, `"exact_match": "True"`) // as NumPy's booleans are written
	f.Edit(say, `"resps"`, `"gold": 73, "resps"`)
	f.Edit(results, `"bleu,whole": 0.0`, `"bleu,whole": NaN`)
	f.Edit(results, `"bleu_stderr,whole": 0.0`, `"bleu_stderr,whole": "N/A"`)
	f.Edit(results, `"bleu,first-letter": 0.0`, `"bleu,first-letter": "0.25"`)
	log := read(t, f)
	metrics := log.Results.Scores[3].Metrics
	_, hasStderr := metrics["bleu_stderr,whole"]
	if log.Problem != nil || strings.Contains(harnesstest.Recomputed(log), "toy_say") || hasStderr ||
		metrics["bleu,whole"].String() != "NaN" || metrics["bleu,first-letter"].Float64() != 0.25 {
		t.Errorf("%v: %v", log.Problem, metrics)
	}
	harnesstest.EachPart(t, lmeval.Reader, f.FS(), f.Name(results), func(p contents.Part) {
		if p.Sample != nil && strings.Contains(string(p.Sample.Scores), "gold") {
			t.Errorf("a member that is no metric is in the leaf %s", p.Sample.Scores)
		}
	})
}

// The reader reuses its buffers, so this result is many times their size, and only its first line has two of the metrics.
func TestALongResultIsReadAsAShortOneIs(t *testing.T) {
	const count = 20_000
	var lines []string
	taskHash := sha256.New()
	for n := range count {
		hash, metrics := fmt.Sprintf("%064d", n), fmt.Sprintf(`"acc": %d`, n%2)
		if n == 0 {
			metrics += `, "acc_norm": 0.25, "exact_match": "True"`
		}
		lines = append(lines, fmt.Sprintf(`{"doc_id": %d, "filter": "none", %s, "doc": "%s", "doc_hash": "%s"}`, n, metrics, strings.Repeat("x", 1000+n%7), hash))
		taskHash.Write([]byte(hash))
	}
	header := fmt.Sprintf(`"results": {"sums": {"acc,none": 0.5, "acc_norm,none": 0.25, "exact_match,none": 1.0}, "all": {"acc_norm,none": 0.25}},
		"group_subtasks": {"all": ["sums"]}, "versions": {}, "date": 1735787045.5, "task_hashes": {"sums": "%x"}, "config": {"model": "dummy"},
		"configs": {"sums": {"metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}, {"metric": "exact_match"}]}}`, taskHash.Sum(nil))
	const stamp = "2025-01-02T03-04-05.000006"
	for name, f := range map[string]files{
		"in lines":       {"results_" + stamp + ".json": "{" + header + "}", "samples_sums_" + stamp + ".jsonl": strings.Join(lines, "\n")},
		"in the results": {"results.json": `{"samples": {"sums": [` + strings.Join(lines, ",") + "]}, " + header + "}"},
	} {
		log, err := evallog.ReadFS(t.Context(), f.FS(), f.Name(results), evallog.Options{})
		rig.Check(t, err)
		const want = "all acc_norm,none; sums acc,none; sums acc_norm,none"
		if log.Problem != nil || log.Contents.Samples != count || harnesstest.Recomputed(log) != want {
			t.Errorf("%s: %v: %d samples give %s", name, log.Problem, log.Contents.Samples, harnesstest.Recomputed(log))
		}
		if declared := slices.IndexFunc(log.Metrics, func(m contents.Outcome) bool { return m.Key == "exact_match" }); declared >= 0 {
			t.Errorf("%s: a metric that is no number is declared as %+v", name, log.Metrics[declared])
		}
	}
}

func TestALineMayListMetricsThatItLacks(t *testing.T) {
	f := saved(t)
	f.Edit(say, `"metrics": [`, `"metrics": [`+strings.Repeat(`"absent", `, 20_000))
	if log := read(t, f); log.Problem != nil || harnesstest.Recomputed(log) != allMeans {
		t.Errorf("%v: the samples give %s", log.Problem, harnesstest.Recomputed(log))
	}
}

func TestALeafCannotMisstateItsLine(t *testing.T) {
	const line = `{"doc_id": 7, "filter": "none", "metrics": ["acc"], "acc": 0.0}`
	for scores, isTrue := range map[string]bool{
		`{"g,none": {"acc": 0.0}, "t,none": {"acc": 0.0}}`: true,
		`{"g,none": {"acc": 1.0}, "t,none": {"acc": 0.0}}`: false,
		`{"g,none": {"acc": 0.0}}`:                         false,
		`{"t,other": {"acc": 0.0}}`:                        false,
		`{"t,none": {}}`:                                   false,
		`{}`:                                               false,
	} {
		leaf := contents.Sample{Epoch: 1, Scores: []byte(scores)}
		rig.Check(t, leaf.ID.UnmarshalJSON([]byte(`"t/7"`)))
		sample, err := lmeval.Reader.ReadSample(strings.NewReader(line), leaf)
		if err != nil || leaf.Equal(sample) != isTrue {
			t.Errorf("%s was read as %s: %v", scores, sample.Scores, err)
		}
	}
}

func TestGenerationSettingsWithACredential(t *testing.T) {
	f := saved(t)
	f.Edit(say, `"until": [`, `"extra_headers": {"X-Team": "`+secrets.Marker+`"}, "until": [`)
	f.Edit(pick, "What is", "api_key=abc, says the question")
	refusals := harnesstest.Refusals(t, lmeval.Reader, f.FS(), f.Name(results))
	if len(refusals) != 2 || !strings.Contains(refusals[0], `"/arguments/gen_args_0/arg_1/extra_headers/X-Team"`) {
		t.Errorf("%q", refusals)
	}
}

func oldResult(arguments string, accuracy float64) files {
	return files{"results.json": fmt.Sprintf(`{"results": {"sums": {"acc": %v}}, "versions": {"sums": 0}, "config": {"model": "hf", "model_args": %q}}`, accuracy, arguments)}
}

func TestTheIDOfAResultWithNoDate(t *testing.T) {
	id := func(arguments string, accuracy float64) string { return read(t, oldResult(arguments, accuracy)).EvalID }
	first := id("pretrained=a/b,revision=1,token=x,url=https://u:x@h", 0.5)
	if id("pretrained=a/b,revision=1,token=y,url=https://u:y@h", 0.9) != first {
		t.Error("the id depends on a score or a credential")
	}
	if id("pretrained=a/b,revision=2", 0.5) == first {
		t.Error("two checkpoints have one id")
	}
}

func TestNoLocationShowsASecret(t *testing.T) {
	source := secrets.New(1)
	for range 100 {
		for _, place := range []string{source.Path(), source.URL()} {
			quoted, _ := json.Marshal(place)
			read(t, files{"results.json": fmt.Sprintf(`{"results": {%s: {"acc": 1}}, "versions": {}, "config": {"model_args": {"pretrained": %[1]s}}}`, quoted)})
		}
	}
}

func TestAStreamLacksItsSamples(t *testing.T) {
	f := saved(t)
	_, err := evallog.ReadStream(t.Context(), strings.NewReader(f[f.Name(results)]), evallog.Options{})
	if err == nil || !strings.Contains(err.Error(), "must be read from its folder") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	seed := harnesses.Saved(f, "lm-eval")
	f.Add(seed[seed.Name(results)], seed[seed.Name(say)])
	f.Add(`{"results": {"toy_say": {"a,b": 1}, "g": {"a,b": 1}}, "versions": {}, "config": {}, "group_subtasks": {"g": ["g", "toy_say"]}}`, `{"doc_id": 0, "a": 1}`)
	f.Fuzz(func(t *testing.T, result, samples string) {
		const name = "results_2020-01-01T00-00-00.json"
		fsys := files{name: result, "samples_toy_say_2020-01-01T00-00-00.jsonl": samples}.FS()
		log, err := evallog.ReadFS(t.Context(), fsys, name, evallog.Options{})
		if err == nil && log.Format == lmeval.Format && harnesstest.Refusals(t, lmeval.Reader, fsys, name) == nil {
			harnesstest.CheckParts(t, lmeval.Reader, fsys, name)
		}
	})
}
