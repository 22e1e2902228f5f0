package identity

import "strings"

// Cause is the reason why a value is rejected. It never quotes the value.
type Cause struct {
	Code    string
	Message string
}

// DigitsLost is the cause for a number that a spreadsheet has rounded.
var DigitsLost = &Cause{"digits_lost", "is damaged: a spreadsheet stored it as a number and lost digits; export it again as text"}

var (
	empty               = &Cause{"empty", "is empty"}
	masked              = &Cause{"masked", "is masked: some characters are hidden"}
	badCharacter        = &Cause{"bad_character", "contains a character that is not allowed"}
	wrongPhoneLength    = &Cause{"wrong_length", "must have 11 digits"}
	notMobile           = &Cause{"not_a_mobile_number", "is not a mobile number: those start with 13 to 19"}
	notMainland         = &Cause{"not_a_mainland_number", "is not a mainland number: the only country code is +86"}
	severalNumbers      = &Cause{"more_than_one_number", "contains more than one number"}
	wrongIDLength       = &Cause{"wrong_length", "must have 18 characters, or 15 digits on a first-generation card"}
	badChecksum         = &Cause{"checksum", "fails its checksum: a character is wrong"}
	unknownProvince     = &Cause{"unknown_province", "does not start with a province code"}
	impossibleBirthDate = &Cause{"impossible_birth_date", "contains an impossible birth date"}
	futureBirthDate     = &Cause{"birth_date_in_the_future", "contains a birth date in the future"}
	ambiguousCentury    = &Cause{"ambiguous", "has 15 digits and an unclear century, or was cut short; give the 18-character number"}
	unsupportedDocument = &Cause{
		"unsupported_document", "looks like a passport, travel permit or other card; only 18-character ID numbers can be checked",
	}
	tooLong          = &Cause{"too_long", "is longer than 150 characters"}
	noLetters        = &Cause{"no_letters", "contains no letter or Chinese character"}
	placeholder      = &Cause{"placeholder", "is a placeholder for a missing name"}
	notOnlyAName     = &Cause{"not_only_a_name", "contains a digit, symbol or remark that no ID card has: give only the name"}
	characterLost    = &Cause{"character_lost", "has lost a character in a change of encoding; export it again as UTF-8 or XLSX"}
	spreadsheetError = &Cause{"spreadsheet_error", "is a spreadsheet's error value"}
	garbled          = &Cause{"character_lost", "is garbled: it was decoded with the wrong encoding; get it again from its source"}
	lookalike        = &Cause{"bad_character", "contains a look-alike character (a radical, a mark or a foreign letter): type the name again"}
	wrongSeparator   = &Cause{"not_only_a_name", "contains a symbol that no ID card has: to separate the parts of the name, use · (U+00B7)"}
)

// FieldError is one rejected field.
type FieldError struct {
	Field Field
	Cause
}

// FieldErrors lists every rejected field of one identity.
type FieldErrors []FieldError

func (errs FieldErrors) Error() string {
	parts := make([]string, len(errs))
	for i, e := range errs {
		parts[i] = string(e.Field) + " " + e.Message
	}
	return strings.Join(parts, "; ")
}
