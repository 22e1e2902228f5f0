// Package revocation is what operators do to stored results: invalidating them, erasing an identity, and lifting a block
// on guesses. The commands and the console both call it, so that they do the same and audit it alike.
package revocation

import (
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Request selects results as an operator has typed it. A result must satisfy every field that is set.
type Request struct {
	Vendor   string
	From     string
	To       string
	Verdict  string
	ImportID string
	IDs      []state.ID // Nil if the request is not by id.
}

// RequestError is a request that cannot be carried out. Its text is for the operator, and can be translated.
type RequestError struct{ error }

// NewRequestError is for an entry point's own validation.
func NewRequestError(cause error) RequestError { return RequestError{cause} }

func (e RequestError) Unwrap() error { return e.error }

var (
	errNothingSelected = RequestError{i18n.Errorf("select results by vendor, start of the period, verdict, ids or import")}
	errUnknownVerdict  = RequestError{i18n.Errorf("the verdict must be match, mismatch, no_record or unsupported")}
	errEmptyPeriod     = RequestError{i18n.Errorf("the period starts after its end, or in the future")}
	errNoIDs           = RequestError{i18n.Errorf("the list has no verification id")}
	errInvalidTime     = i18n.Errorf("must be a time such as 2027-01-31 09:30 or 2027-01-31T09:30:00+08:00")
)

// toSelector leaves out the origins. A period never ends after now, because every later call would be paid for and discarded.
func (r Request) toSelector(zone calendar.Calendar, now time.Time) (state.Selector, error) {
	selector := state.Selector{
		Vendor:   strings.TrimSpace(r.Vendor),
		Verdict:  outcome.Verdict(strings.TrimSpace(r.Verdict)),
		ImportID: strings.ToUpper(strings.TrimSpace(r.ImportID)),
		To:       state.TimestampOf(now),
	}
	from, _, err := parseTime(r.From, zone)
	if err != nil {
		return selector, RequestError{i18n.Errorf("the start of the period %w", err)}
	}
	_, to, err := parseTime(r.To, zone)
	if err != nil {
		return selector, RequestError{i18n.Errorf("the end of the period %w", err)}
	}
	selector.From = state.TimestampOf(from)
	if !to.IsZero() && to.Before(now) {
		selector.To = state.TimestampOf(to)
	}

	switch {
	case selector.Vendor == "" && selector.Verdict == "" && selector.ImportID == "" && r.IDs == nil && from.IsZero():
		return selector, errNothingSelected
	case selector.Verdict != "" && state.VerdictSetOf(selector.Verdict) == 0:
		return selector, errUnknownVerdict
	case selector.From > selector.To:
		return selector, errEmptyPeriod
	}
	return selector, nil
}

// parseTime returns the instant that text names, twice. For a date alone, it returns the day's first and last instants.
// A time with no offset is on the calendar. Empty text gives zero times.
func parseTime(text string, zone calendar.Calendar) (first, last time.Time, _ error) {
	text = strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	if text == "" {
		return first, last, nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, zone.Zone()); err == nil {
		return day, zone.NextDay(day).Add(-time.Millisecond), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if instant, err := time.ParseInLocation(layout, text, zone.Zone()); err == nil {
			return instant, instant, nil
		}
	}
	return first, last, errInvalidTime
}

// idFragment matches what remains of a damaged id, and no header.
var idFragment = regexp.MustCompile(`(-[[:xdigit:]]{4}){2}`)

// ParseIDs returns the verification ids in a list or table. A line with no id is an error unless it is blank or the header,
// so that a damaged id is not skipped.
func ParseIDs(text string) ([]state.ID, error) {
	var ids []state.ID
	lineNumber := 0
	for line := range strings.Lines(text) {
		lineNumber++
		words := strings.FieldsFunc(line, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		found := state.ParseIDs(words)
		mayBeHeader := lineNumber == 1 && !idFragment.MatchString(line)
		if found == nil && len(words) > 0 && !mayBeHeader {
			return nil, RequestError{i18n.Errorf("line %d of the list has no verification id", lineNumber)}
		}
		ids = append(ids, found...)
	}
	if ids == nil {
		return nil, errNoIDs
	}
	return ids, nil
}
