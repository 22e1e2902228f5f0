package calllog_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/tabular/calllog"
)

// readTimes imports one identity for each cell, and returns the first one's time in China, or the first cause of rejection.
func readTimes(t *testing.T, header string, options calllog.Options, cells ...string) string {
	t.Helper()
	var rows []string
	for index, cell := range cells {
		rows = append(rows, formatRow(index, "match", quoteCell(cell)))
	}
	log, err := openLog(t, options, "verdict,"+header, rows...)
	if err != nil {
		return err.Error()
	}
	return describeFirstTime(t, log)
}

func describeFirstTime(t *testing.T, log *calllog.Log) string {
	t.Helper()
	plan := makePlan(t, log)
	for _, result := range collectResults(plan) {
		if result.Identity == simulator.NewIdentity(0) && result.Verdict != "" {
			return defaults.Calendar.In(result.VerifiedAt).Format(time.DateTime)
		}
	}
	return plan.Rejected.Causes()[0].Cause
}

func TestTimes_ExportLayouts(t *testing.T) {
	t.Parallel()
	for expected, cells := range map[string][]string{
		"2026-03-25 00:00:00": {
			"2026-03-25", "2026/3/25", "2026.3.25", "2026年3月25日", "20260325", "'２０２６-０３-２５\t", "25/03/2026", "3/25/2026", "25-Mar-2026",
			"Mar 25, 2026", "2026/3/25 12:00 AM", "25 March 2026", "Wednesday, March 25, 2026", "2026年3月25日星期三", "2026-Mar-25", "25MAR2026",
		},
		"2026-03-25 14:05:00": {
			"2026/3/25 14:05", "2026年3月25日 14时05分", "2026/3/25 下午2:05", "3/25/2026 2:05 pm", "202603251405", "March 25, 2026, 2:05 p.m.",
			"2026-03-25T01:05-05:00", "2026/3/25 2:05 下午",
		},
		"2026-03-25 14:05:06": {
			"2026-03-25 14:05:06", "2026-03-25T14:05:06.789", "2026-03-25T06:05:06Z", "2026-03-25 14:05:06+08", "2026-03-25T02:35:06-03:30",
			"20260325140506", "20260325140506789", "20260325T060506Z", "20260325 140506", "2026-03-25 14:05:06,123", "2026-03-25 14:05:06:123",
			"1774418706", "1774418706.5", "1774418706789", "1774418706789012", "1774418706789012345",
			"2026-03-25 14:05:06 +0800 CST", "2026-03-25 06:05:06.1 +0000 UTC m=+0.25", "2026-03-24 23:05:06 -0700 PDT", "2026-03-25 14:05:06 CST",
			"2026-03-25 06:05:06 UTC", "2026-03-25 06:05:06 (UTC)", "2026-03-25 06:05:06 (UTC+00:00)", "2026-03-25 15:05:06 GMT+9",
			"2026-03-25T15:05:06+09:00[Asia/Tokyo]", "2026-03-25T06:05:06Z[UTC]", "2026-03-25 02:05:06 America/New_York", "2026-03-25 14:05:06 北京时间",
			"Wed Mar 25 14:05:06 CST 2026", "Wed Mar 25 14:05:06 2026", "Wed Mar 25 14:05:06 GMT+8 2026", "Wed Mar 25 01:05:06 GMT-05:00 2026",
			"Wed Mar 25 14:05:06 +0800 2026", "Wed, 25 Mar 2026 06:05:06 GMT", "Wed Mar 25 2026 14:05:06 GMT+0800 (中国标准时间)",
			"Wed Mar 25 2026 15:05:06 GMT+0900 (Japan Standard Time)", "Mar 25, 2026, 2:05:06\u202fPM", "Mar 25, 2026 @ 14:05:06.000",
			"March 25th 2026, 14:05:06.000", "March 25, 2026 at 2:05:06 PM UTC+8", "25/Mar/2026:14:05:06 +0800", "25-MAR-2026 02.05.06.000000 PM",
			"2026/3/25 星期三 14:05:06", "2026年3月25日(周三) 下午2:05:06", "2026-03-25 14:05:06 周三", "25.03.2026, 14:05:06",
			`{"$date": "2026-03-25T06:05:06Z"}`, `{"$date":1774418706000}`, `{ "$date" : { "$numberLong" : "1774418706000" } }`,
			`ISODate("2026-03-25T06:05:06.000Z")`, "/Date(1774418706000+0800)/",
		},
		"2026-03-25 09:05:06": {"2026/3/25 9:05:06", "2026/3/25 上午 9:05:06"},
		"2026-04-04 00:00:00": {"4/4/2026"},

		"the date is ambiguous": {"03/04/2026", "3.4.2026 10:00", "26-03-25", "3/25/26", "25-MAR-26"},
		"--time-format": {
			"2026-02-30", "2026-13-01", "13/13/2026", "2026-03-25 25:00", "2026-03-25 14:61", "2026-03", "3月25日", "yesterday", "2026-03-255",
			"2026-03-25 14:05 AM", "2026-03-25 10:00-11:00", "2026-03-25 14:05:06 0800", "2026-03-25 14:05:06+25",
			"05:06.0", "2026-03-25 14:05:06 Asia/Nowhere", "2026-03-25 14:05:06 Pacific Standard Time",
		},
		"--time-zone":       {"Wed Mar 25 14:05:06 PDT 2026", "2026-03-25 14:05:06 PST", "2026-03-25 2:05 PM EST", "2026-03-25 14:05:06 CEST"},
		"daylight saving":   {"2026-03-08 02:30:00 America/New_York", "2025-11-02 01:30:00 America/New_York"},
		"before 2000":       {"1970-01-01 08:00:00", "0001-01-01T00:00:00Z", "0000-00-00 00:00:00", "1899-12-30"},
		"day number":        {"46106", "46106.58"},
		"lost digits":       {"1.77442E+12", "2.02603E+13"},
		"the time is empty": {" "},
	} {
		for _, cell := range cells {
			assert.Contains(t, readTimes(t, "time", calllog.Options{}, cell), expected, cell)
		}
	}
}

