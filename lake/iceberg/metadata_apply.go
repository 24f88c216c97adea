package iceberg

import (
	"bytes"
	"cmp"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/format/icemeta"
)

// after returns the metadata that a commit makes of this one, without a source. It
// decodes only the snapshots that are new, since a stream's table has thousands.
func (m *metadata) after(commit icemeta.Commit) (_ *metadata, err error) {
	before := m.parsed
	if before == nil {
		if before, err = icemeta.Parse(m.content); err != nil {
			return nil, err
		}
	}
	next := &metadata{store: m.store}
	if next.parsed, err = before.Apply(m.locate(m.source.Name), commit, time.Now()); err != nil {
		return nil, err
	}
	var brief []byte
	if next.content, brief, err = next.parsed.Encode(); err != nil {
		return nil, err
	}
	var failures [2]error
	err = json.Unmarshal(brief, next, lenient)
	next.Snapshots, failures[0] = decodeNew(next.parsed.Snapshots, before.Snapshots, m.Snapshots)
	next.SnapshotLog, failures[1] = decodeNew(next.parsed.Log, before.Log, m.SnapshotLog)
	if err = cmp.Or(err, failures[0], failures[1]); err != nil {
		return nil, err
	}
	return next, next.complete()
}

// decodeNew decodes a list that has lost some of its old entries, which are known
// already, and has gained others at its end.
func decodeNew(entries, old []icemeta.Entry, known []*snapshot) ([]*snapshot, error) {
	decoded, at := make([]*snapshot, len(entries)), 0
	for i, entry := range entries {
		for at < len(old) && !bytes.Equal(old[at].Text, entry.Text) {
			at++
		}
		if at < len(old) && len(old) == len(known) {
			decoded[i] = known[at]
		} else if err := json.Unmarshal(entry.Text, &decoded[i], lenient); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}
