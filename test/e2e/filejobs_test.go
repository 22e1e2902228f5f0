package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func formatIdentitiesCSV(count int) []byte {
	content := []byte("name,phone,id_number\n")
	for _, request := range systemtest.NewRequests(0, count) {
		content = fmt.Appendf(content, "%s,%s,%s\n", request.Name, request.Phone, request.IDNumber)
	}
	return content
}

func waitForFilePage(t *testing.T, session *systemtest.Session, draft systemtest.Reply, expected string) {
	t.Helper()
	redistest.WaitUntil(t, "the file's page has "+expected, func() bool { return strings.Contains(session.Get(draft.Path).Body, expected) })
}

func waitForSubmissions(t *testing.T, api *systemtest.API, source string, expectedCount int) {
	t.Helper()
	series := fmt.Sprintf(`verifyonce_submissions_total{client="orders",source=%q}`, source)
	redistest.WaitUntil(t, "the requests are admitted", func() bool { return api.ReadMetric(series) >= float64(expectedCount) })
}

func countRowsByStatus(t *testing.T, csvText string) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, row := range systemtest.ParseCSV(t, csvText) {
		counts[row["status"]]++
	}
	return counts
}

func TestFileJob_CancellingKeepsTheClientsOtherRequests(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 0)
	api := s.APIs[0]
	staff := api.SignIn("ops")
	cancelled := staff.Upload("cancelled.csv", formatIdentitiesCSV(30))
	staff.StartJob(cancelled)
	waitForSubmissions(t, api, "new", 30)
	kept := staff.Upload("kept.csv", formatIdentitiesCSV(10))
	staff.StartJob(kept)
	waitForSubmissions(t, api, "joined", 10)
	direct := api.SubmitAll(systemtest.NewRequests(10, 5))

	// The interrupted run has the same 30 identities, and 5 of its own.
	path := filepath.Join(t.TempDir(), "in.csv")
	require.NoError(t, os.WriteFile(path, formatIdentitiesCSV(35), 0o600))
	run := redistest.StartProcess(t, "Expected cost", s.Binary("verifyonce"), "file", path, "--out", path+".csv", "--yes", "--url", api.URL,
		"--key", systemtest.OrdersKey)
	waitForSubmissions(t, api, "new", 35)
	run.Signal(syscall.SIGINT)
	require.NotZero(t, run.AwaitExit())
	staff.Post(cancelled.Path + "/cancel")
	require.Equal(t, map[string]int{"failed": 30}, countRowsByStatus(t, staff.AwaitResults(cancelled).Body))

	s.StartWorker()
	require.Equal(t, map[string]int{"completed": 10}, countRowsByStatus(t, staff.AwaitResults(kept).Body))
	api.AwaitAll(direct)
	api.RequireVerdicts(systemtest.NewRequests(10, 5), direct)
	require.Len(t, s.Vendor.Calls(), 15)

	staff.Post(cancelled.Path + "/resume")
	require.Equal(t, map[string]int{"completed": 30}, countRowsByStatus(t, staff.AwaitResults(cancelled).Body))
	require.Len(t, s.Vendor.Calls(), 30)
}

func TestFileJob_NeverCostsMoreThanTheConfirmedMaximum(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	api := s.APIs[0]
	staff := api.SignIn("ops")
	api.VerifyAll(systemtest.NewRequests(0, 5)...)
	stored := staff.Upload("stored.csv", formatIdentitiesCSV(5))
	require.Contains(t, stored.Body, "At most 0.00.")
	_, log, exitCode := s.RunCLI("", "invalidate", "--vendor", "main", "--yes")
	require.Zero(t, exitCode, log)

	staff.StartJob(stored)
	require.Equal(t, 5, strings.Count(staff.AwaitResults(stored).Body, "max_cost_exceeded"))
	require.Contains(t, staff.Get(stored.Path).Body, "Ended, 5 failed")
	require.Len(t, s.Vendor.Calls(), 5)

	s.Workers[0].Kill()
	lending := api.AsLending()
	others := lending.SubmitAll(systemtest.NewRequests(0, 5))
	joined := staff.Upload("joined.csv", formatIdentitiesCSV(5))
	require.Contains(t, joined.Body, "At most 3.00.", "the other client may cancel")
	staff.StartJob(joined)
	require.NoError(t, lending.Cancel(t.Context(), others))
	s.StartWorker()
	require.Equal(t, map[string]int{"completed": 5}, countRowsByStatus(t, staff.AwaitResults(joined).Body))
	require.Len(t, s.Vendor.Calls(), 10)
}

