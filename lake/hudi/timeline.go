package hudi

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake/storage"
)

// The actions of completed instants that matter to readers.
const (
	actionCommit    = "commit"
	actionDelta     = "deltacommit"
	actionReplace   = "replacecommit"
	actionRollback  = "rollback"
	actionSavepoint = "savepoint"
)

// An instant has these digits, and since Hudi 0.10 three more for milliseconds.
const (
	secondsLayout = "20060102150405"
	instantDigits = len(secondsLayout) + 3
)

// The groups are the start, the completion time, the action and a pending state.
// A commit in flight has no action.
var instantName = lazy.Regexp(`^(\d+)(?:_(\d+))?\.([a-z]+)(?:\.(requested|inflight))?$`)

// instant is a completed action, and the state of its file.
type instant struct {
	time, completion, action string
	name                     string
	size                     int64
}

// write is a completed commit, deltacommit or replacecommit.
type write struct {
	instant
	*commit
	// rank is its place in timeline.writes.
	rank int
	// modified is the time of its file.
	modified time.Time
}

// timeline is the active timeline at one moment.
type timeline struct {
	config *config
	// writes are in the order of their completion, or else of their start.
	writes    []*write
	byTime    map[string]*write
	rollbacks []instant
	// failed has the writes that are pending or were rolled back.
	failed map[string]bool
	// start is the time before which writes have been archived.
	start string
}

func listTimeline(ctx context.Context, store storage.Store, c *config) (*timeline, error) {
	tl := &timeline{config: c, byTime: map[string]*write{}, failed: map[string]bool{}}
	savepoints := map[string]bool{}
	for info, err := range store.List(ctx, c.timelineFolder, storage.Children) {
		if err != nil {
			return nil, err
		}
		match := instantName().FindStringSubmatch(path.Base(info.Name))
		if match == nil || info.IsFolder {
			continue
		}
		in := instant{time: match[1], completion: match[2], action: match[3], name: info.Name, size: info.Size}
		switch isWrite := in.action == actionCommit || in.action == actionDelta || in.action == actionReplace; {
		case in.action == actionSavepoint:
			savepoints[in.time] = true
		case match[4] != "" || in.action == "inflight":
			if isWrite || slices.Contains([]string{"inflight", "compaction", "logcompaction", "clustering"}, in.action) {
				tl.failed[in.time] = true
			}
		case in.action == actionRollback:
			tl.rollbacks = append(tl.rollbacks, in)
		case isWrite && in.completion != "" && !c.hasCompletionTimes():
			return nil, unsupported("the timeline of a beta of Hudi 1.0, which names %s", in.name)
		case isWrite:
			// A retried completion can leave two files.
			if other := tl.byTime[in.time]; other == nil || other.name < in.name {
				tl.byTime[in.time] = &write{instant: in, modified: info.Modified}
			}
		}
	}
	tl.order(savepoints)
	return tl, nil
}

func (tl *timeline) order(savepoints map[string]bool) {
	for time, w := range tl.byTime {
		delete(tl.failed, time)
		tl.writes = append(tl.writes, w)
	}
	// Archival may pass over a write that has a savepoint.
	slices.SortFunc(tl.writes, func(a, b *write) int { return cmp.Compare(a.time, b.time) })
	if len(tl.writes) > 0 {
		tl.start = tl.writes[max(0, slices.IndexFunc(tl.writes, func(w *write) bool { return !savepoints[w.time] }))].time
	}
	slices.SortStableFunc(tl.writes, func(a, b *write) int { return cmp.Compare(a.end(), b.end()) })
	for rank, w := range tl.writes {
		w.rank = rank
	}
}

// end is the completion time where there is one.
func (in instant) end() string { return cmp.Or(in.completion, in.time) }

// isArchived reports whether a write that is not on the timeline has completed.
func (tl *timeline) isArchived(time string) bool { return time < tl.start && !tl.failed[time] }

// since returns the writes that have completed since an earlier reading. It is
// not ok if one has been undone, or may have been archived unseen.
func (tl *timeline) since(old *timeline) (added []*write, ok bool) {
	if len(old.writes) == 0 {
		return nil, len(tl.writes) == 0
	}
	if old.writes[len(old.writes)-1].time < tl.start {
		return nil, false
	}
	for _, was := range old.writes {
		if w := tl.byTime[was.time]; w == nil && !tl.isArchived(was.time) || w != nil && w.instant != was.instant {
			return nil, false
		}
	}
	for time := range old.failed {
		if time >= old.start && tl.byTime[time] == nil && tl.isArchived(time) {
			return nil, false
		}
	}
	for _, w := range tl.writes {
		if old.byTime[w.time] == nil {
			added = append(added, w)
		}
	}
	return added, true
}

// timeOf returns when a write completed, as nearly as the timeline tells.
func (tl *timeline) timeOf(w *write) time.Time {
	digits := allDigits(w.end())
	moment, err := time.ParseInLocation(secondsLayout+".000", digits[:len(secondsLayout)]+"."+digits[len(secondsLayout):], tl.config.zone())
	if err != nil {
		moment = w.modified
	}
	return moment.UTC()
}

func allDigits(time string) string { return (time + "00000000000000000")[:instantDigits] }

// ordinal returns a number that sorts as an instant does.
func ordinal(time string) int64 {
	number, _ := strconv.ParseInt(allDigits(time), 10, 64)
	return number
}

// cut is the table as it stood once the first count writes had completed.
type cut struct {
	*timeline
	count int
}

func (c cut) isLatest() bool { return c.count == len(c.writes) }

// includes reports whether what was written at an instant counts.
func (c cut) includes(time string) bool {
	if w := c.byTime[time]; w != nil {
		return w.rank < c.count
	}
	return time < c.archivedBefore() && !c.failed[time]
}

// archivedBefore is before the timeline's start only for a write with a savepoint.
func (c cut) archivedBefore() string {
	if c.count == 0 {
		return ""
	}
	return min(c.start, c.writes[c.count-1].end())
}

// instantSet is cut.includes for files to keep, without the writes' metadata.
type instantSet struct {
	known          map[string]bool
	archivedBefore string
}

func (c cut) instants() *instantSet {
	set := &instantSet{map[string]bool{}, c.archivedBefore()}
	for time := range c.failed {
		set.known[time] = false
	}
	for time := range c.byTime {
		set.known[time] = c.includes(time)
	}
	return set
}

func (s *instantSet) includes(time string) bool {
	if counts, known := s.known[time]; known {
		return counts
	}
	return time < s.archivedBefore
}
