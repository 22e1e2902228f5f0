package excelcsv_test

import (
	"encoding/csv"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/excelcsv"
)

func TestWriter_EscapesCells(t *testing.T) {
	t.Parallel()
	for cell, expected := range map[string]string{
		"":                   "",
		" ":                  " ",
		"张三":                 "张三",
		"a=b":                "a=b",
		"a,\"b\"\nc":         "a,\"b\"\nc",
		"=1+1":               "'=1+1",
		"+8613800000000":     "'+8613800000000",
		"@SUM(A1)":           "'@SUM(A1)",
		"-1+1":               "'-1+1",
		" \t\n=1":            "' \t\n=1",
		"-12.50":             "-12.50",
		"0":                  "0",
		"0.30":               "0.30",
		"007":                "007\t",
		"12345678901":        "12345678901",
		"123456789012":       "123456789012\t",
		"12345678901234567X": "12345678901234567X",
	} {
		var output strings.Builder
		require.NoError(t, excelcsv.WriteAll(&output, [][]string{{cell, "end"}}))
		rows, err := csv.NewReader(strings.NewReader(output.String())).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, [][]string{{expected, "end"}}, rows, "%q", cell)
	}
}

func TestWriter_QuotesItsSeparatorAndKeepsTheCallersCells(t *testing.T) {
	t.Parallel()
	var output strings.Builder
	writer := excelcsv.NewWriter(&output, '\t')
	cells := []string{"007", "a,b", "=1"}
	require.NoError(t, writer.Write(cells...))
	require.NoError(t, writer.Write("short"))
	require.NoError(t, writer.Flush())
	require.Equal(t, "\"007\t\"\ta,b\t'=1\nshort\n", output.String())
	require.Equal(t, []string{"007", "a,b", "=1"}, cells)
}

var errDiskFull = errors.New("disk full")

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errDiskFull }

func TestWriteAll_ReturnsTheWriteError(t *testing.T) {
	t.Parallel()
	require.ErrorIs(t, excelcsv.WriteAll(failingWriter{}, [][]string{{"a"}}), errDiskFull)
}
