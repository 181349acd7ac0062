package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/store"
)

func exportCommand() *cobra.Command {
	var from storeFlags
	var run string
	cmd := &cobra.Command{
		Use:   "export DIR",
		Short: "Write a store's chains to a folder for auditors",
		Long: `Copy the receipts of a store to the folder DIR, byte for byte, and print each
chain's head. Exporting again adds what is new. DIR may also be a postgres:// URL,
to move chains into a database.

The exit status is 2 if there is nothing to export, or if DIR holds another
history of the same chain.`,
		Example: `  inspect-receipts export audit/ --store postgres://db.lab.example/evals --ledger main
  inspect-receipts verify audit/ --trust lab.key.pub --head CONTENT_ID`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			chain := run
			if from.ledger != "" {
				chain = receipt.LedgerPrefix + from.ledger
			}
			if !from.isDatabase() && !isFolder(from.place) {
				return errors.New("there is no such store: give --store a folder or a postgres:// URL")
			}
			src, release, err := from.open(cmd.Context())
			if err != nil {
				return err
			}
			defer func() { _ = release() }()
			to := storeFlags{place: args[0]}
			dst, releaseDst, err := to.open(cmd.Context())
			if err != nil {
				return err
			}
			defer func() { _ = releaseDst() }()

			copied, err := store.Copy(cmd.Context(), dst, src, chain)
			switch {
			case err != nil:
				return err
			case len(copied) == 0 && chain != "":
				return fmt.Errorf("%s has no chain %q", from.name(), chain)
			case len(copied) == 0:
				return fmt.Errorf("%s has no chains", from.name())
			}
			p, added := newPrinter(), 0
			for _, c := range copied {
				fmt.Fprintln(p, describeHead(c.Chain, c.Length, c.Head))
				added += c.New
			}
			fmt.Fprintf(p, "%s in %s\n", counted(added, "new receipt"), to.name())
			return p.Flush()
		},
	}
	from.registerPlace(cmd)
	cmd.Flags().StringVar(&from.ledger, "ledger", "", "export only the ledger called `NAME`")
	cmd.Flags().StringVar(&run, "run", "", "export only the chain of the run with this `ID`")
	cmd.MarkFlagsMutuallyExclusive("ledger", "run")
	return cmd
}
