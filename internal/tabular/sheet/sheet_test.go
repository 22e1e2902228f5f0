package sheet_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

const (
	id1, id2 = "119999196001010019", "119999196001010027"

	header         = "姓名,手机号码,身份证号码\n"
	rows           = "测甲乙,13800000001," + id1 + "\n测甲丙,13800000002," + id2 + "\n"
	bothIdentities = "测甲乙 13800000001 " + id1 + "|测甲丙 13800000002 " + id2
)

func saveFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFixture(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(content)
}

func encodeText(t *testing.T, textEncoding encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := textEncoding.NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

// readRows returns each row's identity or problem, joined with |, or else the error of Open.
func readRows(t *testing.T, path string, options sheet.Options) string {
	t.Helper()
	table, err := sheet.Open(path, options)
	if err != nil {
		return "error: " + strings.TrimPrefix(err.Error(), path+": ")
	}
	var found []string
	for row, err := range table.Rows() {
		require.NoError(t, err)
		if row.Err != nil {
			found = append(found, row.Err.Error())
		} else {
			found = append(found, row.Identity.Name+" "+row.Identity.Phone+" "+row.Identity.IDNumber)
		}
	}
	return strings.Join(found, "|")
}

func TestOpen_ReadsCommonCSVDialects(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"plain":                   header + rows,
		"BOM and CRLF":            "\ufeff" + strings.ReplaceAll(header+rows, "\n", "\r\n"),
		"Macintosh":               strings.ReplaceAll(header+rows, "\n", "\r"),
		"semicolons":              "sep=;\n" + strings.ReplaceAll(header+rows, ",", ";"),
		"Unicode text":            encodeText(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.ReplaceAll(header+rows, ",", "\t")),
		"titles and gaps":         "客户名单,,\n\n导出时间: 2026\n" + header + ",,\n" + rows + " , ,\n\n",
		"stars and notes":         "*真实姓名 , 手机号（必填）,证件号码【18位】\n" + rows,
		"English":                 "Full Name,MOBILE_NO,ID Card\n" + rows,
		"two languages":           "姓名/Name,手机号 Phone,ID\n" + rows,
		"another order":           "id,身份证,note,name,tel\n1," + id1 + ",\"a,\nb\",测甲乙,13800000001\n2," + id2 + ",,测甲丙,13800000002",
		"forced to text":          header + `测甲乙,="13800000001",'` + id1 + "\n测甲丙, \"13800000002\",\"" + id2 + "\t\"\n",
		"padded quotes":           header + " \"测甲乙\" , \"13800000001\"\t,\"" + id1 + "\" \r\n测甲丙,13800000002, \"" + id2 + "\"\t",
		"quoted, with semicolons": `"姓名";"手机号码";"身份证号码"` + "\n" + strings.ReplaceAll(rows, ",", ";"),
		"a declared separator":    "sep=^\r\n" + strings.ReplaceAll(header+rows, ",", "^"),
		"trailing commas":         header + strings.ReplaceAll(rows, "\n", ",,\n"),
		"full-width comma":        strings.ReplaceAll(header+rows, ",", "，"),
	} {
		require.Equal(t, bothIdentities, readRows(t, saveFile(t, "in.csv", content), sheet.Options{}), name)
	}

	gbk := saveFile(t, "IN.CSV", encodeText(t, simplifiedchinese.GBK, header+rows))
	require.Equal(t, bothIdentities, readRows(t, gbk, sheet.Options{Encoding: "GBK"}))
	require.Equal(t, bothIdentities, readRows(t, saveFile(t, "in.csv", "谁,电话,号,电话(备用)\n"+rows),
		sheet.Options{NameColumn: "谁", PhoneColumn: "电话", IDColumn: "C"}))
	require.Equal(t, bothIdentities, readRows(t, saveFile(t, "in.tsv", strings.ReplaceAll(rows, ",", "\t")),
		sheet.Options{NoHeader: true, NameColumn: "1", PhoneColumn: "b", IDColumn: "3"}))
}

