// Package postgres keeps chains of receipts in PostgreSQL, so that workers on many
// machines can share a ledger. [store.Copy] writes them to a folder for auditors.
//
// There is one table, inspect_receipts, in the first schema of the search path. A
// row holds one receipt's file, byte for byte. Writers to a chain take turns through
// an advisory lock that ends with the transaction.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/store"
	"github.com/inspect-receipts/receipt/store/internal/rules"
)

const schema = `
CREATE TABLE IF NOT EXISTS inspect_receipts (
	chain      text COLLATE "C" NOT NULL,
	seq        bigint NOT NULL,
	content_id text NOT NULL,
	kind       text NOT NULL,
	run_id     text NOT NULL,
	eval_id    text NOT NULL,
	receipt    bytea NOT NULL,
	PRIMARY KEY (chain, seq)
);
CREATE INDEX IF NOT EXISTS inspect_receipts_run_id ON inspect_receipts (run_id);
CREATE INDEX IF NOT EXISTS inspect_receipts_eval_id ON inspect_receipts (eval_id);`

// takeTurn also makes the commit durable whatever the server's default, frees the
// chain if its holder's machine vanishes, and keeps a plan that was made while the
// table was small from scanning it once it is large.
const takeTurn = `SELECT pg_advisory_xact_lock(hashtextextended('inspect_receipts ' || $1, 0)),
	set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true),
	set_config('idle_in_transaction_session_timeout', '5min', true),
	set_config('enable_seqscan', 'off', true)`

// A Store is a table of receipts.
type Store struct{ pool *pgxpool.Pool }

var _ store.Store = (*Store)(nil)

// Open connects to a postgres:// URL, and creates the table if it is not there.
// As with psql, the PG* variables and the password file fill in what the URL
// leaves out. No error holds the password.
func Open(ctx context.Context, url string) (*Store, error) {
	// Where a password has these characters bare, parts of it would pass for a host or a database, which errors name.
	_, rest, _ := strings.Cut(url, "://")
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("the PostgreSQL URL is ambiguous: write @ / ? and # in a user name or password as %40 %2F %3F and %23")
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // which quotes the URL
		return nil, errors.New("the PostgreSQL URL, or a file or PG* variable that it relies on, is not valid; the form is postgres://user:password@host:port/database?sslmode=verify-full")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 15 * time.Second
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Store{pool}
	if err := s.createTable(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	return s, nil
}

// createTable looks first, so that a role that may not create tables can use one that exists.
func (s *Store) createTable(ctx context.Context) error {
	var exists bool
	if err := s.pool.QueryRow(ctx, `SELECT to_regclass('inspect_receipts') IS NOT NULL`).Scan(&exists); err != nil || exists {
		return err
	}
	return s.inTurn(ctx, "", func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, schema)
		return err
	})
}

// Close ends the store's connections.
func (s *Store) Close() error {
	s.pool.Close()
	return nil
}

// inTurn runs do in a transaction that sees everything committed before its turn began.
func (s *Store) inTurn(ctx context.Context, chain string, do func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, takeTurn, chain); err != nil {
			return err
		}
		return do(tx)
	})
}

// Append implements [store.Store].
func (s *Store) Append(ctx context.Context, chain string, next func(store.Chain) ([]*receipt.Receipt, error)) error {
	err := s.inTurn(ctx, chain, func(tx pgx.Tx) (err error) {
		v := &view{tx: tx, chain: chain}
		if v.head, err = first(query(ctx, tx, `WHERE chain = $1 ORDER BY seq DESC LIMIT 1`, chain)); err != nil {
			return err
		}
		receipts, err := next(v)
		if err != nil {
			return err
		} else if err = rules.Follow(chain, v.head, receipts); err != nil || len(receipts) == 0 {
			return err
		}
		var batch pgx.Batch
		for _, r := range receipts {
			batch.Queue(`INSERT INTO inspect_receipts (chain, seq, content_id, kind, run_id, eval_id, receipt) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
				r.Chain, r.Seq, r.ContentID, string(r.Kind), r.RunID, r.EvalID, r.Bytes())
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
	const uniqueViolation = "23505"
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == uniqueViolation { // a writer that did not wait its turn
		return fmt.Errorf("%w: %w", store.ErrMoved, err)
	}
	return err
}

// Anchor implements [store.Store].
func (s *Store) Anchor(ctx context.Context, r *receipt.Receipt) error {
	return s.inTurn(ctx, r.Chain, func(tx pgx.Tx) error {
		stored, err := first(query(ctx, tx, `WHERE chain = $1 AND seq = $2`, r.Chain, r.Seq))
		if err != nil {
			return err
		}
		merged, err := rules.AddAnchors(stored, r)
		if err == nil && merged != stored {
			_, err = tx.Exec(ctx, `UPDATE inspect_receipts SET receipt = $3 WHERE chain = $1 AND seq = $2`, r.Chain, r.Seq, merged.Bytes())
		}
		return err
	})
}

// Receipts implements [store.Store]. No connection is held while the caller has a receipt.
func (s *Store) Receipts(ctx context.Context, chain string) iter.Seq2[*receipt.Receipt, error] {
	return func(yield func(*receipt.Receipt, error) bool) {
		const pageSize = 256
		after := `WHERE (chain, seq) > ($1, $2) ORDER BY chain, seq LIMIT $3`
		if chain != "" {
			after = `WHERE chain = $1 AND seq > $2 ORDER BY seq LIMIT $3`
		}
		for last := (receipt.Link{Chain: chain, Seq: -1}); ; {
			page, err := query(ctx, s.pool, after, last.Chain, last.Seq, pageSize)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, r := range page {
				if last = r.Link; !yield(r, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

// A view implements store.Chain. Its queries compare the chain in a way that no
// index serves, or the planner may choose to walk a whole ledger by its primary key.
type view struct {
	tx    pgx.Tx
	chain string
	head  *receipt.Receipt
}

func (v *view) Head() *receipt.Receipt { return v.head }

func (v *view) Eval(ctx context.Context, evalID string) ([]*receipt.Receipt, error) {
	return query(ctx, v.tx, `WHERE eval_id = $2 AND chain || '' = $1 AND kind = 'task' ORDER BY seq`, v.chain, evalID)
}

func (v *view) Run(ctx context.Context, runID string) ([]*receipt.Receipt, error) {
	const ofRun = `WHERE run_id = $2 AND chain || '' = $1`
	return query(ctx, v.tx, ofRun+` AND (kind = 'task' OR seq = (SELECT max(seq) FROM inspect_receipts `+ofRun+` AND kind <> 'task')) ORDER BY seq`, v.chain, runID)
}

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func query(ctx context.Context, q querier, clauses string, args ...any) ([]*receipt.Receipt, error) {
	rows, err := q.Query(ctx, `SELECT chain, seq, receipt FROM inspect_receipts `+clauses, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*receipt.Receipt, error) {
		var place receipt.Link
		var data []byte
		if err := row.Scan(&place.Chain, &place.Seq, &data); err != nil {
			return nil, err
		}
		r, err := receipt.ParseUnverified(data)
		if err == nil && (r.Chain != place.Chain || r.Seq != place.Seq) {
			err = errors.New("its receipt belongs elsewhere")
		}
		if err != nil {
			return nil, fmt.Errorf("row %d of the chain %q is damaged: %w", place.Seq, place.Chain, err)
		}
		return r, nil
	})
}

func first(receipts []*receipt.Receipt, err error) (*receipt.Receipt, error) {
	if len(receipts) == 0 {
		return nil, err
	}
	return receipts[0], err
}
