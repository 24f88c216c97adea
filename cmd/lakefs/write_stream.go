package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/lakefs/lakefs/compact"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/write"
)

// streamFlags are those of a write that commits many times.
type streamFlags struct {
	flags *pflag.FlagSet
	every *time.Duration
	// autoCompact is negative if the flag was given without an interval.
	autoCompact intervalValue
	autoVacuum  *time.Duration
	force       *bool
}

func init() {
	advise(remedy.ExpireSnapshots, "expire old ones with --auto-vacuum RETENTION, or run \"lakefs vacuum\" now and then")
	advise(remedy.KeepFewerSnapshots, "give a shorter --auto-vacuum or a longer --commit-every")
}

func defineStream(flags *pflag.FlagSet, token *lake.Token) *streamFlags {
	s := &streamFlags{flags: flags, every: durationFlag(flags, "commit-every", 0, "commit the rows that have come at this `INTERVAL`, as in 5s, until the input ends")}
	flags.Var(&s.autoCompact, "auto-compact", "with --commit-every, compact the table in the background, by default after every ten intervals")
	flags.Lookup("auto-compact").NoOptDefVal = "auto"
	s.autoVacuum = durationFlag(flags, "auto-vacuum", 0, "with --commit-every, vacuum in the background, keeping past versions for this `RETENTION`, as in 12h")
	s.force = flags.Bool("force", false, "let --auto-vacuum be shorter than a Delta or Iceberg table's own retention, or than 1h in an object store")
	flags.Var((*tokenValue)(token), "txn", "skip the write if APP has committed batch N or a later one; with --commit-every, N numbers the first row")
	return s
}

// check returns the arguments without the interval of --auto-compact.
func (s *streamFlags) check(args, commandLine []string, options write.Options) ([]string, error) {
	if s.autoCompact < 0 {
		args = takeInterval(args, commandLine, 1, (*time.Duration)(&s.autoCompact))
	}
	switch {
	case s.flags.Changed("commit-every") && *s.every <= 0:
		return nil, usagef("the interval of --commit-every must be above zero")
	case s.flags.Changed("auto-compact") && *s.every == 0:
		return nil, usagef("--auto-compact needs --commit-every; after a single write, run \"lakefs compact\"")
	case s.flags.Changed("auto-compact") && s.autoCompact == 0:
		return nil, usagef("the interval of --auto-compact must be above zero")
	case s.flags.Changed("auto-vacuum") && *s.every == 0:
		return nil, usagef("--auto-vacuum needs --commit-every; after a single write, run \"lakefs vacuum\"")
	case s.flags.Changed("auto-vacuum") && *s.autoVacuum <= 0:
		return nil, usagef("the retention of --auto-vacuum must be above zero")
	case *s.force && *s.autoVacuum == 0:
		return nil, usagef("--force allows a short --auto-vacuum, and needs that flag")
	case *s.every > 0 && options.Overwrite:
		return nil, usagef("--overwrite and --commit-every cannot be combined, since each commit would replace the one before")
	}
	return args, nil
}

// run reads until the inputs end or a signal comes, and then commits what it has read.
func (s *streamFlags) run(ctx context.Context, destination *write.Destination, inputs []write.Input, options write.Options, out *changeOutput, rejects string) error {
	interval := time.Duration(s.autoCompact)
	if interval < 0 {
		interval = max(10*min(*s.every, 6*time.Second), time.Second)
	}
	out.tellsCommits = true
	var printed bool
	var lastStall time.Time
	session, err := destination.Stream(context.WithoutCancel(ctx), write.SessionOptions{
		Options: options, Every: *s.every, AutoCompact: interval, AutoVacuum: s.retention(), Vacuumed: newVacuumLog(),
		Committed: func(result write.Result) {
			if !lastStall.IsZero() {
				warnf("the table can be written again")
			}
			if lastStall = (time.Time{}); !result.Skipped {
				// The rows matter more than the report, so the stream outlasts its reader.
				_, printed = printWritten(out, result, rejects), true
			} else {
				explainAll(result.WarningErrors)
			}
		},
		Stalled: func(err error) {
			if time.Since(lastStall) > time.Minute {
				lastStall = time.Now()
				warnf("holding the input back, and trying again: %v", err)
			}
		},
		Compacted: func(_ compact.Result, err error) {
			if err != nil && !errors.Is(err, lake.ErrConflict) {
				warnf("auto-compact: %s", explain(err))
			}
		},
	})
	if err != nil {
		return err
	}
	unread := session.Read(ctx, inputs...)
	total, err := session.Close()
	if err == nil && unread != nil && total.Rows > 0 {
		unread = fmt.Errorf("%w\nthe whole rows before that, %d in all, were committed, up to version %s", unread, total.Rows, total.Version)
	}
	switch err = cmp.Or(err, unread); {
	case err != nil && ctx.Err() != nil:
		// The signal is not what went wrong.
		return exitStatus(report(context.WithoutCancel(ctx), err))
	case err != nil || printed:
		explainAll(total.WarningErrors)
		return err
	}
	return printWritten(out, total, rejects)
}

func (s *streamFlags) retention() *lake.Retention {
	if *s.autoVacuum == 0 {
		return nil
	}
	return &lake.Retention{Period: s.autoVacuum, Force: *s.force}
}

// newVacuumLog warns of what goes wrong in a round, unless the round before said the same.
func newVacuumLog() func(compact.VacuumResult, error) {
	var said []string
	return func(result compact.VacuumResult, err error) {
		var texts []string
		for _, trouble := range append(result.Warnings, err) {
			if trouble == nil {
				continue
			}
			if texts = append(texts, explain(trouble)); !slices.Contains(said, explain(trouble)) {
				warnf("auto-vacuum: %s", explain(trouble))
			}
		}
		said = texts
	}
}

// intervalValue is a duration, or "auto".
type intervalValue time.Duration

func (v *intervalValue) Type() string   { return "INTERVAL" }
func (v *intervalValue) String() string { return (*durationValue)(v).String() }

func (v *intervalValue) Set(text string) error {
	if text == "auto" {
		*v = -1
		return nil
	}
	return (*durationValue)(v).Set(text)
}

type tokenValue lake.Token

func (v *tokenValue) Type() string { return "APP:N" }

func (v *tokenValue) String() string {
	if v.App == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", v.App, v.Number)
}

func (v *tokenValue) Set(text string) error {
	const maxApp = 256
	colon := strings.LastIndexByte(text, ':')
	number, err := strconv.ParseUint(text[colon+1:], 10, 63)
	switch {
	case colon < 1 || err != nil:
		return errors.New("give an application's name and a batch number of 0 or more, as in loader:42")
	case colon > maxApp || !utf8.ValidString(text):
		return fmt.Errorf("the application's name must be UTF-8, of at most %d bytes", maxApp)
	}
	*v = tokenValue{App: text[:colon], Number: int64(number)}
	return nil
}
