// Package units reads and prints sizes and durations as the command line has them.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/lakefs/lakefs/internal/lazy"
)

// Binary sizes.
const (
	KiB = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// Day is the longest unit of a duration.
const Day = 24 * time.Hour

var (
	sizePattern = lazy.Regexp(`^(\d+(?:\.\d+)?) ?([a-z]*)$`)
	daysPattern = lazy.Regexp(`^(\d+(?:\.\d+)?)d(.*)$`)
	sizeUnits   = map[string]float64{
		"": 1, "b": 1,
		"k": KiB, "kib": KiB, "kb": 1e3,
		"m": MiB, "mib": MiB, "mb": 1e6,
		"g": GiB, "gib": GiB, "gb": 1e9,
		"t": TiB, "tib": TiB, "tb": 1e12,
	}
)

// ParseSize reads a size such as 4096, 64KiB or 128MB.
func ParseSize(text string) (int64, error) {
	if match := sizePattern().FindStringSubmatch(strings.ToLower(text)); match != nil {
		count, err := strconv.ParseFloat(match[1], 64)
		if unit, known := sizeUnits[match[2]]; err == nil && known && count*unit < math.MaxInt64/4 {
			return int64(count * unit), nil
		}
	}
	return 0, fmt.Errorf("%q is not a size such as 4096, 64KiB or 128MB", text)
}

// FormatSize prints a size for people, in a form that ParseSize reads.
func FormatSize(size int64) string {
	scaled, unit := float64(size), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if scaled < 1024 {
			break
		}
		scaled, unit = scaled/1024, larger
	}
	return strings.TrimSuffix(strconv.FormatFloat(scaled, 'f', 1, 64), ".0") + unit
}

// ParseDuration reads a duration such as 0, 90s, 12h, 7d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	days, rest := 0.0, text
	if match := daysPattern().FindStringSubmatch(text); match != nil {
		days, _ = strconv.ParseFloat(match[1], 64)
		if rest = match[2]; rest == "" {
			rest = "0"
		}
	}
	duration, err := time.ParseDuration(rest)
	if err != nil || duration < 0 || days*float64(Day)+float64(duration) >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a duration such as 0, 90s, 12h or 7d", text)
	}
	return time.Duration(days*float64(Day)) + duration, nil
}

// FormatDuration prints a duration in a form that ParseDuration reads.
func FormatDuration(duration time.Duration) string {
	switch {
	case duration == 0:
		return "0"
	case duration%Day == 0:
		return fmt.Sprintf("%dd", duration/Day)
	case duration%time.Hour == 0:
		return fmt.Sprintf("%dh", duration/time.Hour)
	case duration%time.Minute == 0:
		return fmt.Sprintf("%dm", duration/time.Minute)
	}
	return duration.String()
}

// Count prints a number of things, as in "1 file" and "3,000 files".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Grouped(n) + " " + noun
}

// Grouped prints a count with commas between the thousands.
func Grouped[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
