package identity

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Field names one part of an identity, as the HTTP API spells it.
type Field string

// The fields.
const (
	FieldPhone    Field = "phone"
	FieldIDNumber Field = "id_number"
	FieldName     Field = "name"
)

// fieldSpec has the rules for one field.
type fieldSpec struct {
	label                string
	unmaskedPrefixLength int
	unmaskedSuffixLength int
	parse                func(input string, now time.Time) (string, *Cause)
}

var fieldSpecs = map[Field]fieldSpec{
	FieldPhone:    {"phone", 3, 2, func(input string, _ time.Time) (string, *Cause) { return parsePhone(input) }},
	FieldIDNumber: {"ID number", 2, 2, parseIDNumber},
	FieldName:     {"name", 1, 0, func(input string, _ time.Time) (string, *Cause) { return parseName(input) }},
}

// Label returns the field's name for use in a sentence.
func (f Field) Label() string { return fieldSpecs[f].label }

// Parse returns the canonical form of input, or a FieldErrors.
func (f Field) Parse(input string, now time.Time) (string, error) {
	canonical, cause := fieldSpecs[f].parse(input, now)
	if cause != nil {
		return "", FieldErrors{{f, *cause}}
	}
	return canonical, nil
}

// ParseNumber parses input as a phone number or an ID number, and returns which of them it is.
func ParseNumber(input string, now time.Time) (_ Field, canonical string, _ error) {
	phone, err := FieldPhone.Parse(input, now)
	if err == nil || len(strings.Map(keepDigit, input)) < oldIDNumberLength {
		return FieldPhone, phone, err
	}
	idNumber, err := FieldIDNumber.Parse(input, now)
	return FieldIDNumber, idNumber, err
}

// keepDigit maps a digit of any script to one byte and drops other runes, so that the length of the result is the digit count.
func keepDigit(r rune) rune {
	if unicode.IsDigit(r) {
		return '0'
	}
	return -1
}

// Check is a kind of verification: it tests whether a set of fields belongs together.
type Check string

// The checks. The default is the zero Check, so it takes no space in stored data.
const (
	PhoneIDName Check = ""
	IDName      Check = "id_name"
	PhoneName   Check = "phone_name"
)

// fieldsByCheck defines the checks.
var fieldsByCheck = map[Check][]Field{
	PhoneIDName: {FieldPhone, FieldIDNumber, FieldName},
	IDName:      {FieldIDNumber, FieldName},
	PhoneName:   {FieldPhone, FieldName},
}

// Checks lists every check, the default first.
func Checks() []Check { return slices.Sorted(maps.Keys(fieldsByCheck)) }

// Fields lists every field that any check has. It must not be changed.
func Fields() []Field { return fieldsByCheck[PhoneIDName] }

// MarshalText implements encoding.TextMarshaler.
func (c Check) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText is the inverse of String.
func (c *Check) UnmarshalText(text []byte) error {
	var names []string
	for _, check := range Checks() {
		if string(text) == check.String() {
			*c = check
			return nil
		}
		names = append(names, check.String())
	}
	return errors.New("must be one of " + strings.Join(names, ", "))
}

// Uses reports whether a field is one of the check's.
func (c Check) Uses(field Field) bool { return slices.Contains(fieldsByCheck[c], field) }

func (c Check) String() string { return cmp.Or(string(c), "phone_id_name") }

// Fields lists the check's fields in the order in which forms show them. It must not be changed.
func (c Check) Fields() []Field { return fieldsByCheck[c] }

// Parse returns the canonical identity for the fields that getInput returns, or a FieldErrors naming every invalid field.
// A birth date after now, on China's calendar, is rejected.
func (c Check) Parse(getInput func(Field) string, now time.Time) (Identity, error) {
	var (
		subject = Identity{Check: c}
		errs    FieldErrors
	)
	for _, field := range c.Fields() {
		canonical, cause := fieldSpecs[field].parse(getInput(field), now)
		subject = subject.With(field, canonical)
		if cause != nil {
			errs = append(errs, FieldError{field, *cause})
		}
	}
	if errs != nil {
		return Identity{Check: c}, errs
	}
	return subject, nil
}

// ParseForErasure returns every identity under which a result for the input may be stored: that of Parse, and those of
// earlier releases, which folded and rejected fewer names. Its error is that of Parse.
func (c Check) ParseForErasure(getInput func(Field) string, now time.Time) ([]Identity, error) {
	subject, err := c.Parse(getInput, now)
	names := listEarlierNames(getInput(FieldName))
	if err == nil {
		names = append(names, subject.Name)
	}
	subject = Identity{Check: c}
	for _, field := range c.Fields() {
		canonical, cause := fieldSpecs[field].parse(getInput(field), now)
		if cause != nil && (field != FieldName || names == nil) {
			return nil, err
		}
		subject = subject.With(field, canonical)
	}
	var subjects []Identity
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		subjects = append(subjects, subject.With(FieldName, name))
	}
	return subjects, nil
}
