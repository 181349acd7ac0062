package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/verifier"
)

// A printer writes verdict lines to standard output.
type printer struct {
	*bufio.Writer
	colored bool
}

func newPrinter() printer {
	colored := term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return printer{bufio.NewWriterSize(os.Stdout, 64<<10), colored}
}

// verdict writes "NAME: VERDICT — reason". Errors are reported by Flush.
func (p printer) verdict(name string, v verifier.Verdict, why string) {
	word := string(v)
	if p.colored {
		color := cmp.Or(map[verifier.Verdict]string{verifier.Valid: "32", verifier.Invalid: "31"}[v], "33")
		word = "\x1b[1;" + color + "m" + word + "\x1b[0m"
	}
	_, _ = p.WriteString(text.Printable(name) + ": " + word + " — " + text.Printable(why) + "\n")
}

func printReport(report *verifier.Report, sample *provedSample) error {
	p := newPrinter()
	for i := range report.Receipts {
		f := &report.Receipts[i]
		p.verdict(f.Name, f.Verdict, describeFinding(f))
	}
	for _, l := range report.Logs {
		p.verdict(l.Name, l.Verdict, l.Err.Error())
	}
	for _, path := range report.Unfinished {
		fmt.Fprintf(p, "%s: not checked — the log is unfinished\n", text.Printable(path))
	}
	for _, c := range report.Chains {
		p.verdict(strings.TrimSpace("chain "+text.Short(c.ID)), c.Verdict, describeChain(c))
	}
	p.sample(sample)
	return p.Flush()
}

func describeFinding(f *verifier.Finding) string {
	var parts []string
	switch {
	case f.Err != nil:
		parts = []string{f.Err.Error(), trustHint(f.Err)}
	case f.Verdict == verifier.Intact:
		parts = []string{"it matches its own key; who holds that key was not checked"}
	default:
		parts = []string{"signed by " + f.Key.ID}
	}
	if f.Covers != nil {
		covered := fmt.Sprintf("matches %s in its %s", f.Log, strings.Join(f.Covers, ", "))
		if !slices.Contains(f.Covers, "samples") {
			covered += " (the receipt does not cover the samples)"
		}
		parts = append(parts, covered)
	}
	if f.Err == nil {
		parts = append(parts, describeAnchors(f.Result)...)
		if f.Standalone {
			parts = append(parts, "standalone")
		}
	}
	return strings.Join(slices.DeleteFunc(append(parts, f.Note), func(s string) bool { return s == "" }), "; ")
}

func describeAnchors(res verifier.Result) (parts []string) {
	if !res.ExistedBy.IsZero() {
		parts = append(parts, "existed by "+res.ExistedBy.UTC().Format(time.RFC3339))
	}
	for _, a := range res.Anchors {
		if a.Checked {
			parts = append(parts, fmt.Sprintf("%s anchor checked (%s)", a.Type, a.Source))
		} else {
			parts = append(parts, fmt.Sprintf("%q anchor not checked, so it proves nothing", a.Type))
		}
	}
	return parts
}

func describeChain(c verifier.Chain) string {
	why := "its end is confirmed"
	if c.Err != nil {
		why = c.Err.Error()
	} else if !c.Confirmed {
		why = "it ends in a run receipt; later receipts and other runs are not excluded"
	}
	if c.Length == 0 {
		return why
	}
	return fmt.Sprintf("%s; length %d, head %s", why, c.Length, c.Head)
}
