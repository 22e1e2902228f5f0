package calllog

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

var (
	errNullTime    = errors.New("the time is before 2000, so it is a default value or is damaged")
	errSwappedDate = errors.New("the date is ambiguous: the column has both date cells and text such as 25/12/2026, " +
		"so a spreadsheet may have swapped day and month; import the original text file")
	errAmbiguousClock = errors.New("the time is ambiguous, because daylight saving time starts or ends in that hour: add its offset")
	errFormatMismatch = errors.New("the time does not match --time-format")
	errZoneInTitle    = errors.New("a row above the header mentions a time zone: give that of the times with --time-zone")
)

// zoneAffix may precede or follow the header of a time column.
const zoneAffix = `((utc|gmt)\d{0,4}|[ecmp][sd]t|北京(时间)?|beijing|local)?`

// timeHeaders are in order of preference.
var (
	timeHeaders = compileHeaders(
		zoneAffix+`(`+checkWords+`(时间|日期)|(verified|checked|called|requested)(at|on)|`+
			`(verify|verification|check|call|request)(time|date))`+zoneAffix,
		`时间|日期|time|date|datetime|timestamp`, zoneAffix+`(时间|日期|time|date|datetime|timestamp)`+zoneAffix,
		zoneAffix+`((创建|提交)(时间|日期)|created(at|on)?|created?(time|date))`+zoneAffix, `(核驗|驗證|認證|查詢)?時間|gmtcreated?`)
	zoneHeaders = compileHeaders(`timezone|tz|utcoffset|时区|時區`)
)

// timeReader reads a table's time column.
type timeReader struct {
	column     sheet.Column
	zoneColumn *sheet.Column // Nil unless the table gives each row's zone.
	format     *timeFormat   // Nil unless --time-format is given.

	zone    *time.Location            // The zone of the times that name none.
	zoneErr error                     // Set if that zone is ambiguous. Abbreviations are still resolved in zone.
	zones   map[string]*time.Location // A cache for getZone.

	// getDateOrders scans the column when a date first needs it.
	getDateOrders func() dateOrders
}

func newTimeReader(table *sheet.Table, options Options, defaultZone *time.Location) (*timeReader, error) {
	column, err := table.Find(sheet.Extra{Label: "time", Flag: "--time-column", Choice: options.TimeColumn, Headers: timeHeaders})
	if err != nil {
		return nil, err
	}
	r := &timeReader{column: *column, zones: map[string]*time.Location{}}
	r.getDateOrders = sync.OnceValue(func() dateOrders { return findDateOrders(table, *column) })
	if options.TimeFormat != "" {
		r.format, err = newTimeFormat(options.TimeFormat)
		if err != nil {
			return nil, err
		}
	}

	if options.TimeZone != "" {
		r.zone = parseZone(options.TimeZone)
		if r.zone == nil {
			return nil, fmt.Errorf("--time-zone %q must be UTC, an offset such as +08:00 or a name such as Asia/Tokyo", options.TimeZone)
		}
		return r, nil
	}
	r.zone, r.zoneErr = findColumnZone(column.Header, table.Titles(), defaultZone)
	r.zone = cmp.Or(r.zone, defaultZone)
	r.zoneColumn, err = table.Find(sheet.Extra{Label: "time zone", Flag: "--time-zone", Headers: zoneHeaders, Optional: true})
	return r, err
}

// readPeriod returns when a row's call was made. With an error, the period is zero, or covers every reading of an ambiguous date.
func (r *timeReader) readPeriod(row sheet.Row) (period, error) {
	t, err := r.parseCell(row.Text(r.column))
	if err != nil {
		return period{}, err
	}
	if t.zoneName == "" && r.zoneColumn != nil {
		t.zoneName = trimTime(row.Text(*r.zoneColumn))
	}

	swapped := t
	swapped.month, swapped.day = t.day, t.month
	isUnambiguous := t.day > 12 || t.day == t.month
	switch {
	case t.yearLastSeparator != "" && t.month > 12:
		return r.toPeriod(swapped)
	case isUnambiguous:
	case t.yearLastSeparator != "" && r.getDateOrders().isOnly(monthFirst, t.yearLastSeparator):
		return r.toPeriod(swapped)
	case t.yearLastSeparator != "" && !r.getDateOrders().isOnly(dayFirst, t.yearLastSeparator):
		return r.joinPeriods(t, swapped), errAmbiguousDate
	case row.IsDate(r.column) && r.getDateOrders().mayHaveSwappedCells():
		return r.joinPeriods(t, swapped), errSwappedDate
	}
	return r.toPeriod(t)
}

func (r *timeReader) parseCell(cell string) (timestamp, error) {
	if r.format == nil {
		return parseTimestamp(cell)
	}
	t, err := r.format.parseTimestamp(cell)
	if err == nil {
		return t, nil
	}
	t, err = parseTimestamp(cell) // Such as a workbook's date cell.
	if t.yearLastSeparator != "" || errors.Is(err, errAmbiguousDate) {
		return timestamp{}, errFormatMismatch
	}
	return t, err
}

// joinPeriods returns the period that covers both times, or zero if either is invalid.
func (r *timeReader) joinPeriods(a, b timestamp) period {
	first, firstErr := r.toPeriod(a)
	second, secondErr := r.toPeriod(b)
	if firstErr != nil || secondErr != nil {
		return period{}
	}
	return period{min(first.start, second.start), max(first.end, second.end)}
}

var abbreviation = regexp.MustCompile(`^[A-Za-z]{2,5}$`)

func (r *timeReader) toPeriod(t timestamp) (period, error) {
	const minYear = 2000
	if t.year < minYear {
		return period{}, errNullTime
	}
	zone := r.zone
	if t.zoneName != "" {
		zone = r.getZone(t.zoneName)
	} else if r.zoneErr != nil {
		return period{}, r.zoneErr
	}

	start := time.Date(t.year, time.Month(t.month), t.day, t.hour, t.minute, min(t.second, 59), t.fraction, cmp.Or(zone, r.zone))
	_, month, dayOfMonth := start.Date()
	localName, _ := start.Zone()
	switch {
	case int(month) != t.month || dayOfMonth != t.day || t.minute > 59 || t.second > 60:
		return period{}, errInvalidTime
	case zone == nil && t.zoneName == localName: // Such as CST, if the default zone is China's.
	case zone == nil && abbreviation.MatchString(t.zoneName):
		return period{}, fmt.Errorf("the time zone %s is ambiguous: give its region with --time-zone, such as America/Los_Angeles", t.zoneName)
	case zone == nil:
		return period{}, errInvalidTime
	case start.Hour() != t.hour || start.Add(time.Hour).Hour() == t.hour || start.Add(-time.Hour).Hour() == t.hour:
		return period{}, errAmbiguousClock
	}
	return newPeriod(start, t.precision), nil
}

// zoneRemark is what follows an offset and adds nothing: +0800 CST, +08:00[Asia/Shanghai] or GMT+0800 (China Standard Time).
var zoneRemark = regexp.MustCompile(`(\d|^Z)( [A-Z]{2,5}| [-+]\d+| ?\([^)]+\)|\[[^\]]+\])( m=[-+\d.]+)?$`)

// getZone returns nil for a name that parseZone cannot read.
func (r *timeReader) getZone(name string) *time.Location {
	const maxCacheSize = 1000
	zone, isCached := r.zones[name]
	if !isCached {
		zone = parseZone(strings.Trim(zoneRemark.ReplaceAllString(name, "$1"), "()[]"))
		if len(r.zones) < maxCacheSize {
			r.zones[name] = zone
		}
	}
	return zone
}
