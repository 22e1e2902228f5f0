package upgrade

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

var shouldRecord = flag.Bool("record", false, "build the earlier releases from git, and replace the recordings in testdata")

const (
	byOrders  = false
	byLending = true

	foreignTaskID = "of-another-application"
)

// recorder drives an earlier release.
type recorder struct {
	testSystem
	recording

	old           release
	node          *redistest.Redis
	api           *systemtest.API
	identityCount int
}

func TestRecord(t *testing.T) {
	if !*shouldRecord {
		t.Skip("it runs only with -record")
	}
	forEachRelease(t, func(t *testing.T, old release) {
		r := &recorder{old: old, node: redistest.StartRedis(t)}
		r.testSystem = prepareSystem(t, old, redistest.FormatSingleNode(r.node.Address), systemtest.BuildRelease(t, old.commit))
		r.api = r.StartAPI()
		r.StartWorker()

		r.recordResults()
		r.recordSupersededResult()
		r.recordErasure()
		if old.format == 2 {
			r.recordImports()
			r.recordUploads()
			r.recordSpentClientBudget()
		}
		r.recordPausedJobs()
		if old.format == 2 {
			r.recordRotation()
			r.recordGuesses()
		}
		r.recordKilledWorker()
		r.recordQueuedJobs()
		if old.format == 2 {
			r.recordWithdrawnRequests()
		}
		r.save()
		r.requireReleasesExcludeEachOther()
	})
}

func (r *recorder) nextRequest(check identity.Check, scenario simulator.Scenario) client.Request {
	r.identityCount++
	return newRequest(check, scenario, r.identityCount)
}

func (r *recorder) nextMatch() client.Request { return r.nextRequest("", simulator.Match) }

func (r *recorder) submit(isLending bool, request client.Request) submission {
	r.t.Helper()
	submitted := submission{ByLending: isLending, Request: request}
	submitted.Verification = submitted.selectClient(r.api).SubmitAll([]client.Request{request})[0]
	return submitted
}

func (r *recorder) submitBulk(isLending bool, request client.Request) submission {
	r.t.Helper()
	submitted := submission{ByLending: isLending, Request: request}
	items, err := submitted.selectClient(r.api).SubmitBatch(r.t.Context(), []client.Request{request})
	require.NoError(r.t, err)
	submitted.Verification = items[0]
	return submitted
}

func (r *recorder) await(submitted submission) submission {
	r.t.Helper()
	submitted.Verification = awaitVerification(r.t, r.api, submitted)
	return submitted
}

func (r *recorder) cancel(submitted submission) submission {
	r.t.Helper()
	require.NoError(r.t, submitted.selectClient(r.api).Cancel(r.t.Context(), []client.Verification{submitted.Verification}))
	return r.await(submitted)
}

func (r *recorder) addReusable(isLending bool, request client.Request) submission {
	r.t.Helper()
	finished := r.await(r.submit(isLending, request))
	r.Reusable = append(r.Reusable, finished)
	return finished
}

func (r *recorder) recordResults() {
	checks := []identity.Check{""}
	if r.old.format == 2 {
		checks = identity.Checks()
	}
	for _, check := range checks {
		for _, scenario := range []simulator.Scenario{simulator.Match, simulator.WrongName, simulator.NoRecord, simulator.Unsupported} {
			require.Equal(r.t, client.Completed, r.addReusable(byOrders, r.nextRequest(check, scenario)).Verification.Status)
		}
	}
	for _, scenario := range []simulator.Scenario{simulator.Rejected, simulator.Disconnect} {
		require.Equal(r.t, client.Failed, r.addReusable(byOrders, r.nextRequest("", scenario)).Verification.Status)
	}
	r.addReusable(byLending, r.Reusable[0].Request)

	// Two priorities share one call.
	request := r.nextMatch()
	release := r.Vendor.BlockResponses()
	first := r.submit(byOrders, request)
	second := r.submitBulk(byLending, request)
	release()
	r.Reusable = append(r.Reusable, r.await(first))
	r.Archived = append(r.Archived, r.await(second))

	request = r.nextMatch()
	request.Notify = true
	if r.old.format == 2 {
		request.Reference = "order-1"
		request.Purpose = "signup"
	}
	r.PendingWebhooks = append(r.PendingWebhooks, r.await(r.submit(byOrders, request)).Verification.ID)
	redistest.WaitUntil(r.t, "the webhook has failed once", func() bool { return r.receiver.attemptCount.Load() > 0 })
}

// recordSupersededResult deletes a result key, as its TTL would, and verifies the identity again.
func (r *recorder) recordSupersededResult() {
	superseded := r.await(r.submit(byOrders, r.nextMatch()))
	r.Archived = append(r.Archived, superseded)
	for _, key := range r.node.FindKeys("vo:*:r:*") {
		if r.node.Client.Get(r.t.Context(), key).Val() == superseded.Verification.ID {
			r.node.Do("del", key)
		}
	}
	require.NotEqual(r.t, superseded.Verification.ID, r.await(r.submit(byOrders, superseded.Request)).Verification.ID)
}

