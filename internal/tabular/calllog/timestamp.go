package calllog

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/width"
)

var (
	errNoTime        = errors.New("the time is empty")
	errInvalidTime   = errors.New("the time cannot be read: write it as 2027-01-31 14:05:00, or give its layout with --time-format")
	errAmbiguousDate = errors.New("the date is ambiguous, as 03/04/2027 or a year of two digits is: give its layout with --time-format")
	errSerialTime    = errors.New("the time is a spreadsheet's day number: format its column as a date")
	errRoundedTime   = errors.New("the time is damaged: a spreadsheet stored it as a number and lost digits; export it again as text")
)

// timestamp is the fields of a time as a cell gives them, before its zone is applied.
type timestamp struct {
	year, month, day               int
	hour, minute, second, fraction int           // The fraction is in nanoseconds.
	precision                      time.Duration // The unit of the last field that the cell gives.
	zoneName                       string        // Empty if the cell names no zone.

	// yearLastSeparator is set for a date such as 3/4/2027. Its first number is in day and its second in month, until the order is known.
	yearLastSeparator string
}

const monthPattern = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?`

var (
	monthNames = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")

	// datePatterns each have three groups. The order gives the group of the year, the month and the day.
	datePatterns = []struct {
		pattern    *regexp.Regexp
		order      [3]int
		isYearLast bool
	}{
		{pattern: regexp.MustCompile(`^(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?) ?[日号]?`), order: [3]int{1, 2, 3}},
		{pattern: regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)`), order: [3]int{1, 2, 3}},
		{pattern: regexp.MustCompile(`^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d?\b)`), order: [3]int{3, 2, 1}, isYearLast: true},
		{pattern: regexp.MustCompile(`(?i)^` + monthPattern + `[ -](\d\d?)(?:st|nd|rd|th)?,?[ -](\d{4})`), order: [3]int{3, 1, 2}},
		{pattern: regexp.MustCompile(`(?i)^(\d\d?)(?:st|nd|rd|th)?[ /-]?` + monthPattern + `,?[ /-]?(\d{4}|\d\d\b)`), order: [3]int{3, 2, 1}},
		{pattern: regexp.MustCompile(`(?i)^(\d{4})[ /-]` + monthPattern + `[ /-](\d\d?)`), order: [3]int{1, 2, 3}},
	}

	// clockPattern has the groups: 上午 or 下午, hour, minute, second, fraction, AM or PM, and the zone.
	clockPattern = regexp.MustCompile(`(?i)^(?:[T, @:_]|at)*([上下]午)? ?(\d\d?)[:时点.]?(\d\d)(?:[:分.]?(\d\d)秒?([.,:]?\d{1,9})?|分)?` +
		` ?([AP]\.?M\b\.?|[上下]午)?([^\d.:].*)?$`)

	weekday       = regexp.MustCompile(`(?i),? ?\(?((星期|周|週)[一二三四五六日天]|\b(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\b)\)?,?`)
	yearAfterTime = regexp.MustCompile(`^([A-Za-z]{3} \d\d?) (\d\d?:.+) (\d{4})$`) // As in C's ctime and Java's Date.

	// wrappedTime has the value within MongoDB's {"$date": …} or ISODate(…), or within .NET's /Date(…)/.
	wrappedTime = regexp.MustCompile(`^(?:(?:\{ ?"\$(?:date|numberLong)" ?: ?)+|ISODate\()"?([^"{}]+?)"?[ })]+$|` +
		`^\\?/Date\((\d+)(?:[-+]\d{4})?\)\\?/$`)

	unixTime      = regexp.MustCompile(`^1\d{9}(\d{3}|\d{6}|\d{9})?(\.\d+)?$`)
	serialNumber  = regexp.MustCompile(`^\d{5}(\.\d+)?$`)
	roundedNumber = regexp.MustCompile(`^\d(\.\d+)?[eE]\+?\d+$`)
)

// trimTime removes what exporters put around a time, and collapses every kind of space.
func trimTime(cell string) string {
	return strings.Trim(strings.Join(strings.Fields(width.Fold.String(cell)), " "), " '`\"=")
}

