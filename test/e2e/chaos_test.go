package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

var (
	chaosSeed     = flag.Uint64("chaos.seed", 1, "the seed that chooses the identities and the faults")
	chaosRequests = flag.Int("chaos.requests", 1500, "how many requests to send")
	chaosTopology = flag.String("chaos.redis", "single", "single, sentinel or cluster")
	chaosFaults   = flag.Int("chaos.faults", 8, "how many faults to inject")
	chaosLong     = flag.Bool("chaos.long", false, "let some outages outlast the TTL of a lock")
	chaosOnly     = flag.String("chaos.only", "", "a pattern that the name of each fault must match")
)

func TestChaos(t *testing.T) {
	t.Parallel()
	c := chaos{
		t: t, redis: startChaosRedis(t, *chaosTopology), random: rand.New(rand.NewPCG(*chaosSeed, 0)),
		backup: systemtest.StartVendor(t), secondary: &secondaryRequests{cancelled: map[string]bool{}}, database: systemtest.StartDatabase(t),
	}
	mainVendor := systemtest.StartVendor(t)
	receiverUnblocked := make(chan struct{})
	hungReceiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-receiverUnblocked }))
	unblockReceiver := sync.OnceFunc(func() { close(receiverUnblocked) })
	defer hungReceiver.Close()
	defer unblockReceiver()
	c.System = systemtest.Start(t, systemtest.Setup{
		Redis:   c.redis.section,
		Lending: fmt.Sprintf(`budget: {daily: "1000000"}, webhook: {url: %q, secret: %q}`, hungReceiver.URL, webhookSecret),
		Vendors: []string{
			mainVendor.FormatEntry("main", systemtest.Unlimited+", timeout: 3s"),
			c.backup.FormatEntry("backup", systemtest.Unlimited+", timeout: 3s"),
		},
		ExtraConfig: fmt.Sprintf("results: {in_doubt: 1h}\nworker: {concurrency: %d}", chaosSlots),
		PipeLogs:    true,
		Database:    c.database.URL,
	}, 2, 2)
	c.Vendor = mainVendor
	c.Vendor.Set(healthyVendorSettings)
	c.Service()
	goroutinesBefore := c.countGoroutines()

	// Identities recur soon after their first request, so many duplicates meet an open verification.
	requests := make([]client.Request, *chaosRequests)
	for i := range requests {
		requests[i] = systemtest.NewRequest(i/4 + c.random.IntN(50))
		requests[i].Reference = formatChaosReference(i)
	}
	results := make([]client.Verification, len(requests))
	faults := c.newFaults()
	countByFault := map[string]int{}
	maps.Copy(faults, c.newHistoryFaults())
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(faults)), func(name string) bool {
		return !regexp.MustCompile(*chaosOnly).MatchString(name)
	})
	require.NotEmpty(t, names, "-chaos.only matches no fault of this topology")

	// Each fault is injected in the middle of its own share of the requests.
	for round, name := range scheduleFaults(c.random, names, *chaosFaults) {
		first := round * len(requests) / *chaosFaults
		end := (round + 1) * len(requests) / *chaosFaults
		c.redis.awaitPrimaries() // Waiting later could delay the fault until the round is over.
		var sent atomic.Int32
		halfway := make(chan struct{})
		done := make(chan error, 1)
		reachHalfway := sync.OnceFunc(func() { close(halfway) })
		go func() {
			defer reachHalfway()
			done <- syncutil.InParallel(t.Context(), 16, end-first, func(ctx context.Context, i int) (err error) {
				if int(sent.Add(1)) > (end-first)/2 {
					reachHalfway()
				}
				results[first+i], err = c.APIs[i%2].Submit(ctx, systemtest.ReformatRequest(requests[first+i], i))
				return err
			})
		}()
		<-halfway
		countByFault[name]++
		c.secondary.currentIdentity = (first + end) / 8
		startedAt := time.Now()
		faults[name]()
		require.NoError(t, <-done, name)
		c.awaitProgress(results[first:end])
		t.Logf("%s: %s", name, time.Since(startedAt).Round(time.Millisecond))
	}

	c.APIs[0].AwaitAll(results)
	failedCount := 0
	for i, result := range results {
		if result.Status == client.Failed {
			requireFailed(t, "in_doubt", result)
			failedCount++
		} else {
			require.NoError(t, systemtest.CheckVerdict(requests[i], result))
		}
	}
	unblockReceiver()
	c.requireSecondaryResults()
	phones := mapPhonesByID(append(requests, c.secondary.requests...), append(results, c.secondary.results...))
	keyCount, goroutines := c.requireNoLeaks(goroutinesBefore, phones)
	c.requireHistory(results)
	maxLostResponses := 0
	for name, count := range countByFault {
		maxLostResponses += count * maxLostResponsesByFault[name]
	}
	billed, inDoubt := systemtest.RequireAccounted(t, c.System, phones, maxLostResponses, c.Vendor, c.backup)
	t.Logf("%s, seed %d: %d requests for %d verifications; %d billed, %d in doubt, %d requests failed in doubt; %d keys; goroutines %v, "+
		"then %v; faults %v",
		*chaosTopology, *chaosSeed, len(requests), len(phones), billed, inDoubt, failedCount, keyCount,
		goroutinesBefore, goroutines, countByFault)
}

