package bench

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// measurePeakMemory runs a command whose output must match the pattern expected, and returns its peak memory in MB.
func measurePeakMemory(b *testing.B, s *systemtest.System, expected string, args ...string) float64 {
	output, err := redistest.Command(append([]string{"/usr/bin/time", "-f", "peak %M", s.Binary("verifyonce")}, args...)...).CombinedOutput()
	require.NoError(b, err, string(output))
	require.Regexp(b, expected, string(output))
	_, peak, _ := strings.Cut(string(output), "peak ")
	kb, _ := strconv.ParseFloat(strings.TrimSpace(peak), 64)
	return kb / 1024
}

func runFile(b *testing.B, s *systemtest.System, in, out string, rows int) float64 {
	expectedOutput := fmt.Sprintf(`Wrote %d rows.*\n(  (mis)?match +\d+\n)+peak`, rows)
	return measurePeakMemory(b, s, expectedOutput, "file", in, "--out", out, "--yes", "--url", s.APIs[0].URL, "--key", systemtest.OrdersKey)
}

// BenchmarkWideFiles verifies exports in which 30% of the rows are differently formatted duplicates.
func BenchmarkWideFiles(b *testing.B) {
	for _, c := range []struct {
		format string
		rows   []int
	}{{"csv", []int{10_000, 100_000, 1_000_000}}, {"xlsx", []int{10_000, 100_000}}, {"jsonl", []int{10_000, 100_000}}} {
		b.Run(c.format, func(b *testing.B) {
			runAtSizes(b, c.rows, func(b *testing.B, rows int) {
				s := startSystem(b, systemtest.Setup{}, 1, 1)
				identities := rows * 7 / 10
				in := filepath.Join(b.TempDir(), "in."+c.format)
				out := filepath.Join(b.TempDir(), "out."+c.format)
				requested := systemtest.WriteCustomers(b, in, rows, identities)
				peak := 0.0
				run := func() { peak = max(peak, runFile(b, s, in, out, rows)) }
				report(b, measureRate(identities, run), "new-identities/s")
				report(b, measureRate(rows, run), "rerun-rows/s")
				report(b, peak, "peak-MB")
				require.Len(b, s.Vendor.Calls(), identities)
				if c.format == "csv" {
					requireVerdictsInTheirRows(b, out, requested)
				}
			})
		})
	}
}

func requireVerdictsInTheirRows(b *testing.B, path string, requested []client.Request) {
	file, err := os.Open(path)
	require.NoError(b, err)
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Scan()
	for _, subject := range requested {
		require.True(b, lines.Scan())
		require.NoError(b, systemtest.CheckVerdict(subject, client.Verification{Verdict: client.Verdict(strings.Split(lines.Text(), ",")[6])}))
	}
}

// BenchmarkWideWorkbookShapes copies workbooks whose size lies in something other than their three identities.
func BenchmarkWideWorkbookShapes(b *testing.B) {
	formatTextCells := func(cells ...string) string {
		return `<c t="inlineStr"><is><t>` + strings.Join(cells, `</t></is></c><c t="inlineStr"><is><t>`) + `</t></is></c>`
	}
	for _, shape := range []struct {
		name         string
		rows, blanks int
		extraCells   string // XML in which %[1]d is the row number.
	}{
		{"20-more-columns", 100_000, 0, formatTextCells(strings.Fields(strings.Repeat("导出备注%[1]d ", 20))...)},
		{"empty-cell-in-XFD", 3000, 0, `<c r="XFD%[1]d" s="1"/>`},
		{"styled-empty-rows", 3, 1_000_000, `<c r="D%[1]d" s="1"/><c r="E%[1]d" s="1"/><c r="F%[1]d" s="1"/>`},
	} {
		b.Run(shape.name, func(b *testing.B) {
			var sheet strings.Builder
			sheet.WriteString("<worksheet><sheetData><row>" + formatTextCells("姓名", "身份证号", "手机号") + "</row>")
			for i := range shape.rows + shape.blanks {
				cells := ""
				if i < shape.rows {
					subject := systemtest.NewRequest(i % 3)
					cells = formatTextCells(subject.Name, subject.IDNumber, subject.Phone)
				}
				fmt.Fprintf(&sheet, `<row r="%[1]d">`+cells+shape.extraCells+`</row>`, i+2)
			}
			s := startSystem(b, systemtest.Setup{}, 1, 1)
			in := filepath.Join(b.TempDir(), "in.xlsx")
			require.NoError(b, os.WriteFile(in, systemtest.NewWorkbook(b, sheet.String()+"</sheetData></worksheet>"), 0o600))
			report(b, measureMillis(func() { report(b, runFile(b, s, in, in+".xlsx", shape.rows), "peak-MB") })/1000, "s")
		})
	}
}
