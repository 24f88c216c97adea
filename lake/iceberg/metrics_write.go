package iceberg

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/internal/parquet/pqwrite"
	"github.com/lakefs/lakefs/internal/rows/column"
	"github.com/lakefs/lakefs/internal/rows/transform"
	"github.com/lakefs/lakefs/lake"
)

// metricsMode is how much a manifest says of a column. A positive one is the
// length to which bounds are cut.
type metricsMode int

const (
	noMetrics      metricsMode = -1
	countsOnly     metricsMode = 0
	defaultMetrics metricsMode = 16
	fullMetrics    metricsMode = math.MaxInt32

	defaultMeasuredColumns = 100
)

var truncateMode = lazy.Regexp(`^truncate\((\d{1,9})\)$`)

// parseMetricsMode falls back on a mode that it cannot read, as other writers do.
func parseMetricsMode(text string, fallback metricsMode) metricsMode {
	text = strings.ToLower(strings.TrimSpace(text))
	if match := truncateMode().FindStringSubmatch(text); match != nil {
		length, _ := strconv.Atoi(match[1])
		return metricsMode(length)
	}
	if mode, ok := map[string]metricsMode{"none": noMetrics, "counts": countsOnly, "full": fullMetrics}[text]; ok {
		return mode
	}
	return fallback
}

// metricsModes has the mode of each stored leaf, by field id.
type metricsModes map[int]metricsMode

func newMetricsModes(m *metadata, schema *lake.Type, sortedBy []sortFieldJSON) metricsModes {
	modes, chosen := metricsModes{}, m.property("write.metadata.metrics.default")
	limit := m.number("write.metadata.metrics.max-inferred-column-defaults", defaultMeasuredColumns)
	var add func(t *lake.Type, prefix string)
	add = func(t *lake.Type, prefix string) {
		for _, field := range t.Fields {
			if field.Type.Kind >= lake.TypeStruct {
				add(field.Type, prefix+field.Name+".")
				continue
			}
			mode := parseMetricsMode(chosen, defaultMetrics)
			if chosen == "" && int64(len(modes)) >= limit {
				mode = noMetrics
			}
			// The sizes of the lineage columns also tell a mount that the file has them.
			if isLineage(field.ID) || slices.ContainsFunc(sortedBy, func(f sortFieldJSON) bool { return f.SourceID == field.ID }) {
				mode = max(mode, defaultMetrics)
			}
			modes[field.ID] = parseMetricsMode(m.property("write.metadata.metrics.column."+prefix+field.Name), mode)
		}
	}
	add(schema, "")
	return modes
}

// measure turns what the writer of a file learned into its entry's metrics.
func (modes metricsModes) measure(stats *pqwrite.Stats) fileMetrics {
	measured := fileMetrics{SplitOffsets: stats.GroupOffsets}
	for _, id := range slices.Sorted(maps.Keys(stats.LeafSizes)) {
		if modes[id] != noMetrics {
			put(&measured.ColumnSizes, id, stats.LeafSizes[id])
		}
	}
	for _, c := range stats.Columns {
		leaf := c.Path[len(c.Path)-1]
		mode := modes[leaf.ID]
		if mode == noMetrics {
			continue
		}
		put(&measured.ValueCounts, leaf.ID, stats.Rows)
		put(&measured.NullCounts, leaf.ID, c.Nulls)
		// Engines that sort NaN last would skip it by bounds that leave it out.
		if c.MayHaveNaN {
			continue
		}
		if leaf.Type.Kind == lake.TypeFloat {
			put(&measured.NaNCounts, leaf.ID, 0)
		}
		if mode == countsOnly || c.Range == nil {
			continue
		}
		if lower, upper := boundsOf(c.Range, int(mode)); upper == nil {
			put(&measured.LowerBounds, leaf.ID, lower)
		} else if !disputed(leaf.Type, lower, upper) {
			put(&measured.LowerBounds, leaf.ID, lower)
			put(&measured.UpperBounds, leaf.ID, upper)
		}
	}
	return measured
}

func put[T any](list *[]keyed[T], id int, value T) { *list = append(*list, keyed[T]{int32(id), value}) }

// boundsOf encodes a lower and an upper bound. The upper one is nil if it was
// cut and cannot be raised.
func boundsOf(span *column.Vector, length int) (lower, upper []byte) {
	t := span.Type
	if t.Kind == lake.TypeFloat {
		// Iceberg puts -0 before 0, and Parquet does not tell them apart.
		span = span.Clone()
		for i, sign := range []float64{-1, 1} {
			if span.Floats[i] == 0 {
				span.Floats[i] = math.Copysign(0, sign)
			}
		}
	}
	lower, upper = boundOf(span, 0), boundOf(span, 1)
	if t.Kind != lake.TypeString && (t.Kind != lake.TypeBinary || t.Length > 0) {
		return lower, upper
	}
	if cut := transform.Prefix(t, upper, length); len(cut) < len(upper) {
		upper = pqwrite.Raise(t, cut)
	}
	return transform.Prefix(t, lower, length), upper
}
