package sheet_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "40")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

const (
	sheetName            = "Sheet1"
	lastRow, userColumns = 8, 9
)

func formatCellName(column, row int) string {
	name, _ := excelize.CoordinatesToCellName(column, row)
	return name
}

// generateWorkbook returns a workbook with a header in row 2, an identity in each row below it, and random content in the other columns.
func generateWorkbook(t *rapid.T) *excelize.File {
	book := excelize.NewFile()
	_, err := book.NewSheet("other")
	collectErrors := func(more ...error) { err = errors.Join(append(more, err)...) }
	collectErrors(book.SetCellStr("other", "B2", "kept"), book.SetSheetVisible("other", rapid.Bool().Draw(t, "visible")),
		book.SetSheetRow(sheetName, "A2", &[]string{"姓名", "身份证号", "手机号"}))
	for row := 3; row <= lastRow; row++ {
		collectErrors(book.SetSheetRow(sheetName, formatCellName(1, row), &[]any{"测甲乙", id1, 13800000000 + row}))
	}

	column := rapid.IntRange(4, userColumns)
	row := rapid.IntRange(1, lastRow)
	for range rapid.IntRange(0, 12).Draw(t, "changes") {
		left, top := column.Draw(t, "column"), row.Draw(t, "row")
		letter, _ := excelize.ColumnNumberToName(left)
		cell := formatCellName(left, top)
		switch rapid.IntRange(0, 6).Draw(t, "change") {
		case 0:
			collectErrors(book.SetCellValue(sheetName, cell, rapid.SampledFrom([]any{"<a & b>", " ", "𠮷\n_x0041_", 0.125, true}).Draw(t, "value")))
		case 1:
			collectErrors(book.SetCellFormula(sheetName, cell, "A3&B3"))
		case 2:
			right := rapid.IntRange(left, userColumns).Draw(t, "right")
			bottom := rapid.IntRange(top, lastRow).Draw(t, "bottom")
			collectErrors(book.MergeCell(sheetName, cell, formatCellName(right, bottom)))
		case 3:
			style, styleErr := book.NewStyle(&excelize.Style{NumFmt: 14, Font: &excelize.Font{Size: float64(10 + top)}})
			collectErrors(styleErr, book.SetCellStyle(sheetName, cell, cell, style))
		case 4:
			collectErrors(book.SetRowVisible(sheetName, top, false))
		case 5:
			collectErrors(book.SetColVisible(sheetName, letter+":"+rapid.SampledFrom([]string{letter, "Z"}).Draw(t, "to"), false))
		case 6:
			collectErrors(book.AutoFilter(sheetName, "A2:"+formatCellName(3, lastRow), nil))
		}
	}
	require.NoError(t, err)
	return book
}

// describeWorkbook lists the visible properties of every sheet, and of the cells to the left of the one-based endColumn.
func describeWorkbook(book *excelize.File, endColumn int) (properties []string) {
	for _, name := range book.GetSheetList() {
		visible, _ := book.GetSheetVisible(name)
		merges, _ := book.GetMergeCells(name, true)
		properties = append(properties, fmt.Sprint(name, visible, merges))
		for row := 1; row <= lastRow; row++ {
			for column := 1; column < endColumn; column++ {
				cell := formatCellName(column, row)
				letter, _, _ := excelize.SplitCellName(cell)
				value, _ := book.GetCellValue(name, cell, excelize.Options{RawCellValue: true})
				kind, _ := book.GetCellType(name, cell)
				formula, _ := book.GetCellFormula(name, cell)
				style, _ := book.GetCellStyle(name, cell)
				rowVisible, _ := book.GetRowVisible(name, row)
				columnVisible, _ := book.GetColVisible(name, letter)
				properties = append(properties, fmt.Sprintf("%s %q %v %q %d %t %t", cell, value, kind, formula, style, rowVisible, columnVisible))
			}
		}
	}
	return properties
}

func TestOutput_PreservesEveryWorkbookCell(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	in, out := filepath.Join(dir, "in.xlsx"), filepath.Join(dir, "out.xlsx")
	rapid.Check(t, func(t *rapid.T) {
		require.NoError(t, generateWorkbook(t).SaveAs(in))
		table, err := sheet.Open(in, sheet.Options{})
		require.NoError(t, err)
		output, err := table.PrepareOutput(out, i18n.English)
		require.NoError(t, err)
		require.NoError(t, output.Write(t.Context(), func(row sheet.Row) sheet.Result {
			return sheet.Result{Status: "s", VerificationID: row.Identity.Phone}
		}))

		before, beforeErr := excelize.OpenFile(in)
		after, afterErr := excelize.OpenFile(out)
		require.NoError(t, errors.Join(beforeErr, afterErr))
		first, _ := excelize.ColumnNameToNumber(output.FirstColumn)
		require.Equal(t, describeWorkbook(before, first), describeWorkbook(after, first))

		rows, _ := before.GetRows(sheetName)
		require.False(t, slices.ContainsFunc(rows, func(row []string) bool {
			return slices.ContainsFunc(row[min(len(row), first-1):min(len(row), first+4)], func(cell string) bool { return cell != "" })
		}))
		for row := 3; row <= lastRow; row++ { // A merge would give another cell's value.
			status, _ := after.GetCellValue(sheetName, formatCellName(first, row))
			phone, _ := after.GetCellValue(sheetName, formatCellName(first+4, row))
			require.Equal(t, []string{"s", fmt.Sprint(13800000000 + row)}, []string{status, phone})
		}
		for _, letter := range []string{output.FirstColumn, output.LastColumn} {
			visible, _ := after.GetColVisible(sheetName, letter)
			require.True(t, visible)
		}
	})
}
