//go:build man

package main

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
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
			return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Section: "1", Source: "inspect-receipts", Manual: "User Commands"}, args[0])
		},
	})
}
