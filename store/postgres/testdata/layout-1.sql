-- The table as the first release made it. Every later one must open it.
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
CREATE INDEX IF NOT EXISTS inspect_receipts_eval_id ON inspect_receipts (eval_id);
