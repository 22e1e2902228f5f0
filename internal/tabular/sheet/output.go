package sheet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// Result is what is written beside a row.
type Result struct {
	Status, Verdict, Detail, Error, VerificationID string

	Simulated string // Written only after AddSimulatedColumn.
}

var resultHeaders = []i18n.Text{"status", "verdict", "detail", "error", "verification_id", "simulated"}

func (r Result) cells() []string {
	return []string{r.Status, r.Verdict, r.Detail, r.Error, r.VerificationID, r.Simulated}
}

// Output is a destination file that has been checked to be able to hold a table and its results.
type Output struct {
	FirstColumn, LastColumn string // The letters of the result columns.
	UnextendedTable         string // The name of a workbook's table that cannot be extended to the result columns.

	table    *Table
	lang     i18n.Lang
	path     string
	format   format
	headers  []i18n.Text              // The headers of the result columns.
	addition *workbook.ColumnAddition // Set if the output is a copy of the input workbook.
}

// PrepareOutput checks for anything that would make Write fail, so that it is reported before money is spent.
// The extension of path determines the format.
func (t *Table) PrepareOutput(path string, lang i18n.Lang) (*Output, error) {
	o, err := t.newOutput(path, lang)
	if err != nil {
		return nil, err
	}
	input, _ := os.Stat(t.path)
	output, err := os.Stat(path)
	switch {
	case err == nil && os.SameFile(input, output):
		return nil, fmt.Errorf("%s is the input: choose another name for --out", path)
	case err == nil && !output.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file: choose another name for --out", path)
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	probe, err := newTempFile(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	probe.discard()
	return o, nil
}

// PrepareDownload returns an Output for Stream, and its file name. It keeps the input's format if that can be written.
func (t *Table) PrepareDownload(lang i18n.Lang) (_ *Output, name string) {
	basePath := strings.TrimSuffix(t.path, filepath.Ext(t.path))
	for _, name = range []string{t.path, basePath + ".xlsx", basePath + ".csv"} {
		if o, err := t.newOutput(name, lang); err == nil {
			return o, name
		}
	}
	panic("every table fits a CSV file")
}

func (t *Table) newOutput(path string, lang i18n.Lang) (_ *Output, err error) {
	o := &Output{table: t, lang: lang, path: path, headers: resultHeaders[:len(resultHeaders)-1]}
	o.format, err = getOutputFormat(path)
	if err != nil {
		return nil, err
	}
	if err := o.planColumns(); err != nil {
		return nil, err
	}
	return o, nil
}

// AddSimulatedColumn adds the column for Result.Simulated. It is needed if the simulator gave any of the verdicts.
func (o *Output) AddSimulatedColumn() error {
	o.headers = resultHeaders
	return o.planColumns()
}

// planColumns sets the position of the result columns.
func (o *Output) planColumns() error {
	first := o.table.width
	if o.format == formatXLSX {
		if err := o.planWorkbook(); err != nil {
			return fmt.Errorf("%s %w: write CSV instead", o.table.path, err)
		}
	}
	if o.addition != nil {
		first = o.addition.Left
		o.UnextendedTable = o.addition.UnextendedTable
	}
	o.FirstColumn = workbook.ColumnName(first)
	o.LastColumn = workbook.ColumnName(first + len(o.headers) - 1)
	return nil
}

// planWorkbook sets o.addition if the input is a workbook. Otherwise it checks that the table fits a worksheet.
func (o *Output) planWorkbook() (err error) {
	t := o.table
	sheet, isWorksheet := t.source.(*worksheet)
	switch {
	case isWorksheet:
		_, headers := t.buildHeaders(o.lang, o.headers)
		columns := t.layout.sortedColumns()
		data := workbook.Range{Top: t.layout.header.number, Bottom: t.lastRowNumber, Left: columns[0], Right: columns[len(columns)-1]}
		o.addition, err = sheet.PlanAddition(data, headers)
		return err
	case t.height > workbook.MaxRows:
		return fmt.Errorf("has more than the %d rows of a worksheet", workbook.MaxRows)
	case t.oversizedRow > 0:
		return fmt.Errorf("has more in a cell of row %d than the %d characters that a worksheet allows", t.oversizedRow, workbook.MaxCellLength)
	}
	return nil
}

// Write writes every row with its result. The file is created atomically, and only its owner can read it.
func (o *Output) Write(ctx context.Context, getResult func(Row) Result) error {
	if err := writeAtomically(o.path, func(out io.Writer) error { return o.Stream(ctx, out, getResult) }); err != nil {
		return fmt.Errorf("write %s: %w", o.path, err)
	}
	return nil
}

// Stream is like Write, but writes to out.
func (o *Output) Stream(ctx context.Context, out io.Writer, getResult func(Row) Result) error {
	getResultCells := func(r record) ([]string, error) {
		if !o.table.isData(r) {
			return nil, ctx.Err()
		}
		return getResult(o.table.parseRow(r)).cells()[:len(o.headers)], ctx.Err()
	}
	if o.addition != nil {
		return o.addition.Write(out, func(row workbook.Row) ([]string, error) { return getResultCells(newRecord(row)) })
	}
	return o.writeRows(out, getResultCells)
}

func (o *Output) writeRows(out io.Writer, getResultCells func(record) ([]string, error)) error {
	t := o.table
	inputs, headers := t.buildHeaders(o.lang, o.headers)
	writer := o.newWriter(out, inputs, headers)
	for r, err := range t.source.records() {
		if err != nil {
			return err
		}
		results, err := getResultCells(r)
		if r.number == t.layout.header.number && o.format != formatJSONLines {
			results = headers
		}
		if sheet, ok := t.source.(*worksheet); ok {
			r = sheet.formatNumbers(r)
		}
		if err := errors.Join(err, writer.write(r, results)); err != nil {
			return err
		}
	}
	return writer.close()
}

// buildHeaders returns distinct names for the input's columns and the added ones. If names collide, the input's column keeps its name, and
// the added one gets a suffix, as in status_2.
func (t *Table) buildHeaders(lang i18n.Lang, added []i18n.Text) (inputs, results []string) {
	var (
		all    []string
		isUsed = map[string]bool{}
	)
	add := func(baseName string) {
		name := baseName
		for n := 2; isUsed[strings.ToLower(name)]; n++ {
			name = baseName + "_" + strconv.Itoa(n)
		}
		all = append(all, name)
		isUsed[strings.ToLower(name)] = true
	}
	for column := range t.width {
		add(cmp.Or(t.layout.header.name(column), workbook.DefaultHeader(column)))
	}
	for _, header := range added {
		add(lang.T(string(header)))
	}
	return all[:t.width], all[t.width:]
}
