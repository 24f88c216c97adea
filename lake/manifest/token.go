package manifest

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/lakefs/lakefs/internal/format/runtoken"
	"github.com/lakefs/lakefs/internal/format/settle"
	"github.com/lakefs/lakefs/lake"
)

// clockSlack is how far a writer's clock may step back while it runs.
const clockSlack = time.Minute

var (
	_ lake.TokenKeeper = (*table)(nil)
	_ settle.Tracer    = (*table)(nil)
)

// tokenFields are the members of a header that record tokens. They outlast an
// erasure, as headers do. A release that does not know them leaves them out of its
// commits, which sends readers to the commit before.
type tokenFields struct {
	// Tokens has the last number of every application, in a commit that changes one.
	Tokens map[string]int64 `json:"tokens,omitempty"`
	// TokensAt is the commit whose Tokens count at this version.
	TokensAt int64 `json:"tokens_at,omitzero"`
	// Run has the token of a single run of a writer, which is not carried on.
	Run map[string]int64 `json:"run,omitempty"`
}

// LastToken implements lake.TokenKeeper.
func (t *table) LastToken(ctx context.Context, snapshot *lake.Snapshot, app string) (int64, bool, error) {
	if snapshot.Sequence == 0 {
		return 0, false, nil
	}
	h, err := t.readHeader(ctx, snapshot.Sequence)
	if err != nil {
		return 0, false, err
	}
	tokens, err := t.tokensOf(ctx, h, app)
	number, found := tokens[app]
	return number, found, err
}

// TraceToken implements settle.Tracer. No header is ever lost, but LastToken goes by
// their times, which a clock that was set back can mislead.
func (t *table) TraceToken(ctx context.Context, after lake.Version, upTo *lake.Snapshot, app string) (int64, bool, error) {
	before, _ := strconv.ParseInt(string(after), 10, 64) // "" is 0
	if upTo.Sequence <= before {
		return 0, false, nil
	}
	h, err := t.readHeader(ctx, upTo.Sequence)
	if err == nil {
		h, err = t.searchBack(ctx, h, func(h *header) bool { _, found := h.Run[app]; return found || h.Version == before+1 })
	}
	if err != nil {
		return 0, false, err
	}
	number, found := h.Run[app]
	return number, found, nil
}

// tokensOf returns the tokens, as of a commit, among which an application's would be.
func (t *table) tokensOf(ctx context.Context, h *header, app string) (map[string]int64, error) {
	if began, isRun := runtoken.Began(app); isRun {
		h, err := t.searchBack(ctx, h, func(h *header) bool {
			_, found := h.Run[app]
			return found || h.Time.Before(began.Add(-clockSlack))
		})
		if err != nil {
			return nil, err
		}
		return h.Run, nil
	}
	h, err := t.searchBack(ctx, h, func(h *header) bool { return h.TokensAt > 0 })
	if err == nil && h.TokensAt > 0 && h.TokensAt < h.Version {
		h, err = t.readHeader(ctx, h.TokensAt)
	}
	if err != nil {
		return nil, err
	}
	return h.Tokens, nil
}

// searchBack returns the newest header up to h that is wanted, or else the first.
func (t *table) searchBack(ctx context.Context, h *header, wanted func(*header) bool) (*header, error) {
	if h.Version <= 1 || wanted(h) {
		return h, nil
	}
	last := h.Version
	for earlier, err := range readAhead(ctx, t.store, last-1, func(ctx context.Context, i int64) (*header, error) { return t.readHeader(ctx, last-1-i) }) {
		if h = earlier; err != nil || wanted(h) {
			return h, err
		}
	}
	return h, nil
}

// nextTokens returns the fields of the commit after last, which records a token if there is one.
func (t *table) nextTokens(ctx context.Context, last *header, token lake.Token) (tokenFields, error) {
	next := tokenFields{TokensAt: last.TokensAt}
	if last.Version == 0 {
		next.TokensAt = 1
	}
	if token.App == "" {
		return next, nil
	}
	if !utf8.ValidString(token.App) {
		return next, fmt.Errorf("%w application name %q: it is not UTF-8", lake.ErrInvalid, token.App)
	}
	tokens, err := t.tokensOf(ctx, last, token.App)
	if err != nil {
		return next, err
	}
	if number, found := tokens[token.App]; found && number >= token.Number {
		return next, fmt.Errorf("%w: %q has already committed its batch %d; nothing was changed", lake.ErrConflict, token.App, number)
	}
	if _, isRun := runtoken.Began(token.App); isRun {
		next.Run = map[string]int64{token.App: token.Number}
		return next, nil
	}
	next.Tokens, next.TokensAt = map[string]int64{}, last.Version+1
	maps.Copy(next.Tokens, tokens)
	next.Tokens[token.App] = token.Number
	return next, nil
}