func TestTimes_ZoneInHeader(t *testing.T) {
	t.Parallel()
	for expected, headers := range map[string][]string{
		"2026-03-25 14:00:00": {
			"Time (UTC)", "time_utc", "UTC时间", "核验时间（GMT）", "created_at_utc", "utcTime", "Time [Europe/London]",
		},
		"2026-03-25 06:00:00": {
			"Time (UTC+8)", "时间(北京时间)", "北京时间", "Time (CST)", "核验时间(必填)", "Time (of outcome)", "created_at", "Time (+08:00)",
		},
		"2026-03-25 19:00:00":                 {"Time (GMT-05:00)", "Time (UTC-5)"},
		"ambiguous: give it with --time-zone": {"Time (PST)", "time_est", "时间(美西)", "Time (Pacific Time)", "gmt_create", "Time (JST)"},
	} {
		for _, header := range headers {
			assert.Contains(t, readTimes(t, header, calllog.Options{}, "2026-03-25 06:00:00"), expected, header)
			assert.Equal(t, "2026-03-25 14:00:00", readTimes(t, header, calllog.Options{}, "2026-03-25T06:00:00Z"), header)
		}
	}
}

func TestTimes_ZoneInTitleOrColumn(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]string{
		"All times are UTC\n" + identityHeader + "verdict,time\n" + formatRow(0, "match", "2026-03-25 06:00"):   "give that of the times with",
		"时区: UTC+8\n" + identityHeader + "verdict,time\n" + formatRow(0, "match", "2026-03-25 06:00"):           "2026-03-25 06:00:00",
		identityHeader + "verdict,time,timezone\n" + formatRow(0, "match", "2026-03-25 06:00", "UTC"):           "2026-03-25 14:00:00",
		identityHeader + "verdict,time,时区\n" + formatRow(0, "match", "2026-03-25 06:00", "America/Los_Angeles"): "2026-03-25 21:00:00",
	} {
		log, err := calllog.Open(saveFile(t, "log.csv", content), calllog.Options{}, true, defaults.Calendar)
		require.NoError(t, err)
		assert.Contains(t, describeFirstTime(t, log), expected, content)
	}
}

