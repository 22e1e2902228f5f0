package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func formatCallLogRow(request client.Request, verdict string, age time.Duration) string {
	return fmt.Sprintf("%s,%s,%s,%s,%s\n", request.Name, request.IDNumber, request.Phone, verdict, time.Now().Add(-age).Format(time.RFC3339))
}

func writeCallLog(t *testing.T, rows string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "log.csv")
	require.NoError(t, os.WriteFile(path, []byte("姓名,身份证号,手机号,核验结果,核验时间\n"+rows), 0o600))
	return path
}

const day = 24 * time.Hour

func TestImport_ResultsAreNotBilledAgain(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	identities := systemtest.NewRequests(0, 200)
	rows := ""
	for i, subject := range identities {
		verdict := "一致"
		if i%5 == 4 {
			verdict = "-4"
		}
		rows += formatCallLogRow(systemtest.ReformatRequest(subject, i), verdict, time.Hour)
	}
	rows += formatCallLogRow(systemtest.NewRequest(200), "一致", 20*day)
	rows += formatCallLogRow(systemtest.NewRequest(201), "一致", -day)
	path := writeCallLog(t, rows)

	preview, log, exitCode := s.RunCLI("", "import", path, "--verdicts=-4=mismatch")
	require.Equal(t, 1, exitCode, log)
	require.Regexp(t, `202 rows: 200 fresh, 1 too old, 0 superseded, 1 invalid.\n`+
		`  1, from row 203 on: the time is in the future\n.*\n  results.match: 30d would keep 1 more`, preview)
	for _, expected := range []string{"Stored 200 results", "Stored 0 results"} {
		summary, log, _ := s.RunCLI("", "import", path, "--verdicts=-4=mismatch", "--yes")
		require.Contains(t, summary, expected, log)
		require.Empty(t, systemtest.FindPersonalData(summary+log))
	}

	results, err := s.APIs[0].VerifyBatch(newTimeoutContext(t), identities)
	require.NoError(t, err)
	s.APIs[0].RequireVerdicts(identities, results)
	require.Equal(t, "imported", results[0].Vendor)
	require.Empty(t, s.Vendor.Calls())
	require.Empty(t, s.ReadLedger())
	require.Equal(t, client.SourceNew, s.APIs[0].VerifyAll(systemtest.NewRequest(200))[0].Source)
}

// The log has calls on days 0, 3 and 10. The test cannot wait that long, so it simulates each gap with a new API
// whose shortened TTLs expire the same results as the default TTLs would have.
func TestSavings_EstimateEqualsTheActualBills(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "results: {match: 7d, mismatch: 1d, no_record: 10m}"}, 0, 1)
	invalid := client.Request{Phone: "13800000001", IDNumber: "1", Name: "NULL"}
	rows := ""
	var endedAt time.Time
	for i, gap := range []struct {
		age              time.Duration
		oldTTLs, newTTLs string
	}{
		{20 * day, "7d", "7d"}, {17 * day, "mismatch: 1d, no_record: 10m", "mismatch: 1s, no_record: 1s"}, {10 * day, "{match: 7d", "{match: 1s"},
	} {
		s.EditConfig(gap.oldTTLs, gap.newTTLs)
		api := s.StartAPI()
		requests := append(systemtest.NewRequests(i*3, 10), newRequestWith(simulator.NoRecord, 0), invalid)
		requests = append(requests, systemtest.ReformatRequest(requests[0], 1), systemtest.ReformatRequest(requests[4], 3))
		for _, request := range requests {
			verdict := map[string]string{"1990": "不一致", "1992": "查无记录"}[strings.TrimLeft(request.Phone, "\u202d")[:4]]
			rows = formatCallLogRow(request, verdict, gap.age) + rows
		}

		redistest.WaitUntil(t, "a second has passed", func() bool { return time.Since(endedAt) > time.Second })
		_, err := api.VerifyBatch(newTimeoutContext(t), requests)
		require.NoError(t, err)
		endedAt = time.Now()
	}

	report, log, exitCode := s.RunCLI("", "savings", writeCallLog(t, rows), "--price", "0.30", "--json")
	require.Zero(t, exitCode, log)
	week := gjson.Get(report, `lifetimes.#(reuse=="7d")`)
	bills := len(s.Vendor.BilledCalls())
	require.EqualValues(t, 42, gjson.Get(report, "calls").Int())
	require.EqualValues(t, bills, week.Get("billed").Int())
	require.Equal(t, fmt.Sprintf("%.2f", 0.3*float64(39-bills)), week.Get("saved").Str)
}

func TestDryRun_PricesTheStrictestMaxAgeOfARepeatedIdentity(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	maxAgesByIdentity := [][]int{{0, 7200}, {0, 60, 7200}, {7200, 60, 0}, {60, 0}}
	var requests []client.Request
	rows := ""
	for index, maxAges := range maxAgesByIdentity {
		request := systemtest.NewRequest(index)
		rows += formatCallLogRow(request, "match", time.Hour)
		for _, maxAge := range maxAges {
			request.MaxAge = maxAge
			requests = append(requests, request)
		}
	}
	requireCLI(t, s, "import", writeCallLog(t, rows), "--yes")

	estimate, err := s.APIs[0].DryRun(t.Context(), requests)
	require.NoError(t, err)
	require.Equal(t, 3, estimate.New)
	results, err := s.APIs[0].SubmitBatch(t.Context(), requests)
	require.NoError(t, err)
	s.APIs[0].AwaitAll(results)
	require.Len(t, s.Vendor.BilledCalls(), estimate.New)
}

func TestImport_UnreadableRowEndsReuseOfAnEarlierImport(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	requests := systemtest.NewRequests(0, 4)
	earlierRows := ""
	for _, request := range requests {
		earlierRows += formatCallLogRow(request, "一致", 2*time.Hour)
	}
	summary, log, _ := s.RunCLI("", "import", writeCallLog(t, earlierRows), "--yes")
	require.Contains(t, summary, "Stored 4 results", log)

	rounded := requests[2]
	rounded.IDNumber = "1.19999E+17"
	laterRows := formatCallLogRow(requests[0], "认证失败", time.Hour) + formatCallLogRow(requests[1], "不一致", -day) +
		formatCallLogRow(rounded, "不一致", time.Hour)
	summary, log, exitCode := s.RunCLI("", "import", writeCallLog(t, earlierRows+laterRows), "--yes")
	require.Zero(t, exitCode, log)
	require.Contains(t, summary, "3 identities are not imported")

	var vendors []string
	for _, result := range s.APIs[0].VerifyAll(requests...) {
		vendors = append(vendors, result.Vendor)
	}
	require.Equal(t, []string{"main", "main", "main", "imported"}, vendors)
	require.Len(t, s.Vendor.BilledCalls(), 3)
}
