package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/internal/landed"
	"github.com/lakefs/lakefs/lake"
)

// changeOutput is how every command that changes a table reports.
type changeOutput struct {
	asJSON, quiet bool
	// tellsCommits is set by a command whose errors say what it has committed.
	tellsCommits bool
	// committed is the last version that the command has committed.
	committed atomic.Pointer[string]
}

// defineChangeOutput defines --json and --quiet.
func defineChangeOutput(flags *pflag.FlagSet) *changeOutput {
	o := new(changeOutput)
	flags.BoolVar(&o.asJSON, "json", false, "print the result as JSON")
	flags.BoolVarP(&o.quiet, "quiet", "q", false, "print no progress and no summary; warnings, errors and --json still print")
	return o
}

// dryRunMark is embedded in the JSON result of a command that has --dry-run.
type dryRunMark struct {
	DryRun bool `json:"dry_run,omitzero"`
}

func (o *changeOutput) startProgress(doing string) (lake.Progress, func()) {
	if o.quiet {
		return nil, func() {}
	}
	return startProgress(doing)
}

// printf prints one line of the summary.
func (o *changeOutput) printf(format string, args ...any) error {
	if o.quiet {
		return nil
	}
	return printf(format, args...)
}

// explainAll prints warnings, each with its advice.
func explainAll(warnings []error) {
	for _, warning := range warnings {
		warnf("%s", explain(warning))
	}
}

// guard makes whatever fails after a commit say that the commit was made. If only
// the printing failed the command succeeds, since a retry would make the change twice.
func (o *changeOutput) guard(run action) action {
	return func(ctx context.Context, args []string) error {
		// With --recursive, o.committed may be another table's.
		var own atomic.Pointer[string]
		ctx = landed.WatchWarnings(ctx, func(failure error) { warnf("%v", failure) })
		err := run(landed.Watch(ctx, func(version string) {
			own.Store(new(version))
			if table := subject.Load(); table != nil {
				version += " of " + *table
			}
			if o.committed.Swap(&version) == nil {
				o.catchSignals(ctx.Err() != nil)
			}
		}), args)
		version := own.Load()
		if err == nil || version == nil {
			return err
		}
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == os.Stdout.Name() {
			warnf("version %s was committed, but the result could not be printed: %v", *version, failed.Err)
			return nil
		}
		if !o.tellsCommits {
			warnf("version %s was committed, and stays so despite the failure", *version)
		}
		return err
	}
}

// catchSignals keeps a closed pipe or a second interrupt from ending lakefs without a word.
func (o *changeOutput) catchSignals(interrupted bool) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, endingSignals()...)
	go func() {
		if !interrupted {
			<-signals
			warnf("version %s was committed; finishing", *o.committed.Load())
		}
		<-signals
		warnf("interrupted after version %s was committed", *o.committed.Load())
		os.Exit(exitInterrupted)
	}()
}
