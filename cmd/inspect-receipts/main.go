// Inspect-receipts signs Inspect eval logs and verifies the receipts.
// Run it with --help, or see docs/cli.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/text"
)

const overview = `Sign Inspect eval logs, and verify the receipts offline.

A receipt shows what was claimed and by whom, not that the eval was right.

` + exitStatuses

const exitStatuses = `Exit status:

    0  done; VALID, or INTACT under --integrity-only
    1  INVALID or UNSIGNED
    2  wrong usage, a file that cannot be read, or any other error
    3  UNTRUSTED: intact, but nothing that you trust vouches for the key
    4  UNCHECKABLE: something needed is unknown or out of reach

With several results it is the lowest that is not 0.`

// version is set when a release is built.
var version string

// extraCommands come from files behind a build tag.
var extraCommands []*cobra.Command

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	root := rootCommand()
	root.SetArgs(joinDIDWeb(args))
	err := root.ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	} else if ctx.Err() != nil {
		warn("interrupted")
		return 130
	}
	warn("%v", err)
	return 2
}

// An exitStatus is the error of a command that has already said what it found.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// warn writes one line to standard error.
func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "inspect-receipts:", text.Printable(fmt.Sprintf(format, args...)))
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "inspect-receipts",
		Short: "Sign Inspect eval logs and verify the receipts",
		Long:  overview,
		Example: `  inspect-receipts keygen lab.key
  inspect-receipts sign run.eval --key lab.key --out run.receipt.json
  inspect-receipts verify run.receipt.json --trust lab.key.pub --log run.eval`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
		Args:              cobra.NoArgs,
		RunE:              needsSubcommand,
		PersistentPreRunE: applyEnvironment,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(keygenCommand(), pubkeyCommand(), didCommand(), signCommand(), verifyCommand(), showCommand(),
		discloseCommand(), anchorCommand(), exportCommand(), scoreCommand(), conformanceCommand(), hookCommand())
	root.AddCommand(extraCommands...)
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Printf("inspect-receipts %s (%s)\n", root.Version, receipt.Schema)
			return err
		},
	})
	return root
}

// needsSubcommand runs a command that only groups others.
func needsSubcommand(cmd *cobra.Command, _ []string) error {
	cmd.SetOut(os.Stderr)
	return errors.Join(cmd.Help(), exitStatus(2))
}

// arguments checks that there are from least to most arguments; most may be -1.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// files is arguments for one path or more. A URL may hold a password, so it is refused unrepeated.
func files(most int) cobra.PositionalArgs {
	return cobra.MatchAll(arguments(1, most), func(_ *cobra.Command, args []string) error { return refuseURLs(args...) })
}

func refuseURLs(paths ...string) error {
	if slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(path, "://") }) {
		return errors.New("a URL was given in place of a file or folder; download it first or, for a PostgreSQL store, use export")
	}
	return nil
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// fromEnvironment lets INSPECT_RECEIPTS_<suffix> stand in for a flag. Its value
// is not made the flag's default, which help would print.
func fromEnvironment(cmd *cobra.Command, flag, suffix string) {
	f := cmd.Flags().Lookup(flag)
	f.Annotations = map[string][]string{"env": {"INSPECT_RECEIPTS_" + suffix}}
	f.Usage += " [$INSPECT_RECEIPTS_" + suffix + "]"
}

// applyEnvironment fills in flags that were not given, which stay unchanged in
// the sense of Flag.Changed. It also refuses an empty value: a script's unset
// variable must not turn off a key or a check.
func applyEnvironment(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Changed && f.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", f.Name)
		}
		for _, name := range f.Annotations["env"] {
			if value := strings.TrimSpace(os.Getenv(name)); value != "" && !f.Changed && f.Value.Set(value) != nil {
				err = fmt.Errorf("%s is not a valid value for --%s", name, f.Name)
			}
		}
	})
	return err
}
