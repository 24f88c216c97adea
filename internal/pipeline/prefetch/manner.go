package prefetch

import (
	"context"
	"io"
)

// Range is a stretch of a file.
type Range struct{ Offset, Length int64 }

type exactKey struct{}

// Exactly is for a reader that plans its own requests. Opening a file fetches the
// given range, and after that nothing is fetched but what is read.
func Exactly(ctx context.Context, first Range) context.Context {
	return context.WithValue(ctx, exactKey{}, first)
}

// ExactStart returns the range that Exactly was given, if it was called.
func ExactStart(ctx context.Context) (first Range, exact bool) {
	first, exact = ctx.Value(exactKey{}).(Range)
	return first, exact
}

// Copier is a remote file that can pass bytes on as they arrive, so that a request
// under way takes little memory however long it is.
type Copier interface {
	// CopyRange writes exactly size bytes, or fails.
	CopyRange(w io.Writer, offset, size int64) error
}

// Object is one version of a remote object, which the store has just let this user see.
type Object struct {
	// Identity differs for any other content: it has the endpoint, the name and the version.
	Identity string
	Size     int64
	// Fetch fills data from the store.
	Fetch func(data []byte, offset int64) error
}

// Keeper keeps what has been fetched of objects.
type Keeper interface {
	// Read fills data, which lies within the object, fetching what it has not kept.
	Read(ctx context.Context, object Object, data []byte, offset int64) error
}

type keeperKey struct{}

// Keeping makes a remote store read through a keeper.
func Keeping(ctx context.Context, keeper Keeper) context.Context {
	return context.WithValue(ctx, keeperKey{}, keeper)
}

// KeeperOf returns what Keeping was given, or nil.
func KeeperOf(ctx context.Context) Keeper {
	keeper, _ := ctx.Value(keeperKey{}).(Keeper)
	return keeper
}
