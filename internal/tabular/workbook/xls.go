package workbook

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/richardlehane/mscfb"

	"github.com/verifyonce/verifyonce/internal/i18n"
)

// These errors say why a compound file, the container of Office 97 to 2003, cannot be read.
var (
	ErrPassword     = i18n.Errorf("is protected by a password: save it without one")
	errExcel95      = i18n.Errorf("is in the format of Excel 95: save it as XLSX")
	ErrNotAWorkbook = i18n.Errorf("is an Office document, but not a workbook")
)

// OpenXLS converts a workbook of Excel 97 to 2003. It keeps values, number formats, merges and hidden rows.
//
// Only the container is parsed by a library. The libraries for BIFF records corrupt strings that continue
// in a second record, and support neither merges nor formulas.
func (l Limits) OpenXLS(data []byte) (*Book, error) {
	stream, err := readWorkbookStream(data)
	if err != nil {
		return nil, err
	}
	return l.convert(func(w *Writer) error {
		x := &xlsConverter{Writer: w, unreadBytes: len(stream)}
		if err := x.forEachRecord(stream, x.readGlobalRecord); err != nil {
			return err
		}
		for _, sheet := range x.sheets {
			if err := x.convertSheet(sheet.Tab, stream[min(sheet.offset, len(stream)):]); err != nil {
				return err
			}
		}
		return nil
	})
}

func readWorkbookStream(data []byte) (stream []byte, err error) {
	defer func() {
		if recover() != nil {
			err = newDamageError(errors.New("its container cannot be read"))
		}
	}()
	container, err := mscfb.New(bytes.NewReader(data))
	if err != nil {
		return nil, newDamageError(err)
	}
	err = ErrNotAWorkbook
	for _, entry := range container.File {
		name := strings.ToLower(entry.Name)
		switch {
		case len(entry.Path) > 0: // It belongs to an embedded document.
		case name == "encryptedpackage":
			return nil, ErrPassword
		case name == "book":
			err = errExcel95
		case name == "workbook":
			stream, err = io.ReadAll(io.LimitReader(entry, int64(len(data))))
			if err != nil {
				err = newDamageError(err)
			}
			return stream, err
		}
	}
	return nil, err
}

// xlsConverter reads the records of a BIFF8 stream, and writes them as an XLSX workbook.
type xlsConverter struct {
	*Writer

	unreadBytes   int // The bytes that may still be parsed. This bounds the work if several sheets have the same offset.
	sheets        []xlsSheet
	sharedStrings []string

	// The state of the current sheet.
	cells      []xlsCell
	hiddenRows map[int]bool
}

type xlsSheet struct {
	Tab

	offset int
}

type xlsCell struct {
	Cell

	row int
}

// forEachRecord calls visit with the records from a BOF to its EOF. It skips nested substreams, such as charts.
func (x *xlsConverter) forEachRecord(stream []byte, visit func(*record) error) error {
	depth := 0
	for {
		r, rest, err := readRecord(stream)
		x.unreadBytes -= len(stream) - len(rest)
		if err != nil || x.unreadBytes < 0 || (depth == 0 && r.id != recordBOF) {
			return newDamageError(errTruncated)
		}
		stream = rest
		switch r.id {
		case recordBOF:
			depth++
		case recordEOF:
			depth--
		}
		if depth == 0 {
			return nil
		}
		if depth > 1 {
			continue
		}
		if err := visit(r); err != nil {
			return err
		}
		if r.isTruncated {
			return newDamageError(errTruncated)
		}
	}
}

func (x *xlsConverter) readGlobalRecord(r *record) error {
	const excel97, worksheet = 0x0600, 0
	switch r.id {
	case recordBOF:
		if r.readInt(2) != excel97 {
			return errExcel95
		}
	case recordFilePass:
		return ErrPassword
	case recordDate1904:
		x.formats.uses1904Epoch = r.readInt(2) == 1
	case recordFormat:
		id := r.readInt(2)
		x.formats.define(id, r.readString(2))
	case recordXF:
		r.skip(2)
		x.formats.idsByStyle = append(x.formats.idsByStyle, r.readInt(2))
	case recordBoundSheet:
		offset := r.readInt(4)
		state := r.readInt(1)
		kind := r.readInt(1)
		name := r.readString(1)
		if kind == worksheet {
			x.sheets = append(x.sheets, xlsSheet{Tab{Name: name, Hidden: state&3 != 0}, offset})
		}
	case recordSST:
		r.skip(4)
		count := min(r.readInt(4), x.limits.Cells)
		for len(x.sharedStrings) < count && !r.isAtEnd() {
			x.sharedStrings = append(x.sharedStrings, r.readString(2))
		}
	}
	return nil
}

