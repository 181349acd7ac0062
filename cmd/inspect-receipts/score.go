package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/score"
)

const defaultRubricVersion = "1"

func scoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "score",
		Short: "Sign, verify and serve score receipts",
		Long: `A score receipt says that some content got a score under a rubric. Anyone can
check it offline with the content, the receipt and the issuer's public key.`,
		Example: `  inspect-receipts score sign essay.txt --score 87 --key lab.key --out essay.score.json
  inspect-receipts score verify essay.txt essay.score.json --trust lab.key.pub`,
		Args: cobra.NoArgs,
		RunE: needsSubcommand,
	}
	cmd.AddCommand(scoreSignCommand(), scoreVerifyCommand(), scoreServeCommand())
	return cmd
}

type scoreSignFlags struct {
	key           keyFlag
	score         string // an integer flag would read 070 as octal
	rubricVersion string
	out           string
}

func scoreSignCommand() *cobra.Command {
	var f scoreSignFlags
	cmd := &cobra.Command{
		Use:     "sign FILE|- --score N",
		Short:   "Issue a receipt for a file's score",
		Long:    "Sign that the exact bytes of FILE, or of standard input, got a score.",
		Example: "  inspect-receipts score sign essay.txt --score 87 --rubric-version 2025-01 --key lab.key",
		Args:    arguments(1, 1),
		RunE:    f.run,
	}
	f.key.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.score, "score", "", "the score, a whole number `N` from 0 to 100")
	flags.StringVar(&f.rubricVersion, "rubric-version", defaultRubricVersion, "the version `V` of the rubric")
	flags.StringVarP(&f.out, "out", "o", "", "write the receipt to `FILE` (default: standard output)")
	return cmd
}

func (f *scoreSignFlags) run(cmd *cobra.Command, args []string) error {
	points, err := strconv.Atoi(f.score)
	if err != nil {
		return errors.New("give --score, as a whole number from 0 to 100")
	}
	content, err := openInput(args[0])
	if err != nil {
		return err
	}
	defer content.Close()
	if sameFile(args[0], f.out) { // an empty file would count as free to write
		return fmt.Errorf("%s is the content, and is not overwritten", f.out)
	}
	key, err := f.key.open(cmd.Context())
	if err != nil {
		return err
	}
	defer key.Close()
	r, err := score.Issue(cmd.Context(), key, content, score.Claim{Score: points, RubricVersion: f.rubricVersion})
	if err != nil {
		return err
	}
	return writeFresh(f.out, r.Bytes())
}

// openInput opens a file, or for "-" standard input.
func openInput(path string) (io.ReadCloser, error) {
	dieOnInterrupt()
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
}

func sameFile(a, b string) bool {
	x, _ := os.Stat(a)
	y, _ := os.Stat(b)
	return os.SameFile(x, y)
}
