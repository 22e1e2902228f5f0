package bench

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func runAtSizes(b *testing.B, sizes []int, measure func(b *testing.B, count int)) {
	for _, count := range sizes {
		b.Run(strconv.Itoa(count), func(b *testing.B) { measure(b, count) })
	}
}

// verifyInBatches keeps a few batches in flight, as `verifyonce file` does.
func verifyInBatches(b *testing.B, api *systemtest.API, first, count int) (ids []string) {
	ids = make([]string, count)
	require.NoError(b, syncutil.InParallel(b.Context(), 3, count/client.MaxBatch, func(ctx context.Context, batch int) error {
		identities := systemtest.NewRequests(first+batch*client.MaxBatch, client.MaxBatch)
		results, err := api.VerifyBatch(ctx, identities)
		for i := 0; i < len(results) && err == nil; i++ {
			ids[batch*client.MaxBatch+i] = results[i].ID
			err = systemtest.CheckVerdict(identities[i], results[i])
		}
		return err
	}))
	return ids
}

// BenchmarkWideSizes shows how the commands and pages that scan the whole store scale with its size.
func BenchmarkWideSizes(b *testing.B) {
	runAtSizes(b, []int{10_000, 100_000, 1_000_000}, func(b *testing.B, n int) {
		s := startSystem(b, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
		api := s.APIs[0]
		before := readDataBytes(s.Redis)
		ids := verifyInBatches(b, api, 0, n)
		awaitArchiver(b, s.Redis)
		report(b, (readDataBytes(s.Redis)-before)/float64(n), "B/identity")
		require.Len(b, s.Vendor.BilledCalls(), n)

		runCommand := func(stdin string, args ...string) (out string) {
			out, log, exitCode := s.RunCLI(stdin, args...)
			require.Zero(b, exitCode, log)
			return out
		}
		report(b, measureRate(n, func() { require.Equal(b, n+1, strings.Count(runCommand("", "ledger"), "\n")) }), "ledger-rows/s")
		report(b, measureMillis(func() { runCommand("", "usage") }), "usage-ms")
		report(b, measureMillis(func() { require.Contains(b, runCommand("", "usage", "--scorecard"), "main") }), "scorecard-ms")
		report(b, measureMillis(func() { require.Contains(b, runCommand("", "vendor", "test"), "POST") }), "vendor-test-ms")
		report(b, measureMillis(func() { require.Contains(b, runCommand("", "trace", "--id", ids[0]), "completed") }), "trace-ms")
		report(b, measureMillis(func() { require.Equal(b, http.StatusOK, api.CallAdmin("GET", "/money").Status) }), "money-ms")
		report(b, measureMillis(func() { require.Equal(b, http.StatusOK, api.CallAdmin("GET", "/metrics").Status) }), "metrics-ms")
		report(b, measureMillis(func() { require.Equal(b, http.StatusOK, api.CallAdmin("GET", "/").Status) }), "overview-ms")

		s.Redis.Do("config", "set", "slowlog-log-slower-than", 100)
		s.Redis.Do("config", "set", "slowlog-max-len", 10_000)
		s.Redis.Do("slowlog", "reset")
		admin := api.SignIn("boss")
		latest := systemtest.NewRequest(n - 1)
		report(b, measureMillis(func() { require.Contains(b, admin.Post("/find", "subject", latest.Phone).Body, ids[n-1]) }), "find-ms")
		report(b, measureMillis(func() {
			require.Contains(b, runCommand(toJSON(systemtest.NewRequest(n-2)), "forget"), "Erased 1 ")
		}), "forget-ms")
		report(b, measureMillis(func() {
			require.Contains(b, runCommand(toJSON(latest), "forget", "--by", "phone"), "Erased 1 ")
		}), "forget-by-ms")
		var slowest time.Duration
		for _, entry := range s.Redis.Client.SlowLogGet(b.Context(), -1).Val() {
			slowest = max(slowest, entry.Duration)
		}
		report(b, slowest.Seconds()*1000, "redis-blocked-ms")
	})
}

// BenchmarkWideDropIn calls through Tencent's Go SDK. Alibaba's cannot be called from several goroutines.
func BenchmarkWideDropIn(b *testing.B) {
	// Without enough idle connections, each call would leave a connection open.
	common.DefaultHttpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callerCount}}
	runAtSizes(b, []int{1000, 20_000}, func(b *testing.B, n int) {
		s := startSystem(b, systemtest.Setup{}, 1, 1)
		verifyAll := func() {
			require.NoError(b, syncutil.InParallel(b.Context(), callerCount, n, func(_ context.Context, i int) error {
				subject := systemtest.NewRequest(i)
				result, _, _ := strings.Cut(s.APIs[0].SDK().CallTencent("PhoneVerification", systemtest.NewTencentFields(subject)), " ")
				return systemtest.CheckVerdict(subject,
					client.Verification{Verdict: map[string]client.Verdict{"0": client.Match, "-4": client.Mismatch}[result]})
			}))
		}
		report(b, measureRate(n, verifyAll), "new/s")
		report(b, measureRate(n, verifyAll), "stored/s")
		require.Len(b, s.Vendor.BilledCalls(), n)
	})
}

