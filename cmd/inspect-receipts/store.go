package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/store"
	"github.com/inspect-receipts/receipt/store/dir"
	"github.com/inspect-receipts/receipt/store/postgres"
)

// storeFlags are the flags that say where chains are kept.
type storeFlags struct {
	place  string
	ledger string
	dir    dir.Options
}

func (f *storeFlags) register(cmd *cobra.Command) {
	f.registerPlace(cmd)
	cmd.Flags().StringVar(&f.ledger, "ledger", "", "keep one chain called `NAME` across runs, in place of one for each")
	fromEnvironment(cmd, "ledger", "LEDGER")
}

func (f *storeFlags) registerPlace(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.place, "store", "receipts", "the `STORE` of chains: a folder or a postgres:// URL")
	fromEnvironment(cmd, "store", "DIR")
}

func (f *storeFlags) isDatabase() bool {
	return strings.HasPrefix(f.place, "postgres://") || strings.HasPrefix(f.place, "postgresql://")
}

// name is fit for a message, which a URL is not.
func (f *storeFlags) name() string {
	if f.isDatabase() {
		return "the PostgreSQL store"
	}
	return text.Printable(f.place)
}

// open returns the store and the function that releases it.
func (f *storeFlags) open(ctx context.Context) (store.Store, func() error, error) {
	switch {
	case f.isDatabase():
		s, err := postgres.Open(ctx, f.place)
		return s, s.Close, err
	case strings.Contains(f.place, "://") || strings.Contains(f.place, "password="): // must not become a folder's name
		return nil, nil, errors.New("a store is a local folder or a postgres:// URL, and this is neither")
	}
	s, err := dir.Open(f.place, f.dir)
	return s, func() error { return nil }, err
}

// describeHead is the line from which an issuer takes what auditors give to --head and --count.
func describeHead(chain string, length int, head string) string {
	return fmt.Sprintf("chain %s: %s, head %s", text.Printable(chain), counted(length, "receipt"), head)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
