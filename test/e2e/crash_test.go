package e2e

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const inFlightCount = 20

// midCallSystem is a system whose vendor has billed inFlightCount calls, and responds to them only after release is called.
type midCallSystem struct {
	*systemtest.System

	identities []client.Request
	results    []client.Verification
	release    func()
}

func startMidCall(t *testing.T, setup systemtest.Setup, workerCount int) midCallSystem {
	t.Helper()
	if setup.Vendor == "" {
		setup.Vendor = systemtest.Unlimited + ", timeout: 2m"
	}
	m := midCallSystem{System: systemtest.Start(t, setup, 1, workerCount), identities: systemtest.NewRequests(0, inFlightCount)}
	m.release = m.Vendor.BlockResponses()
	m.results = m.APIs[0].SubmitAll(m.identities)
	m.Vendor.Await(inFlightCount)
	return m
}

func (m midCallSystem) requireBills(t *testing.T, expectedBilled, expectedInDoubt int) {
	t.Helper()
	billed, inDoubt := systemtest.RequireAccounted(t, m.System, mapPhonesByID(m.identities, m.results), inFlightCount, m.Vendor)
	require.Equal(t, expectedBilled, billed, "billed")
	require.Equal(t, expectedInDoubt, inDoubt, "in doubt")
}

func TestWorker_KilledInMidCallIsTakenOver(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		setup           systemtest.Setup
		billed, inDoubt int
		failure         string
	}{
		"idempotent vendor": {
			systemtest.Setup{Vendor: systemtest.Unlimited + ", idempotent: true", ExtraConfig: "in_doubt_retries: 0"}, inFlightCount, 0, "",
		},
		"other vendor": {systemtest.Setup{}, 2 * inFlightCount, inFlightCount, ""},
		"no repeats":   {systemtest.Setup{ExtraConfig: "in_doubt_retries: 0"}, inFlightCount, inFlightCount, "in_doubt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startMidCall(t, test.setup, 1)
			m.Workers[0].Kill()
			killedAt := time.Now()
			m.release()
			m.StartWorker()

			m.APIs[0].AwaitAll(m.results)
			if test.failure == "" {
				m.APIs[0].RequireVerdicts(m.identities, m.results)
			} else {
				requireFailed(t, test.failure, m.results...)
			}
			require.Less(t, time.Since(killedAt), 11*time.Second+2*slack, "Asynq's own recovery would take a minute or more")
			m.requireBills(t, test.billed, test.inDoubt)
		})
	}
}

func TestRedisOutage_LongerThanTheLockTTLRepeatsNoCall(t *testing.T) {
	t.Parallel()
	for name, respondsDuringOutage := range map[string]bool{"response during the outage": true, "response after the outage": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startMidCall(t, systemtest.Setup{}, 2)
			api := m.APIs[0]
			m.Redis.Kill()
			outageEnd := time.After(15 * time.Second)
			if respondsDuringOutage {
				m.release()
			}

			requestedAt := time.Now()
			rejection := postRequest(api, systemtest.NewRequest(0))
			require.Less(t, time.Since(requestedAt), 2*time.Second+slack)
			require.Equal(t, http.StatusServiceUnavailable, rejection.Status)
			require.NotEmpty(t, rejection.Header.Get("Retry-After"))
			redistest.WaitUntil(t, "the API is not ready", func() bool { return api.Call("GET", "/readyz", "").Status != http.StatusOK })
			require.Equal(t, http.StatusOK, api.Call("GET", "/healthz", "").Status)

			<-outageEnd
			m.Redis.Start()
			restartedAt := time.Now()
			if !respondsDuringOutage {
				<-time.After(7 * time.Second) // The grace period ends, so only a renewed lock prevents a repeated call.
				m.release()
			}
			api.RequireVerdicts(m.identities, m.results)
			t.Log("all verifications finished", time.Since(restartedAt), "after Redis restarted")
			m.requireBills(t, inFlightCount, 0)
		})
	}
}

func TestWorker_FinishesItsCallsAfterSIGTERM(t *testing.T) {
	t.Parallel()
	m := startMidCall(t, systemtest.Setup{}, 1)
	callsEnd := time.After(12 * time.Second)
	m.Workers[0].Signal(syscall.SIGTERM)
	m.StartWorker()
	<-callsEnd
	require.True(t, m.Workers[0].Running())

	m.release()
	require.Zero(t, m.Workers[0].AwaitExit())
	m.APIs[0].RequireVerdicts(m.identities, m.results)
	m.requireBills(t, inFlightCount, 0)
}

