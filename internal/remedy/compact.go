package remedy

// The remedies for errors of compaction and vacuum.
const (
	// ForceRetention is to vacuum with a short retention all the same.
	ForceRetention Remedy = "force a short retention"
	// ExpireSnapshots is to vacuum a table that a stream writes to.
	ExpireSnapshots Remedy = "expire snapshots"
	// KeepFewerSnapshots is to have a stream that vacuums keep less, or commit less often.
	KeepFewerSnapshots Remedy = "keep fewer snapshots"
	// PassSteps is to give each step of a compaction the output of the one before.
	PassSteps Remedy = "pass on the output of the step before"
	// CopyUnderNewKey is to copy a table's rows into one with another partition key.
	CopyUnderNewKey Remedy = "copy under a new key"
)
