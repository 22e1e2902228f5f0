package workbook_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func openFirstSheet(t *testing.T, data []byte) *workbook.Sheet {
	t.Helper()
	book, err := workbook.DefaultLimits.Open(data)
	require.NoError(t, err)
	return readSheet(t, book, 0)
}

func readPart(t require.TestingT, data []byte, name string) string {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	file, err := archive.Open(name)
	require.NoError(t, err)
	content, err := io.ReadAll(file)
	require.NoError(t, err)
	return string(content)
}

// addColumns adds two columns to the workbook in data, whose values are in column A with a header in row 1.
func addColumns(t *testing.T, data []byte) (*workbook.ColumnAddition, []byte) {
	t.Helper()
	addition, err := openFirstSheet(t, data).PlanAddition(workbook.Range{Top: 1, Bottom: 3}, []string{"h", "i"})
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, addition.Write(&out, func(workbook.Row) ([]string, error) { return []string{"=<&\x01_x0041_", ""}, nil }))
	return addition, out.Bytes()
}

func TestReadSheet_DecodesEachCellType(t *testing.T) {
	t.Parallel()
	sheet := openFirstSheet(t, systemtest.NewWorkbook(t, `<worksheet><sheetData><row>
		<c t="inlineStr"><is><r><t>测</t></r><r><t>_xD842__xDFB7_</t></r><rPh><t>ce</t></rPh></is></c>
		<c t="str"><f>A1</f><v>_x005F_x0041_</v></c><c t="b"><v>1</v></c><c t="e"><v>#N/A</v></c>
		<c><v>1.3800000001E10</v></c><c><v>0.30000000000000004</v></c><c><v>119999196001010019</v></c><c><f>1+1</f></c>
		</row></sheetData><controls><anchor><row>7</row></anchor></controls></worksheet>`))
	require.Equal(t, []string{"测𠮷", "_x0041_", "TRUE", "#N/A", "13800000001", "0.3", "119999196001010019", "=1+1"}, formatRow(sheet, 1))
}

func TestReadSheet_TextFormulaWithoutValueIsUncalculated(t *testing.T) {
	t.Parallel()
	sheet := openFirstSheet(t, systemtest.NewWorkbook(t, `<worksheet><sheetData><row>
		<c t="str"><f>""</f><v></v></c><c t="str"><f>""</f><v/></c><c t="str"><f>A1</f></c><c><f>A1</f><v/></c>
		</row></sheetData></worksheet>`))
	for column, expected := range []workbook.Kind{workbook.Text, workbook.Text, workbook.Uncalculated, workbook.Uncalculated} {
		require.Equal(t, expected, sheet.Row(1).Cell(column).Kind, "column %d", column)
	}
}

