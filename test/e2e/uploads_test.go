package e2e

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func newCustomerFile(t *testing.T, name string, rows int) (content []byte, requested []client.Request) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	requested = systemtest.WriteCustomers(t, path, rows, rows)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content, requested
}

func TestUpload_JobOutlivesItsAPIAndStoresNoPlaintext(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), ExtraConfig: "results: {mismatch: 1s}"}, 1, 1)
	ops := s.APIs[0].SignIn("ops")
	rows := selectSize(200, 5000)
	content, requested := newCustomerFile(t, "in.csv", rows)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	draft := ops.Upload(requested[0].Name+requested[0].Phone+".csv", content)
	require.Empty(t, systemtest.FindPersonalData(strings.ReplaceAll(draft.Body, requested[0].Name+requested[0].Phone, "")),
		"the sample is masked")
	require.Len(t, s.Vendor.Calls(), 1)
	ops.StartJob(draft)
	s.Vendor.Await(rows / 2)

	// The first mismatches have expired by now, so requesting them again would be billed.
	s.APIs[0].Kill()
	ops.Base = s.StartAPI().AdminURL
	results := systemtest.ParseCSV(t, ops.AwaitResults(draft).Body)
	require.Len(t, results, rows)
	for i, row := range results {
		require.NoError(t, systemtest.CheckVerdict(requested[i], client.Verification{Verdict: client.Verdict(row["verdict"])}))
	}
	require.Len(t, s.Vendor.BilledCalls(), rows)

	key := s.Redis.FindKeys("vo:*:job:*")[0]
	require.InDelta(t, 24*time.Hour, s.Redis.Client.TTL(t.Context(), key).Val(), float64(time.Hour))
	require.Empty(t, systemtest.FindPersonalData(fmt.Sprint(s.Redis.Client.HGetAll(t.Context(), key).Val())))
	require.Empty(t, systemtest.FindPersonalData(s.Redis.AppendOnlyFile()))
	ops.Post(draft.Path + "/erase")
	require.Empty(t, s.Redis.FindKeys("vo:*:job*"))
}

func TestUpload_CancelledJobStopsSpendingAndReturnsPartialResults(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Orders: `budget: {daily: "6.00"}`}, 2, 1)
	ops := s.APIs[0].SignIn("ops")
	count := selectSize(150, 3100)
	content, _ := newCustomerFile(t, "in.xlsx", count)
	draft := ops.Upload("in.xlsx", content)
	require.Contains(t, draft.Body, "Only 6.00 of budget is left")
	require.Contains(t, ops.Post(draft.Path+"/start", "reading", "an earlier one").Body, "Look at it again")
	ops.StartJob(draft)
	redistest.WaitUntil(t, "the budget is spent", func() bool { return len(s.ReadLedger()) == 20 })

	ops.Base = s.APIs[1].AdminURL
	ops.Post(draft.Path + "/cancel")
	awaitEmptyBacklog(t, s.APIs[0], "bulk")
	book, err := excelize.OpenReader(strings.NewReader(ops.AwaitResults(draft, "Accept-Language", "zh-CN").Body))
	require.NoError(t, err)
	rows, err := book.GetRows("Sheet1")
	require.NoError(t, err)
	require.Equal(t, []string{"核验状态", "核验结果", "不一致项", "原因", "核验编号", "模拟结果"}, rows[0][5:])
	statuses := map[string]int{}
	lastCause := ""
	for _, row := range rows[1:] {
		statuses[row[5]]++
		lastCause = cmp.Or(row[8], lastCause) // The rows of a batch are verified in any order.
	}
	require.Equal(t, map[string]int{"已完成": 20, "失败": count - 20}, statuses)
	expectedCause := "发给供应商之前已被取消，未计费。"
	if count > 3000 { // The last rows were never submitted.
		expectedCause = "此行还没有结果，任务就已停止"
	}
	require.Equal(t, expectedCause, lastCause)
	require.Len(t, s.Vendor.Calls(), 20)
}

func TestUpload_CancelledJobAlsoCancelsAdmissionsThatRedisDidNotConfirm(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	proxy := redistest.StartProxy(t, redis.Address, 0)
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Redis: redistest.FormatSingleNode(proxy.Address)}, 1, 0)
	api := s.APIs[0]
	ops := api.SignIn("ops")
	content, _ := newCustomerFile(t, "in.xlsx", 5)
	draft := ops.Upload("in.xlsx", content)
	proxy.InjectFault("RPUSH", redistest.LoseReply) // Only the commit of a new verification appends to the index.
	ops.StartJob(draft)
	api.AwaitLog("a request failed")
	countOpenJobs := func() int { return len(redis.FindKeys("vo:*:deadline:*")) }
	require.NotZero(t, countOpenJobs())

	ops.Post(draft.Path + "/cancel")
	redistest.WaitUntil(t, "no job is open", func() bool { return countOpenJobs() == 0 })
}

