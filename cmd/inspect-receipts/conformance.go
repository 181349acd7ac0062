package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/internal/conformance"
	"github.com/inspect-receipts/receipt/internal/text"
)

const maxKnownFailures = 1 << 20

func conformanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "conformance",
		Short: "Test an implementation of the format",
		Long:  "Run or export the test vectors. docs/conformance.md explains how to test another implementation.",
		Args:  cobra.NoArgs,
		RunE:  needsSubcommand,
	}
	cmd.AddCommand(conformanceRunCommand(), &cobra.Command{
		Use:     "export DIR",
		Short:   "Write the vectors as files",
		Long:    "Write each vector to DIR/GROUP/CASE.json. The folder must be new or empty.",
		Example: "  inspect-receipts conformance export vectors/",
		Args:    arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			vectors, err := conformance.Vectors()
			if err == nil {
				err = conformance.Export(vectors, args[0])
			}
			if err == nil {
				_, err = fmt.Printf("wrote %d vectors to %s\n", len(vectors), text.Printable(args[0]))
			}
			return err
		},
	})
	return cmd
}

type conformanceFlags struct {
	adapter conformance.Adapter
	key     keyFlag
	opts    conformance.Options
	known   string
	format  string
}

func conformanceRunCommand() *cobra.Command {
	var f conformanceFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Test this build, your key, or another implementation",
		Long: `Put the vectors to this build or, with --exec, to another implementation.
With --key, also have that key sign test receipts up to its size limit; none is saved.

Exit status:
  0  it conforms
  1  it does not
  2  the suite could not be run`,
		Example: `  inspect-receipts conformance run
  inspect-receipts conformance run --key hashivault://receipts
  inspect-receipts conformance run --exec "node adapter.js" --format junit > report.xml`,
		Args: arguments(0, 0),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.adapter.Command, "exec", "", "test the adapter that the shell command `CMD` starts")
	// The environment's key is left out on purpose: a production key signs only when named.
	flags.StringVar(&f.key.uri, "key", "", "also test `KEY`: a seed file, or a hashivault://, awskms://, gcpkms:// or pkcs11: URI")
	flags.StringArrayVar(&f.opts.Groups, "group", nil, "run only the group `NAME` (repeatable)")
	flags.StringVar(&f.known, "known-failures", "", "expect the vectors listed in `FILE` to fail")
	flags.DurationVar(&f.adapter.Timeout, "timeout", 10*time.Second, "wait this `DURATION` for each of the adapter's replies")
	flags.StringVar(&f.format, "format", "table", "report as `FORMAT`: table, json, junit")
	cmd.MarkFlagsMutuallyExclusive("exec", "key")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"table", "json", "junit"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (f *conformanceFlags) run(cmd *cobra.Command, _ []string) error {
	write, ok := map[string]func(*conformance.Report, io.Writer) error{
		"table": (*conformance.Report).WriteTable,
		"json":  (*conformance.Report).WriteJSON,
		"junit": (*conformance.Report).WriteJUnit,
	}[f.format]
	if !ok {
		return errors.New("--format must be table, json or junit")
	} else if f.adapter.Timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	if f.known != "" {
		list, err := text.ReadFile(f.known, maxKnownFailures)
		if err != nil {
			return err
		}
		f.opts.KnownFailures = text.Decode(list)
	}
	report, err := f.report(cmd.Context())
	if err == nil {
		err = write(report, os.Stdout)
	}
	if err == nil && !report.OK() {
		return exitStatus(1)
	}
	return err
}

func (f *conformanceFlags) report(ctx context.Context) (*conformance.Report, error) {
	vectors, err := conformance.Vectors()
	if err != nil {
		return nil, err
	}
	if f.adapter.Command != "" {
		defer f.adapter.Close()
		return conformance.Run(ctx, vectors, &f.adapter, f.opts)
	}
	native := conformance.Native{Name: "inspect-receipts " + buildVersion(), Groups: conformance.Groups(vectors)}
	report, err := conformance.Run(ctx, vectors, native, f.opts)
	if err != nil || f.key.uri == "" {
		return report, err
	}
	key, err := f.key.open(ctx)
	if err != nil {
		return nil, err
	}
	defer key.Close()
	return report, report.CheckKey(ctx, key)
}
