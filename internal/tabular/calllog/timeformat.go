package calllog

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
)

// timeFormat is the value of --time-format.
type timeFormat struct {
	layout    string
	precision time.Duration
	isInstant bool   // The layout has an offset.
	zoneName  string // A zone that the layout has as literal text.
}

var (
	directive   = regexp.MustCompile(`%[-_0^#:]*.`)
	literalZone = regexp.MustCompile(`Z$|` + zoneMention.String())
)

// newTimeFormat rejects a layout that would lose the date, the half of the day or the zone.
func newTimeFormat(layout string) (*timeFormat, error) {
	if strings.Contains(layout, "%Z") {
		return nil, fmt.Errorf("--time-format %q: %%Z is ambiguous; write the zone as literal text, and give it with --time-zone", layout)
	}
	f := &timeFormat{layout: layout}
	reference := time.Date(2027, time.November, 23, 17, 45, 56, 0, time.FixedZone("", 3600))
	parsed, err := strftime.Parse(layout, strftime.Format(layout, reference))
	f.isInstant = parsed.Equal(reference) || parsed.Equal(reference.Truncate(time.Minute))
	if f.isInstant {
		parsed = parsed.In(reference.Location())
	} else {
		f.zoneName = literalZone.FindString(directive.ReplaceAllString(layout, " "))
	}
	f.precision = map[string]time.Duration{
		"2027-11-23 00:00:00": day, "2027-11-23 17:00:00": time.Hour, "2027-11-23 17:45:00": time.Minute, "2027-11-23 17:45:56": time.Second,
	}[parsed.Format(time.DateTime)]
	if err != nil || f.precision == 0 {
		return nil, fmt.Errorf("--time-format %q must be a strftime format with a year, a month, a day and %%p after %%I, "+
			"such as '%%d/%%m/%%Y %%H:%%M:%%S'", layout)
	}
	return f, nil
}

func (f *timeFormat) parseTimestamp(cell string) (timestamp, error) {
	parsed, err := strftime.Parse(f.layout, trimTime(cell))
	if err != nil {
		return timestamp{}, err
	}
	if f.isInstant {
		return newTimestamp(parsed.UTC().Truncate(time.Second), f.precision, "UTC"), nil
	}
	return newTimestamp(parsed.Truncate(time.Second), f.precision, f.zoneName), nil
}
