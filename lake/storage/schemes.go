package storage

import (
	"context"
	"sync"
)

// Opener returns the store at a URL.
type Opener func(ctx context.Context, location string, options Options) (Store, error)

var schemes = struct {
	sync.RWMutex
	openers map[string]Opener
}{openers: map[string]Opener{}}

// Register makes URLs with these lower-case schemes, such as "s3", usable as
// tables' locations. A store's package calls it when it is imported.
func Register(open Opener, names ...string) {
	schemes.Lock()
	defer schemes.Unlock()
	for _, name := range names {
		schemes.openers[name] = open
	}
}

// OpenerFor returns what is registered for a scheme, or nil.
func OpenerFor(scheme string) Opener {
	schemes.RLock()
	defer schemes.RUnlock()
	return schemes.openers[scheme]
}
