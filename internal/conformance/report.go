package conformance

import (
	"bufio"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/inspect-receipts/receipt/internal/text"
)

// An Outcome is how one vector went.
type Outcome string

// Only Failed fails a run.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Known   Outcome = "known"   // it failed, as listed
	Skipped Outcome = "skipped" // its group was not run
)

// A Result is the outcome for one vector.
type Result struct {
	Name         string   `json:"name"`
	Requirements []string `json:"requirements"`
	Outcome      Outcome  `json:"outcome"`
	Detail       string   `json:"detail,omitempty"`
}

// A Report is the outcome of a run.
type Report struct {
	Implementation string   `json:"implementation"`
	Reasons        bool     `json:"reasons"`            // whether reason codes were compared
	Problems       []string `json:"problems,omitempty"` // failures that belong to no vector
	Results        []Result `json:"results,omitempty"`
}

func (r *Report) problem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
}

// OK reports whether the implementation conforms.
func (r *Report) OK() bool {
	return len(r.Problems) == 0 && !slices.ContainsFunc(r.Results, func(r Result) bool { return r.Outcome == Failed })
}

// A tally is the results of one group.
type tally struct {
	group   string
	results []Result
	count   map[Outcome]int
}

func (r *Report) tallies() (groups []*tally) {
	for _, result := range r.Results {
		group, _, _ := strings.Cut(result.Name, "/")
		if len(groups) == 0 || groups[len(groups)-1].group != group {
			groups = append(groups, &tally{group: group, count: map[Outcome]int{}})
		}
		t := groups[len(groups)-1]
		t.results = append(t.results, result)
		t.count[result.Outcome]++
	}
	return groups
}

// WriteTable writes each failure, then a row for each group, for a person.
func (r *Report) WriteTable(w io.Writer) error {
	out := bufio.NewWriter(w)
	line := func(format string, args ...any) { fmt.Fprintln(out, text.Printable(fmt.Sprintf(format, args...))) }
	for _, result := range r.Results {
		if result.Outcome == Failed {
			line("FAIL %s (%s): %s", result.Name, strings.Join(result.Requirements, ", "), result.Detail)
		}
	}
	for _, problem := range r.Problems {
		line("FAIL %s", problem)
	}
	const row = "%-16s %7v %7v %7v %7v"
	total := map[Outcome]int{}
	for i, t := range r.tallies() {
		if i == 0 {
			line(row, "GROUP", "PASSED", "FAILED", "KNOWN", "SKIPPED")
		}
		line(row, t.group, t.count[Passed], t.count[Failed], t.count[Known], t.count[Skipped])
		for outcome, n := range t.count {
			total[outcome] += n
		}
	}
	status, compared := "FAIL", ""
	if r.OK() {
		status = "PASS"
	}
	if !r.Reasons && total[Passed] > 0 {
		compared = "; reason codes were not compared"
	}
	line("%s %s: %d passed, %d failed, %d known failures, %d skipped%s", status, cmp.Or(r.Implementation, "the implementation"),
		total[Passed], total[Failed], total[Known], total[Skipped], compared)
	return out.Flush()
}

// WriteJSON writes the report as one object, with the member ok added.
func (r *Report) WriteJSON(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetIndent("", "  ")
	return e.Encode(struct {
		OK bool `json:"ok"`
		*Report
	}{r.OK(), r.printable()})
}

// printable escapes what an adapter wrote, since a report in any format may reach a terminal.
func (r *Report) printable() *Report {
	p := &Report{text.Printable(r.Implementation), r.Reasons, slices.Clone(r.Problems), slices.Clone(r.Results)}
	for i := range p.Problems {
		p.Problems[i] = text.Printable(p.Problems[i])
	}
	for i := range p.Results {
		p.Results[i].Detail = text.Printable(p.Results[i].Detail)
	}
	return p
}

// WriteJUnit writes a test suite for each group. Known failures count as
// skipped, and problems are the failed cases of a suite named "run".
func (r *Report) WriteJUnit(w io.Writer) error {
	type note struct {
		Message string `xml:"message,attr"`
	}
	type testCase struct {
		Name    string `xml:"name,attr"`
		Class   string `xml:"classname,attr"`
		Failure *note  `xml:"failure"`
		Skipped *note  `xml:"skipped"`
	}
	type suite struct {
		Name     string     `xml:"name,attr"`
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Skipped  int        `xml:"skipped,attr"`
		Cases    []testCase `xml:"testcase"`
	}
	r = r.printable()
	for i, problem := range r.Problems {
		r.Results = append(r.Results, Result{Name: fmt.Sprintf("run/problem-%d", i+1), Outcome: Failed, Detail: problem})
	}
	doc := struct {
		XMLName xml.Name `xml:"testsuites"`
		Name    string   `xml:"name,attr"`
		Suites  []suite  `xml:"testsuite"`
	}{Name: r.Implementation}
	for _, t := range r.tallies() {
		s := suite{Name: t.group, Tests: len(t.results), Failures: t.count[Failed], Skipped: t.count[Known] + t.count[Skipped]}
		for _, result := range t.results {
			c := testCase{Name: result.Name, Class: t.group}
			switch result.Outcome {
			case Failed:
				c.Failure = &note{result.Detail}
			case Known:
				c.Skipped = &note{"known failure: " + result.Detail}
			case Skipped:
				c.Skipped = &note{"the group was not run"}
			}
			s.Cases = append(s.Cases, c)
		}
		doc.Suites = append(doc.Suites, s)
	}
	data, err := xml.MarshalIndent(doc, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	}
	return err
}