func TestWorker_StoppingDuringARedisOutageStoresItsResponses(t *testing.T) {
	t.Parallel()
	m := startMidCall(t, systemtest.Setup{}, 1)
	m.Redis.Kill()
	m.Workers[0].Signal(syscall.SIGTERM)
	m.release()
	m.Workers[0].AwaitLog("vendor call")
	m.Workers[0].AwaitLog("Redis is unreachable")

	m.Redis.Start()
	require.Zero(t, m.Workers[0].AwaitExit())
	m.APIs[0].RequireVerdicts(m.identities, m.results)
	m.requireBills(t, inFlightCount, 0)
}

func TestWorker_FrozenPastItsLockTTLOverwritesNoResult(t *testing.T) {
	t.Parallel()
	m := startMidCall(t, systemtest.Setup{}, 1)
	m.Workers[0].Signal(syscall.SIGSTOP)
	m.release()
	m.StartWorker()
	m.APIs[0].RequireVerdicts(m.identities, m.results)
	m.requireBills(t, 2*inFlightCount, inFlightCount)

	m.Workers[0].Signal(syscall.SIGCONT)
	redistest.WaitUntil(t, "the late responses correct their entries", func() bool {
		return countBilling(m.System, "billed") == 2*inFlightCount
	})
	m.requireBills(t, 2*inFlightCount, 0)
	for i, again := range m.APIs[0].VerifyAll(m.identities...) {
		require.Equal(t, m.results[i].FinishedAt, again.FinishedAt, "a late response must not overwrite the result")
	}
}

func TestVendor_BillingWithoutAUsableResponseIsRetriedOnce(t *testing.T) {
	t.Parallel()
	for _, fault := range []simulator.Scenario{simulator.Disconnect, simulator.NoResponse, simulator.UnknownCode, simulator.Redirect} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + ", timeout: 3s"}, 1, 1)
			s.Vendor.Set(simulator.Settings{Fault: fault})
			requireFailed(t, "in_doubt", verifyConcurrently(t, s, systemtest.NewRequest(0), 50)...)
			requireFailed(t, "in_doubt", verifyConcurrently(t, s, systemtest.NewRequest(0), 1)...)
			require.Len(t, s.Vendor.BilledCalls(), 2)
			require.Equal(t, 2, countBilling(s, "in_doubt"))
		})
	}
}

func startBehindProxy(t *testing.T, workerCount int) (*systemtest.System, *redistest.Proxy) {
	t.Helper()
	proxy := redistest.StartProxy(t, redistest.StartRedis(t).Address, 0)
	return systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(proxy.Address)}, 1, workerCount), proxy
}

func TestAPI_KilledBetweenAdmissionAndEnqueueLosesNoJob(t *testing.T) {
	t.Parallel()
	s, proxy := startBehindProxy(t, 0)
	var isEnqueueDropped atomic.Bool
	proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if bytes.Contains(sent, []byte("verification:verify")) {
			isEnqueueDropped.Store(true)
			return redistest.Drop
		}
		return redistest.Pass
	})
	//nolint:errcheck // Its API dies.
	go newClientWithoutRetries(s.APIs[0]).Submit(t.Context(), systemtest.NewRequest(0))
	redistest.WaitUntil(t, "the API tries to enqueue", isEnqueueDropped.Load)
	s.APIs[0].Kill()
	proxy.ClearFaults()

	s.StartWorker()
	s.Vendor.Await(1) // With no further request.
	s.StartAPI().VerifyAll(systemtest.NewRequest(0))
	require.Len(t, s.Vendor.Calls(), 1)
}

var scriptHashPattern = regexp.MustCompile(`evalsha\r\n\$40\r\n(\w{40})`)

var committedCommandPattern = regexp.MustCompile(`\r\n[A-Z]{3,8}\r\n`)

// classifyWrites names each script call in sent by its hash and, because all transitions share one script, by the commands that it commits.
func classifyWrites(sent string) (kinds []string) {
	arguments := scriptHashPattern.Split(sent, -1)[1:]
	for index, hash := range scriptHashPattern.FindAllString(sent, -1) {
		kinds = append(kinds, hash+strings.Join(committedCommandPattern.FindAllString(arguments[index], -1), ""))
	}
	return kinds
}