func BenchmarkWideCancel(b *testing.B) {
	runAtSizes(b, []int{1000, 100_000}, func(b *testing.B, n int) {
		s := startSystem(b, systemtest.Setup{}, 1, 0)
		_, err := s.APIs[0].SubmitBatch(b.Context(), systemtest.NewRequests(0, n))
		require.NoError(b, err)
		reportCommandCost(b, s, fmt.Sprint("Cancelled ", n, " "), "cancel", "--client", "orders", "--config", s.ConfigPath)
	})
}

// sumProcFields returns the sum of the numbers that pattern captures in /proc/PID/FILE. It needs Linux.
func sumProcFields(b *testing.B, pid int, file, pattern string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	require.NoError(b, err)
	sum := 0.0
	for _, field := range regexp.MustCompile(pattern).FindStringSubmatch(string(text))[1:] {
		value, _ := strconv.ParseFloat(field, 64)
		sum += value
	}
	return sum
}

// readCPUTicks returns the user and system CPU time of a process, in ticks of 10 ms.
func readCPUTicks(b *testing.B, pid int) float64 {
	return sumProcFields(b, pid, "stat", `\) (?:\S+ ){11}(\d+) (\d+)`)
}

func BenchmarkWideWebhooks(b *testing.B) {
	runAtSizes(b, []int{2000, 20_000}, func(b *testing.B, n int) {
		var (
			arrived   sync.Map
			remaining sync.WaitGroup
		)
		remaining.Add(n)
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if _, isDuplicate := arrived.LoadOrStore(r.Header.Get("Webhook-Id"), true); !isDuplicate {
				remaining.Done()
			}
		}))
		defer receiver.Close()
		s := startSystem(b, systemtest.Setup{Orders: fmt.Sprintf("webhook: {url: %q, secret: %q}", receiver.URL, systemtest.Secret)}, 1, 1)
		identities := systemtest.NewRequests(0, n)
		for i := range identities {
			identities[i].Notify = true
		}
		report(b, measureRate(n, func() {
			_, err := s.APIs[0].SubmitBatch(b.Context(), identities)
			require.NoError(b, err)
			remaining.Wait()
		}), "verified-and-delivered/s")
	})
}

func BenchmarkWideLongPolls(b *testing.B) {
	runAtSizes(b, []int{1000, 8000}, func(b *testing.B, n int) {
		s := startSystem(b, systemtest.Setup{}, 1, 1)
		api := s.APIs[0]
		release := s.Vendor.BlockResponses()
		done := make(chan error)
		go func() {
			done <- syncutil.InParallel(b.Context(), n, n, func(ctx context.Context, i int) error {
				result, err := api.Verify(ctx, systemtest.NewRequest(i%20))
				if err != nil {
					return err
				}
				return systemtest.CheckVerdict(systemtest.NewRequest(i%20), result)
			})
		}()
		redistest.WaitUntil(b, "every long poll is waiting", func() bool { return api.ReadMetric("verifyonce_held_polls") == float64(n) })
		report(b, sumProcFields(b, api.PID(), "status", `VmRSS:\s+(\d+)`)/1024, "api-MB")
		report(b, measureMillis(func() {
			release()
			require.NoError(b, <-done)
		}), "complete-all-ms")
		require.Len(b, s.Vendor.BilledCalls(), 20)
	})
}

func BenchmarkWideTopologies(b *testing.B) {
	for name, section := range map[string]func(*testing.B) string{
		"1ms-to-redis": func(b *testing.B) string {
			return redistest.FormatSingleNode(redistest.StartProxy(b, redistest.StartRedis(b).Address, time.Millisecond).Address)
		},
		"with-replica": func(b *testing.B) string {
			primary := redistest.StartRedis(b)
			primary.StartReplica()
			return redistest.FormatSingleNode(primary.Address)
		},
		"cluster": func(b *testing.B) string { return redistest.StartCluster(b, false).Section },
	} {
		b.Run(name, func(b *testing.B) {
			const n = 20_000
			t := newSystemTarget(startSystem(b, systemtest.Setup{Redis: section(b)}, 1, 1))
			report(b, t.measureThroughput(b, systemtest.NewShuffledNumbers(n, n)), "distinct/s")
			report(b, t.measureThroughput(b, systemtest.NewShuffledNumbers(n, n)), "stored/s")
			report(b, t.measureLatency(b, systemtest.NewRequests(n, 50), 20*time.Millisecond), "first-call-ms")
			t.requireBilled(b, n+50)
		})
	}
}

const fiftyPerSecond = "rate: {limit: 50, window: 1s}"

