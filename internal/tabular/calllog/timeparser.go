package calllog

import "time"

// TimeParser reads single cells in the layouts that a log's times may have.
type TimeParser struct{ reader timeReader }

// NewTimeParser takes the times that name no time zone to be in zone.
func NewTimeParser(zone *time.Location) *TimeParser {
	return &TimeParser{timeReader{zone: zone, zones: map[string]*time.Location{}}}
}

// Parse returns the start of the time in Unix milliseconds. It fails for a date such as 3/4/2027, which has two readings.
func (p *TimeParser) Parse(cell string) (unixMilli int64, ok bool) {
	t, err := parseTimestamp(cell)
	switch {
	case err != nil:
		return 0, false
	case t.yearLastSeparator == "" || t.day > 12 || t.day == t.month:
	case t.month > 12:
		t.month, t.day = t.day, t.month
	default:
		return 0, false
	}
	parsed, err := p.reader.toPeriod(t)
	return parsed.start, err == nil
}
