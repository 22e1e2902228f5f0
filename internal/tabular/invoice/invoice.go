// Package invoice reads a vendor's invoice from any table that the package sheet can open.
package invoice

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/reconcile"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// Options are the user's settings for reading an invoice. Most are needed only if detection fails.
type Options struct {
	sheet.GridOptions

	RequestIDColumn string `name:"request-id-column" aliases:"id-column" placeholder:"COLUMN" help:"The header, letter or number of the column with the vendor's request ids."`
	AmountColumn    string `placeholder:"COLUMN" help:"The column with the amounts."`
	TimeColumn      string `placeholder:"COLUMN" help:"The column with the date or time."`
	CountColumn     string `placeholder:"COLUMN" help:"The column with the number of billed calls, in an invoice of daily totals or unit prices."`
	FilterColumn    string `placeholder:"COLUMN" help:"Read only the rows in which this column contains --filter-text, such as one product of a cloud's bill."`
	FilterText      string `placeholder:"TEXT" help:"See --filter-column."`
	Daily           bool   `help:"Compare daily totals, even if the invoice has request ids."`
}

// Table is an invoice whose header has been found.
type Table struct {
	*sheet.Grid

	file      sheet.File
	options   Options
	layout    layout
	layoutErr error
}

// Open finds the header. It succeeds even if columns are missing, so that the caller can show the header with the error of Read.
func Open(file sheet.File, options Options) (*Table, error) {
	grid, err := file.OpenGrid(options.GridOptions, func(header sheet.GridHeader) int { return scoreHeader(header, options) })
	if err != nil {
		return nil, i18n.Errorf("%s: %w", file.Name, err)
	}
	table := &Table{Grid: grid, file: file, options: options}
	table.layout, table.layoutErr = findLayout(grid.Header, options)
	return table, nil
}

// Column describes a column that is read.
type Column struct {
	Label          i18n.Text
	Letter, Header string
}

// Columns lists the columns that were found, for the user to check.
func (t *Table) Columns() (columns []Column) {
	labels := []i18n.Text{RequestIDLabel, AmountLabel, TimeLabel, CountLabel, FilterLabel}
	for position, index := range []int{t.layout.requestID, t.layout.amount, t.layout.time, t.layout.count, t.layout.filter} {
		if index != absent {
			columns = append(columns, Column{labels[position], workbook.ColumnName(index), strings.TrimSpace(t.Header.Names[index])})
		}
	}
	return columns
}

// Read returns the rows that concern vendor. A time that names no time zone is read in the zone of days.
func (t *Table) Read(ctx context.Context, vendor string, days calendar.Calendar) (*reconcile.Invoice, error) {
	invoice, err := t.read(ctx, vendor, days)
	if err != nil {
		return nil, i18n.Errorf("%s: %w", t.file.Name, err)
	}
	if t.file.Data == nil {
		info, err := os.Stat(t.file.Name)
		if err != nil {
			return nil, err
		}
		invoice.SavedAt = info.ModTime()
	}
	return invoice, nil
}

func (t *Table) read(ctx context.Context, vendor string, days calendar.Calendar) (*reconcile.Invoice, error) {
	if err := t.validate(); err != nil {
		return nil, err
	}
	reader := newRowReader(t, vendor, days)
	for row, err := range t.Rows() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if err := reader.readRow(row); err != nil {
			return nil, i18n.Errorf("in row %d, %w", row.Number, err)
		}
	}
	return reader.finish()
}

func (t *Table) validate() error {
	switch {
	case t.layoutErr != nil:
		return t.layoutErr
	case t.Header.Number > 0 && isNumber(t.Header.Names[t.layout.amount]):
		return i18n.Errorf("seems to have no header row: add %s", "--no-header")
	case t.TiedSheet != "":
		return i18n.Errorf("sheets %q and %q both have the columns: choose one with --sheet", t.Sheet, t.TiedSheet)
	case (t.options.FilterColumn == "") != (t.options.FilterText == ""):
		return ColumnError{i18n.Errorf("a filter needs both a column and a text")}
	}
	return nil
}
