package sheet

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/verifyonce/verifyonce/identity"
)

// Options are the user's settings for reading a file. Most are needed only if detection fails. Stored uploads have them as JSON.
type Options struct {
	Check       identity.Check `default:"phone_id_name" help:"Which fields must belong together: phone_id_name, id_name or phone_name."`
	Encoding    string         `placeholder:"NAME" help:"Encoding of a text file that has no byte order mark, such as gb18030 (default: UTF-8)."`
	Sheet       string         `placeholder:"NAME" help:"Worksheet to read (default: the only one with the check's columns)."`
	PhoneColumn string         `placeholder:"COLUMN" help:"The phone column's header, letter or number."`
	IDColumn    string         `name:"id-column" placeholder:"COLUMN" help:"The ID number column's header, letter or number."`
	NameColumn  string         `placeholder:"COLUMN" help:"The name column's header, letter or number."`
	NoHeader    bool           `help:"The file has no header row. Give every column by letter or number."`
}

// Choice returns the header, letter or number that the user has given for the column of field, or "".
func (o Options) Choice(field identity.Field) string { return *o.columnOption(field) }

// SetChoice sets the header, letter or number of the column of field.
func (o *Options) SetChoice(field identity.Field, column string) { *o.columnOption(field) = column }

func (o *Options) columnOption(field identity.Field) *string {
	return map[identity.Field]*string{
		identity.FieldPhone: &o.PhoneColumn, identity.FieldIDNumber: &o.IDColumn, identity.FieldName: &o.NameColumn,
	}[field]
}

func (o Options) validate() error {
	for _, field := range identity.Fields() {
		if o.Choice(field) != "" && !o.Check.Uses(field) {
			return fmt.Errorf("the check %s has no %s: leave out %s", o.Check, field.Label(), vocabularies[field].flag)
		}
	}
	return nil
}

func (o Options) formatNoHeaderHint() string {
	var flags []string
	for _, field := range o.Check.Fields() {
		flags = append(flags, vocabularies[field].flag)
	}
	return "--no-header with " + strings.Join(flags, ", ") + ", each a different letter or number"
}

var (
	idNumberPattern        = regexp.MustCompile(`^[^\pL\d]{0,3}\d{15}`)
	phoneOrIDNumberPattern = regexp.MustCompile(`^[^\pL\d]{0,3}\d{11}`)
)

// getKeyField returns the field that best distinguishes an identity's row from a title or a note, and a pattern for its values.
func (o Options) getKeyField() (identity.Field, *regexp.Regexp) {
	if o.Check.Uses(identity.FieldIDNumber) {
		return identity.FieldIDNumber, idNumberPattern
	}
	return identity.FieldPhone, phoneOrIDNumberPattern
}
