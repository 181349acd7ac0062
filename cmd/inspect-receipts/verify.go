package main

import (
	"encoding/hex"
	"errors"
	"os"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/verifier"
)

type verifyFlags struct {
	trust   trustFlags
	anchors anchorTrustFlags
	proof   proofFlag
	policy  verifier.Options
	audit   verifier.AuditOptions
	json    bool
}

func verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify RECEIPT|DIR|-...",
		Short: "Check receipts against the keys that you trust",
		Long: `Check receipts, and print PATH: VERDICT — reason for each. The receipts in a
folder are also checked as chains.

Trust comes from --trust and --did-web or, with neither, from your own seed file
in INSPECT_RECEIPTS_KEY. A receipt cannot vouch for its own key.

` + exitStatuses,
		Example: `  inspect-receipts verify run.receipt.json --trust lab.key.pub --log run.eval
  inspect-receipts verify receipts/ --did-web did:web:lab.example --log logs/
  inspect-receipts verify ledger/ --trust did.json --head CONTENT_ID`,
		Args: files(-1),
		RunE: f.run,
	}
	f.trust.register(cmd)
	f.anchors.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.policy.UnsafeIntegrityOnly, "integrity-only", false, "check only that a receipt matches its own key, as a forgery would")
	flags.StringVar(&f.audit.Log, "log", "", "match the receipts to `LOG`, or both ways to a folder of logs")
	flags.BoolVar(&f.policy.RequireSamples, "require-samples", false, "insist on a sample root in each task receipt")
	flags.BoolVar(&f.audit.Chain, "chain", false, "insist that the receipts form chains")
	flags.StringArrayVar(&f.audit.Heads, "head", nil, "insist that a chain ends in this content `ID` (repeatable)")
	flags.IntVar(&f.audit.Count, "count", 0, "insist that the chains hold `N` receipts")
	flags.BoolVar(&f.audit.Ordered, "ordered", false, "insist that the files are given in chain order")
	flags.BoolVar(&f.json, "json", false, "print one JSON report")
	f.proof.register(cmd)
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	dieOnInterrupt()
	if err := f.check(cmd); err != nil {
		return err
	}
	v, err := f.verifier(cmd)
	if err != nil {
		return err
	}
	inputs, err := f.inputs(args)
	if err != nil {
		return err
	}
	paceCollector(len(inputs), f.audit)
	f.audit.KeepReceipts = f.proof.given()
	report, err := v.Audit(cmd.Context(), inputs, f.audit)
	if err != nil {
		return err
	}
	sample, err := f.proof.check(report)
	if err != nil {
		return err
	}
	write := printReport
	if f.json {
		write = printReportJSON
	}
	if err := write(report, sample); err != nil {
		return err
	}
	return exitStatus(report.Verdict().ExitStatus())
}

// paceCollector gives an audit of many receipts a budget for its heap. By default
// a small heap is collected every few hundred receipts, and a large one doubles.
func paceCollector(receipts int, opts verifier.AuditOptions) {
	const base, perReceipt = 32 << 20, 1100
	if receipts >= 1000 && opts.Log == "" { // logs need memory that the count says nothing of
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), base+perReceipt*int64(receipts)))
		debug.SetGCPercent(400)
	}
}

func (f *verifyFlags) check(cmd *cobra.Command) error {
	if cmd.Flags().Changed("count") && f.audit.Count < 1 {
		return errors.New("--count must be 1 or more")
	}
	for i, head := range f.audit.Heads {
		if raw, err := hex.DecodeString(head); err != nil || len(raw) != 32 {
			return errors.New("--head must be a whole content id: 64 hex digits")
		}
		f.audit.Heads[i] = strings.ToLower(head)
	}
	return refuseURLs(f.audit.Log)
}

func (f *verifyFlags) verifier(cmd *cobra.Command) (_ *verifier.Verifier, err error) {
	if !f.policy.UnsafeIntegrityOnly || f.trust.given(cmd) {
		if f.policy.Trust, err = f.trust.resolvers(); err != nil {
			return nil, err
		}
	}
	if err := f.anchors.apply(&f.policy); err != nil {
		return nil, err
	}
	return verifier.New(f.policy)
}

func (f *verifyFlags) inputs(args []string) (inputs []verifier.Input, err error) {
	stdin := sync.OnceValues(func() ([]byte, error) { return text.ReadAll(os.Stdin, receipt.MaxSize) })
	for _, path := range args {
		if path == "-" {
			inputs = append(inputs, verifier.Input{Name: path, Read: stdin})
			continue
		}
		in := verifier.File(path)
		if strings.HasSuffix(path, ".json") && f.audit.Log == "" { // a shell's glob can give thousands, so spare each a system call
			inputs = append(inputs, in)
			continue
		}
		switch info, err := os.Stat(path); {
		case err != nil || info.Mode().IsRegular():
			inputs = append(inputs, in)
		case !info.IsDir(): // a pipe can be read only once
			in.Read = sync.OnceValues(in.Read)
			inputs = append(inputs, in)
		case f.audit.Ordered:
			return nil, errors.New("--ordered needs files, because a folder has no order")
		default:
			found, err := verifier.Dir(path)
			if err != nil {
				return nil, err
			}
			inputs = append(inputs, found...)
		}
	}
	return inputs, nil
}