// computeUsedRatePercent returns the percentage of 50 calls per second that reached the vendor after the initial burst.
func computeUsedRatePercent(vendor *systemtest.Vendor) float64 {
	calls := vendor.Calls()[50:]
	measuredSpan := calls[len(calls)-1].At.Sub(calls[0].At).Truncate(time.Second)
	callCount := 0
	for callCount < len(calls) && calls[callCount].At.Sub(calls[0].At) < measuredSpan {
		callCount++
	}
	return 100 * float64(callCount) / measuredSpan.Seconds() / 50
}

func BenchmarkWideRateLimit(b *testing.B) {
	s := startSystem(b, systemtest.Setup{Vendor: fiftyPerSecond}, 2, 2)
	time.Sleep(time.Until(time.Now().Add(time.Second).Truncate(time.Second).Add(850 * time.Millisecond)))
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 1000)...)
	calls := s.Vendor.Calls()
	report(b, float64(s.Vendor.CountPeakCalls(900*time.Millisecond)), "max-calls-in-0.9s")
	report(b, 100*(1000-50)/50/calls[len(calls)-1].At.Sub(calls[0].At).Seconds(), "%-of-limit")
}

func BenchmarkWideBehindABacklog(b *testing.B) {
	s := startSystem(b, systemtest.Setup{Vendor: fiftyPerSecond}, 2, 2)
	t := newSystemTarget(s)
	backlog := systemtest.NewRequests(0, 20_000)
	report(b, t.measureLatency(b, systemtest.NewRequests(30_000, 20), 100*time.Millisecond), "idle-ms")
	_, err := s.APIs[1].SubmitBatch(b.Context(), backlog)
	require.NoError(b, err)
	report(b, t.measureLatency(b, systemtest.NewRequests(40_000, 60), 100*time.Millisecond), "new-identity-ms")
	report(b, t.measureLatency(b, backlog[15_000:15_060], 100*time.Millisecond), "promoted-ms")
	report(b, computeUsedRatePercent(s.Vendor), "%-of-limit")
	report(b, float64(s.Vendor.CountPeakCalls(900*time.Millisecond)), "max-calls-in-0.9s")
}

func BenchmarkWideBehindDuplicates(b *testing.B) {
	s := startSystem(b, systemtest.Setup{}, 2, 2)
	s.Vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.NoResponse}})
	for range 500 {
		go s.APIs[0].Verify(b.Context(), systemtest.NewRequest(0)) //nolint:errcheck // They wait until the benchmark ends.
	}
	redistest.WaitUntil(b, "all are waiting", func() bool { return s.APIs[0].ReadMetric("verifyonce_held_polls") == 500 })
	s.EnqueueDuplicates(s.APIs[0].SubmitAll(systemtest.NewRequests(0, 1))[0].ID, 500)
	report(b, newSystemTarget(s).measureLatency(b, systemtest.NewRequests(1, 1), 0), "next-identity-ms")
	report(b, newSystemTarget(s).measureLatency(b, systemtest.NewRequests(2, 50), 20*time.Millisecond), "median-ms")
}

func BenchmarkWideIdle(b *testing.B) {
	const threeChecks = systemtest.Unlimited + `, checks: {id_name: {price: "0.20"}, phone_name: {price: "0.25"}}`
	runAtSizes(b, []int{1, 1000}, func(b *testing.B, clientCount int) {
		s := startSystem(b, systemtest.Setup{ExtraClients: clientCount, Vendor: threeChecks}, 1, 1)
		report(b, measureMillis(func() { s.APIs[0].VerifyAll(systemtest.NewRequest(0)) }), "first-request-ms")
		reportIdleUsage(b, s, "unused")

		// Every queue is registered once it has had a task.
		for index := range clientCount {
			api := s.APIs[0].AsExtraClient(index)
			api.VerifyAll(newRequestsOfEveryCheck(1 + 2*index)...)
			_, err := api.VerifyBatch(b.Context(), newRequestsOfEveryCheck(2+2*index))
			require.NoError(b, err)
		}
		reportIdleUsage(b, s, "used")
	})
}

func newRequestsOfEveryCheck(number int) (requests []client.Request) {
	for _, check := range identity.Checks() {
		requests = append(requests, apitypes.ToAPIRequest(simulator.NewIdentityFor(check, simulator.Match, number)))
	}
	return requests
}

func reportIdleUsage(b *testing.B, s *systemtest.System, prefix string) {
	const seconds = 20
	pids := map[string]int{"worker": s.Workers[0].PID(), "api": s.APIs[0].PID(), "redis": s.Redis.PID()}
	ticksBefore := map[string]float64{}
	for name, pid := range pids {
		ticksBefore[name] = readCPUTicks(b, pid)
	}
	time.Sleep(seconds * time.Second)
	for name, pid := range pids {
		report(b, (readCPUTicks(b, pid)-ticksBefore[name])/seconds, prefix+"-"+name+"-%-of-core")
	}
	report(b, float64(s.Redis.InfoInt("connected_clients")), prefix+"-connections")
}
