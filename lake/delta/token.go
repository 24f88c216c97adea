package delta

import (
	"context"
	"slices"
	"time"

	"github.com/lakefs/lakefs/internal/format/runtoken"
	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/lake"
)

const tokenRetentionProperty = "delta.setTransactionRetentionDuration"

var (
	_ lake.TokenKeeper = (*table)(nil)
	_ settle.Tracer    = (*table)(nil)
)

// LastToken implements lake.TokenKeeper.
func (t *table) LastToken(_ context.Context, snapshot *lake.Snapshot, app string) (int64, bool, error) {
	if token := stateOf(snapshot).liveToken(app); token != nil {
		return token.Number, true, nil
	}
	return 0, false, nil
}

// liveToken returns nil for a token that has expired, whether or not a checkpoint has
// dropped it yet. One without a time never expires, nor any if the retention is unreadable.
func (s *state) liveToken(app string) *appToken {
	token := s.tokens[app]
	if token == nil || token.Updated == nil {
		return token
	}
	age := time.Since(time.UnixMilli(*token.Updated))
	if retention, err := s.metadata.Properties.interval(tokenRetentionProperty, -1); err == nil && retention >= 0 && age >= retention {
		return nil
	}
	// Every run of a stream has another name, so those would pile up.
	if _, ofOneRun := runtoken.Began(app); ofOneRun && age > defaultRetention {
		return nil
	}
	return token
}

// TraceToken implements settle.Tracer.
func (t *table) TraceToken(ctx context.Context, after lake.Version, upTo *lake.Snapshot, app string) (_ int64, _ bool, err error) {
	before := beginning.version
	if after != "" {
		if before, err = parseVersion(after); err != nil {
			return 0, false, err
		}
	}
	if upTo.Sequence <= before {
		return 0, false, nil
	}
	for c, err := range t.commits(ctx, upTo.Sequence, before+1) {
		if err != nil {
			return 0, false, cleaned(c.version, err)
		}
		if i := slices.IndexFunc(c.tokens, func(token *appToken) bool { return token.App == app }); i >= 0 {
			return c.tokens[i].Number, true, nil
		}
	}
	return 0, false, nil
}
