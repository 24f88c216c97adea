package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/lakefs/lakefs/internal/damage"
	"github.com/lakefs/lakefs/internal/format/runtoken"
	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/lake"
)

// tokenPrefix starts the property that has an application's last number. Unlike a
// snapshot's summary, a property outlives every engine's expiry. It changes only
// together with the main branch, so a catalog's check of that covers it too.
const tokenPrefix = "lakefs.txn."

var (
	_ lake.TokenKeeper = (*table)(nil)
	_ settle.Tracer    = (*table)(nil)
)

// LastToken implements lake.TokenKeeper. Tokens belong to the table, so an older
// snapshot has those of the moment at which it was loaded.
func (t *table) LastToken(ctx context.Context, snapshot *lake.Snapshot, app string) (int64, bool, error) {
	value := stateOf(snapshot).properties[tokenPrefix+app]
	if began, isRun := runtoken.Began(app); isRun {
		meta, err := t.metadata(ctx)
		if err != nil {
			return 0, false, err
		}
		value.Text = meta.lastOfRun(snapshot.Version, app, began)
	}
	return parseToken(app, value.Text)
}

func parseToken(app, text string) (int64, bool, error) {
	if text == "" {
		return 0, false, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, false, damage.Errorf("the table's property %q is %.40q, which is not a whole number", tokenPrefix+app, text)
	}
	return number, true, nil
}

// TraceToken implements settle.Tracer.
func (t *table) TraceToken(ctx context.Context, after lake.Version, upTo *lake.Snapshot, app string) (int64, bool, error) {
	meta, err := t.metadata(ctx)
	if err != nil {
		return 0, false, err
	}
	return meta.traceToken(cmp.Or(after, emptyVersion), upTo.Version, app)
}

func (m *metadata) traceToken(after, upTo lake.Version, app string) (int64, bool, error) {
	for reached, steps := upTo, 0; reached != after; steps++ {
		s := m.snapshotOf(reached)
		if s != nil && s.Summary.get(tokenPrefix+app) != "" {
			return parseToken(app, s.Summary.get(tokenPrefix+app))
		}
		// Some writers drop the link to a parent that has expired.
		if s == nil || steps > len(m.Snapshots) || s.ParentID == nil && s.Sequence > 1 {
			return 0, false, fmt.Errorf("%w: the snapshots after %s have expired, or were rolled back", lake.ErrExpired, after)
		}
		reached = s.parentVersion()
	}
	return 0, false, nil
}

// lastOfRun searches the summaries, which alone have the tokens of a single run.
func (m *metadata) lastOfRun(version lake.Version, app string, began time.Time) string {
	const clockSlack = time.Hour
	for s, steps := m.snapshotOf(version), 0; s != nil && steps < len(m.Snapshots); s, steps = m.snapshotOf(s.parentVersion()), steps+1 {
		if number := s.Summary.get(tokenPrefix + app); number != "" || s.time().Before(began.Add(-clockSlack)) {
			return number
		}
	}
	return ""
}

// checkToken gives lake.ErrConflict if the change's application has committed since
// the transaction began, or since its base.
func (x *transaction) checkToken(meta *metadata, change lake.Change) error {
	// An earlier attempt, whose reply was lost, may land during this one.
	if _, isRun := runtoken.Began(change.Token.App); isRun && change.Base != nil {
		switch last, found, err := meta.traceToken(change.Base.Version, meta.currentVersion(), change.Token.App); {
		case err != nil:
			return settle.Conflict("%v", err)
		case found && last >= change.Token.Number:
			return settle.Conflict("%q has meanwhile committed its batch %d", change.Token.App, last)
		}
	}
	key := tokenPrefix + change.Token.App
	now := meta.Properties[key]
	if change.Token.App != "" && (now != x.began.Properties[key] || change.Base != nil && now != stateOf(change.Base).properties[key]) {
		return settle.Conflict("another writer has committed number %.20s of application %q", now.Text, change.Token.App)
	}
	return nil
}
