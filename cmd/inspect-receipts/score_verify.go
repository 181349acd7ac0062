package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/reason"
	"github.com/inspect-receipts/receipt/score"
	"github.com/inspect-receipts/receipt/verifier"
)

type scoreVerifyFlags struct {
	trust trustFlags
	json  bool
}

// scoreJSON is the output of score verify --json, which docs/score.md describes.
type scoreJSON struct {
	outcomeJSON
	ContentMatches bool           `json:"content_matches"`
	SignatureHolds bool           `json:"signature_holds"`
	KeyID          string         `json:"key_id,omitempty"`
	PublicKey      string         `json:"public_key,omitempty"`
	Receipt        *score.Receipt `json:"receipt,omitempty"`
}

func scoreVerifyCommand() *cobra.Command {
	var f scoreVerifyFlags
	cmd := &cobra.Command{
		Use:   "verify FILE|- RECEIPT|-",
		Short: "Check a score receipt against its content",
		Long: `Check that RECEIPT is for the exact bytes of FILE, and that a key you trust
signed it. RECEIPT may be a whole reply from /v1/score.

A score receipt names no key, so every trusted key is tried. Under the wrong key
it is INVALID, and with no key to try it is UNTRUSTED.

` + exitStatuses,
		Example: "  inspect-receipts score verify essay.txt essay.score.json --trust lab.key.pub",
		Args:    arguments(2, 2),
		RunE:    f.run,
	}
	f.trust.register(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	return cmd
}

func (f *scoreVerifyFlags) run(cmd *cobra.Command, args []string) error {
	if args[0] == "-" && args[1] == "-" {
		return errors.New("only one of FILE and RECEIPT can be standard input")
	}
	trust, err := f.trust.resolvers()
	if err != nil {
		return err
	}
	res, err := verifyScoreFiles(cmd.Context(), args[0], args[1], trust)
	if err != nil {
		res = score.Result{Verdict: verifier.Unreadable, Err: reason.Unreadable.Errorf("%w", err)}
	}
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if f.json {
		err = printJSON(scoreJSON{
			outcomeJSON{args[1], res.Verdict, reason.Of(res.Err), describeScore(res)},
			res.ContentMatches, res.SignatureHolds, res.Key.ID, hex.EncodeToString(res.Key.Public), res.Receipt,
		})
	} else {
		p := newPrinter()
		p.verdict(args[1], res.Verdict, describeScore(res))
		err = p.Flush()
	}
	if err != nil {
		return err
	}
	return exitStatus(res.Verdict.ExitStatus())
}

func verifyScoreFiles(ctx context.Context, contentPath, receiptPath string, trust []verifier.KeyResolver) (res score.Result, err error) {
	content, err := openInput(contentPath)
	if err != nil {
		return res, err
	}
	defer content.Close()
	file, err := openInput(receiptPath)
	if err != nil {
		return res, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, score.MaxSize+1)) // one byte over is enough to be refused
	if err != nil {
		return res, err
	}
	return score.Verify(ctx, content, data, trust...), nil
}

// describeScore gives the reason for a verdict, with the outcome of whichever check it leaves unsaid.
func describeScore(res score.Result) string {
	switch code, r := reason.Of(res.Err), res.Receipt; {
	case res.Err == nil:
		return fmt.Sprintf("score %d under rubric %q, issued %s; the content matches; signed by %s", r.Score, r.RubricVersion, r.Timestamp, res.Key.ID)
	case code == reason.ContentMismatch && res.SignatureHolds:
		return res.Err.Error() + "; the signature holds"
	case code == reason.ContentMismatch:
		return res.Err.Error() + "; the signature holds under no trusted key"
	case code == reason.UnknownSchema:
		return res.Err.Error() + "; check an Inspect receipt with inspect-receipts verify"
	case code == reason.UnknownKey:
		return res.Err.Error() + "; the content matches; get the issuer's public key and pass --trust FILE"
	case res.ContentMatches:
		return res.Err.Error() + "; the content matches"
	}
	return res.Err.Error()
}
