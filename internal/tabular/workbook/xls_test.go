package workbook_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

func formatRow(sheet *workbook.Sheet, row int) (texts []string) {
	for _, cell := range sheet.Row(row).Cells {
		texts = append(texts, sheet.FormatCell(cell))
	}
	return texts
}

func readSheet(t *testing.T, book *workbook.Book, tab int) *workbook.Sheet {
	t.Helper()
	sheet, err := book.ReadSheet(tab)
	require.NoError(t, err)
	return sheet
}

// readXLSFixture returns a file saved by LibreOffice. Its strings span many records, and some are split within a surrogate pair.
func readXLSFixture(t *testing.T) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/libreoffice.xls")
	require.NoError(t, err)
	return data
}

func TestOpenXLS_KeepsValuesMergesAndHiddenRows(t *testing.T) {
	t.Parallel()
	book, err := workbook.DefaultLimits.OpenXLS(readXLSFixture(t))
	require.NoError(t, err)
	require.Len(t, book.Tabs, 3)
	require.Equal(t, []any{"值", false, true}, []any{book.Tabs[1].Name, book.Tabs[1].Hidden, book.Tabs[2].Hidden})

	texts := readSheet(t, book, 0)
	for i := range 300 {
		expected := []string{"测𠮷" + string(rune(0x4e00+i)), strings.Repeat("x", i) + "é", strings.Repeat("𠮷", i) + "."}
		require.Equal(t, expected, formatRow(texts, i+1))
	}
	require.Equal(t, []string{strings.Repeat("长", 9000), strings.Repeat("a", 20000) + "尾"}, formatRow(texts, 301))

	values := readSheet(t, book, 1)
	require.Equal(t, []string{
		"13800000001", "-7", "12.34", "0.3", "0.001", "119999600101001", "TRUE", "#DIV/0!", "测甲", "6", "FALSE", "2024-03-05 09:06:24",
		"1960-01-01", "000123",
	}, formatRow(values, 1))
	require.Equal(t, []workbook.Range{{Top: 2, Bottom: 3, Left: 0, Right: 1}}, values.Merges)
	require.Equal(t, []bool{false, true}, []bool{values.Row(2).Hidden, values.Row(4).Hidden})
}

func TestOpenXLS_DoesNotPanicOnCorruptInput(t *testing.T) {
	t.Parallel()
	original := readXLSFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	_, err := workbook.DefaultLimits.OpenXLS(original[:len(original)/2])
	require.ErrorContains(t, err, "is damaged")

	for range 30 {
		data := slices.Clone(original)
		for range 4 { // The container's tables and the sheets lie at the ends.
			offset := random.IntN(6000)
			data[offset], data[len(data)-1-offset] = byte(random.Int()), byte(random.Int())
		}
		require.NotPanics(t, func() { _, _ = workbook.DefaultLimits.OpenXLS(data) })
	}
}

func TestOpenHTML_ConvertsTablesToOneSheet(t *testing.T) {
	t.Parallel()
	book, err := workbook.DefaultLimits.OpenHTML(strings.NewReader(`<style>td {}</style><TABLE><tr><th rowspan=2>a<th colspan="2">b &amp;
		c<tr style="DISPLAY: none"><td><b>d</b><br>e<td x:num="13800000001">1.38E+10<tr><td rowspan=9>&nbsp;<td>=1+1</table>
		<table><td>&#x20BB7;<script>no()</script>`))
	require.NoError(t, err)
	sheet := readSheet(t, book, 0)
	require.Equal(t, [][]string{{"a", "b & c"}, {"d\ne", "13800000001"}, {"=1+1"}, {"𠮷"}},
		[][]string{formatRow(sheet, 1), formatRow(sheet, 2), formatRow(sheet, 3), formatRow(sheet, 4)})
	require.Equal(t, []string{"d\ne", "𠮷"}, []string{sheet.Row(2).Cell(1).Text, sheet.Row(4).Cell(0).Text})
	require.Equal(t, []workbook.Range{{Top: 1, Bottom: 2}, {Top: 1, Bottom: 1, Left: 1, Right: 2}}, sheet.Merges)
	require.True(t, sheet.Row(2).Hidden)

	_, err = workbook.DefaultLimits.OpenHTML(strings.NewReader("<html><frameset>"))
	require.ErrorContains(t, err, "no table")
}
