//go:build tools

package tools

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/test/systemtest"
)

func writeWorkbookWithTable(t *testing.T) string {
	t.Helper()
	book := excelize.NewFile()
	path := filepath.Join(t.TempDir(), "table.xlsx")
	subject := systemtest.NewRequest(1)
	require.NoError(t, errors.Join(
		book.SetSheetRow("Sheet1", "A1", &[]string{"姓名", "身份证号", "手机号"}),
		book.SetSheetRow("Sheet1", "A2", &[]string{subject.Name, subject.IDNumber, subject.Phone}),
		book.AddTable("Sheet1", &excelize.Table{Range: "A1:C2"}), book.SaveAs(path)))
	return path
}

func TestFileCommand_OutputsOpenInLibreOfficeAndOpenpyxl(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	dir := t.TempDir()
	verdicts := map[string][]string{} // By workbook path, read from the TSV output.
	for _, in := range append(systemtest.ListSampleFiles(t), writeWorkbookWithTable(t)) {
		out := filepath.Join(dir, strings.ReplaceAll(filepath.Base(in), ".", "-"))
		_, _, exitCode := s.RunCLI("", "file", in, "--out", out+".xlsx", "--yes")
		if exitCode == 0 {
			s.RunCLI("", "file", in, "--out", out+".tsv", "--yes")
			verdicts[out+".xlsx"] = readVerdicts(t, out+".tsv")
		}
	}
	require.Len(t, verdicts, 25, "all but the four that must stop, and the one that needs a flag")
	workbooks := slices.Sorted(maps.Keys(verdicts))

	runCommand(t, dir, nil, append([]string{"soffice", "-env:UserInstallation=file://" + t.TempDir(), "--headless", "--convert-to", "csv"},
		workbooks...)...)
	for _, path := range workbooks {
		require.Equal(t, verdicts[path], readVerdicts(t, strings.TrimSuffix(path, ".xlsx")+".csv"), path)
	}

	// openpyxl reads no strict workbook, ours or the original. It is installed for the system's own Python.
	workbooks = slices.DeleteFunc(workbooks, func(path string) bool { return strings.Contains(path, "strict") })
	var openpyxlResults map[string]struct{ Whole, Streamed, Ranges []string }
	report := runCommand(t, ".", nil, append([]string{"/usr/bin/python3", "-W", "ignore", "reopen.py"}, workbooks...)...)
	require.NoError(t, json.Unmarshal([]byte(report), &openpyxlResults))
	for _, path := range workbooks {
		require.Equal(t, [][]string{verdicts[path], verdicts[path]}, [][]string{openpyxlResults[path].Whole, openpyxlResults[path].Streamed},
			path)
	}
	// The ranges cover three columns of input, five of results and the column that marks a simulated verdict.
	require.Equal(t, []string{"A1:I4"}, openpyxlResults[filepath.Join(dir, "autofilter-xlsx.xlsx")].Ranges)
	require.Equal(t, []string{"", "A1:I2"}, openpyxlResults[filepath.Join(dir, "table-xlsx.xlsx")].Ranges)
}

var outcomePattern = regexp.MustCompile(`[,\t](?:completed[,\t](\w+)|(invalid))[,\t]`)

func readVerdicts(t *testing.T, path string) (verdicts []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, match := range outcomePattern.FindAllStringSubmatch(string(text), -1) {
		verdicts = append(verdicts, match[1]+match[2])
	}
	require.NotEmpty(t, verdicts, path)
	return verdicts
}
