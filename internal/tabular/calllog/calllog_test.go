package calllog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/tabular/calllog"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const identityHeader = "姓名,身份证号,手机号,"

var (
	defaults = config.Defaults()
	now      = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
)

// formatRow returns a CSV line for the simulator's nth identity.
func formatRow(n int, cells ...string) string {
	subject := simulator.NewIdentity(n)
	return strings.Join(append([]string{subject.Name, subject.IDNumber, subject.Phone}, cells...), ",")
}

func quoteCell(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

func saveFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func openLog(t *testing.T, options calllog.Options, header string, rows ...string) (*calllog.Log, error) {
	t.Helper()
	return calllog.Open(saveFile(t, "log.csv", identityHeader+header+"\n"+strings.Join(rows, "\n")), options, false, defaults.Calendar)
}

// makePlan uses TTLs under which every result is fresh.
func makePlan(t *testing.T, log *calllog.Log) *calllog.Plan {
	t.Helper()
	const year = 365 * 24 * time.Hour
	plan, err := log.Plan(t.Context(), state.ResultTTLs{Match: year, Mismatch: year, NoRecord: year}, now)
	require.NoError(t, err)
	require.Equal(t, plan.RowCount, plan.FreshCount+plan.ExpiredCount+plan.SupersededCount+plan.Rejected.RowCount)
	return plan
}

func collectResults(plan *calllog.Plan) (results []dedupe.PastResult) {
	for batch := range plan.Batches(1) {
		results = append(results, batch...)
	}
	return results
}

func formatCauses(rejections calllog.Rejections) (text string) {
	for _, rejection := range rejections.Causes() {
		text += fmt.Sprintln(rejection.FirstRow, rejection.Cause)
	}
	return text
}

func TestOpen_FindsColumns(t *testing.T) {
	t.Parallel()
	log, err := openLog(t, calllog.Options{}, "创建时间,结果,核验时间,核验结果")
	require.NoError(t, err)
	require.Equal(t, []string{"G", "F"}, []string{log.Origin.Columns[3].Letter, log.Origin.Columns[4].Letter})
	_, err = openLog(t, calllog.Options{}, "查询日期,查询时间")
	require.ErrorContains(t, err, "more than one time column")
	_, err = openLog(t, calllog.Options{}, "verdict,出生日期")
	require.ErrorContains(t, err, "has no time column: choose it with --time-column")
	_, err = openLog(t, calllog.Options{Verdicts: map[string]outcome.Verdict{"0": "yes"}}, "verdict,time")
	require.ErrorContains(t, err, "must be match")
	_, err = openLog(t, calllog.Options{Verdicts: map[string]outcome.Verdict{"0": outcome.Match}}, "code,time")
	require.ErrorContains(t, err, "has no verdict column")
	_, err = openLog(t, calllog.Options{}, "人脸,运营商,time", formatRow(0, "通过", "不一致", "2026-03-01"))
	require.ErrorContains(t, err, "more than one verdict column")
}

func TestOpen_VerdictUnderAnotherHeader(t *testing.T) {
	t.Parallel()
	for header, cell := range map[string]string{
		"是否通过": "不通过", "是否一致": "否", "是否认证通过": "N", "is_match": "FALSE", "返回结果": "不一致", "resmsg": "三要素身份验证不一致", "驗證結果": "不一致",
		"status": "mismatch", "备注": "信息不匹配",
	} {
		log, err := openLog(t, calllog.Options{}, "time,"+header, formatRow(0, "2026-03-01", cell), formatRow(0, "2026-03-03", cell))
		require.NoError(t, err)
		replay, err := log.Replay(t.Context(), defaults.Results)
		require.NoError(t, err)
		assert.Equal(t, []int{0, 2}, []int{replay.NoVerdictCount, replay.Estimates[1].BilledCount}, header)
	}

	path := saveFile(t, "log.csv", identityHeader+"time,人脸\n"+formatRow(0, "2026-03-01", "通过"))
	_, err := calllog.Open(path, calllog.Options{}, true, defaults.Calendar)
	require.ErrorContains(t, err, "has no verdict column: choose it with --verdict-column")
}

func TestPlan_UserWordsOverrideBuiltInOnes(t *testing.T) {
	t.Parallel()
	options := calllog.Options{Verdicts: map[string]outcome.Verdict{"-4": outcome.Mismatch, "通过": outcome.NoRecord}}
	log, err := openLog(t, options, "verdict,time", formatRow(0, "-4,2026-03-01"), formatRow(1, "通过,2026-03-01"), formatRow(2, "4,2026-03-01"),
		formatRow(3, "是,2026-03-01"))
	require.NoError(t, err)
	require.Equal(t, map[outcome.Verdict]int{outcome.Mismatch: 1, outcome.NoRecord: 1}, makePlan(t, log).FreshByVerdict)
}

func TestPlan_AccountsForEveryRow(t *testing.T) {
	t.Parallel()
	log, err := openLog(t, calllog.Options{}, "verdict,verified_at",
		formatRow(0, "一致,2026-03-24"), formatRow(0, "不一致,2026-03-01"),
		formatRow(1, "一致,2026-03-20"), formatRow(1, "不一致,2026-03-22"),
		formatRow(2, "一致,2026-03-01"), formatRow(3, "一致,2025-12-01"),
		formatRow(4, "一致,2026-03-24"), formatRow(4, "不一致,2026-03-24"),
		formatRow(5, "一致,2026-03-27"), formatRow(6, ",2026-03-24"), formatRow(7, "超时,2026-03-24"), formatRow(8, "一致,3/4/2026"),
		"NULL,1,1,一致,2026-03-24")
	require.NoError(t, err)
	plan, err := log.Plan(t.Context(), defaults.Results, time.Date(2026, 3, 25, 0, 0, 0, 0, time.UTC))
	require.NoError(t, err)
	require.Equal(t, []int{13, 1, 3, 3, 6},
		[]int{plan.RowCount, plan.FreshCount, plan.ExpiredCount, plan.SupersededCount, plan.Rejected.RowCount})
	require.Equal(t, map[outcome.Verdict]int{outcome.Match: 1}, plan.FreshByVerdict)
	require.Regexp(t, `^8 another row.*\n10 .*future\n11 the verdict is empty\n12 the verdict "超时".*\n13 the date is ambiguous.*\n14 phone`,
		formatCauses(plan.Rejected))
	require.Equal(t, "[{results.match 30 1} {results.match 180 2} {results.mismatch 7 1}]", fmt.Sprint(plan.SuggestTTLs()))

	actual := map[string]outcome.Verdict{}
	for _, result := range collectResults(plan) {
		actual[result.Identity.Phone] = result.Verdict
	}
	expected := map[string]outcome.Verdict{}
	for n, verdict := range map[int]outcome.Verdict{0: outcome.Match, 1: outcome.Mismatch, 4: "", 6: "", 7: ""} {
		expected[simulator.NewIdentity(n).Phone] = verdict
	}
	require.Equal(t, expected, actual)
}

func TestPlan_RejectedRowMayOverturnAMatch(t *testing.T) {
	t.Parallel()
	subject, other := simulator.NewIdentity(0), simulator.NewIdentity(1)
	name, idNumber, phone := subject.Name+",", subject.IDNumber+",", subject.Phone+","
	const (
		kept      = "match 2026-03-10 12:00:00"
		endsLater = " 2026-03-20 09:00:00"
		endsNow   = " 2026-06-01 08:00:00"
	)
	for row, expected := range map[string]string{
		formatRow(0, "认证失败,2026-03-20 09:00:00"):    endsLater,
		formatRow(0, ",2026-03-20 09:00:00"):        endsLater,
		formatRow(0, "认证失败,2026-03-10 12:00:00"):    " 2026-03-10 12:00:00",
		formatRow(0, "不一致,2026-03-10"):              " 2026-03-10 23:59:59",
		formatRow(0, "不一致,3/4/2026 09:00:00"):       " 2026-04-03 09:00:00",
		formatRow(0, "不一致,"):                        endsNow,
		formatRow(0, "不一致,yesterday"):               endsNow,
		formatRow(0, "不一致,1970-01-01"):              endsNow,
		formatRow(0, "不一致,2026-03-20 09:00:00 PST"): endsNow,
		formatRow(0, "不一致,2026-06-02"):              endsNow,
		formatRow(0, "不一致,name,2026-03-20"):         endsNow,
		formatRow(0): endsNow,
		"note,shifted," + formatRow(0, "不一致,2026-03-20"):                 endsNow,
		name + "1.19999E+17," + phone + "不一致,2026-03-20 09:00:00":        endsLater,
		name + idNumber + "138****0000,不一致,2026-03-20 09:00:00":          endsLater,
		"测??," + idNumber + phone + "不一致,2026-03-20 09:00:00":            endsLater,
		name + "1.19999E+17,1.38E+10,不一致,2026-03-20 09:00:00":            endsLater,
		formatRow(0, "认证失败,2026-03-10 11:59:59"):                         kept,
		formatRow(0, "不一致,1/2/2026"):                                     kept,
		formatRow(0, "一致,yesterday"):                                     kept,
		name + "1.19999E+17," + phone + "不一致,2026-03-01":                 kept,
		name + "1.19999E+17," + phone + "一致,2026-03-20":                  kept,
		name + "1.19999E+17," + other.Phone + ",不一致,2026-03-20 09:00:00": kept,
		name + "123,456,不一致,2026-03-20 09:00:00":                         kept,
	} {
		match := formatRow(0, "一致,2026-03-10 12:00:00")
		for _, rows := range [][]string{{match, row}, {row, match}} {
			log, err := openLog(t, calllog.Options{}, "verdict,time", rows...)
			require.NoError(t, err)
			results := collectResults(makePlan(t, log))
			require.Len(t, results, 1, row)
			assert.Equal(t, expected, fmt.Sprint(results[0].Verdict, " ", defaults.Calendar.In(results[0].VerifiedAt).Format(time.DateTime)), row)
		}
	}
}

func TestPlan_TruncatedJSONLineMayOverturnAMatch(t *testing.T) {
	t.Parallel()
	subject := simulator.NewIdentity(0)
	start := fmt.Sprintf(`{"name":%q,"id_number":%q,"phone":%q,"verdict":`, subject.Name, subject.IDNumber, subject.Phone)
	path := saveFile(t, "log.jsonl", start+`"match","time":"2026-03-10"}`+"\n"+start+`"mism`)
	log, err := calllog.Open(path, calllog.Options{}, true, defaults.Calendar)
	require.NoError(t, err)
	plan := makePlan(t, log)
	require.Equal(t, []int{0, 1}, []int{plan.FreshCount, plan.WithheldCount})
	require.Contains(t, formatCauses(plan.Rejected), "the line is not one JSON object")
}

func TestPlan_RoundedIDNumberThatPassesItsChecksum(t *testing.T) {
	t.Parallel()
	row := "测甲乙,119999196001010000,13800000001,一致,2026-03-10"
	log, err := openLog(t, calllog.Options{}, "verdict,time", row)
	require.NoError(t, err)
	require.Equal(t, 1, makePlan(t, log).FreshCount)

	log, err = openLog(t, calllog.Options{}, "verdict,time", row,
		"测甲丙,119999196001020000,13800000002,一致,2026-03-10", "测甲丁,119999196001030000,13800000003,一致,2026-03-10")
	require.NoError(t, err)
	require.Equal(t, 3, makePlan(t, log).Rejected.RowCount)
}

func TestReplay_CountsBilledCallsForEachTTL(t *testing.T) {
	t.Parallel()
	log, err := openLog(t, calllog.Options{}, "time,verdict",
		// A reuse does not extend a TTL.
		formatRow(0, "2026-03-08,match"), formatRow(0, "2026-03-01,match"), "'"+formatRow(0, "2026-03-05,mismatch"),
		formatRow(1, "2026-03-01 10:00,mismatch"), formatRow(1, "2026-03-01 11:00,mismatch"), formatRow(1, "2026-03-03,"),
		formatRow(2, "2026-03-01,no_record"), formatRow(2, "2026-03-02,match"),
		"NULL,2,1,2026-03-01,mismatch", formatRow(3, "soon,match"))
	require.NoError(t, err)
	replay, err := log.Replay(t.Context(), defaults.Results)
	require.NoError(t, err)
	require.Equal(t, []int{9, 8, 1, 1, 1},
		[]int{replay.CallCount, replay.BilledCount, replay.InvalidCalls.RowCount, replay.NoVerdictCount, replay.Rejected.RowCount})
	require.Equal(t, []calllog.Estimate{
		{Days: 1, BilledCount: 6},
		{Days: 7, BilledCount: 5, SpellingVariantCount: 1, OutdatedCount: 1},
		{Days: 30, BilledCount: 4, SpellingVariantCount: 1, OutdatedCount: 1},
	}, replay.Estimates[:3])
}

func TestReplay_DamagedRowsAreNotCountedAsSavings(t *testing.T) {
	t.Parallel()
	const idNumber = "119999196001010019"
	for row, expected := range map[string]string{
		"测甲乙,1.19999E+17,13800000001,":                           "lost digits",
		"测甲乙,119999196001020000,13800000001,不一致":                 "lost digits",
		"测甲乙," + idNumber + ",1.38E+10,":                         "lost digits",
		"测甲乙," + idNumber + ",138****0001,不一致":                   "masked",
		"测甲乙," + idNumber + ",138xxxx0001,":                      "masked",
		"测甲乙,119999########0019,13800000001,":                    "masked",
		"测甲乙," + idNumber + "," + strings.Repeat("a1", 16) + ",": "hashed",
		"测甲乙,q83vEjRWeJCrze8SNFZ4kA==,13800000001,":              "encrypted",
		"测*乙," + idNumber + ",13800000001,":                      "masked",
		"???," + idNumber + ",13800000001,":                      "encoding",
		"#N/A," + idNumber + ",13800000001,":                     "error value",
		"NULL," + idNumber + ",13800000001,":                     "missing name",
		"测甲乙," + idNumber + ",,不一致":                              "--check",
		"测甲乙,11999919600101,13800000001,一致":                      "although the verdict is a match",
		"MADE,UP," + idNumber + ",13800000001,":                  "more cells",
	} {
		log, err := openLog(t, calllog.Options{}, "verdict,time", row+",2026-03-01", formatRow(1, "一致,2026-03-01"))
		require.NoError(t, err)
		replay, err := log.Replay(t.Context(), defaults.Results)
		require.NoError(t, err)
		assert.Equal(t, []int{1, 0, 1}, []int{replay.BilledCount, replay.InvalidCalls.RowCount, replay.Estimates[0].BilledCount}, row)
		assert.Contains(t, formatCauses(replay.Rejected), expected, row)
	}
}

func TestPlan_RejectsSimulatedVerdicts(t *testing.T) {
	t.Parallel()
	for header, mark := range map[string]string{"simulated": "true", "Simulated": "TRUE", "模拟结果": "是", "simulated_2": "1"} {
		log, err := openLog(t, calllog.Options{}, "verdict,verified_at,"+header,
			formatRow(0, "match", "2026-05-01 10:00", ""),
			formatRow(0, "mismatch", "2026-05-02 10:00", mark),
			formatRow(1, "match", "2026-05-02 10:00", mark),
			formatRow(2, "match", "2026-05-02 10:00", "false"))
		require.NoError(t, err)
		plan := makePlan(t, log)
		require.Equal(t, map[outcome.Verdict]int{outcome.Match: 2}, plan.FreshByVerdict, header)
		require.Len(t, collectResults(plan), 2, header)
		require.Contains(t, formatCauses(plan.Rejected), "3 the verdict is marked as simulated", header)
	}
}
