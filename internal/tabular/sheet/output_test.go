package sheet_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

func writeOutput(t *testing.T, in, name string) (path, content string) {
	t.Helper()
	table, err := sheet.Open(in, sheet.Options{})
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), name)
	output, err := table.PrepareOutput(path, i18n.English)
	require.NoError(t, err)
	require.NoError(t, output.Write(t.Context(), func(row sheet.Row) sheet.Result {
		return sheet.Result{Status: "s", Detail: row.Identity.Phone}
	}))
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, string(text)
}

const unsafeCSV = "title\nname,phone,id,Status,note\n=1+1,+8613800000001," + id1 + ",007,-2.5\n测甲丙,13800000002," + id2 + ",@x\n"

func TestOutput_TextKeepsRowsAndEscapesFormulas(t *testing.T) {
	t.Parallel()
	in := saveFile(t, "in.csv", unsafeCSV)
	out, content := writeOutput(t, in, "out.csv")
	require.Equal(t, "\ufefftitle,,,,,,,,,\nname,phone,id,Status,note,status_2,verdict,detail,error,verification_id\n"+
		"'=1+1,'+8613800000001,"+id1+"\t,007\t,-2.5,s,,,,\n测甲丙,13800000002,"+id2+"\t,'@x,,s,,13800000002,,\n", content)
	require.Equal(t, readRows(t, in, sheet.Options{}), readRows(t, out, sheet.Options{}), "the output can be verified again")

	_, content = writeOutput(t, saveFile(t, "in.jsonl", `{"n": {"deep": [1]}, "name":"A","phone":"13800000001","id":"`+id1+`"}`), "out.jsonl")
	require.JSONEq(t, `{"n":{"deep":[1]},"name":"A","phone":"13800000001","id":"`+id1+
		`","status":"s","verdict":"","detail":"13800000001","error":"","verification_id":""}`, content)

	_, book := saveWorkbook(t)
	_, content = writeOutput(t, book, "out.tsv")
	require.Contains(t, content, "测甲乙\t13800000001\t\""+id1+"\t\"\t12.5\ts\t\t13800000001")
}

func TestOutput_KeepsTheLineBreaksInsideACell(t *testing.T) {
	t.Parallel()
	for _, note := range []string{"a\nb", "a\r\nb", "\r\n\r\n", "a\rb\r\r\nc\n"} {
		in := saveFile(t, "in.csv", "name,phone,id,note\r\n\"测甲乙\r\n\",13800000001,"+id1+`,"`+note+"\"\r\n")
		_, content := writeOutput(t, in, "out.csv")
		require.Contains(t, content, `,"`+note+`",s,,13800000001,`)

		path, _ := writeOutput(t, in, "out.xlsx")
		book, err := excelize.OpenFile(path)
		require.NoError(t, err)
		value, err := book.GetCellValue("Sheet1", "D2")
		require.NoError(t, err)
		require.Equal(t, note, value)
	}
}

func TestOutput_WorkbookKeepsCellTypes(t *testing.T) {
	t.Parallel()
	_, book := saveWorkbook(t)
	for _, c := range []struct {
		in, sheet, cell, value string
		kind                   excelize.CellType
	}{
		{saveFile(t, "in.csv", unsafeCSV), "Sheet1", "A3", "=1+1", excelize.CellTypeInlineString},
		{saveFile(t, "in.csv", unsafeCSV), "Sheet1", "C3", id1, excelize.CellTypeInlineString},
		{book, "客户", "D4", "12.5", excelize.CellTypeUnset},
		{book, "客户", "G4", "13800000001", excelize.CellTypeInlineString},
		{book, "Sheet1", "A1", "说明", excelize.CellTypeSharedString},
	} {
		path, _ := writeOutput(t, c.in, "out.xlsx")
		out, err := excelize.OpenFile(path)
		require.NoError(t, err)
		value, _ := out.GetCellValue(c.sheet, c.cell)
		kind, _ := out.GetCellType(c.sheet, c.cell)
		formula, _ := out.GetCellFormula(c.sheet, c.cell)
		require.Equal(t, []any{c.value, c.kind, ""}, []any{value, kind, formula}, c.cell)
	}
}

func TestOutput_ReportsErrorsBeforeWriting(t *testing.T) {
	t.Parallel()
	in := saveFile(t, "in.csv", header+rows+strings.Repeat("长", 40_000))
	dir := t.TempDir()
	require.NoError(t, os.Symlink(in, filepath.Join(dir, "link.csv")))
	table, err := sheet.Open(in, sheet.Options{})
	require.NoError(t, err)
	for name, expected := range map[string]string{
		"link.csv": "is the input", "missing/out.csv": "cannot write in", "out.xls": "must end in", "out.xlsx": "a cell of row 4",
		strings.Repeat("n", 300) + ".csv": "too long",
	} {
		_, err := table.PrepareOutput(filepath.Join(dir, name), i18n.English)
		require.ErrorContains(t, err, expected)
	}
}

// This test sets an environment variable, so it cannot run in parallel.
func TestOutput_CancelledWriteLeavesNoFile(t *testing.T) {
	in := saveFile(t, "in.csv", header+strings.Repeat(rows, 1000))
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	table, err := sheet.Open(in, sheet.Options{})
	require.NoError(t, err)
	output, err := table.PrepareOutput(filepath.Join(dir, "out.xlsx"), i18n.English)
	require.NoError(t, err)

	requireEmpty := func() {
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, files)
	}
	ctx, cancel := context.WithCancel(t.Context())
	rowCount := 0
	require.ErrorIs(t, output.Write(ctx, func(sheet.Row) sheet.Result {
		rowCount++
		if rowCount == 1500 {
			cancel()
			if runtime.GOOS == "linux" {
				requireEmpty() // The partial file has no directory entry, so a killed process would leave nothing.
			}
		}
		return sheet.Result{}
	}), context.Canceled)
	requireEmpty()
}
