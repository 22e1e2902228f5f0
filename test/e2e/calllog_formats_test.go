package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const callLogHeader = "姓名,身份证号,手机号,核验结果,核验时间"

// loggedCall is a row of a call log.
type loggedCall struct {
	request client.Request
	verdict string
	time    time.Time
}

// newLoggedCalls returns a match, its duplicate, and a match that a mismatch overturns. The days are the 3rd to the 14th of last month.
func newLoggedCalls(firstIdentity int) []loggedCall {
	now := calendar.Default().In(time.Now())
	getTime := func(dayOfMonth int) time.Time {
		return time.Date(now.Year(), now.Month()-1, dayOfMonth, 14, 5, 0, 0, now.Location())
	}
	first := systemtest.NewRequest(firstIdentity)
	second := systemtest.NewRequest(firstIdentity + 1)
	return []loggedCall{{first, "一致", getTime(3)}, {second, "一致", getTime(4)}, {first, "一致", getTime(5)}, {second, "不一致", getTime(14)}}
}

// callLogFormat is one way of saving a call log as text or, if it has editWorkbook, as XLSX with date cells and numeric phones.
type callLogFormat struct {
	timeLayout    string
	replacements  []string
	prefix        string
	encoding      encoding.Encoding
	editWorkbook  func(book *excelize.File, calls []loggedCall) error
	flags         []string
	expectedError string // If it is empty, the file must be read.
}

var callLogFormats = map[string]callLogFormat{
	"plain":                {},
	"BOM and CRLF":         {prefix: "\ufeff", replacements: []string{"\n", "\r\n"}, timeLayout: "2006/1/2 15:04"},
	"Macintosh":            {replacements: []string{"\n", "\r"}, timeLayout: "1/2/2006 3:04 PM"},
	"semicolons":           {replacements: []string{",", ";"}, timeLayout: "02.01.2006 15:04"},
	"title and blank rows": {prefix: "核验记录,,,,\n\n", replacements: []string{"\n", "\n,,,,\n"}},
	"forced to text":       {replacements: []string{",", "\t,'"}},
	"Unicode text":         {replacements: []string{",", "\t"}, encoding: unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
	"unquoted TSV":         {replacements: []string{",", "\t", "\n", "\t\"VIP\" customer\n"}},
	"GBK":                  {encoding: simplifiedchinese.GBK, flags: []string{"--encoding", "gbk"}},
	"GBK with no flag":     {encoding: simplifiedchinese.GBK, expectedError: "--encoding gb18030"},
	"short year":           {timeLayout: "1/2/06 15:04", flags: []string{"--time-format", "%m/%d/%y %H:%M"}},
	"short year, no flag":  {timeLayout: "1/2/06 15:04", expectedError: "the date is ambiguous.*--time-format"},

	"XLSX": {editWorkbook: func(*excelize.File, []loggedCall) error { return nil }},
	"XLSX that hides the time of day": {editWorkbook: func(book *excelize.File, _ []loggedCall) error {
		return setColumnFormat(book, "E", `d"日"m"月"yy`)
	}},
	"XLSX with scientific phones": {editWorkbook: func(book *excelize.File, _ []loggedCall) error {
		return setColumnFormat(book, "C", "0.00E+00")
	}},
	"XLSX from 1904": {editWorkbook: func(book *excelize.File, calls []loggedCall) error {
		return errors.Join(book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}),
			setColumn(book, "E", calls, func(call loggedCall) time.Time { return call.time }))
	}},
	"XLSX with Unix times": {editWorkbook: func(book *excelize.File, calls []loggedCall) error {
		return errors.Join(setColumn(book, "E", calls, func(call loggedCall) int64 { return call.time.UnixMilli() }),
			setColumnFormat(book, "E", "General"))
	}},
	"XLSX with day numbers": {expectedError: "format its column as a date", editWorkbook: func(book *excelize.File, _ []loggedCall) error {
		return setColumnFormat(book, "E", "General")
	}},
	"XLSX with numeric IDs": {expectedError: "lost digits", editWorkbook: func(book *excelize.File, calls []loggedCall) error {
		return setColumn(book, "B", calls, func(loggedCall) float64 { return 1.19999196001010e17 })
	}},
}

