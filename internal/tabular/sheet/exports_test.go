package sheet_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

func TestTSV_QuotesInUnquotedExportsAreText(t *testing.T) {
	t.Parallel()
	const (
		tsvHeader = "姓名\t手机号码\t身份证号码\t备注\r\n"
		first     = "测甲乙\t13800000001\t" + id1 + "\t"
		second    = "测甲丙\t13800000002\t" + id2 + "\t"
	)
	for _, notes := range [][2]string{
		{`"VIP" customer`, `"a"`}, {`none`, `"VIP" and "new"`}, {`"unclosed`, `none`}, {`"opens`, `5"`}, {`""x`, `"`},
	} {
		path := saveFile(t, "in.tsv", tsvHeader+first+notes[0]+"\r\n\r\n"+second+notes[1])
		require.Equal(t, bothIdentities, readRows(t, path, sheet.Options{}), notes)
		table, err := sheet.Open(path, sheet.Options{})
		require.NoError(t, err)
		var actual []string
		for row, err := range table.Rows() {
			require.NoError(t, err)
			actual = append(actual, row.Cells()[3])
		}
		assert.Equal(t, notes[:], actual)
	}

	quotedWordInHeader := strings.Replace(tsvHeader, "备注", `"VIP" flag`, 1) + first + "\n" + second
	assert.Equal(t, bothIdentities, readRows(t, saveFile(t, "in.txt", quotedWordInHeader), sheet.Options{}))
	savedByExcel := tsvHeader + first + "\"two\nlines, \"\"quoted\"\"\"\n" + second
	assert.Equal(t, bothIdentities, readRows(t, saveFile(t, "in.txt", savedByExcel), sheet.Options{}))
	assert.Equal(t, bothIdentities, readRows(t, saveFile(t, "in.tsv", first+"\"VIP\" customer\n"+second),
		sheet.Options{NoHeader: true, NameColumn: "A", PhoneColumn: "B", IDColumn: "C"}))
}

func TestOpen_NamesAFormatThatRenamingWouldNotFix(t *testing.T) {
	t.Parallel()
	const object = `{"name": "测甲乙", "phone": "13800000001", "id_number": "` + id1 + `"}`
	for content, expected := range map[string]string{
		"{\n  \"RECORDS\": [\n    " + object + "\n  ]\n}":                 "a JSON document",
		"{\"RECORDS\": [\r\n" + object + ",\r\n" + object + "\r\n]}":      "a JSON document",
		`{"code": 0, "data": {"list": [` + strings.Repeat(object+",", 50): "a JSON document",
		strings.ReplaceAll(object, ", ", ",\n "):                          "a JSON document",
		`[["name", "phone"], ["A", "1"]]`:                                 "a JSON array",
		"-- MySQL dump 10.13\n":                                           "an SQL dump",
		"INSERT INTO `calls` (`name`, `phone`) VALUES ('A', '1');\n":      "an SQL dump",
		"7z\xbc\xaf\x27\x1c\x00\x04":                                      "a compressed archive",
		"\xfd7zXZ\x00\x00":                                                "a compressed archive",
		"\x28\xb5\x2f\xfd\x04":                                            "a compressed archive",
		"SQLite format 3\x00\x10":                                         "a database file",
	} {
		for _, name := range []string{"in.json", "in.jsonl", "in.csv"} {
			assert.Contains(t, readRows(t, saveFile(t, name, content), sheet.Options{}), "is "+expected+", which cannot be read", content)
		}
	}

	withNestedRecords := `{"tags": [{"a": 1}], ` + object[1:]
	assert.Contains(t, readRows(t, saveFile(t, "in.jsonl", withNestedRecords), sheet.Options{}), "测甲乙")
	assert.Contains(t, readRows(t, saveFile(t, "in.json", object+"\n"+object), sheet.Options{}), "is JSON Lines: rename it to end in .jsonl")
}