// recordErasure leaves what forget keeps of a finished verification, which the migration must not revive.
func (r *recorder) recordErasure() {
	erased := r.await(r.submit(byOrders, r.nextMatch()))
	r.runCLI(encodeJSON(r.t, erased.Request), "forget")
}

// recordImports also supersedes a paid result.
func (r *recorder) recordImports() {
	superseded := r.await(r.submit(byOrders, r.nextMatch()))
	r.Archived = append(r.Archived, superseded)
	redistest.WaitUntil(r.t, "a later second has begun", func() bool { return time.Since(superseded.Verification.FinishedAt) > time.Second })

	requests := []client.Request{superseded.Request, r.nextMatch()}
	table := "name,id_number,phone,verdict,time\n"
	for _, request := range requests {
		table += fmt.Sprintf("%s,%s,%s,mismatch,%s\n", request.Name, request.IDNumber, request.Phone, time.Now().Format(time.RFC3339))
	}
	path := filepath.Join(r.t.TempDir(), "import.csv")
	require.NoError(r.t, os.WriteFile(path, []byte(table), 0o600))
	require.Contains(r.t, r.runCLI("", "import", path, "--yes"), "Stored 2 results")
	for _, request := range requests {
		require.Equal(r.t, "imported", r.addReusable(byOrders, request).Verification.Vendor)
	}
}

func (r *recorder) upload(session *systemtest.Session) systemtest.Reply {
	table := "name,id_number,phone\n"
	for range uploadRowCount {
		request := r.nextMatch()
		table += fmt.Sprintf("%s,%s,%s\n", request.Name, request.IDNumber, request.Phone)
	}
	return session.Upload("customers.csv", []byte(table))
}

func (r *recorder) recordUploads() {
	session := r.api.SignIn("ops")
	done := r.upload(session)
	session.StartJob(done)
	r.Uploads = &uploads{DraftPath: r.upload(session).Path, DonePath: done.Path, DoneCSV: session.AwaitResults(done).Body}
}

func (r *recorder) recordSpentClientBudget() {
	r.addReusable(byLending, r.nextMatch())
	r.addReusable(byLending, r.nextMatch())
	require.Equal(r.t, "budget_exhausted", r.addReusable(byLending, r.nextMatch()).Verification.Error.Code)
	r.Blocked = append(r.Blocked, r.submitBulk(byLending, r.nextMatch()))

	// This job has a call in doubt, and continues without its first verification, which lists that call.
	r.Vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Disconnect}, Fault: simulator.Unavailable})
	request := r.nextMatch()
	release := r.Vendor.BlockResponses()
	callCount := len(r.Vendor.Calls())
	first := r.submit(byOrders, request)
	r.Vendor.Await(callCount + 1)
	r.Blocked = append(r.Blocked, r.submitBulk(byLending, request))
	release()
	r.Archived = append(r.Archived, r.cancel(first))
	r.Vendor.Set(simulator.Settings{})
}

func (r *recorder) recordPausedJobs() {
	queue := "bulk"
	if r.old.format == 2 {
		queue = "verifyonce-bulk-orders"
	}
	require.Equal(r.t, http.StatusNoContent, r.api.CallAdmin(http.MethodPost, "/asynqmon/api/queues/"+queue+":pause").Status)
	r.Paused = append(r.Paused, r.submitBulk(byOrders, r.nextMatch()), r.submitBulk(byOrders, r.nextMatch()))
}

// recordRotation leaves results and open jobs under the previous secret, under the current one, and under both.
func (r *recorder) recordRotation() {
	staleAPI := r.StartAPI()
	r.EditConfig(initialSecrets, rotatedSecrets)
	r.Workers[0].Reload()
	r.api.Reload()
	r.addReusable(byOrders, r.nextMatch())
	r.Paused = append(r.Paused, r.submitBulk(byOrders, r.nextMatch()))

	staleAPI.Reload()
	redistest.WaitUntil(r.t, "a result is stored under the current secret alone", func() bool {
		id := r.addReusable(byOrders, r.nextMatch()).Verification.ID
		key := r.node.FindKeys("vo:*:v:" + id)[0]
		if !r.node.Client.HExists(r.t.Context(), key, "mirror").Val() {
			return true
		}
		time.Sleep(time.Second) // Until the next heartbeat.
		return false
	})

	session := r.api.SignIn("ops")
	running := r.upload(session)
	session.StartJob(running)
	r.Uploads.RunningPath = running.Path
	redistest.WaitUntil(r.t, "the upload's rows are submitted", func() bool {
		return r.node.Client.HExists(r.t.Context(), "vo:{uploads}:job:"+filepath.Base(running.Path), "ids:0").Val()
	})
}

