// Package identity turns a phone number, a Chinese ID number and a name, as users
// type and paste them, into one canonical form.
//
// Two spellings are folded only if they cannot both be registered forms: a missed merge costs one
// vendor call, while a wrong merge can give a real person a permanent mismatch. Nothing is
// repaired, guessed or truncated.
package identity

import (
	"log/slog"
	"strings"
)

// Identity holds the canonical fields of one check. They are fingerprinted and sent to the vendor.
type Identity struct {
	Check    Check
	Phone    string
	IDNumber string
	Name     string
}

// Get returns a field, which is empty if the check does not use it.
func (i Identity) Get(field Field) string { return *i.getFieldPointer(field) }

func (i *Identity) getFieldPointer(field Field) *string {
	switch field {
	case FieldPhone:
		return &i.Phone
	case FieldIDNumber:
		return &i.IDNumber
	case FieldName:
		return &i.Name
	}
	panic("identity has no field " + field)
}

// With returns the identity with one field replaced.
func (i Identity) With(field Field, canonical string) Identity {
	*i.getFieldPointer(field) = canonical
	return i
}

// As restricts the identity to the fields of check. It returns false if check needs a field that i.Check lacks.
func (i Identity) As(check Check) (_ Identity, ok bool) {
	other := Identity{Check: check}
	for _, field := range check.Fields() {
		if !i.Check.Uses(field) {
			return Identity{}, false
		}
		other = other.With(field, i.Get(field))
	}
	return other, true
}

// packSeparator is a control character, which no canonical field contains, so the field boundaries are unambiguous.
const packSeparator = "\x00"

// Pack joins the fields into one string that is equal only for equal identities of the same check.
func (i Identity) Pack() string {
	packed := i.Phone + packSeparator + i.IDNumber + packSeparator + i.Name
	if i.Check != PhoneIDName {
		packed += packSeparator + string(i.Check)
	}
	return packed
}

// Unpack reverses Pack.
func Unpack(packed string) Identity {
	phone, rest, _ := strings.Cut(packed, packSeparator)
	idNumber, rest, _ := strings.Cut(rest, packSeparator)
	name, check, _ := strings.Cut(rest, packSeparator)
	return Identity{Check: Check(check), Phone: phone, IDNumber: idNumber, Name: name}
}

// Masked returns a field with all but its first and last few characters replaced by *. Those suffice for staff to recognise a column.
func (i Identity) Masked(field Field) string {
	text := []rune(i.Get(field))
	spec := fieldSpecs[field]
	start := max(0, min(spec.unmaskedPrefixLength, len(text)-1))
	for index := start; index < len(text)-spec.unmaskedSuffixLength; index++ {
		text[index] = '*'
	}
	return string(text)
}

// hasNumberIn reports whether digits contains the identity's phone number, or its ID number in the 18-character or 15-digit form.
func (i Identity) hasNumberIn(digits string) bool {
	if i.IDNumber != "" {
		withoutChecksum := i.IDNumber[:17]
		oldForm := i.IDNumber[:6] + i.IDNumber[8:17]
		if strings.Contains(digits, withoutChecksum) || strings.Contains(digits, oldForm) {
			return true
		}
	}
	return i.Phone != "" && strings.Contains(digits, i.Phone)
}

// String hides the fields, so that an accidental %v cannot leak them.
func (Identity) String() string { return "[identity]" }

// LogValue hides the fields from structured logs.
func (i Identity) LogValue() slog.Value { return slog.StringValue(i.String()) }
