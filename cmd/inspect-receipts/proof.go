package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/verifier"
)

// proofFlag is verify's --proof.
type proofFlag struct{ path string }

func (p *proofFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.path, "proof", "", "check the sample that disclose wrote to `FILE`, and show it")
	cmd.MarkFlagsMutuallyExclusive("proof", "integrity-only") // anyone can make a receipt for a sample of their own
}

func (p *proofFlag) given() bool { return p.path != "" }

// A provedSample is the "sample" member of verify --json.
type provedSample struct {
	Index   int             `json:"index"`
	Count   int             `json:"count"`
	Content json.RawMessage `json:"content"`
}

// check folds the proof's outcome into the receipt's finding, which must have
// kept its content. The sample is nil unless the whole report is VALID.
func (p *proofFlag) check(report *verifier.Report) (*provedSample, error) {
	if !p.given() {
		return nil, nil
	} else if len(report.Receipts) != 1 {
		return nil, errors.New("--proof goes with exactly one receipt")
	}
	file, err := text.ReadFile(p.path, evallog.MaxProofSize)
	if err != nil || report.Verdict() != verifier.Valid {
		return nil, err
	}
	f := &report.Receipts[0]
	sample, err := evallog.CheckProof(f.Receipt, file)
	if err != nil {
		f.Verdict, f.Err, f.Receipt = verifier.VerdictOf(err), fmt.Errorf("%s: %w", p.path, err), nil
		return nil, nil
	}
	f.Note = fmt.Sprintf("%s proves sample %q, epoch %d, one of %d", p.path, text.Short(sample.ID.String()), sample.Epoch, sample.Count)
	return &provedSample{sample.Index, sample.Count, sample.JSON}, nil
}

// sample writes s, which may be nil, below the verdicts. Text stays readable in any script.
func (p printer) sample(s *provedSample) {
	if s == nil {
		return
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, s.Content, "", "  ") // a leaf is strict JSON
	for line := range strings.SplitSeq(indented.String(), "\n") {
		_, _ = p.WriteString(text.Printable(line) + "\n")
	}
}
