package delta

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/parquet/pqwrite"
	"github.com/lakefs/lakefs/internal/units"
	"github.com/lakefs/lakefs/lake"
)

const (
	retentionProperty    = "delta.deletedFileRetentionDuration"
	targetSizeProperty   = "delta.targetFileSize"
	logRetentionProperty = "delta.logRetentionDuration"
	statsColumnsProperty = "delta.dataSkippingStatsColumns"
	appendOnlyProperty   = "delta.appendOnly"
	changeFeedProperty   = "delta.enableChangeDataFeed"
	vectorsProperty      = "delta.enableDeletionVectors"
	codecProperty        = "delta.parquet.compression.codec"
	rowTrackingEnabled   = "delta.enableRowTracking"

	defaultRetention      = 7 * units.Day
	defaultLogRetention   = 30 * units.Day
	defaultTargetSize     = units.GiB
	defaultIndexedColumns = 32
)

// properties is a table's configuration.
type properties map[string]string

// get returns a property, or "".
func (p properties) get(name string) string { return strings.TrimSpace(lookUpFolded(p, name)) }

// lookUpFolded looks up a name, failing that in any case, as Spark does.
func lookUpFolded[T any](values map[string]T, name string) T {
	if _, exact := values[name]; !exact {
		for key, value := range values {
			if strings.EqualFold(key, name) {
				return value
			}
		}
	}
	return values[name]
}

func (p properties) isTrue(name string) bool { return strings.EqualFold(p.get(name), "true") }

func (p properties) isFalse(name string) bool { return strings.EqualFold(p.get(name), "false") }

// number returns a property that is an integer, or else the fallback.
func (p properties) number(name string, fallback int64) int64 {
	if n, err := strconv.ParseInt(p.get(name), 10, 64); err == nil {
		return n
	}
	return fallback
}

func (p properties) codec() (pqwrite.Codec, error) {
	codec, ok := pqwrite.ParseCodec(p.get(codecProperty))
	if !ok {
		return codec, p.invalid(codecProperty, "zstd")
	}
	return codec, nil
}

func (p properties) invalid(name, example string) error {
	return fmt.Errorf("%w: the table's %s is %q; set it to something like %q", lake.ErrUnsupported, name, p.get(name), example)
}

var intervalUnits = map[string]time.Duration{
	"week": 7 * units.Day, "day": units.Day, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
	"millisecond": time.Millisecond, "microsecond": time.Microsecond, "nanosecond": time.Nanosecond,
}

// spellInterval rounds down to a millisecond, and uses a unit that every engine reads.
func spellInterval(period time.Duration) string {
	for _, name := range []string{"day", "hour", "minute", "second"} {
		if unit := intervalUnits[name]; period%unit == 0 {
			return fmt.Sprintf("interval %d %ss", period/unit, name)
		}
	}
	return fmt.Sprintf("interval %d milliseconds", period.Milliseconds())
}

// retention is how long removed files must be kept.
func (p properties) retention() (time.Duration, error) {
	return p.interval(retentionProperty, defaultRetention)
}

// logRetention is how long commits must be kept.
func (p properties) logRetention() (time.Duration, error) {
	return p.interval(logRetentionProperty, defaultLogRetention)
}

func (p properties) interval(name string, fallback time.Duration) (time.Duration, error) {
	text := strings.ToLower(p.get(name))
	if text == "" {
		return fallback, nil
	}
	var total time.Duration
	for words := strings.Fields(strings.TrimPrefix(text, "interval")); len(words) >= 2; {
		count, err := strconv.ParseFloat(words[0], 64)
		unit, known := intervalUnits[strings.TrimSuffix(words[1], "s")]
		if err != nil || !known || !(count >= 0) {
			break
		}
		// Some tables ask for centuries, which mean for ever.
		total = time.Duration(min(float64(total)+count*float64(unit), math.MaxInt64/2))
		if words = words[2:]; len(words) == 0 {
			return total, nil
		}
	}
	return 0, p.invalid(name, "interval 7 days")
}

// sizeShifts holds Spark's units of size, which are all powers of two.
var sizeShifts = map[string]int{"": 0, "k": 10, "m": 20, "g": 30, "t": 40}

func (p properties) targetSize() (int64, error) {
	text := strings.ToLower(p.get(targetSizeProperty))
	if text == "" {
		return defaultTargetSize, nil
	}
	digits := strings.TrimRight(text, "kmgtib ")
	size, err := strconv.ParseInt(digits, 10, 64)
	shift, known := sizeShifts[strings.Trim(text[len(digits):], "ib ")]
	if err != nil || !known || size <= 0 || size > math.MaxInt64>>shift {
		return 0, p.invalid(targetSizeProperty, "128mb")
	}
	return size << shift, nil
}

// indexed returns a test of whether the table wants statistics for a leaf
// column, given its place among the leaves and its logical dotted path.
func (p properties) indexed() func(place int, path string) bool {
	if list := p.get(statsColumnsProperty); list != "" {
		wanted := strings.Split(strings.ToLower(strings.ReplaceAll(list, "`", "")), ",")
		return func(_ int, path string) bool {
			for _, name := range wanted {
				if strings.HasPrefix(strings.ToLower(path)+".", strings.TrimSpace(name)+".") {
					return true
				}
			}
			return false
		}
	}
	count, err := strconv.Atoi(p.get("delta.dataSkippingNumIndexedCols"))
	if err != nil {
		count = defaultIndexedColumns
	}
	return func(place int, _ string) bool { return count < 0 || place < count }
}