func (r *recorder) recordGuesses() {
	for index := range guessLimit {
		require.Equal(r.t, client.Completed, r.addReusable(byOrders, newGuess(index)).Verification.Status)
	}
	require.Equal(r.t, "too_many_attempts", r.addReusable(byOrders, newGuess(guessLimit)).Verification.Error.Code)
}

func (r *recorder) recordKilledWorker() {
	defer r.Vendor.BlockResponses()()
	callCount := len(r.Vendor.Calls())
	r.Open = append(r.Open, r.submit(byOrders, r.nextMatch()))
	r.Vendor.Await(callCount + 1)
	r.Workers[0].Kill()
}

func (r *recorder) recordQueuedJobs() {
	notifying := r.nextMatch()
	notifying.Notify = true
	shared := r.nextRequest("", simulator.WrongName)
	promoted := r.nextMatch()
	r.Open = append(r.Open,
		r.submit(byOrders, notifying),
		r.submit(byOrders, shared), r.submit(byOrders, shared), r.submit(byLending, shared),
		r.submitBulk(byLending, promoted), r.submit(byOrders, promoted))
	if r.old.format == 2 {
		r.Open = append(r.Open,
			r.submit(byOrders, r.nextRequest(identity.IDName, simulator.Match)),
			r.submit(byOrders, r.nextRequest(identity.PhoneName, simulator.Match)))
	}

	task := asynq.NewTask("verification:theirs", nil)
	_, err := asynq.NewClientFromRedisClient(r.node.Client).Enqueue(task, asynq.Queue("bulk"), asynq.TaskID(foreignTaskID))
	require.NoError(r.t, err)
}

func (r *recorder) recordWithdrawnRequests() {
	r.Archived = append(r.Archived, r.cancel(r.submit(byOrders, r.nextMatch())))

	withDeadline := r.nextMatch()
	withDeadline.Deadline = 1800
	r.Open = append(r.Open, r.submit(byOrders, withDeadline))

	// The client that could pay has cancelled, so the job must wait for the other's budget.
	request := r.nextMatch()
	cancelled := r.submitBulk(byOrders, request)
	r.Blocked = append(r.Blocked, r.submitBulk(byLending, request))
	require.NoError(r.t, r.api.Cancel(r.t.Context(), []client.Verification{cancelled.Verification}))
}

func (r *recorder) save() {
	for _, list := range [][]submission{r.Open, r.Paused, r.Blocked} {
		for index, submitted := range list {
			list[index].Verification = getVerification(r.t, r.api, submitted)
			require.True(r.t, list[index].Verification.Pending())
		}
	}
	r.BillCount = len(r.Vendor.BilledCalls())
	r.LedgerCSV = r.runCLI("", "ledger")
	r.UsageCSV = r.runCLI("", "usage", "--csv")
	keys := readKeys(r.t, r.node.Client)
	r.RecordedAt = time.Now().UTC()
	r.Day = r.loadCalendar().Today()

	// These name the host.
	maps.DeleteFunc(keys, func(name string, _ storedKey) bool {
		return strings.HasPrefix(name, "asynq:servers") || strings.HasPrefix(name, "asynq:workers")
	})
	host, err := os.Hostname()
	require.NoError(r.t, err)
	require.NoError(r.t, os.WriteFile(r.old.path("dump"), []byte(strings.ReplaceAll(formatDump(keys), host, "host")), 0o600))
	require.NoError(r.t, os.WriteFile(r.old.path("json"), []byte(encodeJSON(r.t, r.recording)), 0o600))
}

// requireReleasesExcludeEachOther checks with the real old programs what the other tests can only imitate.
func (r *recorder) requireReleasesExcludeEachOther() {
	oldWorker := r.Workers[0]
	oldWorker.Start()
	oldProcesses := r.Processes()
	r.Upgrade()

	// Each kind of old process must be enough to block the migration.
	for _, remaining := range []*systemtest.Worker{oldWorker, r.api.Worker} {
		for _, process := range oldProcesses {
			process.Kill()
		}
		remaining.Start()
		time.Sleep(downtime) // So that the heartbeats and locks of the killed processes expire.
		waiting := redistest.StartProcess(r.t, waitingForOldRelease, r.Binary("worker"), "--config", r.ConfigPath)
		require.Contains(r.t, waiting.Log(), waitingForOldRelease)
		waiting.Kill()
	}
	r.api.Kill()
	r.StartWorker()
	for _, process := range []*systemtest.Worker{oldWorker, r.api.Worker} {
		require.False(r.t, process.TryStart())
		require.Contains(r.t, process.Log(), "the data in Redis is in format 3")
	}
}