func setColumn[T any](book *excelize.File, column string, calls []loggedCall, getValue func(loggedCall) T) error {
	var values []T
	for _, call := range calls {
		values = append(values, getValue(call))
	}
	return book.SetSheetCol("Sheet1", column+"2", &values)
}

func setColumnFormat(book *excelize.File, column, numberFormat string) error {
	style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &numberFormat})
	return errors.Join(err, book.SetCellStyle("Sheet1", column+"2", column+"5", style))
}

func (f callLogFormat) saveCalls(t *testing.T, calls []loggedCall) string {
	t.Helper()
	if f.editWorkbook != nil {
		book := excelize.NewFile()
		path := filepath.Join(t.TempDir(), "log.xlsx")
		require.NoError(t, errors.Join(
			book.SetSheetRow("Sheet1", "A1", new(strings.Split(callLogHeader, ","))),
			setColumn(book, "A", calls, func(call loggedCall) string { return call.request.Name }),
			setColumn(book, "B", calls, func(call loggedCall) string { return call.request.IDNumber }),
			setColumn(book, "C", calls, func(call loggedCall) int64 { return gjson.Parse(call.request.Phone).Int() }),
			setColumn(book, "D", calls, func(call loggedCall) string { return call.verdict }),
			setColumn(book, "E", calls, func(call loggedCall) time.Time { return call.time }),
			f.editWorkbook(book, calls), book.SaveAs(path)))
		return path
	}

	text := callLogHeader + "\n"
	for _, call := range calls {
		timeText := call.time.Format(cmp.Or(f.timeLayout, time.DateTime))
		text += fmt.Sprintf("%s,%s,%s,%s,%s\n", call.request.Name, call.request.IDNumber, call.request.Phone, call.verdict, timeText)
	}
	text, err := cmp.Or(f.encoding, encoding.Nop).NewEncoder().String(f.prefix + strings.NewReplacer(f.replacements...).Replace(text))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "log.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestImportAndSavings_SameResultInEveryFormat(t *testing.T) {
	t.Parallel()
	s := systemtest.Prepare(t, systemtest.Setup{ExtraConfig: "results: {match: 90d, mismatch: 90d}"})
	s.UseDefaultCalendar()
	api := s.StartAPI()
	firstIdentity := 0
	for name, format := range callLogFormats {
		calls := newLoggedCalls(firstIdentity)
		firstIdentity += 2
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := format.saveCalls(t, calls)
			report, savingsLog, savingsCode := s.RunCLI("", append([]string{"savings", path, "--price", "0.30", "--json"}, format.flags...)...)
			summary, importLog, importCode := s.RunCLI("", append([]string{"import", path, "--yes"}, format.flags...)...)
			if format.expectedError != "" {
				require.Equal(t, []int{1, 1}, []int{savingsCode, importCode})
				require.Regexp(t, format.expectedError, savingsLog)
				require.Regexp(t, format.expectedError, summary+importLog)
				return
			}
			require.Equal(t, []int{0, 0}, []int{savingsCode, importCode}, savingsLog+importLog)
			require.Equal(t, "[4,0,[4,3,2,2,2]]", gjson.Get(report, "[calls,unreadable,lifetimes.#.billed]").Raw, savingsLog)

			for verdict, call := range map[client.Verdict]loggedCall{client.Match: calls[2], client.Mismatch: calls[3]} {
				result, err := api.Submit(t.Context(), call.request)
				require.NoError(t, err)
				require.Equal(t, verdict, result.Verdict, summary)
				require.Equal(t, call.time.UTC().Format(time.RFC3339), gjson.Get(toJSON(result), "finished_at").Str)
			}
		})
	}
}
