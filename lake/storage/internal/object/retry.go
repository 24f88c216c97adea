package object

import (
	"context"
	"crypto/tls"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/lakefs/lakefs/lake/storage"
)

const (
	maxAttempts = 9
	firstPause  = 25 * time.Millisecond
	maxPause    = firstPause << (maxAttempts - 2)
	// maxExpiries lets a token that was renewed a moment ago become known.
	maxExpiries = 3
	// maxRetryTime stops attempts that each take long to fail, and those that queue.
	maxRetryTime = 2 * time.Minute
)

// policy says how hard to try a request.
type policy struct {
	// patience is how long each attempt in turn may go without a byte moving.
	patience []time.Duration
	// queues keeps trying while a busy service is serving other requests.
	queues bool
}

var (
	// greeting is for a store's first request, when a wrong endpoint is likeliest.
	greeting = policy{patience: []time.Duration{5 * time.Second, 15 * time.Second}}
	reading  = policy{patience: []time.Duration{5 * time.Second, 15 * time.Second, 40 * time.Second}}
	// A write waits longer: what it has sent may still be in the network's buffers.
	writing = policy{patience: []time.Duration{30 * time.Second, 30 * time.Second}, queues: true}
)

// errGaveUp marks the failure of a request that was tried for as long as it may be.
var errGaveUp = errors.New("gave up")

// call is one request, with all the attempts at it.
type call struct {
	*store
	policy
	began, lastFailed  time.Time
	attempts, failures int
	silences, expiries int
	renewed            bool
	// inDoubt is set if an attempt may have taken effect, or may yet.
	inDoubt bool
}

// networkError is an attempt that got no whole reply.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

// do makes a request until it succeeds or fails for good.
func (s *store) do(ctx context.Context, policy policy, request func(context.Context) error) error {
	return s.newCall(policy).run(ctx, request)
}

// ask is do for a request with a result.
func ask[T any](ctx context.Context, s *store, policy policy, request func(context.Context) (T, error)) (result T, err error) {
	err = s.do(ctx, policy, func(ctx context.Context) (err error) {
		result, err = request(ctx)
		return err
	})
	return result, err
}

func (s *store) newCall(policy policy) *call {
	now := time.Now()
	return &call{store: s, policy: policy, began: now, lastFailed: now}
}

func (c *call) run(ctx context.Context, request func(context.Context) error) error {
	for {
		credentials, err := c.keyring.current(ctx)
		if err == nil {
			err = c.pace.wait(ctx)
		}
		if err != nil {
			return err
		}
		if err = c.attempt(context.WithValue(ctx, credentialsKey{}, credentials), request); err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if kind := KindOf(err); kind == Denied || kind == Expired {
			err = c.afterDenial(ctx, credentials, err)
		} else {
			err = c.afterFailure(ctx, err)
		}
		if err != nil {
			return err
		}
	}
}

func (c *call) attempt(ctx context.Context, request func(context.Context) error) error {
	started := time.Now()
	ctx, watch, stop := startWatch(ctx, c.patience[c.silences])
	defer stop()
	c.attempts++
	err := request(ctx)
	switch host, broken := watch.outcome(); {
	case err == nil && broken == nil:
		c.pace.speedUp()
		return nil
	case errors.Is(context.Cause(ctx), errSilent):
		c.silences++
		err = networkError{fmt.Errorf("%s sent nothing for %v", host, watch.patience)}
	case broken != nil:
		// A parser may take a reply that was cut short for a whole one.
		err = networkError{fmt.Errorf("no whole reply from %s: %w", host, broken)}
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL may hold a signature
	}
	refusal := refusalIn(err)
	if refusal.Status == 0 {
		err = reworded{err, hide(ctx, err.Error())}
	}
	if refusal.Kind == Throttled {
		c.pace.slowDown(started, refusal.RetryAfter)
	}
	c.inDoubt = c.inDoubt || refusal.Status == 0 || isPassing(err)
	return err
}

// afterDenial returns nil if it is worth trying again, with new credentials.
func (c *call) afterDenial(ctx context.Context, refused storage.Credentials, denial error) error {
	if !c.renewed {
		replaced, err := c.keyring.replace(ctx, refused, KindOf(denial))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if c.renewed = replaced; replaced {
			return nil
		}
		if err != nil {
			denial = fmt.Errorf("%w; %w", denial, err)
		}
	}
	if c.expiries++; KindOf(denial) == Expired && c.expiries < maxExpiries {
		c.renewed = false
		return sleep(ctx, firstPause<<c.expiries)
	}
	c.keyring.giveUp()
	return denial
}

// afterFailure pauses and returns nil if it is worth trying again.
func (c *call) afterFailure(ctx context.Context, failure error) error {
	if !isPassing(failure) {
		return failure
	}
	if queued := c.queues && KindOf(failure) == Throttled && c.pace.servedSince(c.lastFailed); !queued {
		c.failures++
	}
	c.lastFailed = time.Now()
	spent := time.Since(c.began)
	if c.failures == maxAttempts || c.silences == len(c.patience) || spent > maxRetryTime && c.attempts > 1 {
		return fmt.Errorf("%w after %d attempts in %v: %w", errGaveUp, c.attempts, spent.Round(time.Second), failure)
	}
	pause := min(firstPause<<min(c.attempts-1, maxAttempts), maxPause)
	return sleep(ctx, pause/2+rand.N(pause/2))
}

func isPassing(err error) bool {
	if kind := KindOf(err); kind != Final {
		return kind == Passing || kind == Throttled
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) {
		return false
	}
	return errors.As(err, new(networkError)) || errors.As(err, new(*xml.SyntaxError)) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
