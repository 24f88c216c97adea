package input

import (
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/lakefs/lakefs/internal/lazy"
	"github.com/lakefs/lakefs/lake"
)

var (
	directive = lazy.Regexp(`%[-:]?.?`)
	// spellOut leaves only directives of one part each. Parsing never needs padding.
	spellOut = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%D", "%m/%d/%y", "%T", "%H:%M:%S", "%R", "%H:%M", "%r", "%I:%M:%S %p", "%-", "%")
	isoDate  = lazy.Regexp(`^\d{4}-\d\d-\d\d`)
)

// dateFormat reads the cells that a strftime format describes.
type dateFormat struct {
	format string
	// monthOnly reads the day as a number that cannot spill into the next month.
	monthOnly string
	// layout writes as much as the format reads.
	layout string
}

func newDateFormat(text string) (dateFormat, error) {
	f := dateFormat{format: spellOut.Replace(text), layout: time.DateOnly}
	var letters string
	for _, found := range directive().FindAllString(f.format, -1) {
		letter := found[len(found)-1:]
		if len(found) != 2 && found != "%:z" || !strings.Contains("YymbBhdejaAHIklMSfpPz%", letter) {
			return f, fmt.Errorf("%w date format %q: %q is not supported; use %%Y %%y %%m %%b %%B %%d %%j %%a %%A %%H %%I %%p %%M %%S %%f and %%z",
				lake.ErrInvalid, text, found)
		}
		letters += letter
	}
	switch has := func(set string) bool { return strings.ContainsAny(letters, set) }; {
	case !has("Yy") || !has("mbBhj"):
		return f, fmt.Errorf("%w date format %q: it needs a year and a month, as in %%d.%%m.%%Y", lake.ErrInvalid, text)
	case has("Il") && !has("pP"):
		return f, fmt.Errorf("%w date format %q: a 12-hour clock needs %%p; use %%H for 24 hours", lake.ErrInvalid, text)
	case has("z"):
		f.layout = time.RFC3339Nano
	case has("HIkl"):
		f.layout = "2006-01-02T15:04:05.999999999"
	}
	f.monthOnly = strings.NewReplacer("%%", "%%", "%d", "%C", "%e", "%C").Replace(f.format)
	return f, nil
}

// toISO gives "" for a cell that does not fit. The library alone would take 26
// for a year, and 31 February for a day in March.
func (f dateFormat) toISO(cell string) string {
	const firstYear, maxSpill = 1000, 3
	moment, err := timefmt.Parse(cell, f.format)
	if err != nil || moment.Year() < firstYear {
		return ""
	}
	if moment.Day() <= maxSpill {
		if named, err := timefmt.Parse(cell, f.monthOnly); err == nil && named.Day() == 1 && named.Month() != moment.Month() {
			return ""
		}
	}
	return moment.Format(f.layout)
}
