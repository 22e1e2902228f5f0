// Package calllog reads a table of calls that were made before verifyonce, to import their results or to replay them.
package calllog

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Options are the user's settings for reading a log. Most are needed only if detection fails.
type Options struct {
	sheet.Options

	VerdictColumn string                     `placeholder:"COLUMN" help:"The verdict column's header, letter or number."`
	TimeColumn    string                     `placeholder:"COLUMN" help:"The time column's header, letter or number."`
	Verdicts      map[string]outcome.Verdict `mapsep:"," placeholder:"WORD=VERDICT,..." help:"What the table's own words or codes mean, such as 0=match,-4=mismatch,-9=no_record."`
	TimeFormat    string                     `placeholder:"FORMAT" help:"The strftime format of times that are not recognised or are ambiguous, such as '%d/%m/%y %H:%M'."`
	TimeZone      string                     `placeholder:"ZONE" help:"The time zone of times that name none, such as UTC, +08:00 or America/New_York."`
}

// Log is a table whose columns have been found.
type Log struct {
	Origin sheet.Origin

	table    *sheet.Table
	check    identity.Check
	verdicts *verdictReader // Nil if the table has no verdict column.
	times    *timeReader

	simulatedColumns []sheet.Column
}

// Open finds the columns. Unless requiresVerdict is set, the table may have no verdict column.
// Times are on defaultCalendar unless the table or the options name a time zone.
func Open(path string, options Options, requiresVerdict bool, defaultCalendar calendar.Calendar) (*Log, error) {
	table, err := sheet.Open(path, options.Options)
	if err != nil {
		return nil, err
	}
	verdicts, verdictErr := newVerdictReader(table, options, requiresVerdict)
	times, timeErr := newTimeReader(table, options, defaultCalendar.Zone())
	if err := errors.Join(verdictErr, timeErr); err != nil {
		return nil, err
	}

	origin := table.Origin()
	if verdicts != nil {
		origin.Columns = append(origin.Columns, verdicts.column)
	}
	origin.Columns = append(origin.Columns, times.column)
	return &Log{
		Origin: origin, table: table, check: options.Check, verdicts: verdicts, times: times, simulatedColumns: table.FindAll(simulatedHeader),
	}, nil
}

// call is one row. Its identity, verdict and time can each be unreadable.
type call struct {
	sheet.Row

	verdict    outcome.Verdict // Empty if the row has none, or if verdictErr is set.
	verdictErr error
	period     period
	timeErr    error
}

// isMalformed reports whether no cell of a row can be trusted, as when they have shifted.
func (c call) isMalformed() bool { return c.Err != nil && c.getFieldErrors() == nil }

// getReadError returns why the verdict or the time cannot be used, or nil.
func (c call) getReadError() error {
	if c.isMalformed() {
		return c.Err
	}
	return cmp.Or(c.verdictErr, c.timeErr)
}

// forEachCall visits every row, not necessarily in order, and returns their number.
func (l *Log) forEachCall(ctx context.Context, visit func(call)) (rowCount int, _ error) {
	var rounding roundingFilter
	for row, err := range l.table.Rows() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
		c := call{Row: row}
		if l.verdicts != nil {
			c.verdict, c.verdictErr = l.verdicts.readVerdict(row.Text(l.verdicts.column))
		}
		c.period, c.timeErr = l.times.readPeriod(row)
		if !rounding.deferCall(l, c) {
			visit(c)
		}
		rowCount++
	}
	for _, c := range rounding.resolveCalls() {
		visit(c)
	}
	return rowCount, nil
}

// period is the inclusive range of Unix milliseconds in which a call was made. It is a whole day for a date with no time.
type period struct{ start, end int64 }

func newPeriod(start time.Time, precision time.Duration) period {
	return period{start.UnixMilli(), start.Add(precision).UnixMilli() - 1}
}