// scheduleFaults returns count names in random order. None occurs again until all have occurred.
func scheduleFaults(random *rand.Rand, names []string, count int) (schedule []string) {
	for len(schedule) < count {
		for _, index := range random.Perm(len(names)) {
			schedule = append(schedule, names[index])
		}
	}
	return schedule[:count]
}

// requireSecondaryResults erases the identities that would keep failing until their deadline, and checks every final result.
func (c chaos) requireSecondaryResults() {
	identities := make([]identity.Identity, len(c.secondary.requests))
	for i, request := range c.secondary.requests {
		identities[i] = identity.Identity{Phone: request.Phone, IDNumber: request.IDNumber, Name: request.Name}
		if scenario := simulator.GetScenario(identities[i]); scenario == simulator.Unavailable || scenario == simulator.UnknownCode {
			if v, err := c.newLendingAPI(0).Get(c.t.Context(), c.secondary.results[i].ID); err == nil && v.Pending() {
				c.eraseIdentity(identities[i])
			}
		}
	}
	c.newLendingAPI(0).AwaitAll(c.secondary.results)
	for i, result := range c.secondary.results {
		scenario := simulator.GetScenario(identities[i])
		switch {
		case scenario == simulator.Unavailable || scenario == simulator.UnknownCode:
			require.Empty(c.t, result.Verdict)
		case c.secondary.cancelled[result.ID] && result.Status == client.Failed && result.Error.Code == "cancelled":
		case result.Status == client.Failed:
			requireFailed(c.t, "in_doubt", result)
		case scenario == simulator.NoRecord || scenario == simulator.Unsupported:
			require.EqualValues(c.t, scenario, result.Verdict)
		default:
			require.NoError(c.t, systemtest.CheckVerdict(c.secondary.requests[i], result))
		}
	}
}

// eraseIdentity retries, because the last fault may have silenced the test's own connection or left a replica behind.
func (c chaos) eraseIdentity(subject identity.Identity) {
	var err error
	redistest.WaitUntil(c.t, "Redis confirms the erasure", func() bool {
		_, err = c.Service().Store.Erase(c.t.Context(), subject)
		return !redisdb.IsTransient(err)
	})
	require.NoError(c.t, err)
}

// awaitProgress waits until half of round has ended, so that the next fault hits calls in flight and not a stalled queue.
func (c chaos) awaitProgress(round []client.Verification) {
	redistest.WaitUntil(c.t, "half of the round has ended", func() bool {
		require.NoError(c.t, c.APIs[0].Refresh(c.t.Context(), round, 0))
		return len(slices.DeleteFunc(slices.Clone(round), client.Verification.Pending)) >= len(round)/2
	})
}

func (c chaos) countGoroutines() (counts []float64) {
	for _, process := range c.Processes() {
		counts = append(counts, process.ReadMetric("go_goroutines"))
	}
	return counts
}

// requireNoLeaks waits until no temporary key, goroutine or task is left, and returns the final counts.
func (c chaos) requireNoLeaks(goroutinesBefore []float64, verifications map[string]string) (keyCount int, goroutines []float64) {
	countKeys := c.redis.countKeys
	redistest.WaitUntil(c.t, "no working state is left", func() bool {
		return countKeys("vo:*:lock:*")+countKeys("vo:*:checks")+countKeys("vo:*:tasks:*")+countKeys("vo:*:deadline:*") == 0
	})
	for _, api := range c.APIs {
		api.HTTP.CloseIdleConnections()
	}
	redistest.WaitUntil(c.t, "the goroutine counts are back to their initial values", func() bool {
		goroutines = c.countGoroutines()
		return slices.EqualFunc(goroutines, goroutinesBefore, func(now, before float64) bool { return now <= before+30 })
	})

	// A dead worker's tasks stay until Asynq recovers them. Each is in a queue, so none is leaked.
	countTasks := func() int { return countKeys("asynq:*:t:*") }
	redistest.WaitUntil(c.t, "every task is in its queue", func() bool {
		inspector := c.Service().Queues.Inspector()
		queuedCount := 0
		names, _ := inspector.Queues()
		for _, name := range names {
			if queue, err := inspector.GetQueueInfo(name); err == nil {
				queuedCount += queue.Size
			}
		}
		return queuedCount == countTasks()
	})
	keyCount = countKeys("*")
	guessKeyCount := countKeys("vo:*:guesses:*")
	require.LessOrEqual(c.t, guessKeyCount, 2*2*256, "for each of two clients, and of two days at most")
	require.LessOrEqual(c.t, keyCount-countTasks()-guessKeyCount, 2*len(verifications)+500,
		"a state key and an id key each, plus the fixed keys")
	return keyCount, goroutines
}