func TestFormatCell_LosesNoInformation(t *testing.T) {
	t.Parallel()
	for code, expected := range map[string]string{
		"mm/dd/yy": "2024-03-05 12:00:00", `[$-804]m"月"d"日";@`: "2024-03-05 12:00:00", "[h]:mm": "1088556:00",
		"#,##0.00": "45,356.50", "0.00E+00": "45356.5", `0.0" days"`: "45356.5 days", "General": "45356.5",
	} {
		file := excelize.NewFile()
		style, err := file.NewStyle(&excelize.Style{CustomNumFmt: &code})
		require.NoError(t, errors.Join(err, file.SetCellValue("Sheet1", "A1", 45356.5), file.SetCellStyle("Sheet1", "A1", "A1", style)))
		require.Equal(t, []string{expected}, formatRow(openFirstSheet(t, encodeWorkbook(t, file)), 1), code)

		if code == "mm/dd/yy" {
			require.NoError(t, file.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
			require.Equal(t, []string{"2028-03-06 12:00:00"}, formatRow(openFirstSheet(t, encodeWorkbook(t, file)), 1))
		}
	}
}

func TestFormatCell_NeverUsesAnotherValuesSection(t *testing.T) {
	t.Parallel()
	for code, expected := range map[string][]string{
		`[=1]"男";[=2]"女"`:  {"0", "1", "2", "-2"},
		`[Red][>1]"高";"低"`: {"0", "1", "2", "-2"},
		`"是";;"否"`:         {"0", "是", "是", "-2"},
		`"盈"0;"亏"0;"平";@`:  {"0", "盈1", "盈2", "亏2"},
		`0.0;[Red]\(0.0\)`: {"0.0", "1.0", "2.0", "(2.0)"},
	} {
		file := excelize.NewFile()
		style, err := file.NewStyle(&excelize.Style{CustomNumFmt: &code})
		require.NoError(t, err)
		require.NoError(t, file.SetSheetRow("Sheet1", "A1", &[]int{0, 1, 2, -2}))
		require.NoError(t, file.SetCellStyle("Sheet1", "A1", "D1", style))
		assert.Equal(t, expected, formatRow(openFirstSheet(t, encodeWorkbook(t, file)), 1), code)
	}
}

func encodeWorkbook(t require.TestingT, file *excelize.File) []byte {
	saved, err := file.WriteToBuffer()
	require.NoError(t, err)
	return saved.Bytes()
}

func TestReadSheet_ErrorIncludesRowNumber(t *testing.T) {
	t.Parallel()
	for rows, expected := range map[string]string{
		`<row r="4"><c><v>1</v></c></row><row r="2"/></sheetData></worksheet>`: "in row 4, a row or cell reference is invalid or out of order",
		`<row><c t="s"><v>9</v></c></row></sheetData></worksheet>`:             "in row 1, a cell refers to a missing shared string",
		`<row r="3"><c t="str"><v>R&D</v></c></row></sheetData></worksheet>`:   "in row 3, its XML is not well formed",
		`<row/><row/>`: "in row 2, its XML is not well formed",
		`<row><c t="str"><v>` + strings.Repeat("a", 2<<20): "exceeds 1 MiB",
	} {
		book, err := workbook.DefaultLimits.Open(systemtest.NewWorkbook(t, "<worksheet><sheetData>"+rows))
		require.NoError(t, err)
		_, err = book.ReadSheet(0)
		require.ErrorContains(t, err, expected)
	}
}

func TestOpen_RejectsExcessiveUncompressedSize(t *testing.T) {
	t.Parallel()
	var oversized bytes.Buffer
	archive := zip.NewWriter(&oversized)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", Method: zip.Deflate, UncompressedSize64: 1 << 30})
	require.NoError(t, errors.Join(err, archive.Close()))
	_, err = workbook.DefaultLimits.Open(oversized.Bytes())
	require.ErrorContains(t, err, "expands to more than 256 MiB")
}

func TestAddition_KeepsPrefixesAndCellsWithoutReferences(t *testing.T) {
	t.Parallel()
	formatted := strings.Repeat(`<x:c s="1"/>`, 200)
	addition, out := addColumns(t, systemtest.NewWorkbook(t,
		`<x:worksheet xmlns:x="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><x:cols/><x:sheetData>`+
			`<x:row><x:c><x:v>1</x:v></x:c></x:row><x:row spans="1:1"><x:c><x:v>2</x:v></x:c>`+formatted+`</x:row></x:sheetData></x:worksheet>`))
	require.Equal(t, 1, addition.Left, "the new columns must not skip 200 formatted columns")
	require.Equal(t, []string{"2", "=<&\x01_x0041_"}, formatRow(openFirstSheet(t, out), 2))

	written := readPart(t, out, "xl/worksheets/sheet1.xml")
	require.NotRegexp(t, `</?[a-w]|spans`, written)
	require.Contains(t, written, `<x:c r="C2" s="1"></x:c>`+strings.Repeat(`<x:c s="1"/>`, 198)+"</x:row>")
}

func TestAddition_UnhidesOnlyNewColumns(t *testing.T) {
	t.Parallel()
	_, out := addColumns(t, systemtest.NewWorkbook(t,
		`<worksheet><cols><col hidden="1" min="1" max="2"/><col hidden="1" min="3" max="9"/><col min="20" max="20"/></cols>`+
			`<sheetData><row><c><v>1</v></c></row></sheetData></worksheet>`))
	require.Contains(t, readPart(t, out, "xl/worksheets/sheet1.xml"),
		`<cols><col hidden="1" min="1" max="1"></col><col min="2" max="3" width="21" customWidth="1"></col>`+
			`<col hidden="1" max="9" min="4"></col><col max="20" min="20"></col></cols>`)
}

func TestAddition_ExtendsFilterAndItsDefinedName(t *testing.T) {
	t.Parallel()
	file := excelize.NewFile()
	require.NoError(t, errors.Join(file.SetSheetRow("Sheet1", "A1", &[]any{"a", "b"}), file.AutoFilter("Sheet1", "A1:B3", nil)))
	_, out := addColumns(t, encodeWorkbook(t, file))
	require.Contains(t, readPart(t, out, "xl/worksheets/sheet1.xml"), `<autoFilter ref="A1:D3">`)
	require.Contains(t, readPart(t, out, "xl/workbook.xml"), `!$A$1:$D$3<`)

	require.NoError(t, file.AutoFilter("Sheet1", "B1:B3", nil))
	_, out = addColumns(t, encodeWorkbook(t, file))
	require.Contains(t, readPart(t, out, "xl/workbook.xml"), `!$B$1:$B$3<`, "a filter that excludes the data must not be extended")
}

func TestAddition_SkipsCompressedDirectoryEntries(t *testing.T) {
	t.Parallel()
	plain := systemtest.NewWorkbook(t, `<worksheet><sheetData><row><c><v>1</v></c></row></sheetData></worksheet>`)
	parts, err := zip.NewReader(bytes.NewReader(plain), int64(len(plain)))
	require.NoError(t, err)
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, file := range parts.File {
		require.NoError(t, archive.Copy(file))
	}
	_, err = archive.Create("subdir?") // archive/zip does not compress a directory entry, so this one is renamed below.
	require.NoError(t, errors.Join(err, archive.Close()))

	_, out := addColumns(t, bytes.ReplaceAll(packed.Bytes(), []byte("subdir?"), []byte("subdir/")))
	require.Equal(t, []string{"1", "h", "i"}, formatRow(openFirstSheet(t, out), 1))
}

func TestPlanAddition_FailsOnlyForOverlappingMerge(t *testing.T) {
	t.Parallel()
	sheet := openFirstSheet(t, systemtest.NewWorkbook(t,
		`<worksheet><sheetData><row r="2"><c><v>1</v></c></row></sheetData><mergeCells><mergeCell ref="A1:XFD1"/></mergeCells></worksheet>`))
	addition, err := sheet.PlanAddition(workbook.Range{Top: 2, Bottom: 3}, []string{"h"})
	require.NoError(t, err)
	require.Equal(t, 1, addition.Left)
	_, err = sheet.PlanAddition(workbook.Range{Top: 1, Bottom: 3}, []string{"h"})
	require.ErrorContains(t, err, "A1:XFD1 is merged")
}

func TestAddition_ExtendsTableAcrossGap(t *testing.T) {
	t.Parallel()
	file := excelize.NewFile()
	require.NoError(t, errors.Join(
		file.SetSheetRow("Sheet1", "A1", &[]any{"a", "b", nil, "note"}), file.SetSheetRow("Sheet1", "A2", &[]any{1, 2}),
		file.AddTable("Sheet1", &excelize.Table{Range: "A1:B3", Name: "people"})))
	addition, out := addColumns(t, encodeWorkbook(t, file))
	require.Empty(t, addition.UnextendedTable)
	require.Equal(t, []string{"a", "b", "column_3", "note", "h", "i"}, formatRow(openFirstSheet(t, out), 1))
	require.Regexp(t, `ref="A1:F3".*<autoFilter ref="A1:F3".*count="6".*id="3" name="column_3".*"note".*"h".*id="6" name="i"`,
		readPart(t, out, "xl/tables/table1.xml"))

	require.NoError(t, file.MergeCell("Sheet1", "C2", "D2"))
	addition, out = addColumns(t, encodeWorkbook(t, file))
	require.Equal(t, "people", addition.UnextendedTable)
	require.Equal(t, readPart(t, encodeWorkbook(t, file), "xl/tables/table1.xml"), readPart(t, out, "xl/tables/table1.xml"))
}
