package sheet

import (
	"bufio"
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// maxWorkbookBytes is lower than maxTextBytes, because a workbook is held in memory.
const maxWorkbookBytes = 100 << 20

func readWorkbook(file File, format format, options Options) (*workbook.Book, error) {
	if format == formatHTML {
		return readHTMLWorkbook(file, options.Encoding)
	}
	data, err := file.readAll(maxWorkbookBytes)
	if err != nil {
		return nil, err
	}
	if format == formatXLS {
		return file.limits().OpenXLS(data)
	}
	return file.limits().Open(data)
}

func readHTMLWorkbook(file File, encodingName string) (book *workbook.Book, _ error) {
	text, err := openText(file, encodingName)
	if err != nil {
		return nil, err
	}
	if err := text.validateHTML(); err != nil {
		return nil, err
	}
	err = text.read(func(page *bufio.Reader) (err error) {
		book, err = file.limits().OpenHTML(page)
		return err
	})
	return book, err
}

func listSheetNames(book *workbook.Book) (names []string) {
	for _, tab := range book.Tabs {
		names = append(names, tab.Name)
	}
	return names
}

// isCandidateTab reports whether tab has the name sheetName or, if that is empty, is visible.
func isCandidateTab(tab workbook.Tab, sheetName string) bool {
	return strings.EqualFold(tab.Name, sheetName) || (sheetName == "" && !tab.Hidden)
}

// openWorksheet selects the sheet named options.Sheet, or else the only visible sheet that has the check's columns.
func openWorksheet(file File, format format, options Options) (selected *worksheet, found layout, _ error) {
	book, err := readWorkbook(file, format, options)
	if err != nil {
		return nil, found, err
	}
	var errs []error
	for i, tab := range book.Tabs {
		if !isCandidateTab(tab, options.Sheet) {
			continue
		}
		sheet, readErr := book.ReadSheet(i)
		candidate := newWorksheet(sheet)
		candidateLayout, layoutErr := findLayout(candidate, options)
		headerErr, _ := errors.AsType[*headerError](layoutErr)
		hasColumns := (layoutErr == nil && len(sheet.Rows) > 0) || headerErr.hasAllFields()
		isUnreadable := readErr != nil && len(sheet.Rows) == 0
		err := cmp.Or(readErr, layoutErr)
		if err != nil {
			err = i18n.Errorf("sheet %q %w", tab.Name, err)
			errs = append(errs, err)
		}

		switch {
		case !hasColumns && !isUnreadable:
		case err != nil: // The sheet may list identities, so it must not be skipped.
			return nil, found, err
		case selected != nil:
			return nil, found, i18n.Errorf("sheets %q and %q both have the columns: choose one with --sheet", selected.Name, tab.Name)
		default:
			selected = candidate
			found = candidateLayout
		}
	}
	switch {
	case selected != nil:
		return selected, found, nil
	case errs != nil:
		return nil, found, errors.Join(errs...)
	case options.Sheet != "":
		return nil, found, i18n.Errorf("has no sheet %q with any rows; it has %q", options.Sheet, listSheetNames(book))
	}
	return nil, found, i18n.Errorf("has no visible sheet with any rows: choose one of %q with --sheet", listSheetNames(book))
}

// worksheet is a source of the stored values, not the displayed ones: a phone displayed as 1.38E+10 still has all its digits.
type worksheet struct {
	*workbook.Sheet

	verticalMerges map[int][]workbook.Range // The merges that span several rows, by left column, sorted by top row.
}

func newWorksheet(sheet *workbook.Sheet) *worksheet {
	w := &worksheet{sheet, map[int][]workbook.Range{}}
	slices.SortFunc(sheet.Merges, func(a, b workbook.Range) int { return a.Top - b.Top })
	for _, merge := range sheet.Merges {
		if merge.Bottom > merge.Top {
			w.verticalMerges[merge.Left] = append(w.verticalMerges[merge.Left], merge)
		}
	}
	return w
}

func (w *worksheet) records() iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for _, row := range w.Rows {
			if r := newRecord(row); r.cells != nil && !yield(r, nil) {
				return
			}
		}
	}
}

// newRecord converts row, and drops its trailing blank cells.
func newRecord(row workbook.Row) record {
	r := record{number: row.Number, hidden: row.Hidden}
	for _, cell := range slices.Backward(row.Cells) {
		if r.cells == nil && !cell.IsBlank() {
			r.cells = make([]string, cell.Column+1)
		}
		if r.cells != nil {
			r.cells[cell.Column] = cell.Text
		}
	}
	return r
}

// value gives every row of a vertical merge the value of the merge's top cell.
func (w *worksheet) value(r record, column int) workbook.Cell {
	merges := w.verticalMerges[column]
	number := r.number
	countAbove, _ := slices.BinarySearchFunc(merges, number, func(m workbook.Range, number int) int { return m.Top - number })
	if countAbove > 0 && merges[countAbove-1].Bottom >= number {
		number = merges[countAbove-1].Top
	}
	return w.Row(number).Cell(column)
}

// formatNumbers applies the number formats to r, so that a date is written to a text file as a date.
func (w *worksheet) formatNumbers(r record) record {
	for _, cell := range w.Row(r.number).Cells {
		if cell.Kind == workbook.Number {
			r.cells[cell.Column] = w.FormatCell(cell)
		}
	}
	return r
}
