package storage

import "github.com/lakefs/lakefs/internal/defaults"

// Traits are the facts about a store by which its users adapt to it.
type Traits struct {
	// Remote is set if every call costs a round trip, so that a few large
	// requests beat many small ones, and a file being written is held in memory.
	Remote bool
	// Folders is set if folders exist by themselves: Stat describes them, their
	// times follow their entries, and an emptied one stays until it is deleted.
	Folders bool
	// TrimsDots is set if the store drops the dots at the end of a folder's name.
	TrimsDots bool
	// Requests is how many calls are worth having under way at once.
	Requests int
}

var localTraits = Traits{Folders: true, Requests: defaults.LocalRequests}

// Describer is a Store that declares its traits.
type Describer interface {
	// Traits gives the same answer each time, and makes no request.
	Traits() Traits
}

// Wrapper is a Store that adds to another. It has the other's traits and optional
// interfaces, such as Locker, unless it implements them itself.
type Wrapper interface {
	// Unwrap returns the other store.
	Unwrap() Store
}

// As finds an optional interface in a store, or in the first that it wraps to have it.
func As[T any](store Store) (found T, ok bool) {
	for {
		if found, ok = store.(T); ok {
			return found, true
		}
		wrapper, wraps := store.(Wrapper)
		if !wraps {
			return found, false
		}
		store = wrapper.Unwrap()
	}
}

// TraitsOf returns a store's traits. One that declares none is taken for a file
// system if it has locks, and for an object store if not.
func TraitsOf(store Store) Traits {
	if describer, ok := As[Describer](store); ok {
		return describer.Traits()
	}
	if HasLocks(store) {
		return localTraits
	}
	return Traits{Remote: true, Requests: defaults.RemoteRequests}
}

// HasLocks reports whether a store is, or wraps, a Locker.
func HasLocks(store Store) bool {
	_, ok := As[Locker](store)
	return ok
}
