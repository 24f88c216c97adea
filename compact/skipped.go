package compact

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

// SkippedError reports the partitions that a compaction with Options.KeepGoing
// could not rewrite. It has done the others.
type SkippedError struct {
	// Partitions is in the order of their folders.
	Partitions []SkippedPartition
}

// SkippedPartition is a partition whose files could not be rewritten.
type SkippedPartition struct {
	// Folder is "" in a table without partitions.
	Folder string
	// Cause is the first failure that was met in it.
	Cause error
}

// maxNamedPartitions keeps a SkippedError's text to one readable line.
const maxNamedPartitions = 5

// Error names the first few partitions, each with its cause.
func (e *SkippedError) Error() string {
	var causes []string
	for _, partition := range e.Partitions[:min(len(e.Partitions), maxNamedPartitions)] {
		causes = append(causes, fmt.Sprintf("%s: %v", cmp.Or(partition.Folder, "."), partition.Cause))
	}
	if len(e.Partitions) > maxNamedPartitions {
		causes = append(causes, "and more")
	}
	return fmt.Sprintf("skipped %s: %s", units.Count(len(e.Partitions), "partition"), strings.Join(causes, "; "))
}

// Unwrap returns the causes.
func (e *SkippedError) Unwrap() []error {
	causes := make([]error, len(e.Partitions))
	for i, partition := range e.Partitions {
		causes[i] = partition.Cause
	}
	return causes
}

func (e *SkippedError) add(folder string, cause error) {
	i, known := slices.BinarySearchFunc(e.Partitions, folder, func(p SkippedPartition, folder string) int { return cmp.Compare(p.Folder, folder) })
	if !known {
		e.Partitions = slices.Insert(e.Partitions, i, SkippedPartition{folder, cause})
	}
}

func (e *SkippedError) asError() error {
	if len(e.Partitions) == 0 {
		return nil
	}
	return e
}

// isLocalToFiles tells a fault of some files from one, such as a full disk or a
// store that is down, which every other partition would meet too.
func isLocalToFiles(err error) bool {
	kinds := []error{lake.ErrDamaged, lake.ErrUnsupported, fs.ErrNotExist, fs.ErrPermission, io.ErrUnexpectedEOF, syscall.EIO, syscall.EISDIR}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
