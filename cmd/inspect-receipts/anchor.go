package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inspect-receipts/receipt/anchor"
	"github.com/inspect-receipts/receipt/anchor/rekor"
	"github.com/inspect-receipts/receipt/anchor/rfc3161"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/verifier"
)

// anchorFlags are the flags that name services to anchor with.
type anchorFlags struct {
	authorities, logs []string
}

func (f *anchorFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.authorities, "tsa", nil, "get a timestamp from the RFC 3161 authority at `URL` (repeatable)")
	cmd.Flags().StringArrayVar(&f.logs, "rekor", nil, "record the receipt's hash in the Rekor v2 log at `URL` (repeatable)")
	fromEnvironment(cmd, "tsa", "TSA")
	fromEnvironment(cmd, "rekor", "REKOR")
}

// services returns what the flags name, which may be nothing. It contacts none of them.
func (f *anchorFlags) services() (services []anchor.Service, err error) {
	for _, url := range f.authorities {
		client, err := rfc3161.NewClient(url, nil)
		if err != nil {
			return nil, fmt.Errorf("--tsa: %w", err)
		}
		services = append(services, client)
	}
	for _, url := range f.logs {
		client, err := rekor.NewClient(url, nil)
		if err != nil {
			return nil, fmt.Errorf("--rekor: %w", err)
		}
		services = append(services, client)
	}
	return services, nil
}

// anchorTrustFlags are the flags that say whose anchors count.
type anchorTrustFlags struct {
	rootFiles, keyFiles []string
	require             bool
}

func (f *anchorTrustFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.rootFiles, "tsa-roots", nil, "trust timestamps under the certificates in `FILE` (repeatable)")
	cmd.Flags().StringArrayVar(&f.keyFiles, "rekor-key", nil, "trust the Rekor log whose public key is in `FILE` (repeatable)")
	cmd.Flags().BoolVar(&f.require, "require-anchor", false, "insist on an anchor from a source that you trust")
}

// apply installs both checkers even with no flag given, so that a corrupt anchor is always found.
func (f *anchorTrustFlags) apply(opts *verifier.Options) error {
	roots, err := parseTrustFiles(f.rootFiles, rfc3161.ParseRoots)
	if err != nil {
		return fmt.Errorf("--tsa-roots: %w", err)
	}
	keys, err := parseTrustFiles(f.keyFiles, rekor.ParseKeys)
	if err != nil {
		return fmt.Errorf("--rekor-key: %w", err)
	}
	logs, err := rekor.NewChecker(keys...)
	if err != nil {
		return fmt.Errorf("--rekor-key: %w", err)
	}
	opts.Anchors = append(opts.Anchors, rfc3161.NewChecker(roots...), logs)
	opts.RequireAnchor = f.require
	return nil
}

func parseTrustFiles[T any](paths []string, parse func([]byte) ([]T, error)) (all []T, err error) {
	for _, path := range paths {
		data, err := text.ReadFile(path, maxTrustFile)
		if err != nil {
			return nil, err
		}
		items, err := parse(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		all = append(all, items...)
	}
	return all, nil
}

func anchorCommand() *cobra.Command {
	var f anchorFlags
	cmd := &cobra.Command{
		Use:   "anchor RECEIPT|DIR...",
		Short: "Add a timestamp or a log entry to issued receipts",
		Long: `Add a timestamp or a transparency log entry to receipts, in place. No key is
needed, the signed bytes do not change, and a service is sent only a hash. One
that has anchored a receipt before is not asked again.

Exit status:
  0  every receipt has an anchor from every service
  1  a receipt is INVALID or UNSIGNED, and was left alone
  2  wrong usage, or a file or a service failed; the other anchors are kept
  4  a receipt is of a form that this version does not know, and was left alone
With several results it is the lowest that is not 0.`,
		Example: `  inspect-receipts anchor run.receipt.json --tsa https://tsa.example/api/v1/timestamp
  inspect-receipts anchor receipts/ --rekor https://log.example`,
		Args: files(-1),
		RunE: func(cmd *cobra.Command, args []string) error {
			services, err := f.services()
			if err != nil {
				return err
			} else if len(services) == 0 {
				return errors.New("name a service with --tsa URL or --rekor URL")
			}
			return anchorAll(cmd.Context(), args, services)
		},
	}
	f.register(cmd)
	return cmd
}

// An anchorJob is the work on one file. Its results can be read once done is closed.
type anchorJob struct {
	path   string
	done   chan struct{}
	added  int
	status int // if err is set
	err    error
}

// anchorAll works on several files at once, because a log answers only when it
// next publishes a checkpoint. It reports in the order of args.
func anchorAll(ctx context.Context, args []string, services []anchor.Service) error {
	opts := verifier.Options{UnsafeIntegrityOnly: true}
	if err := new(anchorTrustFlags).apply(&opts); err != nil {
		return err
	}
	v, err := verifier.New(opts)
	if err != nil {
		return err
	}
	jobs := anchorJobs(args)
	queue := make(chan *anchorJob, len(jobs))
	for _, job := range jobs {
		queue <- job
	}
	close(queue)
	for range 8 {
		go func() {
			for job := range queue {
				job.run(ctx, v, services)
			}
		}()
	}

	worst := 0
	for _, job := range jobs {
		<-job.done
		job.report(ctx)
		if job.err != nil && (worst == 0 || job.status < worst) {
			worst = job.status
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return exitStatus(worst)
}

func anchorJobs(args []string) (jobs []*anchorJob) {
	add := func(path string, err error) {
		jobs = append(jobs, &anchorJob{path: path, done: make(chan struct{}), status: 2, err: err})
	}
	for _, path := range args {
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
			add(path, errors.Unwrap(err))
		} else if !info.IsDir() {
			add(path, errors.New("not a file or a folder"))
		} else if found, err := verifier.Dir(path); err != nil {
			add(path, err)
		} else {
			for _, in := range found {
				add(in.Name, nil)
			}
		}
	}
	return jobs
}

func (j *anchorJob) run(ctx context.Context, v *verifier.Verifier, services []anchor.Service) {
	defer close(j.done)
	if j.err != nil || ctx.Err() != nil {
		return
	}
	data, err := verifier.File(j.path).Read()
	if err != nil {
		j.err = err
	} else if res := v.Verify(ctx, data); res.Err != nil {
		j.status, j.err = res.Verdict.ExitStatus(), fmt.Errorf("%s — %w", res.Verdict, res.Err)
	} else {
		j.added, j.err = anchor.AddToFile(ctx, j.path, services...)
	}
}

func (j *anchorJob) report(ctx context.Context) {
	switch name := text.Printable(j.path); {
	case j.added == 1:
		fmt.Printf("%s: 1 anchor added\n", name)
	case j.added > 1:
		fmt.Printf("%s: %d anchors added\n", name, j.added)
	case j.err == nil && ctx.Err() == nil:
		fmt.Printf("%s: already anchored\n", name)
	}
	if j.err != nil && ctx.Err() == nil {
		for failure := range strings.SplitSeq(j.err.Error(), "\n") {
			warn("%s: %s", j.path, failure)
		}
	}
}
