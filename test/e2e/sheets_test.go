package e2e

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/test/systemtest"
)

// threeOutcomes are those of the three rows that most sample files have.
const threeOutcomes = "match mismatch match"

// expectationsByFile has the expected result of each sample file: its outcomes in row order, or none if the command must fail.
var expectationsByFile = map[string]struct {
	outcomes, outputPattern string
	csv                     string // If it is set, the output is written as CSV instead of XLSX, and must match this pattern.
	flags                   []string
}{
	"phone-column-merged-across-two.xlsx":    {outcomes: threeOutcomes, outputPattern: "columns E to I"},
	"one-note-merged-to-the-right.xlsx":      {outcomes: threeOutcomes, outputPattern: "columns G to K"},
	"empty-merged-block-beside-data.xlsx":    {outcomes: threeOutcomes + " match", outputPattern: "columns F to J"},
	"one-person-two-phones-merged-down.xlsx": {outcomes: "match match match"},
	"plain-with-dimension.xlsx": {
		outcomes: threeOutcomes,
		outputPattern: `sheet "Sheet1" below the header in row 1:\n  phone +column C "手机号", such as 138\*{6}01\n` +
			`.*"身份证号".*\n  name +column A "姓名", such as 测\*\*\n`,
	},
	"strict-open-xml.xlsx":                  {outcomes: threeOutcomes},
	"unused-columns-hidden.xlsx":            {outcomes: threeOutcomes},
	"autofilter.xlsx":                       {outcomes: threeOutcomes},
	"own-phone-and-a-contacts.csv":          {outputPattern: `C \("本人手机号"\) and E \("联系电话"\)`},
	"bracket-note-names-another-person.csv": {outputPattern: `different people, B \("身份证号\(学生\)"\), C \("姓名\(家长\)"\)`},
	"two-row-merged-header.xlsx":            {outcomes: threeOutcomes},
	"headers-with-a-role.csv":               {outcomes: threeOutcomes},
	"questionnaire-headers.csv":             {outcomes: "match invalid invalid"},
	"missing-name-placeholders.csv": {
		outcomes: strings.Repeat("invalid ", 9) + "invalid", outputPattern: "10 rows: 0 new, 0 known already, 0 duplicate, 10 invalid",
	},
	"apostrophe-before-every-cell.csv":    {outcomes: "match match match", outputPattern: "2 duplicate"},
	"backtick-prefixed.csv":               {outcomes: threeOutcomes},
	"rare-character-as-escaped-pair.xlsx": {outcomes: "match match match", outputPattern: "2 duplicate"},
	"built-in-date-formats.xlsx": {
		outcomes: "match match", csv: ",1960-01-01,2024-03-05 09:06:24,2024-03-05,2024-03-05,2024-03-05,12:00:00,1234567.891234,",
	},
	"first-generation-id-as-exponent.xlsx": {outcomes: "match match", outputPattern: "1 duplicate"},
	"formulas-never-calculated.xlsx": {
		outcomes: "match invalid invalid", csv: "never calculated: open the file in a spreadsheet program, save it",
	},
	"control-char-in-note.xlsx":    {outputPattern: "in row 3, a cell holds a control character"},
	"filtered-hidden-rows.xlsx":    {outcomes: "match match match match match", outputPattern: "4 of 5 rows are hidden"},
	"stray-space-in-last-row.xlsx": {outcomes: threeOutcomes, csv: `^(.+\n){4}$`},
	"tab-after-closing-quote.csv":  {outcomes: threeOutcomes},
	"sep-line.csv":                 {outcomes: threeOutcomes, csv: "^\ufeff姓名,"},
	"real-biff.xls":                {outcomes: threeOutcomes},
	"html-table.xls":               {outcomes: threeOutcomes},
	"workbook-named-csv.csv":       {outputPattern: "is an XLSX workbook: rename it to end in .xlsx"},
	"gbk-for-encoding-cp936.csv":   {outcomes: threeOutcomes, flags: []string{"--encoding", "cp936"}},
}

// parseOutcomes returns each row's verdict, or its status if it has no verdict.
func parseOutcomes(rows [][]string) (outcomes []string) {
	statusIndex := -1
	for _, row := range rows {
		if statusIndex < 0 {
			statusIndex = slices.Index(row, "status")
			continue
		}
		row = append(row, "")
		if len(row) > statusIndex+1 {
			outcomes = append(outcomes, cmp.Or(row[statusIndex+1], row[statusIndex]))
		}
	}
	return outcomes
}

func readWorkbookRows(t *testing.T, path string) [][]string {
	t.Helper()
	book, err := excelize.OpenFile(path)
	require.NoError(t, err)
	rows, err := book.GetRows(book.GetSheetName(0), excelize.Options{RawCellValue: true})
	require.NoError(t, err)
	return rows
}

func TestFileCommand_ReadsEachSampleFile(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	require.Len(t, systemtest.ListSampleFiles(t), len(expectationsByFile))
	t.Cleanup(func() { requireOnlyValidIdentitiesBilled(t, s) }) // It runs after every subtest.
	for _, in := range systemtest.ListSampleFiles(t) {
		t.Run(filepath.Base(in), func(t *testing.T) {
			t.Parallel()
			requireExpectedOutput(t, s, in)
		})
	}
}

func requireExpectedOutput(t *testing.T, s *systemtest.System, in string) {
	expected := expectationsByFile[filepath.Base(in)]
	out := filepath.Join(t.TempDir(), "out.xlsx")
	if expected.csv != "" {
		out += ".csv"
	}
	stdout, stderr, exitCode := s.RunCLI("", append([]string{"file", in, "--out", out, "--yes"}, expected.flags...)...)
	require.Regexp(t, expected.outputPattern, stdout+stderr)
	if expected.outcomes == "" {
		require.Equal(t, 1, exitCode)
		require.NoFileExists(t, out)
		return
	}
	require.Zero(t, exitCode, stderr)
	outcomes := strings.Fields(expected.outcomes)
	require.Regexp(t, fmt.Sprintf(`(?s)\n%d rows: .*\nWrote %[1]d rows`, len(outcomes)), stdout)

	if expected.csv != "" {
		text, err := os.ReadFile(out)
		require.NoError(t, err)
		require.Regexp(t, expected.csv, string(text))
		lines, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		require.NoError(t, err)
		require.Equal(t, outcomes, parseOutcomes(lines))
		return
	}
	written := readWorkbookRows(t, out)
	require.Equal(t, outcomes, parseOutcomes(written))
	if filepath.Ext(in) == ".xlsx" {
		for i, row := range readWorkbookRows(t, in) {
			require.True(t, slices.Equal(row, written[i][:len(row)]), "row %d", i+1)
		}
	}
}

func requireOnlyValidIdentitiesBilled(t *testing.T, s *systemtest.System) {
	var billed []string
	for _, call := range s.Vendor.Calls() {
		billed = append(billed, call.Identity.Name+call.Identity.Phone)
	}
	require.ElementsMatch(t, strings.Fields(`测甲乙13800000001 测甲丙19900000002 测甲丙13800000002 测甲丁13800000003 测甲戊13800000004 测甲乙13800000099
		测乙乙13800000011 测乙丙13800000012 测乙丁13800000013 测乙戊13800000014 测乙己13800000015 测丁丙13800000032 测𠮷乙13800000033`), billed)
}
