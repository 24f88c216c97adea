package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/format/hive"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
	"github.com/lakefs/lakefs/lake/storage"
)

// expiredLog is the part of the log that a checkpoint makes needless (PROTOCOL.md, "Metadata Cleanup").
type expiredLog struct {
	// kept becomes the oldest version. Its commit stays too.
	kept checkpoint
	// files are in the order of their stages, and the commits oldest first.
	files []storage.Info
	// protected is set if older commits may be readable only with the checkpoints among them.
	protected bool
	// warnings says why the log is left as it is, if the user can mend that.
	warnings []error
}

// findExpiredLog keeps every version from the last commit before the table's log retention,
// or before a longer one that was asked for, and from the oldest one that is held.
func (t *table) findExpiredLog(ctx context.Context, s *state, asked lake.Retention, now time.Time, oldestHeld int64) (expiredLog, error) {
	table := s.metadata.Properties
	if table.isFalse("delta.enableExpiredLogCleanup") {
		return expiredLog{}, nil
	}
	retention, err := table.logRetention()
	if err != nil {
		return expiredLog{warnings: []error{fmt.Errorf("the log is not cleaned: %w", err)}}, nil
	}
	if asked.Period != nil {
		// Only the commits say which files that period covers.
		retention = max(retention, *asked.Period)
	}
	files, err := t.listFiles(ctx, logFolder)
	if err != nil {
		return expiredLog{}, err
	}
	last := min(lastCommitBefore(files, now.Add(-retention).Truncate(units.Day)), oldestHeld)
	if last <= 0 {
		return expiredLog{}, nil
	}
	log, err := t.list(ctx)
	if err != nil {
		return expiredLog{}, err
	}
	kept, err := t.checkpointToKeep(ctx, log, last)
	protected := s.protocol.supports("checkpointProtection")
	if err != nil || kept.version <= 0 || protected && kept.version < table.number("delta.requireCheckpointProtectionBeforeVersion", 0) {
		return expiredLog{}, err
	}
	files = slices.DeleteFunc(files, func(info storage.Info) bool { return !precedes(info.Name, kept.version) })
	sidecars, err := t.unusedSidecars(ctx, log, kept.version, now)
	expired := expiredLog{kept: kept, files: append(files, sidecars...), protected: protected}
	slices.SortStableFunc(expired.files, func(a, b storage.Info) int { return cmp.Compare(expired.stage(a), expired.stage(b)) })
	return expired, err
}

// The stages in which the log is cleaned.
const (
	stageCompanions = iota // checkpoints, checksums and compacted logs
	stageCommits
	stageProtected
	stageSidecars
)

func (l expiredLog) stage(info storage.Info) int {
	switch name, ok := parseLogName(info.Name); {
	case path.Dir(info.Name) == sidecarFolder:
		return stageSidecars
	case ok && name.parts == 0:
		return stageCommits
	case l.protected && strings.Contains(info.Name, ".checkpoint."):
		return stageProtected
	}
	return stageCompanions
}

// together lets only the commits go one at a time. A late writer that found its
// base still there, and the next commit gone, would commit into the gap, unseen.
func (l expiredLog) together(a, b storage.Info) bool {
	return l.stage(a) == l.stage(b) && l.stage(a) != stageCommits
}

// listFiles sorts a folder's files by name.
func (t *table) listFiles(ctx context.Context, folder string) (files []storage.Info, err error) {
	for info, err := range t.store.List(ctx, folder, storage.Children) {
		if err != nil {
			return nil, err
		}
		if !info.IsFolder && !info.IsLink {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b storage.Info) int { return cmp.Compare(a.Name, b.Name) })
	return files, nil
}

func undotted(name string) string { return strings.TrimPrefix(path.Base(name), ".") }

// hadoopChecksum names the file that Spark puts beside one on a file system.
func hadoopChecksum(name string) string { return path.Join(path.Dir(name), "."+path.Base(name)+".crc") }

// lastCommitBefore stops at the first newer commit, since files' times need not be in order.
func lastCommitBefore(files []storage.Info, cutoff time.Time) (last int64) {
	for _, info := range files {
		if name, ok := parseLogName(info.Name); ok && name.parts == 0 {
			if !info.Modified.Before(cutoff) {
				break
			}
			last = name.version
		}
	}
	return last
}

// precedes tells the commits, checkpoints, checksums and compacted logs that a checkpoint at a version makes needless.
func precedes(name string, kept int64) bool {
	number, kind, _ := strings.Cut(undotted(name), ".")
	version, ok := parseDigits(number, versionDigits)
	if kind = strings.TrimSuffix(kind, ".crc"); strings.HasSuffix(kind, ".compacted.json") {
		return ok && version <= kept
	}
	return ok && version < kept && (kind == "json" || kind == "crc" || strings.HasPrefix(kind, "checkpoint."))
}

// checkpointToKeep returns the newest checkpoint up to a version that can be read whole,
// or else beginning. It is never later than the one that other engines are pointed at.
func (t *table) checkpointToKeep(ctx context.Context, log *listing, last int64) (checkpoint, error) {
	hint, err := storage.ReadAll(ctx, t.store, hintName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return beginning, err
	}
	hinted := asCount(lookUp(statsText(hint), "version"))
	if slices.ContainsFunc(log.checkpoints, func(c checkpoint) bool { return c.version == hinted }) {
		last = min(last, hinted)
	}
	for i, c := range log.checkpoints {
		if c.version > last {
			continue
		}
		if !log.reachesBackTo(c.version-1) && i == len(log.checkpoints)-1 {
			break // the log begins here already
		}
		switch _, err := t.loadListed(ctx, &listing{checkpoints: []checkpoint{c}, latest: c.version}, c.version); {
		case err == nil:
			return c, nil
		case !unreadable(err) && !errors.Is(err, lake.ErrUnsupported):
			return beginning, err
		}
	}
	return beginning, nil
}

// unusedSidecars spares those of the last day or two, whose checkpoints may be yet to come.
func (t *table) unusedSidecars(ctx context.Context, log *listing, kept int64, now time.Time) ([]storage.Info, error) {
	files, err := t.listFiles(ctx, sidecarFolder)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	used := map[string]bool{}
	for _, c := range log.checkpoints {
		if c.version < kept {
			break
		}
		parts, err := t.readParts(ctx, c.files, structOf(sidecarColumn))
		if unreadable(err) {
			return nil, nil // any of them may be this checkpoint's
		} else if err != nil {
			return nil, err
		}
		for _, part := range parts {
			for _, uri := range part.sidecars {
				name := path.Join(sidecarFolder, path.Base(hive.Unescape(uri)))
				used[name], used[hadoopChecksum(name)] = true, true
			}
		}
	}
	cutoff := now.Add(-units.Day).Truncate(units.Day)
	return slices.DeleteFunc(files, func(info storage.Info) bool { return used[info.Name] || !info.Modified.Before(cutoff) }), nil
}