func TestUpload_OversizedOrCorruptFileIsRejectedWithItsCause(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	ops := s.APIs[0].SignIn("ops")
	header := "name,phone,id_number\n"
	workbook, _ := newCustomerFile(t, "in.xlsx", 10)
	var zipBomb bytes.Buffer
	archive := zip.NewWriter(&zipBomb)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", Method: zip.Deflate, UncompressedSize64: 101 << 20})
	require.NoError(t, errors.Join(err, archive.Close()))

	for _, test := range []struct{ name, content, cause string }{
		{"a.csv", "", "not empty"},
		{"a.csv", strings.Repeat("x", 20<<20+1), "larger than 20 MiB"},
		{"a.csv", header + strings.Repeat("x\n", 200_001), "more than 200000 rows"},
		{"a.csv", header + strings.Repeat("x\n", 7000) + strings.Repeat(",", 990), "6000000 cells"},
		{"a.csv", strings.Repeat(strings.Repeat(",", 90_000)+"\"\n\"", 50), "more than 1000 columns"},
		{"a.xlsx", zipBomb.String(), "expands to more than 100 MiB"},
		{"a.xlsx", string(workbook[:len(workbook)/2]), "cut short or damaged"},
		{"a.csv", "%PDF-1.7", "is a PDF"},
		{"a.csv", "one,two\n1,2\n", "has no phone column: choose it below"},
	} {
		reply := ops.Upload(test.name, []byte(test.content))
		require.Contains(t, reply.Body, test.cause)
		require.NotContains(t, reply.Body, `id="start"`)
	}
	truncated := "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.csv\"\r\n\r\n" + header
	require.Contains(t, ops.Send("POST", "/files", truncated, "Content-Type", "multipart/form-data; boundary=b").Body,
		"did not arrive in full")
	for range 3 {
		ops.Upload("a.csv", []byte(header))
	}
	require.Contains(t, ops.Upload("a.csv", []byte(header)).Body, "has 10 files already")
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
}

func TestIsolation_AnUploadDoesNotBlockSingleRequests(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	rows := selectSize(200, 50_000)
	content, _ := newCustomerFile(t, "in.xlsx", rows)
	uploading, stopRequests := context.WithCancel(t.Context())
	var latencies []time.Duration
	requester := errgroup.Group{}
	requester.Go(func() (err error) {
		for n := 1_000_000; err == nil && syncutil.Sleep(uploading, 50*time.Millisecond); n++ {
			started := time.Now()
			_, err = s.APIs[0].Verify(t.Context(), systemtest.NewRequest(n))
			latencies = append(latencies, time.Since(started))
		}
		return err
	})

	ops := s.APIs[0].SignIn("ops")
	started := time.Now()
	draft := ops.Upload("in.xlsx", content)
	t.Logf("%d rows were priced in %s", rows, time.Since(started))
	ops.StartJob(draft)
	require.Contains(t, ops.AwaitResults(draft).Header.Get("Content-Disposition"), "checked-in.xlsx")
	stopRequests()
	require.NoError(t, requester.Wait())
	require.Len(t, s.Vendor.BilledCalls(), rows+len(latencies))
	slices.Sort(latencies)
	t.Logf("and downloaded after %s; single requests took %s, and at most %s", time.Since(started), latencies[len(latencies)/2],
		latencies[len(latencies)-1])
	require.Less(t, latencies[len(latencies)-1], addSlack(time.Second))
}

func TestFileCommand_WritesItsResultsInChinese(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	path := filepath.Join(t.TempDir(), "in.csv")
	mismatch := systemtest.NewRequest(4)
	require.NoError(t, os.WriteFile(path,
		fmt.Appendf(nil, "姓名,手机号,身份证号\n%s,%s,%s\n%[1]s,138,%[3]s\n", mismatch.Name, mismatch.Phone, mismatch.IDNumber), 0o600))
	_, log, exitCode := s.RunCLI("", "file", path, "-o", path+".csv", "--yes", "--lang", "zh")
	require.Zero(t, exitCode, log)
	out, err := os.ReadFile(path + ".csv")
	require.NoError(t, err)
	require.Regexp(t, "核验状态,核验结果,不一致项,原因,核验编号,模拟结果\r?\n.*,已完成,不一致,姓名与手机号不符,,.*\n.*,无效,,,手机号必须是 11 位数字,", string(out))
}
