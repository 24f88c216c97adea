package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/lakefs/lakefs/internal/format/rewriting"
	"github.com/lakefs/lakefs/internal/rows/typed"
	"github.com/lakefs/lakefs/lake"
)

// RewriteRules implements rewriting.Table.
func (t *table) RewriteRules(snapshot *lake.Snapshot) (rewriting.Rules, error) {
	s := stateOf(snapshot)
	codec, err := s.metadata.Properties.codec()
	if err != nil {
		return rewriting.Rules{}, err
	}
	rules := rewriting.Rules{Codec: codec, FollowInputs: true, Purge: hidesDeletedRows}
	if s.protocol.supports("clustering") {
		rules.Class = clusteredAlone
		rules.NoZOrder = fmt.Errorf("%w: Z-ordering a Delta table with the feature \"clustering\", which has an order of its own", lake.ErrUnsupported)
	} else if slices.ContainsFunc(s.layout.partitions, isInstant) {
		rules.Class = s.layout.zonelessValues
	}
	return rules, nil
}

func hidesDeletedRows(file *lake.File) bool {
	e, err := entryOf(file)
	return err == nil && e.Vector != nil && e.Tags.get(erasureTag) != ""
}

// clusteredAlone keeps a file that liquid clustering has arranged from being merged.
// Such a table has no partitions.
func clusteredAlone(file *lake.File) string {
	if e, err := entryOf(file); err == nil && e.ClusteredBy != "" {
		return e.source
	}
	return ""
}

func isInstant(column lake.Field) bool {
	return column.Type.Kind == lake.TypeTimestamp && column.Type.UTC
}

// zonelessValues names the timestamp partition values of a file that have no zone.
// Such a value is in its writer's zone (PROTOCOL.md, "Partition Value
// Serialization"), so it may be another instant than the same digits in UTC.
func (l *layout) zonelessValues(file *lake.File) string {
	var texts map[string]lake.Value
	if e, ok := file.Detail.(*entry); ok {
		_ = json.Unmarshal([]byte(e.PartitionValues), &texts, lenient) // they were decoded to make the file
	}
	var zoneless strings.Builder
	for i, column := range l.partitions {
		text := lookUpFolded(texts, typed.StoredName(column)).Text
		_, clock, _ := strings.Cut(text, ":")
		if isInstant(column) && text != "" && !strings.ContainsAny(clock, "Zz+-") {
			fmt.Fprint(&zoneless, i, " ")
		}
	}
	return zoneless.String()
}