// parseTimestamp reads the layouts of common exports. It does not check that the date exists.
func parseTimestamp(cell string) (timestamp, error) {
	parsed, isISO := parseISOTime(cell)
	if isISO {
		return parsed, nil
	}

	text := trimTime(cell)
	if strings.ContainsAny(text, "{(") {
		text = wrappedTime.ReplaceAllString(text, "$1$2")
	}
	switch {
	case text == "":
		return timestamp{}, errNoTime
	case strings.ContainsAny(text, "-/:"): // It is not a number, so the numeric patterns are skipped.
	case unixTime.MatchString(text):
		return parseUnixTime(text), nil
	case serialNumber.MatchString(text):
		return timestamp{}, errSerialTime
	case roundedNumber.MatchString(text):
		return timestamp{}, errRoundedTime
	}
	parsed, err := parseDateAndClock(text)
	if errors.Is(err, errInvalidTime) || (len(parsed.zoneName) > 1 && weekday.MatchString(parsed.zoneName)) {
		text = trimTime(weekday.ReplaceAllString(text, " "))
		return parseDateAndClock(yearAfterTime.ReplaceAllString(text, "$1 $3 $2"))
	}
	return parsed, err
}

// parseISOTime reads the two most common layouts without a regular expression.
func parseISOTime(cell string) (_ timestamp, ok bool) {
	if len(cell) < len(time.DateTime) || cell[4] != '-' {
		return timestamp{}, false
	}
	if cell[len(time.DateOnly)] == 'T' {
		parsed, err := time.Parse(time.RFC3339, cell)
		_, offset := parsed.Zone()
		return newTimestamp(parsed.UTC().Truncate(time.Second), time.Second, "UTC"), err == nil && max(offset, -offset) <= maxOffsetHours*3600
	}
	parsed, err := time.Parse(time.DateTime, cell)
	return newTimestamp(parsed.Truncate(time.Second), time.Second, ""), err == nil
}

func newTimestamp(t time.Time, precision time.Duration, zoneName string) timestamp {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return timestamp{year, int(month), day, hour, minute, second, t.Nanosecond(), precision, zoneName, ""}
}

// parseUnixTime takes seconds, milliseconds, microseconds or nanoseconds.
func parseUnixTime(text string) timestamp {
	const secondsLength, millisecondsLength = 10, 13
	digits, _, _ := strings.Cut(text, ".")
	if len(digits) == secondsLength {
		return newTimestamp(time.Unix(int64(parseDigits(digits)), 0).UTC(), time.Second, "UTC")
	}
	return newTimestamp(time.UnixMilli(int64(parseDigits(digits[:millisecondsLength]))).UTC(), time.Millisecond, "UTC")
}

func parseDateAndClock(text string) (timestamp, error) {
	for _, layout := range datePatterns {
		groups := layout.pattern.FindStringSubmatch(text)
		if groups == nil {
			continue
		}
		year, month, dayOfMonth := groups[layout.order[0]], groups[layout.order[1]], groups[layout.order[2]]
		if len(year) < len("2027") {
			return timestamp{}, errAmbiguousDate
		}
		t := timestamp{year: parseDigits(year), month: slices.Index(monthNames, strings.ToLower(month)) + 1, day: parseDigits(dayOfMonth)}
		if t.month == 0 {
			t.month = parseDigits(month)
		}
		if layout.isYearLast {
			t.yearLastSeparator = text[len(dayOfMonth) : len(dayOfMonth)+1]
		}
		return t.withClock(text[len(groups[0]):])
	}
	return timestamp{}, errInvalidTime
}

// withClock adds the text that follows the date. Fractions of a second are dropped.
func (t timestamp) withClock(text string) (timestamp, error) {
	if text == "" {
		t.precision = day
		return t, nil
	}
	if len(text) == len(" 14:05:06") && text[0] == ' ' { // The most common clock needs no regular expression.
		clock, err := time.Parse(time.TimeOnly, text[1:])
		if err == nil {
			t.hour, t.minute, t.second = clock.Clock()
			t.precision = time.Second
			return t, nil
		}
	}
	groups := clockPattern.FindStringSubmatch(text)
	if groups == nil {
		return timestamp{}, errInvalidTime
	}
	t.hour, t.minute, t.second = parseDigits(groups[2]), parseDigits(groups[3]), parseDigits(groups[4])
	t.precision = time.Second
	t.zoneName = strings.TrimSpace(groups[7])
	if groups[4] == "" {
		t.precision = time.Minute
	}

	meridiem := strings.ToUpper(groups[1] + groups[6])
	isAfternoon := strings.HasPrefix(meridiem, "P") || meridiem == "下午"
	isRange := groups[4] == "" && strings.HasPrefix(groups[7], "-") && !strings.HasPrefix(text, "T") // Such as 10:00-11:00.
	switch {
	case isRange, meridiem != "" && !isAfternoon && t.hour > 12:
		return timestamp{}, errInvalidTime
	case isAfternoon && t.hour < 12:
		t.hour += 12
	case meridiem != "" && !isAfternoon:
		t.hour %= 12
	}
	return t, nil
}
