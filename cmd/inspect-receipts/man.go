//go:build man

package main

import (
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// The generator of man pages is for building releases, and is left out of them.
func init() {
	extraCommands = append(extraCommands, &cobra.Command{
		Use:    "man DIR",
		Hidden: true,
		Args:   arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			nameValues(cmd.Root())
			return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Section: "1", Source: "inspect-receipts", Manual: "User Commands"}, args[0])
		},
	})
}

// nameValues makes a page say --key=KEY, where the generator would print the flag's default.
func nameValues(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if name, usage := pflag.UnquoteUsage(f); name != "" {
			if !slices.Contains([]string{"", "0", "[]"}, f.DefValue) {
				usage += " (default " + f.DefValue + ")"
			}
			f.DefValue, f.Usage, f.Value = name, usage, placeholder{f.Value}
		}
	})
	for _, sub := range cmd.Commands() {
		nameValues(sub)
	}
}

// A placeholder is not of the type "string", whose default the generator would quote.
type placeholder struct{ pflag.Value }

func (placeholder) Type() string { return "name" }
