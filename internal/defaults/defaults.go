// Package defaults holds the limits that apply where the user gives none, so that
// the command line and the Go packages agree.
package defaults

import "github.com/lakefs/lakefs/internal/units"

const (
	// Memory is what a job holds before it spills to disk.
	Memory = 512 * units.MiB
	// TargetSize is the size of file that a native lake aims for.
	TargetSize = 128 * units.MiB
	// LocalRequests at once keep a cold disk busy, and let changes share journal commits.
	LocalRequests = 16
	// RemoteRequests at once hide a round trip of tens of milliseconds behind little work.
	RemoteRequests = 64
)