func (x *xlsConverter) convertSheet(tab Tab, stream []byte) error {
	const columnCount = 256
	x.StartSheet(tab.Name, tab.Hidden, columnCount)
	x.cells = nil
	x.hiddenRows = map[int]bool{}
	if err := x.forEachRecord(stream, x.readSheetRecord); err != nil {
		return err
	}

	slices.SortStableFunc(x.cells, func(a, b xlsCell) int { return cmp.Or(a.row-b.row, cmp.Compare(a.Column, b.Column)) })
	for cells := x.cells; len(cells) > 0; {
		row := Row{Number: cells[0].row, Hidden: x.hiddenRows[cells[0].row]}
		for ; len(cells) > 0 && cells[0].row == row.Number; cells = cells[1:] {
			last := len(row.Cells) - 1
			if last >= 0 && row.Cells[last].Column == cells[0].Column { // A later record overwrites an earlier one.
				row.Cells = row.Cells[:last]
			}
			row.Cells = append(row.Cells, cells[0].Cell)
		}
		if err := x.writeRow(row); err != nil {
			return err
		}
	}
	return nil
}

func (x *xlsConverter) readSheetRecord(r *record) error {
	switch r.id {
	case recordRow:
		const hiddenFlag = 0x20
		number := r.readInt(2) + 1
		r.skip(10)
		x.hiddenRows[number] = r.readInt(1)&hiddenFlag != 0
	case recordMergeCells:
		for count := r.readInt(2); count > 0 && !r.isTruncated; count-- {
			x.merges = append(x.merges, Range{Top: r.readInt(2) + 1, Bottom: r.readInt(2) + 1, Left: r.readInt(2), Right: r.readInt(2)})
		}
	case recordString: // The value of the formula before it.
		if last := len(x.cells) - 1; last >= 0 {
			x.cells[last].Text = r.readString(2)
		}
	case recordMulRK:
		const cellSize = 6
		row := r.readInt(2) + 1
		for column := r.readInt(2); !r.isTruncated && len(r.fragments[0]) >= cellSize; column++ {
			x.readCell(r, row, column)
		}
	case recordLabelSST, recordLabel, recordRString, recordNumber, recordRK, recordBoolErr, recordFormula:
		row := r.readInt(2) + 1
		column := r.readInt(2)
		x.readCell(r, row, column)
	}
	if len(x.cells) > x.limits.Cells {
		return x.limits.newCellLimitError()
	}
	return nil
}

func (x *xlsConverter) readCell(r *record, row, column int) {
	//nolint:gosec // Both values have 16 bits. The style is offset by 1, because Writer writes a default style first.
	cell := Cell{Column: uint16(column), style: uint32(r.readInt(2)) + 1}
	setNumber := func(value float64) { cell.Text, cell.Kind = formatPlainNumber(strconv.FormatFloat(value, 'e', -1, 64)) }
	switch r.id {
	case recordLabelSST:
		if index := r.readInt(4); index < len(x.sharedStrings) {
			cell.Text = x.sharedStrings[index]
		} else {
			r.isTruncated = true
		}
	case recordLabel, recordRString:
		cell.Text = r.readString(2)
	case recordNumber:
		setNumber(math.Float64frombits(r.readUint(8)))
	case recordRK, recordMulRK:
		setNumber(r.readRKNumber())
	case recordBoolErr:
		code := r.readInt(1)
		isError := r.readInt(1) == 1
		cell.Text = formatBoolOrError(code, isError)
	case recordFormula:
		const notANumber, booleanResult, errorResult = 0xFFFF, 1, 2
		bits := r.readUint(8)
		kind := bits & 0xFF
		if bits>>48 != notANumber {
			setNumber(math.Float64frombits(bits))
		} else if kind == booleanResult || kind == errorResult {
			cell.Text = formatBoolOrError(int(bits>>16&0xFF), kind == errorResult)
		}
	}
	if int(cell.style) > len(x.formats.idsByStyle) {
		cell.style = 0
	}
	x.cells = append(x.cells, xlsCell{cell, row})
}

var errorValues = map[int]string{0x00: "#NULL!", 0x07: "#DIV/0!", 0x0F: "#VALUE!", 0x17: "#REF!", 0x1D: "#NAME?", 0x24: "#NUM!"}

func formatBoolOrError(code int, isError bool) string {
	if isError {
		return cmp.Or(errorValues[code], "#N/A")
	}
	return formatBool(code != 0)
}
