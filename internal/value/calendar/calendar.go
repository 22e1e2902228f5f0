// Package calendar defines the days and months by which money is budgeted and reported.
package calendar

import (
	"errors"
	"time"
	_ "time/tzdata" // Minimal images have no zone files.
)

// Day is a date such as 2027-01-31. Days sort as strings.
type Day string

// Month returns the day's month, such as 2027-01.
func (d Day) Month() string { return string(d[:len("2006-01")]) }

// FirstOfMonth returns the first day of the day's month.
func (d Day) FirstOfMonth() Day { return Day(d.Month() + "-01") }

// Add returns the day n days later.
func (d Day) Add(n int) Day { return Day(d.UTC().AddDate(0, 0, n).Format(time.DateOnly)) }

// AddMonths returns the day n months later. d must be the first day of a month.
func (d Day) AddMonths(n int) Day { return Day(d.UTC().AddDate(0, n, 0).Format(time.DateOnly)) }

// UTC returns the day's start on the UTC calendar.
func (d Day) UTC() time.Time {
	start, _ := time.Parse(time.DateOnly, string(d))
	return start
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Day) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.DateOnly, string(text))
	if err != nil || parsed.Year() < 2000 || parsed.Year() > 2199 {
		return errors.New("must be a date such as 2027-01-31")
	}
	*d = Day(text)
	return nil
}

// Calendar converts times to the days of one time zone.
type Calendar struct{ zone *time.Location }

// Default returns the calendar on which Chinese vendors invoice.
func Default() Calendar {
	zone, _ := time.LoadLocation("Asia/Shanghai") // It cannot fail, because time/tzdata is imported.
	return Calendar{zone}
}

// Zone returns the calendar's time zone.
func (c Calendar) Zone() *time.Location { return c.zone }

// In returns t in the calendar's time zone.
func (c Calendar) In(t time.Time) time.Time { return t.In(c.zone) }

// Today returns the current day.
func (c Calendar) Today() Day { return c.DayOf(time.Now()) }

// DayOf returns the day that t falls on.
func (c Calendar) DayOf(t time.Time) Day { return Day(c.In(t).Format(time.DateOnly)) }

// NextDay returns the start of the day after the one that t falls on.
func (c Calendar) NextDay(t time.Time) time.Time {
	year, month, day := c.In(t).Date()
	return time.Date(year, month, day+1, 0, 0, 0, 0, c.zone)
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Calendar) UnmarshalText(text []byte) (err error) {
	c.zone, err = time.LoadLocation(string(text))
	if err != nil {
		return errors.New("must be a time zone such as Asia/Shanghai")
	}
	return nil
}