func TestOpen_ErrorStatesTheCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, content string
		options       sheet.Options
		expected      string
	}{
		{
			"in.csv",
			encodeText(t, simplifiedchinese.GBK, header+rows),
			sheet.Options{},
			"line 1 is not UTF-8: if Excel on Chinese Windows saved the file, add --encoding gb18030",
		},
		{"in.csv", "name,phone,id\n" + rows, sheet.Options{Encoding: "gb18030"}, "line 2 does not decode"},
		{
			"in.csv",
			encodeText(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "name,phone,id\n"),
			sheet.Options{},
			"--encoding utf-16le",
		},
		{"in.csv", "title\n姓名,手机号码,编号\n" + rows, sheet.Options{},
			"has no ID number column: give one the header 身份证号码, or choose it with --id-column"},
		{
			"in.csv",
			"姓名,手机号码,身份证号码,联系电话\n" + rows,
			sheet.Options{},
			`has more than one phone column, B ("手机号码") and D ("联系电话"): choose with --phone-column`,
		},
		{"in.csv", header + `"` + rows, sheet.Options{}, "line 2 has a cell that opens with a quote"},
		{"in.csv", rows, sheet.Options{NameColumn: "A", PhoneColumn: "B", IDColumn: "C"}, "add --no-header"},
		{"in.csv", "\n,,\n", sheet.Options{}, "has no rows"},
		{"in.xlsx", "", sheet.Options{}, "is empty"},
		{"in.csv", "身份证号,手机号\n" + id1 + ",13800000001", sheet.Options{}, "has no name column"},
		{"in.csv", "测甲乙,13800000001,1.2E+17\n" + rows, sheet.Options{NameColumn: "A", PhoneColumn: "B", IDColumn: "C"}, "add --no-header"},
		{"in.csv", rows, sheet.Options{}, "add --no-header"},
		{"in.csv", rows + header + rows, sheet.Options{}, "has a person in row 1, above the header in row 3"},
		{
			"in.csv",
			"姓名,手机号码,身份证号码,备注\n" + strings.ReplaceAll(rows+rows, "\n", ",\"\n"),
			sheet.Options{},
			"line 2 has a cell that opens with a quote",
		},
		{"in.csv", header + strings.Repeat("a", 5<<20), sheet.Options{}, "line 2 is longer than 4 MiB"},
		{"in.xls", header + rows, sheet.Options{}, "is plain text: rename it to end in .csv"},
		{"in.xlsx", header + rows, sheet.Options{}, "is plain text: rename it to end in .csv"},
		{"in.csv", "\ufeff <HTML><table>", sheet.Options{}, "is a web page: rename it to end in .xls"},
		{"in.csv", `{"name":"A"}`, sheet.Options{}, "is JSON Lines: rename it to end in .jsonl"},
		{"in.xlsx", readFixture(t, "real-biff.xls"), sheet.Options{}, "is an Excel 97-2003 workbook: rename it to end in .xls"},
		{"in.et", readFixture(t, "autofilter.xlsx"), sheet.Options{}, "is an XLSX workbook: rename it to end in .xlsx"},
		{"in.xlsx", readFixture(t, "autofilter.xlsx")[:3000], sheet.Options{}, "cut short"},
		{"in.xls", `<?xml version="1.0"?><Workbook xmlns=""><Table>`, sheet.Options{}, "is an Excel 2003 XML spreadsheet"},
		{"in.xlsx", "%PDF-1.4", sheet.Options{}, "is a PDF"},
		{"in.xls", encodeText(t, simplifiedchinese.GBK, "<table>\n<td>姓名"), sheet.Options{}, "line 2 is not UTF-8"},
		{"in.jsonl", "[\n{\n}\n]", sheet.Options{}, "is a JSON array"},
		{"in.jsonl", header, sheet.Options{}, "has no line that is a JSON object"},
		{"in.csv", header + strings.Repeat(",", 1000), sheet.Options{}, "row 2 has more than 1000 columns"},
	} {
		actual := readRows(t, saveFile(t, c.name, c.content), c.options)
		require.Contains(t, actual, "error: ")
		require.Contains(t, actual, c.expected)
	}
}

func TestRows_EachInvalidRowHasItsOwnError(t *testing.T) {
	t.Parallel()
	require.Regexp(t, `^the row has more cells.*\|id_number is empty\|`+strings.ReplaceAll(bothIdentities, "|", `\|`),
		readRows(t, saveFile(t, "in.csv", header+"MADE, UP,13800000001,"+id1+"\n测甲乙,13800000001\n"+rows), sheet.Options{}))
	require.Regexp(t, `^测甲乙 13800000001 \d+\|the line is not one JSON object\|id_number is damaged.*\|the line has a key twice$`,
		readRows(t, saveFile(t, "in.jsonl", `{"name":"测甲乙","phone":13800000001,"id_number":"`+id1+`"}`+"\r\n\n{oops\n"+
			`{"id_number":`+id1+`,"phone":"13800000001","name":"A"}`+"\n"+`{"name":"A","name":"B"}`), sheet.Options{}))
	repeatedKey := `{"id_number":"","id_number":` + id1 + `,"phone":"13800000001","name":"A"}`
	require.Contains(t, readRows(t, saveFile(t, "in.jsonl", repeatedKey), sheet.Options{}), "id_number is damaged")
}

// saveWorkbook saves a workbook with a cover sheet and a list, which has a title, a numeric phone and a numeric ID number.
func saveWorkbook(t *testing.T) (*excelize.File, string) {
	t.Helper()
	book := excelize.NewFile()
	path := filepath.Join(t.TempDir(), "in.xlsx")
	_, sheetErr := book.NewSheet("客户")
	scientific, styleErr := book.NewStyle(&excelize.Style{NumFmt: 11})
	require.NoError(t, errors.Join(sheetErr, styleErr,
		book.SetCellStr("Sheet1", "A1", "说明"),
		book.SetCellStr("客户", "A1", "客户名单"), book.MergeCell("客户", "A1", "D1"),
		book.SetSheetRow("客户", "A3", &[]any{"姓名", "手机号码", "身份证号码", "余额"}),
		book.SetSheetRow("客户", "A4", &[]any{"测甲乙", 13800000001, id1, 12.5}), book.SetCellStyle("客户", "B4", "B4", scientific),
		book.SetSheetRow("客户", "A6", &[]any{"测甲丙", "13800000002", 119999196001010027}),
		book.SaveAs(path)))
	return book, path
}

func TestOpen_SelectsTheSheetWithTheColumns(t *testing.T) {
	t.Parallel()
	book, path := saveWorkbook(t)
	require.Regexp(t, `^测甲乙 13800000001 `+id1+`\|id_number is damaged`, readRows(t, path, sheet.Options{}))
	require.Contains(t, readRows(t, path, sheet.Options{Sheet: "other"}), `it has ["Sheet1" "客户"]`)

	require.NoError(t, errors.Join(book.SetSheetRow("Sheet1", "A2", &[]any{"name", "phone", "id"}), book.SaveAs(path)))
	require.Contains(t, readRows(t, path, sheet.Options{}), "choose one with --sheet")
	require.Contains(t, readRows(t, path, sheet.Options{Sheet: "客户"}), "测甲乙")
}
