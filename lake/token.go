package lake

import "context"

// Token makes a change safe to repeat: it is the Number of a batch that an
// application writes. The zero Token is none.
type Token struct {
	// App names the application, whose Number rises from batch to batch.
	App    string
	Number int64
}

// TokenKeeper is a Table whose commits record Change.Token.
type TokenKeeper interface {
	// LastToken returns the number that an application last committed, as of a
	// snapshot. A change that is computed from that snapshot, and so has it as its
	// Base, is to be left out unless its own number is greater.
	LastToken(ctx context.Context, snapshot *Snapshot, app string) (number int64, found bool, err error)
}
