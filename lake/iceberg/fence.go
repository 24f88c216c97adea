package iceberg

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/format/lease"
	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
)

// fencedProperty lists the transactions whose uncommitted files a vacuum has set
// out to delete. Either such a transaction commits first and its files are spared,
// or it finds itself here and gives up.
const fencedProperty = "lakefs.fenced-transactions"

// transactionID has the version that a transaction began at, on which it holds a
// lease while it runs.
type transactionID struct {
	version lake.Version
	random  string
}

const transactionPattern = `(-?\d{1,19})-([0-9a-f]{14})`

var (
	wholeTransaction  = lazy.Regexp(`^` + transactionPattern + `$`)
	markedTransaction = lazy.Regexp(`lakefs-` + transactionPattern + `\b`)
	transactionUUID   = lazy.Regexp(`([0-9a-f]{8})-([0-9a-f]{4})-8([0-9a-f]{3})-8([0-9a-f]{3})-([0-9a-f]{12})(?:-m\d+)?\.avro$`)
)

func newTransactionID(base *metadata) transactionID {
	return transactionID{base.currentVersion(), fmt.Sprintf("%014x", rand.Uint64()>>8)}
}

func parseTransactionID(text string) (transactionID, error) {
	match := wholeTransaction().FindStringSubmatch(text)
	if match == nil {
		return transactionID{}, fmt.Errorf("%w: %.60q is not the id of a transaction on an Iceberg table", lake.ErrInvalid, text)
	}
	return transactionID{lake.Version(match[1]), match[2]}, nil
}

func (id transactionID) String() string { return string(id.version) + "-" + id.random }

// marker is in the base name of every data file that the transaction writes.
func (id transactionID) marker() string { return "lakefs-" + id.String() }

// uuid spells the id as a UUID of version 8, whose bits are its maker's to choose.
// SeaweedFS takes manifests and their lists only under names like Java's.
func (id transactionID) uuid() string {
	version, _ := strconv.ParseInt(string(id.version), 10, 64)
	digits := fmt.Sprintf("%016x%s", uint64(version), id.random)
	return digits[:8] + "-" + digits[8:12] + "-8" + digits[12:15] + "-8" + digits[15:18] + "-" + digits[18:]
}

// newManifestName returns a base name that no file has had.
func (id transactionID) newManifestName() string {
	return fmt.Sprintf("%s-m%d.avro", id.uuid(), rand.Int64())
}

// newListName returns a base name, for a snapshot's manifest list, that no file has had.
func (id transactionID) newListName(snapshotID int64) string {
	return fmt.Sprintf("snap-%d-%d-%s.avro", snapshotID, rand.Int32(), id.uuid())
}

// writerOf returns the transaction that wrote a file, if lakefs did.
func writerOf(name string) (transactionID, bool) {
	if match := transactionUUID().FindStringSubmatch(name); match != nil {
		digits := strings.Join(match[1:], "")
		version, _ := strconv.ParseUint(digits[:16], 16, 64)
		return transactionID{lake.Version(strconv.FormatInt(int64(version), 10)), digits[16:]}, true
	}
	match := markedTransaction().FindStringSubmatch(path.Base(name))
	if match == nil {
		return transactionID{}, false
	}
	return transactionID{lake.Version(match[1]), match[2]}, true
}

// holdFor keeps vacuum from a transaction's files, and from the snapshots that its
// commit is checked against, where the store has locks.
func (t *table) holdFor(ctx context.Context, id transactionID) (io.Closer, error) {
	held, err := t.Lease(ctx, id.version)
	if isGone(err) {
		return lease.None, nil // the fence still protects the table
	}
	return held, err
}

// checkNotFenced gives lake.ErrConflict if a vacuum has deleted a transaction's
// files, or is about to.
func (m *metadata) checkNotFenced(id transactionID) error {
	if slices.Contains(strings.Fields(m.property(fencedProperty)), id.String()) {
		return fmt.Errorf("%w: a vacuum has deleted the files that this change had written; nothing was changed, try again", lake.ErrConflict)
	}
	return nil
}