func TestTimes_Flags(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ header, format, zone, cell, expected string }{
		{format: "%d/%m/%y %H:%M", cell: "03/04/26 10:30", expected: "2026-04-03 10:30:00"},
		{format: "%m/%d/%Y", cell: "3/4/2026", expected: "2026-03-04 00:00:00"},
		{format: "%d-%b-%y %I.%M.%S.%f %p", cell: "25-MAR-26 02.05.06.000000 PM", expected: "2026-03-25 14:05:06"},
		{format: "%H:%M %d|%m|%Y %z", cell: "06:05 25|03|2026 +0100", expected: "2026-03-25 13:05:00"},
		{format: "%Y-%m-%dT%H:%M:%SZ", cell: "2026-03-25T06:05:06Z", expected: "2026-03-25 14:05:06"},
		{format: "UTC %y%m%d %H%M", cell: "UTC 260325 0605", expected: "2026-03-25 14:05:00"},
		{format: "%d/%m/%y", cell: "2026-03-25", expected: "2026-03-25 00:00:00"},
		{format: "%d/%m/%y", cell: "31/02/26", expected: "--time-format"},
		{format: "%d/%m/%Y", cell: "3/25/2026", expected: "does not match --time-format"},
		{format: "%d/%m", cell: "25/03", expected: "must be a strftime format"},
		{format: "%F %I:%M", cell: "2026-03-25 02:05", expected: "must be a strftime format"},
		{format: "yyyy-MM-dd", cell: "2026-03-25", expected: "must be a strftime format"},
		{format: "%F %T %Z", cell: "2026-03-25 14:05:06 PST", expected: "%Z is ambiguous"},
		{zone: "UTC", cell: "2026-03-25 06:05:06", expected: "2026-03-25 14:05:06"},
		{zone: "America/Los_Angeles", cell: "2026-01-04 18:04:05 PST", expected: "2026-01-05 10:04:05"},
		{zone: "America/Chicago", cell: "2026-01-04 18:04:05 CST", expected: "2026-01-05 08:04:05"},
		{header: "Time (PST)", zone: "-08:00", cell: "2026-01-04 18:04:05", expected: "2026-01-05 10:04:05"},
		{zone: "PST", cell: "2026-03-25", expected: `--time-zone "PST" must be UTC`},
	} {
		options := calllog.Options{TimeFormat: c.format, TimeZone: c.zone}
		assert.Contains(t, readTimes(t, cmp.Or(c.header, "time"), options, c.cell), c.expected, "%+v", c)
	}
}

func TestTimes_ColumnDecidesDateOrder(t *testing.T) {
	t.Parallel()
	for expected, columns := range map[string][][]string{
		"2026-04-03": {{"3/4/2026", "14/3/2026"}, {"03.04.2026 10:00", "2026-01-20", "31.01.2026"}, {"3-4-2026", "'13-1-2026"}},
		"2026-03-04": {{"3/4/2026", "3/14/2026 2:05 PM"}, {"3/4/2026", "3/14/2026", "25.03.2026"}},
		"the date is ambiguous": {
			{"3/4/2026", "5/4/2026"}, {"3/4/2026", "14/3/2026", "3/14/2026"}, {"3/4/2026", "25.03.2026"}, {"3/4/2026", "45/3/2026"},
		},
	} {
		for _, cells := range columns {
			assert.Contains(t, readTimes(t, "time", calllog.Options{}, cells...), expected, cells)
		}
	}
}

func TestTimes_DateCellsBesideTextDates(t *testing.T) {
	t.Parallel()
	getDate := func(dayOfMonth int) time.Time { return time.Date(2026, 3, dayOfMonth, 10, 0, 0, 0, time.UTC) }
	for expected, cells := range map[string][]any{
		"may have swapped day and month": {getDate(4), "14/3/2026"},
		"may have swapped":               {getDate(4), "14/3/26 10:00"},
		"2026-03-04 10:00:00":            {getDate(4), "14/3/2026", getDate(20)},
		"2026-03-05 10:00:00":            {getDate(5), "2026-03-14"},
	} {
		book := excelize.NewFile()
		path := filepath.Join(t.TempDir(), "log.xlsx")
		require.NoError(t, book.SetSheetRow("Sheet1", "A1", &[]string{"name", "id_number", "phone", "verdict", "time"}))
		for index, cell := range cells {
			subject := simulator.NewIdentity(index)
			row := []any{subject.Name, subject.IDNumber, subject.Phone, "一致", cell}
			require.NoError(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", index+2), &row))
		}
		require.NoError(t, book.SaveAs(path))
		log, err := calllog.Open(path, calllog.Options{}, true, defaults.Calendar)
		require.NoError(t, err)
		assert.Contains(t, describeFirstTime(t, log), expected)
	}
}
