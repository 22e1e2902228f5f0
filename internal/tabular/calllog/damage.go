package calllog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

var (
	// damageCodes are the causes that come from exporting a log, rather than from what a user typed.
	damageCodes = []string{"digits_lost", "masked", "character_lost", "spreadsheet_error"}

	// redactedValue matches a mask of other characters than stars, a digest, a ciphertext or a database's null.
	redactedValue = regexp.MustCompile(`(?i)[x×#●•○■□_?]{3}|\.{3}|…|^[\w+/=:-]{22,}$|^(null|nan|none|n/a|\\n|\[?redacted]?)$|隐藏|脱敏|加密`)
)

// getFieldErrors returns nil if a row's identity is valid, or if the row is malformed as a whole.
func (c call) getFieldErrors() identity.FieldErrors {
	fieldErrors, _ := errors.AsType[identity.FieldErrors](c.Err)
	return fieldErrors
}

// findDamage returns an error if the export has changed the invalid fields of c, so that they are not what was sent to the vendor. It
// returns nil if a user may have typed them that way.
func (l *Log) findDamage(c call) error {
	fieldErrors := c.getFieldErrors()
	for _, fieldError := range fieldErrors {
		switch {
		case slices.Contains(damageCodes, fieldError.Code), fieldError.Code == "placeholder" && len(fieldErrors) == 1:
			return c.Err
		case fieldError.Code == "empty":
			return fmt.Errorf("%w: if these are calls of another check, give them a file and a --check of their own", c.Err)
		case fieldError.Field != identity.FieldName && redactedValue.MatchString(l.getFieldText(c, fieldError.Field)):
			return fmt.Errorf("%s is masked, hashed or encrypted: export its original value", fieldError.Field)
		}
	}
	if c.verdict == outcome.Match {
		return fmt.Errorf("%w, although the verdict is a match, so the export has changed it", c.Err)
	}
	return nil
}

func (l *Log) getFieldText(c call, field identity.Field) string {
	for _, column := range l.Origin.Columns {
		if column.Field == field {
			return strings.TrimSpace(c.Text(column))
		}
	}
	return ""
}

var (
	digitRun      = regexp.MustCompile(`\d{11,}[Xx]?`)
	errRoundedIDs = identity.FieldErrors{{Field: identity.FieldIDNumber, Cause: *identity.DigitsLost}}
)

// getPartialIdentity takes a call whose Err is set. It returns the fields that can be read, and leaves the others empty.
// The result has no field if the row can be attributed to no identity.
func (l *Log) getPartialIdentity(c call, now time.Time) identity.Identity {
	partial := identity.Identity{Check: l.check}
	fieldErrors := c.getFieldErrors()
	if c.isMalformed() { // The cells may have shifted, so a number counts in any column.
		for _, digits := range digitRun.FindAllString(strings.Join(c.Cells(), " "), -1) {
			field, number, err := identity.ParseNumber(digits, now)
			if err == nil && l.check.Uses(field) && partial.Get(field) == "" {
				partial = partial.With(field, number)
			}
		}
		return partial
	}

	for _, field := range l.check.Fields() {
		if !slices.ContainsFunc(fieldErrors, func(fieldError identity.FieldError) bool { return fieldError.Field == field }) {
			value, _ := field.Parse(l.getFieldText(c, field), now)
			partial = partial.With(field, value)
		}
	}
	// If the user mistyped every number, the name alone may belong to another person.
	if partial.Phone == "" && partial.IDNumber == "" && l.findDamage(c) == nil {
		partial.Name = ""
	}
	return partial
}

// roundingFilter finds the ID numbers that a spreadsheet has rounded and that still pass their checksum, as one in eleven does.
type roundingFilter struct {
	roundedCount int    // The rows whose ID number ends in 000 and fails its checksum.
	deferred     []call // The valid rows whose ID number ends in 000.
}

// deferCall reports whether a call must wait for resolveCalls.
func (f *roundingFilter) deferCall(l *Log, c call) bool {
	if slices.Contains(c.getFieldErrors(), errRoundedIDs[0]) && strings.Contains(l.getFieldText(c, identity.FieldIDNumber), "000") {
		f.roundedCount++
	}
	isSuspect := strings.HasSuffix(c.Identity.IDNumber, "000")
	if isSuspect {
		f.deferred = append(f.deferred, c)
	}
	return isSuspect
}

// resolveCalls returns the deferred calls. It marks them as rounded if they are fewer than the rows that are known to be rounded.
func (f *roundingFilter) resolveCalls() []call {
	if f.roundedCount > len(f.deferred) {
		for index := range f.deferred {
			f.deferred[index].Identity = identity.Identity{}
			f.deferred[index].Err = errRoundedIDs
		}
	}
	return f.deferred
}
