// Package excelcsv writes CSV whose cells a spreadsheet neither evaluates nor rounds.
package excelcsv

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
)

// BOM must start a file for Excel to read it as UTF-8.
const BOM = "\ufeff"

// Excel displays a number with more digits in scientific notation, and loses digits when it saves the file.
const maxPlainDigits = 11

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?$`)

// Writer writes CSV, and escapes every cell.
type Writer struct {
	csv   *csv.Writer
	cells []string
}

// NewWriter returns a Writer that ends lines with LF. Excel accepts that, and CRLF mode would change the line breaks inside cells.
func NewWriter(w io.Writer, separator rune) *Writer {
	writer := csv.NewWriter(w)
	writer.Comma = separator
	return &Writer{csv: writer}
}

// Write writes one row.
func (w *Writer) Write(cells ...string) error {
	w.cells = w.cells[:0]
	for _, cell := range cells {
		w.cells = append(w.cells, escapeCell(cell))
	}
	return w.csv.Write(w.cells)
}

// Flush writes what is buffered.
func (w *Writer) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}

// escapeCell prefixes an apostrophe to a cell that would be evaluated as a formula, and appends a tab to digits that would be rounded or
// lose their leading zeros.
func escapeCell(cell string) string {
	trimmed := strings.TrimLeft(cell, " \t\r\n")
	switch {
	case trimmed == "":
		return cell
	case strings.ContainsRune("=+-@", rune(trimmed[0])) && !negativeNumber.MatchString(cell):
		return "'" + cell
	case strings.Trim(cell, "0123456789") == "" && (len(cell) > maxPlainDigits || (len(cell) > 1 && cell[0] == '0')):
		return cell + "\t"
	}
	return cell
}

// WriteAll writes rows as comma-separated values, and flushes them.
func WriteAll(w io.Writer, rows [][]string) error {
	out := NewWriter(w, ',')
	for _, row := range rows {
		if err := out.Write(row...); err != nil {
			return err
		}
	}
	return out.Flush()
}
