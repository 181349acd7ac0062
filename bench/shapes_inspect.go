//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// Of repeated members the last counts, so what is filled in at the end of an object overrides the rest.
const (
	inspectHeader = `{"version":2,"status":"success","eval":{"eval_id":"E","run_id":"R","task_id":"T",` +
		`"created":"2025-01-02T03:04:05Z","task":"sums","model":"m","dataset":{"sample_ids":[1$IDS]},"config":{},` +
		`"scorers":[{"name":"match","metrics":[{"name":"inspect_ai/accuracy"}]}]$EVAL},"results":{"scores":[` +
		`{"name":"match","scorer":"match","metrics":{"accuracy":{"name":"accuracy","value":1}}}$SCORES]$RESULTS}$TOP}`
	inspectSample = `{"id":1,"epoch":1,"input":"2+2?","target":"4","messages":[],"scores":{"match":{"value":"C"$GRADE}}$SAMPLE}`
	smallSample   = `{"id":#,"epoch":1,"input":"What is # + 1?","scores":{"match":{"value":"C"}}}`
)

// An inspectLog can be written in either format.
type inspectLog struct {
	header                string
	samples               []string
	summaries, reductions string   // lists without their brackets; the first is only in an archive
	others                []string // pairs of names and contents, only in an archive
}

func (l inspectLog) writeDocument(dir string) string {
	document := strings.TrimSuffix(l.header, "}") + `,"samples":[` + strings.Join(l.samples, ",") + `],"reductions":[` + l.reductions + `]}`
	return writeFiles(dir, "log.json", document)
}

func (l inspectLog) writeArchive(dir string) string {
	members := append([]string{"header.json", l.header, "reductions.json", "[" + l.reductions + "]"}, l.others...)
	if l.summaries != "" {
		members = append(members, "summaries.json", "["+l.summaries+"]")
	}
	for i, sample := range l.samples {
		id, epoch := i+1, 1
		_, _ = fmt.Sscanf(sample[:min(len(sample), 40)], `{"id":%d,"epoch":%d`, &id, &epoch) // Any other sample goes by its place.
		members = append(members, fmt.Sprintf("samples/%d_epoch_%d.json", id, epoch), sample)
	}
	return writeArchive(filepath.Join(dir, "log.eval"), members...)
}

// writers write a log in each format into a folder, and return its path.
var writers = map[string]func(inspectLog, string) string{"eval": inspectLog.writeArchive, "json": inspectLog.writeDocument}

// with returns a log of one sample, with something filled in.
func with(pairs ...string) inspectLog {
	return inspectLog{header: fillIn(inspectHeader, pairs...), samples: []string{fillIn(inspectSample, pairs...)}}
}

// withSamples returns a log of count numbered samples.
func withSamples(sample string, count int) inspectLog {
	l := inspectLog{header: fillIn(inspectHeader)}
	for n := 1; n <= count; n++ {
		l.samples = append(l.samples, strings.ReplaceAll(sample, "#", strconv.Itoa(n)))
	}
	return l
}

// inEverySample returns a log that is full of samples with that member.
func inEverySample(member string) inspectLog {
	sample := `{"id":#,"epoch":1,` + member + `}`
	return withSamples(sample, full/(len(sample)+6))
}

func (l inspectLog) withReductions(list string) inspectLog {
	l.reductions = list
	return l
}

// wholeLog returns a log of small samples with all that Inspect lists about them.
func wholeLog(sample string, count int) inspectLog {
	l := withSamples(sample, count)
	l.header = fillIn(inspectHeader, "$IDS", strings.TrimPrefix(numbered("#", count), "1"),
		"$RESULTS", fmt.Sprintf(`,"total_samples":%d,"completed_samples":%[1]d`, count))
	l.summaries = numbered(smallSample, count)
	l.reductions = `{"scorer":"match","samples":[` + numbered(`{"sample_id":#,"value":1.0}`, count) + `]}`
	return l
}