func TestRedis_LostRepliesAfterEveryKindOfWriteRepeatNoCall(t *testing.T) {
	t.Parallel()
	s, proxy := startBehindProxy(t, 1)
	s.Vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Match, simulator.Unavailable}})
	var kindCount atomic.Int32
	runCountByKind := map[string]int{}
	proxy.SetFilter(func(sent []byte) (action redistest.ProxyAction) {
		for _, kind := range classifyWrites(string(sent)) {
			// Run 1 loads the script. The reply of run 2 is lost, and so are those of run 5 and of its resend, run 6.
			runCountByKind[kind]++
			switch runCountByKind[kind] {
			case 2:
				kindCount.Add(1)
				action = redistest.LoseReply
			case 5, 6:
				action = redistest.LoseReply
			}
		}
		return action
	})

	identities := systemtest.NewRequests(0, 8)
	var results []client.Verification
	for _, subject := range identities {
		results = append(results, s.APIs[0].VerifyAll(subject)...)
	}
	billed, inDoubt := systemtest.RequireAccounted(t, s, mapPhonesByID(identities, results), 0, s.Vendor)
	require.Equal(t, len(identities), billed)
	require.Zero(t, inDoubt)
	require.GreaterOrEqual(t, kindCount.Load(), int32(10),
		"admit, enqueue, dequeue, lock, guess, rate token, intent, commit, acknowledge, sweep")
}

func TestAPI_CompletesItsLongPollsOnShutdown(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "limits: {held_polls: 1}"}, 1, 0)
	api := s.APIs[0]
	longPoll := make(chan systemtest.Reply, 1)
	go func() {
		longPoll <- api.Call(http.MethodPost, submitPath, toJSON(systemtest.NewRequest(0)), "Prefer", "wait=60")
	}()
	redistest.WaitUntil(t, "the long poll is waiting", func() bool { return api.ReadMetric("verifyonce_held_polls") == 1 })

	extra := api.Call(http.MethodPost, submitPath, toJSON(systemtest.NewRequest(0)), "Prefer", "wait=60")
	require.Equal(t, http.StatusAccepted, extra.Status)
	require.Empty(t, extra.Header.Get("Preference-Applied"), "a long poll over the limit returns immediately")

	api.Signal(syscall.SIGTERM)
	require.Equal(t, client.Queued, decode[client.Verification](t, <-longPoll).Status)
	require.Zero(t, api.AwaitExit())
}

func TestDeadline_FailureIsReusedUntilItsTTLEnds(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "deadlines: {interactive: 5s}\nresults: {failed: 4s}"}, 1, 1)
	s.Vendor.Stop()
	failed := verifyConcurrently(t, s, systemtest.NewRequest(0), 3)
	requireFailed(t, "deadline_exceeded", failed...)
	require.True(t, failed[0].Error.Retryable)
	require.Zero(t, countBilling(s, "in_doubt"), "a call that was never sent is free")

	s.Vendor.Start()
	redistest.WaitUntil(t, "the failure has expired", func() bool {
		return verifyConcurrently(t, s, systemtest.NewRequest(0), 1)[0].Verdict == client.Match
	})
	old, err := s.APIs[0].Get(t.Context(), failed[0].ID)
	require.NoError(t, err)
	requireFailed(t, "deadline_exceeded", old)
	require.Len(t, s.Vendor.BilledCalls(), 1)
}

func TestWorker_KilledWhileWaitingForARateTokenLeavesNoCallInDoubt(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: "rate: {limit: 1, window: 24h}"}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	s.APIs[0].SubmitAll(systemtest.NewRequests(1, 1))
	redistest.WaitUntil(t, "the task waits for a rate token", func() bool {
		return s.Redis.Client.HExists(t.Context(), "vo:{vendor:main}:fairness:", "i:orders").Val()
	})
	s.Workers[0].Kill()

	s.EditConfig("rate: {limit: 1, window: 24h}", systemtest.Unlimited)
	s.StartWorker()
	s.APIs[0].VerifyAll(systemtest.NewRequest(1))
	require.Len(t, s.Vendor.Calls(), 2)
	require.Len(t, s.ReadLedger(), 2)
}
