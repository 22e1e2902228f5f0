package history

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/keyring"
)

// upsert describes how rows are inserted into a table. With no updated columns, an existing row stays as it is.
type upsert struct {
	table     string
	columns   []string
	updated   []string // They take the new row's value.
	coalesced []string // They take the new row's value unless it is NULL.
}

// row has one value for each column of an upsert.
type row []any

func (u upsert) formatStatement(dialect dialect, rowCount int) string {
	var assignments []string
	for _, column := range u.updated {
		assignments = append(assignments, column+" = "+fmt.Sprintf(dialect.insertedValue, column))
	}
	for _, column := range u.coalesced {
		assignments = append(assignments, fmt.Sprintf("%s = COALESCE(%s, %[1]s)", column, fmt.Sprintf(dialect.insertedValue, column)))
	}
	if assignments == nil {
		assignments = []string{u.columns[1] + " = " + u.columns[1]}
	}
	values := slices.Repeat([]string{formatPlaceholders(len(u.columns))}, rowCount)
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES %s %s %s",
		u.table, strings.Join(u.columns, ", "), strings.Join(values, ","), dialect.onConflict, strings.Join(assignments, ", "))
}

// insert writes rows in their order.
func (t *Tx) insert(ctx context.Context, target upsert, rows []row) error {
	ctx = context.WithoutCancel(ctx) // The transaction ends with ctx anyway, and watching it costs a goroutine for each statement.
	var statement *sql.Stmt
	for chunk := range slices.Chunk(rows, t.dialect.rowsPerStatement) {
		var err error
		if statement == nil || len(chunk) < t.dialect.rowsPerStatement {
			//nolint:sqlclosecheck // The transaction closes it.
			statement, err = t.tx.PrepareContext(ctx, target.formatStatement(t.dialect, len(chunk)))
		}
		if err == nil {
			_, err = statement.ExecContext(ctx, slices.Concat(chunk...)...)
		}
		if err != nil {
			return fmt.Errorf("insert into %s: %w", target.table, err)
		}
	}
	return nil
}

// querier is a pool or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// forEachRow calls visit for each row of a query, until it returns an error.
func forEachRow(ctx context.Context, source querier, visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := source.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// queryIDs returns the one text column of a query.
func queryIDs(ctx context.Context, source querier, query string, args ...any) (ids []string, _ error) {
	err := forEachRow(ctx, source, func(rows *sql.Rows) error {
		ids = append(ids, "")
		return rows.Scan(&ids[len(ids)-1])
	}, query, args...)
	return ids, err
}

// forEachIDChunk calls visit with the placeholders and arguments of an IN list, for each part of ids.
func forEachIDChunk(ids []string, visit func(placeholders string, args []any) error) error {
	const maxIDsPerStatement = 500
	for chunk := range slices.Chunk(ids, maxIDsPerStatement) {
		args := make([]any, len(chunk))
		for index, id := range chunk {
			args[index] = id
		}
		if err := visit(formatPlaceholders(len(chunk)), args); err != nil {
			return err
		}
	}
	return nil
}

// toText returns what every text column accepts, so that no event can block those behind it.
func toText[Text ~string](text Text) string {
	const maxCharacters = 255
	valid := strings.ToValidUTF8(string(text), "\uFFFD")
	if len(valid) <= maxCharacters {
		return valid
	}
	characters := []rune(valid)
	return string(characters[:min(len(characters), maxCharacters)])
}

// toNullable returns NULL for a zero value.
func toNullable[Value string | int64](value Value) any {
	var zero Value
	if value == zero {
		return nil
	}
	return value
}

func toNullableText(text string) any { return toNullable(toText(text)) }

func toInteger(tag keyring.Tag) int64 {
	var padded [8]byte
	copy(padded[2:], tag[:])
	return int64(binary.BigEndian.Uint64(padded[:])) //nolint:gosec // It has 48 bits.
}

// toTagColumns returns the values of phone_tag, id_number_tag and name_tag.
func toTagColumns(tags *keyring.FieldTags) row {
	if tags == nil {
		return row{nil, nil, nil}
	}
	return row{toNullable(toInteger(tags.Phone)), toNullable(toInteger(tags.IDNumber)), toNullable(toInteger(tags.Name))}
}

// nullable scans a column into a variable, which NULL leaves zero.
type nullable[Value any] struct{ target *Value }

func orZero[Value any](target *Value) nullable[Value] { return nullable[Value]{target} }

func (n nullable[Value]) Scan(source any) error {
	var scanned sql.Null[Value]
	err := scanned.Scan(source)
	*n.target = scanned.V
	return err
}

// tagColumn scans a tag, which NULL leaves zero.
type tagColumn struct{ target *keyring.Tag }

func (c tagColumn) Scan(source any) error {
	var value uint64
	err := orZero(&value).Scan(source)
	*c.target = keyring.Tag(binary.BigEndian.AppendUint64(nil, value)[2:])
	return err
}

// timeColumn scans Unix milliseconds, which NULL leaves the zero time.
type timeColumn struct{ target *time.Time }

func (c timeColumn) Scan(source any) error {
	var millis int64
	err := orZero(&millis).Scan(source)
	*c.target = toTime(millis)
	return err
}

func toTime(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