func message(content string) string { return `,"messages":[{"role":"user","content":` + content + `}]` }

func toolCall(arguments string) string {
	return `"messages":[{"content":[],"tool_calls":[{"arguments":` + arguments + `}]}]`
}

// inspectShapes returns the shapes in the format "eval" or "json".
func inspectShapes(format string) (shapes []shape) {
	write := writers[format]
	add := func(name string, log func() inspectLog) {
		shapes = append(shapes, shape{name: name, write: func(dir string) string { return write(log(), dir) }})
	}
	honest := func(name string, log func() inspectLog) {
		add(name, log)
		shapes[len(shapes)-1].isHonest = true
	}

	honest("one image", func() inspectLog { return with("$SAMPLE", message(`[{"type":"image","image":`+long("iVBO")+`}]`)) })
	honest("one image as an attachment", func() inspectLog {
		return with("$SAMPLE", message(`[{"type":"image","image":"attachment://a"}]`)+`,"attachments":{"a":`+long("iVBO")+`}`)
	})
	honest("one input with escapes", func() inspectLog { return with("$SAMPLE", `,"input":[{"content":`+long(`caf\u00e9 `)+`}]`) })
	honest("events", func() inspectLog { return with("$SAMPLE", `,"events":[`+nested("["+many("{}")+"]")+`]`) })
	honest("metadata in the header", func() inspectLog { return with("$EVAL", `,"metadata":{"a":`+long(`a \"b\" `)+`}`) })
	honest("a million sample ids", func() inspectLog { return with("$IDS", ","+numbered(`"question-#"`, 1e6)) })

	add("sample ids", func() inspectLog { return with("$IDS", ","+many("0")) })
	add("long sample ids", func() inspectLog { return with("$IDS", ","+many(`"`+strings.Repeat("x", 90)+`#"`)) })
	add("the task's name", func() inspectLog { return with("$EVAL", `,"task":`+long("x")) })
	add("the task's arguments", func() inspectLog { return with("$EVAL", `,"task_args":`+nested(long("x"))) })
	add("plan steps", func() inspectLog { return with("$TOP", `,"plan":{"steps":[`+many("{}")+`]}`) })
	add("fewer plan steps", func() inspectLog { return with("$TOP", `,"plan":{"steps":[`+numbered("{}", 900_000)+`]}`) })
	add("repeated keys in the header", func() inspectLog { return with("$TOP", ","+many(`"plan":{}`)) })
	add("repeated keys in the eval", func() inspectLog { return with("$EVAL", ","+many(`"":0`)) })
	add("scores in the results", func() inspectLog { return with("$SCORES", ","+many(`{"name":"#","scorer":""}`)) })
	add("metrics", func() inspectLog {
		return with("$SCORES", `,{"name":"a","scorer":"a","metrics":{`+many(`"#":{"name":"","value":1}`)+`}}`)
	})
	add("metrics of a score with a long name", func() inspectLog {
		return with("$SCORES", `,{"name":"`+strings.Repeat("x", 4000)+`","scorer":"a","metrics":{`+numbered(`"#":{"name":"","value":1}`, 90_000)+`}}`)
	})

	add("score history", func() inspectLog { return with("$GRADE", `,"history":[`+many("{}")+`]`) })
	add("score history in every sample", func() inspectLog {
		return inEverySample(`"scores":{"match":{"value":1,"history":[` + numbered("0", 1000) + `]}}`)
	})
	add("a score's value", func() inspectLog { return with("$GRADE", `,"value":`+long("x")) })
	add("scorers in every sample", func() inspectLog { return inEverySample(`"scores":{` + numbered(`"#":{}`, 1000) + `}`) })
	add("repeated keys in a sample", func() inspectLog { return with("$SAMPLE", ","+many(`"id":1`)) })
	add("repeated keys in every sample", func() inspectLog { return inEverySample(numbered(`"":0`, 900)) })
	add("messages", func() inspectLog { return with("$SAMPLE", `,"messages":[`+many("{}")+`]`) })
	add("messages in every sample", func() inspectLog { return inEverySample(`"messages":[` + numbered(`{"content":""}`, 1000) + `]`) })
	add("choices of output", func() inspectLog { return with("$SAMPLE", `,"output":{"choices":[`+many("0")+`]}`) })
	add("nested arguments", func() inspectLog { return with("$SAMPLE", ","+toolCall(nested(long("x")))) })
	add("nested arguments with a reference", func() inspectLog {
		arguments := `{"a":"attachment://a","b":` + nested(long("x")) + `}`
		return with("$SAMPLE", ","+toolCall(arguments)+`,"target":"`+strings.Repeat("x", 100_000)+`"`)
	})
	add("keys out of order in every sample", func() inspectLog { return inEverySample(toolCall(`{` + numbered(`"#":0`, 100_000) + `}`)) })
	add("shuffled keys in every sample", func() inspectLog {
		return inEverySample(toolCall(`{` + strings.Join(shuffled(strings.Split(numbered(`"#":0`, 100_000), ",")), ",") + `}`))
	})
	add("floats that are slow to read", func() inspectLog { return inEverySample(toolCall(`[` + numbered(`5e-324`, 1000) + `]`)) })
	add("attachments", func() inspectLog {
		return with("$SAMPLE", message(`"attachment://a"`)+`,"attachments":{`+many(`"a":""`)+`}`)
	})
	add("references to attachments", func() inspectLog {
		return inEverySample(`"messages":[` + numbered(`{"content":"attachment://a"}`, 100) + `],"attachments":{"a":"` + strings.Repeat("x", 10_000) + `"}`)
	})

	honest("as many samples as there may be", func() inspectLog { return wholeLog(smallSample, 219_000) })
	honest("as many, in no order", func() inspectLog {
		l := wholeLog(smallSample, 219_000)
		shuffled(l.samples)
		return l
	})
	add("reduced dictionaries", func() inspectLog {
		value := `{` + numbered(`"#":0`, 1000) + `}`
		l := withSamples(`{"id":#,"epoch":1,"scores":{"match":{"value":$VALUE}}}`, 1900)
		for i := range l.samples {
			l.samples[i] = strings.Replace(l.samples[i], "$VALUE", value, 1)
		}
		return l.withReductions(`{"scorer":"match","samples":[` + strings.ReplaceAll(numbered(`{"sample_id":#,"value":$VALUE}`, 1900), "$VALUE", value) + `]}`)
	})
	add("empty samples", func() inspectLog { return inEverySample(`"":0`).within(format) })
	add("epochs", func() inspectLog {
		epochs := withSamples(`{"id":1,"epoch":#,"scores":{"match":{"value":-#000}}}`, 200_000)
		return epochs.withReductions(numbered(`{"scorer":"match","samples":[{"sample_id":1,"value":-100000500}]}`, 190_000))
	})
	add("reductions", func() inspectLog { return with().withReductions(many("{}")) })
	add("entries of a reduction", func() inspectLog { return with().withReductions(`{"samples":[` + many(`{}`) + `]}`) })
	add("a reduced value", func() inspectLog {
		return with().withReductions(`{"scorer":"match","samples":[{"sample_id":1,"value":[` + many("0") + `]}]}`)
	})
	if format == "json" {
		return shapes
	}

	add("summaries", func() inspectLog {
		l := with()
		l.summaries = many(`{"id":#,"epoch":1}`)
		return l
	})
	add("empty members", func() inspectLog {
		l := with()
		for n := range full / 90 {
			l.others = append(l.others, strconv.FormatInt(int64(n), 36), "")
		}
		return l
	})
	return shapes
}

// within drops samples until an archive of them, with its directory, is no larger than they are together.
func (l inspectLog) within(format string) inspectLog {
	const perMember = 175
	if format == "eval" {
		l.samples = l.samples[:min(len(l.samples), full/perMember)]
	}
	return l
}
