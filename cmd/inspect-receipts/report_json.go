package main

import (
	"encoding/hex"
	"encoding/json"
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

func printReportJSON(report *verifier.Report, sample *provedSample) error {
	out := reportJSON{Verdict: report.Verdict(), Chains: []chainJSON{}, Logs: []outcomeJSON{}, Unfinished: report.Unfinished, Sample: sample}
	for i := range report.Receipts {
		f := &report.Receipts[i]
		r := receiptJSON{
			outcomeJSON: outcomeJSON{f.Name, f.Verdict, reason.Of(f.Err), describeFinding(f)},
			Kind:        f.Kind, ContentID: f.ContentID, KeyID: f.Key.ID, PublicKey: hex.EncodeToString(f.Key.Public),
			Standalone: f.Standalone, Log: f.Log, Covers: f.Covers, ExistedBy: f.ExistedBy.UTC(),
		}
		for _, a := range f.Anchors {
			r.Anchors = append(r.Anchors, anchorJSON{a.Type, a.Checked, a.Source, a.Time.UTC()})
		}
		out.Receipts = append(out.Receipts, r)
	}
	for _, c := range report.Chains {
		out.Chains = append(out.Chains, chainJSON{outcomeJSON{"", c.Verdict, reason.Of(c.Err), describeChain(c)}, c.ID, c.Length, c.Head, c.Confirmed})
	}
	for _, l := range report.Logs {
		out.Logs = append(out.Logs, outcomeJSON{l.Name, l.Verdict, reason.Of(l.Err), l.Err.Error()})
	}
	return printJSON(out)
}

// printJSON writes v indented and in plain ASCII, so that it is safe on a terminal.
func printJSON(v any) error {
	data, err := json.Marshal(v)
	if err == nil {
		_, err = os.Stdout.Write(cjson.Indent(cjson.Value(data), math.MaxInt))
	}
	return err
}