func TestFileJob_ShowsProgressUnderAQuotaAndCancelsAfterACrash(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Orders: "quota: {limit: 10, window: 24h}"}, 1, 1)
	staff := s.APIs[0].SignIn("ops")
	draft := staff.Upload("in.csv", formatIdentitiesCSV(30))
	staff.StartJob(draft)
	waitForFilePage(t, staff, draft, "10 of 30 people")

	s.APIs[0].Kill()
	staff.Base = s.StartAPI().AdminURL
	staff.Post(draft.Path + "/cancel")
	require.Equal(t, map[string]int{"completed": 10, "failed": 20}, countRowsByStatus(t, staff.AwaitResults(draft).Body))
	require.Len(t, s.Vendor.Calls(), 10)
}

func TestFileJob_CancelsRequestsThatACrashKeptOutOfTheJournal(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	proxy := redistest.StartProxy(t, redis.Address, 0)
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Redis: redistest.FormatSingleNode(proxy.Address)}, 1, 0)
	staff := s.APIs[0].SignIn("ops")
	draft := staff.Upload("in.csv", formatIdentitiesCSV(5))
	proxy.InjectFault("RPUSH", redistest.LoseReply) // Only the commit of a new verification appends to the index.
	staff.StartJob(draft)
	hasOpenJobs := func() bool { return len(redis.FindKeys("vo:*:deadline:*")) > 0 }
	redistest.WaitUntil(t, "a request is admitted", hasOpenJobs)
	s.APIs[0].Kill()
	proxy.ClearFaults()

	staff.Base = s.StartAPI().AdminURL
	staff.Post(draft.Path + "/cancel")
	require.Equal(t, map[string]int{"failed": 5}, countRowsByStatus(t, staff.AwaitResults(draft).Body))
	require.False(t, hasOpenJobs())
}

func TestFileJob_ACancelledJobIncludesItsCallsInFlight(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Orders: `budget: {daily: "1.20"}`}, 1, 1)
	staff := s.APIs[0].SignIn("ops")
	draft := staff.Upload("in.csv", formatIdentitiesCSV(20))
	release := s.Vendor.BlockResponses()
	defer release()
	staff.StartJob(draft)
	s.Vendor.Await(4)

	require.NotContains(t, staff.Post(draft.Path+"/cancel").Body, `id="download"`)
	require.Contains(t, staff.Get(draft.Path+"/results").Body, "calls that have not finished")
	release()
	require.Equal(t, map[string]int{"completed": 4, "failed": 16}, countRowsByStatus(t, staff.AwaitResults(draft).Body))
	require.Contains(t, staff.Get(draft.Path).Body, "4 of 20 people")
	require.Len(t, s.Vendor.Calls(), 4)
}

func TestAPI_GroupsAndCostLimits(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	api := s.APIs[0]
	requests := systemtest.NewRequests(0, 3)
	for _, invalid := range []client.Request{{MaxCost: "-1"}, {MaxCost: "1e9"}, {Group: "two words"}} {
		invalid.Name = requests[0].Name
		invalid.Phone = requests[0].Phone
		invalid.IDNumber = requests[0].IDNumber
		require.Equal(t, http.StatusUnprocessableEntity, postRequest(api, invalid).Status)
	}
	requests[0].Group = "first"
	requests[1].Group = "second"
	requests[2].MaxCost = "0.29"
	items := api.SubmitAll(requests)

	require.NoError(t, api.CancelGroup(t.Context(), "second", items[:1]))
	require.True(t, items[0].Pending())
	require.NoError(t, api.Cancel(t.Context(), items[1:2]), "with no group, it applies to all groups")
	s.StartWorker()
	api.AwaitAll(items)
	require.Equal(t, client.Completed, items[0].Status)
	require.Equal(t, "cancelled", items[1].Error.Code)
	require.Equal(t, "max_cost_exceeded", items[2].Error.Code)
	require.Len(t, s.Vendor.Calls(), 1)
}

func TestFileCommand_WaitsForTheQuota(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Orders: "quota: {limit: 10, window: 1s}"}, 1, 1)
	path := filepath.Join(t.TempDir(), "in.csv")
	require.NoError(t, os.WriteFile(path, formatIdentitiesCSV(25), 0o600))
	summary, log, exitCode := s.RunCLI("", "file", path, "--out", path+".csv", "--yes")
	require.Zero(t, exitCode, log)
	require.NotContains(t, summary, "failed")
	require.Len(t, s.Vendor.Calls(), 25)
}
