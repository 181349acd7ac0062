package main

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/reason"
	"github.com/inspect-receipts/receipt/verifier"
)

// These types are the output of verify --json, which docs/cli.md describes.

type reportJSON struct {
	Verdict    verifier.Verdict `json:"verdict"`
	Receipts   []receiptJSON    `json:"receipts"`
	Chains     []chainJSON      `json:"chains"`
	Logs       []outcomeJSON    `json:"logs"`
	Unfinished []string         `json:"unfinished,omitempty"`
	Sample     *provedSample    `json:"sample,omitempty"`
}

type outcomeJSON struct {
	Path    string           `json:"path,omitempty"`
	Verdict verifier.Verdict `json:"verdict"`
	Reason  reason.Code      `json:"reason,omitempty"`
	Message string           `json:"message"`
}

type receiptJSON struct {
	outcomeJSON
	Kind       receipt.Kind `json:"kind,omitempty"`
	ContentID  string       `json:"content_id,omitempty"`
	KeyID      string       `json:"key_id,omitempty"`
	PublicKey  string       `json:"public_key,omitempty"`
	Standalone bool         `json:"standalone,omitempty"`
	Log        string       `json:"log,omitempty"`
	Covers     []string     `json:"covers,omitempty"`
	ExistedBy  time.Time    `json:"existed_by,omitzero"`
	Anchors    []anchorJSON `json:"anchors,omitempty"`
}

type anchorJSON struct {
	Type    string    `json:"type"`
	Checked bool      `json:"checked"`
	Source  string    `json:"source,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

type chainJSON struct {
	outcomeJSON
	ID        string `json:"id,omitempty"`
	Length    int    `json:"length"`
	Head      string `json:"head,omitempty"`
	Confirmed bool   `json:"confirmed"`
}

func receiptOutcome(f *verifier.Finding) receiptJSON {
	r := receiptJSON{
		outcomeJSON: outcomeJSON{f.Name, f.Verdict, reason.Of(f.Err), describeFinding(f)},
		Kind:        f.Kind, ContentID: f.ContentID, KeyID: f.Key.ID, PublicKey: hex.EncodeToString(f.Key.Public),
		Standalone: f.Standalone, Log: f.Log, Covers: f.Covers, ExistedBy: f.ExistedBy.UTC(),
	}
	for _, a := range f.Anchors {
		r.Anchors = append(r.Anchors, anchorJSON{a.Type, a.Checked, a.Source, a.Time.UTC()})
	}
	return r
}

func printReportJSON(report *verifier.Report, sample *provedSample) error {
	out := reportJSON{
		Verdict: report.Verdict(), Receipts: []receiptJSON{}, Chains: []chainJSON{}, Logs: []outcomeJSON{},
		Unfinished: report.Unfinished, Sample: sample,
	}
	for _, c := range report.Chains {
		out.Chains = append(out.Chains, chainJSON{outcomeJSON{"", c.Verdict, reason.Of(c.Err), describeChain(c)}, c.ID, c.Length, c.Head, c.Confirmed})
	}
	for _, l := range report.Logs {
		out.Logs = append(out.Logs, outcomeJSON{l.Name, l.Verdict, reason.Of(l.Err), l.Err.Error()})
	}
	frame, err := marshal(out)
	if err != nil {
		return err
	}

	// The receipts go into their list, which is the first, one at a time: there may be a great many.
	p := newPrinter()
	before, after, _ := bytes.Cut(frame, []byte("[]"))
	_, _ = p.Write(before)
	for i, separator := 0, "["; i < len(report.Receipts); i, separator = i+1, "," {
		item, err := marshal(receiptOutcome(&report.Receipts[i]))
		if err != nil {
			return err
		}
		fmt.Fprintf(p, "%s\n    %s", separator, bytes.ReplaceAll(bytes.TrimSpace(item), []byte("\n"), []byte("\n    ")))
	}
	fmt.Fprintf(p, "\n  ]%s", after)
	return p.Flush()
}

// marshal writes v indented and in plain ASCII, so that it is safe on a terminal.
func marshal(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	return cjson.Indent(cjson.Value(data), math.MaxInt), err
}

func printJSON(v any) error {
	data, err := marshal(v)
	if err == nil {
		_, err = os.Stdout.Write(data)
	}
	return err
}
