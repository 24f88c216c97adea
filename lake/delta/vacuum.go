package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/remedy"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// minRemoteRetention protects the readers of a store that has no locks.
const minRemoteRetention = time.Hour

// vacuum is one search for garbage, and the sealing of its result.
type vacuum struct {
	lake.Garbage
	table  *table
	ledger *ledger
	found  *candidates
	log    expiredLog
	// release lets readers lease old versions again.
	release func()
}

func (t *table) Garbage(ctx context.Context, retention lake.Retention) (*lake.Garbage, error) {
	now := time.Now()
	known, err := t.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	period, err := t.retentionPeriod(stateOf(known.snapshot).metadata.Properties, retention)
	if err != nil {
		return nil, err
	}
	v := &vacuum{table: t, ledger: known, release: func() {}}
	v.Seal, v.Release = v.seal, func() { v.release() }
	if v.found, err = t.findCandidates(ctx, known, now.Add(-period)); err != nil {
		return nil, err
	}
	free, err := lease.FirstHeld(t.store, v.commitNames())
	if err != nil {
		return nil, err
	}
	if v.log, err = t.findExpiredLog(ctx, stateOf(known.snapshot), retention, now, v.oldestHeld(free)); err != nil {
		return nil, err
	}
	v.Warnings, v.Together = v.log.warnings, v.log.together
	return &v.Garbage, v.choose(free)
}

// CheckRetention implements retain.Checker.
func (t *table) CheckRetention(ctx context.Context, retention lake.Retention) error {
	latest, err := t.Latest(ctx, t.recent.Load())
	if err != nil {
		return err
	}
	_, err = t.retentionPeriod(stateOf(latest).metadata.Properties, retention)
	return cmp.Or(stateOf(latest).permits(vacuuming), err)
}

func (t *table) retentionPeriod(table properties, asked lake.Retention) (time.Duration, error) {
	if asked.Period != nil && asked.Force {
		return *asked.Period, nil
	}
	least, err := table.retention()
	period := least
	if asked.Period != nil {
		period = *asked.Period
	}
	switch {
	case err != nil:
		return 0, err
	case period < least:
		return 0, remedy.ForceRetention.For(fmt.Errorf("%w: a retention of %s is less than the table's %s (%s), which is all that protects other engines' "+
			"readers and the files that their writers have yet to commit",
			lake.ErrInvalid, units.FormatDuration(period), units.FormatDuration(least), retentionProperty))
	case period < minRemoteRetention && !storage.HasLocks(t.store) && !asked.Force:
		return 0, remedy.ForceRetention.For(fmt.Errorf("%w: a retention of %s is less than %s, and in a store without locks only retention protects readers",
			lake.ErrInvalid, units.FormatDuration(period), units.FormatDuration(minRemoteRetention)))
	}
	return period, nil
}

func (v *vacuum) commitNames() []string {
	names := make([]string, len(v.ledger.commits))
	for i, version := range v.ledger.commits {
		names[i] = commitName(version)
	}
	return names
}

// choose fills in the garbage with the files found that no reader and no running
// writer needs, given how many of the oldest commits have no lease.
func (v *vacuum) choose(free int) error {
	oldestHeld := v.oldestHeld(free)
	v.Data, v.Other, v.Held, v.HeldBytes = nil, v.found.emptyFolders, 0, 0
	for _, info := range v.found.files {
		held := v.ledger.removed[info.Name].version > oldestHeld
		if writer, ok := v.uncommittedBy(info.Name); ok {
			var err error
			if held, err = lease.Held(v.table.store, commitName(writer.version)); err != nil {
				return err
			}
		}
		if held {
			v.Held, v.HeldBytes = v.Held+1, v.HeldBytes+info.Size
		} else {
			v.Data = append(v.Data, info)
		}
	}
	// A scratch file does not say whose it is, but a running writer holds a lease.
	newestHeld, err := lease.Held(v.table.store, commitName(v.ledger.snapshot.Sequence))
	if !newestHeld && free == len(v.ledger.commits) {
		v.Other = slices.Concat(v.Other, v.found.scratch)
	}
	if oldestHeld >= v.log.kept.version {
		v.Other = slices.Concat(v.Other, v.log.files)
	}
	return err
}

func (v *vacuum) oldestHeld(free int) int64 {
	if free < len(v.ledger.commits) {
		return v.ledger.commits[free]
	}
	return v.ledger.snapshot.Sequence
}

// uncommittedBy returns the transaction that may yet commit a file.
func (v *vacuum) uncommittedBy(name string) (transactionID, bool) {
	if _, removed := v.ledger.removed[name]; removed {
		return transactionID{}, false
	}
	return writerOf(name)
}

// seal keeps readers from leasing old versions until the files are gone, since
// nothing but their absence tells a reader that a version has expired.
func (v *vacuum) seal(ctx context.Context) error {
	free, release, err := lease.Expire(ctx, v.table.store, v.commitNames())
	if err != nil {
		return err
	}
	v.release = release
	for seen := v.ledger.snapshot; ; {
		latest, err := v.table.Latest(ctx, seen)
		if err != nil {
			return err
		}
		if err := v.spareNamedSince(ctx, seen, latest); err != nil {
			return err
		}
		if err := v.choose(free); err != nil {
			return err
		}
		switch err := v.fence(ctx, stateOf(latest)); {
		case errors.Is(err, lake.ErrStale):
			seen = latest
		case err != nil || len(v.Data)+len(v.log.files) == 0:
			return err
		default:
			// A power loss must not take back the commits that made the files garbage.
			return v.table.store.Sync(ctx, slices.Concat([]string{stateOf(latest).anchor.Name}, v.log.kept.files))
		}
	}
}

// spareNamedSince forgets the files that newer commits add, as a restore or a
// slow writer does.
func (v *vacuum) spareNamedSince(ctx context.Context, seen, latest *lake.Snapshot) error {
	if latest == seen {
		return nil
	}
	if latest.Sequence <= seen.Sequence || stateOf(latest).metadata.ID != stateOf(seen).metadata.ID {
		return fmt.Errorf("%w: the table's log was rewritten during the vacuum; nothing was deleted, vacuum again", lake.ErrConflict)
	}
	if err := stateOf(latest).permits(vacuuming); err != nil {
		return err
	}
	named := map[string]bool{}
	for c, err := range v.table.commits(ctx, seen.Sequence+1, latest.Sequence) {
		if err != nil {
			return err
		}
		for _, add := range c.adds {
			for _, name := range storedFiles(v.table.store, &add.logicalFile) {
				named[name] = true
			}
		}
		for _, uri := range c.changeFiles {
			name, _ := resolve(v.table.store, uri)
			named[name] = true
		}
	}
	v.found.files = slices.DeleteFunc(v.found.files, func(info storage.Info) bool { return named[info.Name] })
	return nil
}

// fence keeps a transaction from committing files that this vacuum is about to
// delete. It commits the ids of the transactions that wrote them, if there are any.
// Either such a one commits first and its files are spared, or it finds its
// id in the log and gives up.
func (v *vacuum) fence(ctx context.Context, base *state) error {
	writers := map[string]bool{}
	for _, info := range v.Data {
		if writer, ok := v.uncommittedBy(info.Name); ok {
			writers[writer.text] = true
		}
	}
	if len(writers) == 0 {
		return nil
	}
	fenced := strings.Join(slices.Sorted(maps.Keys(writers)), " ")
	return v.table.publish(ctx, base, provenance{Operation: "VACUUM START", Fenced: fenced}, nil)
}
