package object

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lakefs/lakefs/internal/secret"
	"github.com/lakefs/lakefs/lake/storage"
)

const (
	// renewAhead is how long before their end credentials are renewed, at most.
	renewAhead = 4 * time.Minute
	// renewPause spares the issuer when renewing does not help.
	renewPause   = 5 * time.Second
	fetchTimeout = 2 * time.Minute
)

// Source fetches credentials, by the rules of storage.Access.Credentials.
type Source = func(ctx context.Context) (storage.Credentials, error)

// Fixed is a Source of credentials that never change.
func Fixed(credentials storage.Credentials) Source {
	return func(context.Context) (storage.Credentials, error) { return credentials, nil }
}

type credentialsKey struct{}

// CredentialsOf returns what a Service must sign a request with. They are zero
// for an anonymous one.
func CredentialsOf(ctx context.Context) storage.Credentials {
	credentials, _ := ctx.Value(credentialsKey{}).(storage.Credentials)
	return credentials
}

// keyring keeps a store's credentials fresh. Requests wait for the source only
// when there are none that could work.
type keyring struct {
	source Source

	mutex   sync.Mutex
	held    *storage.Credentials
	renewAt time.Time // zero for never
	// futile is when a renewal last failed to cure a refusal.
	futile   time.Time
	fetching *fetch
}

type fetch struct {
	done        chan struct{}
	credentials storage.Credentials
	err         error
}

func (k *keyring) current(ctx context.Context) (storage.Credentials, error) {
	if k.source == nil {
		return storage.Credentials{}, nil
	}
	k.mutex.Lock()
	now, held := time.Now(), k.held
	if held != nil && (k.renewAt.IsZero() || now.Before(k.renewAt)) {
		k.mutex.Unlock()
		return *held, nil
	}
	fetching := k.start(ctx)
	k.mutex.Unlock()
	if held != nil && now.Before(held.Expires) {
		return *held, nil
	}
	return fetching.wait(ctx)
}

// replace is told of credentials that the service refused, and reports whether
// there are others to try.
func (k *keyring) replace(ctx context.Context, refused storage.Credentials, kind Kind) (bool, error) {
	if k.source == nil {
		return false, nil
	}
	k.mutex.Lock()
	if replaced := *k.held != refused; replaced || kind != Expired && time.Since(k.futile) < renewPause {
		k.mutex.Unlock()
		return replaced, nil
	}
	fetching := k.start(ctx)
	k.mutex.Unlock()
	fresh, err := fetching.wait(ctx)
	return err == nil && fresh != refused, err
}

// giveUp notes that a refusal has outlasted a renewal.
func (k *keyring) giveUp() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if time.Since(k.futile) >= renewPause {
		k.futile = time.Now()
	}
}

// start returns the one fetch under way. The mutex must be held.
func (k *keyring) start(ctx context.Context) *fetch {
	if k.fetching != nil {
		return k.fetching
	}
	f := &fetch{done: make(chan struct{})}
	k.fetching = f
	go func() {
		defer close(f.done)
		// Other requests may be waiting when this one is cancelled.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		f.credentials, f.err = k.source(ctx)
		k.mutex.Lock()
		defer k.mutex.Unlock()
		k.fetching = nil
		switch {
		case f.err == nil:
			k.held, k.renewAt = &f.credentials, renewalTime(f.credentials.Expires)
		case k.held != nil:
			f.err = fmt.Errorf("renew the credentials: %w", f.err)
			k.renewAt = renewalTime(k.held.Expires)
		}
	}()
	return f
}

// renewalTime leaves half of a short life, so that a source which repeats itself
// is asked a few times and not for every request.
func renewalTime(expires time.Time) time.Time {
	left := time.Until(expires)
	switch {
	case expires.IsZero():
		return time.Time{}
	case left <= 0:
		return time.Now().Add(renewPause) // it may be this machine's clock that is wrong
	}
	return expires.Add(-min(renewAhead, left/2))
}

func (f *fetch) wait(ctx context.Context) (storage.Credentials, error) {
	select {
	case <-f.done:
		if f.err != nil {
			// A credentials file that is missing is no missing object.
			return storage.Credentials{}, errors.New(secret.Hide(f.err.Error()))
		}
		return f.credentials, nil
	case <-ctx.Done():
		return storage.Credentials{}, context.Cause(ctx)
	}
}
