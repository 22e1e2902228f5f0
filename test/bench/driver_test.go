// Package bench measures real processes on real Redis. Every verdict and bill is checked.
package bench

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/shard"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const (
	callerCount  = 64
	pollInterval = 10 * time.Millisecond
)

var keepsHistory = flag.Bool("history", true, "give our design a history database, as `verifyonce init` does")

// target is a running service of either design.
type target struct {
	url    string
	redis  *redistest.Redis
	vendor *systemtest.Vendor
	http   *http.Client

	// These are set only for our design.
	api   *systemtest.API
	proxy *redistest.Proxy // If there is one in front of Redis.
}

func newTarget(url string, redis *redistest.Redis, vendor *systemtest.Vendor) target {
	return target{
		url:    url + "/v1/verifications",
		redis:  redis,
		vendor: vendor,
		http:   &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callerCount}},
	}
}

func newSystemTarget(s *systemtest.System) target {
	t := newTarget(s.APIs[0].URL, s.Redis, s.Vendor)
	t.api = s.APIs[0]
	return t
}

func startRedis(b *testing.B) *redistest.Redis { return redistest.StartRedis(b, "appendfsync "+*fsync) }

// startSystem is systemtest.Start with a history database, unless the programs are an earlier release's.
func startSystem(b *testing.B, setup systemtest.Setup, apiCount, workerCount int) *systemtest.System {
	if *keepsHistory && setup.Bin == "" {
		setup.Database = systemtest.StartDatabase(b).URL
	}
	return systemtest.Start(b, setup, apiCount, workerCount)
}

// awaitArchiver returns once Redis has no history event left, which would count as its memory.
func awaitArchiver(b *testing.B, redis *redistest.Redis) {
	redistest.WaitUntil(b, "every event is archived", func() bool {
		for _, shardID := range shard.All() {
			if redis.Client.XLen(b.Context(), event.StreamKey(shardID)).Val() > 0 {
				return false
			}
		}
		return true
	})
}

// newOwnStarter returns a function that starts our design from the programs in bin, which is a systemtest.Setup.Bin.
func newOwnStarter(bin string) func(*testing.B) target {
	return func(b *testing.B) target {
		redis := startRedis(b)
		t := newSystemTarget(startSystem(b, systemtest.Setup{Bin: bin, Redis: redistest.FormatSingleNode(redis.Address)}, 1, 1))
		t.redis = redis
		return t
	}
}

func newProxiedStarter(bin string) func(*testing.B) target {
	return func(b *testing.B) target {
		proxy := redistest.StartProxy(b, startRedis(b).Address, 0)
		t := newSystemTarget(startSystem(b, systemtest.Setup{Bin: bin, Redis: redistest.FormatSingleNode(proxy.Address)}, 1, 1))
		t.proxy = proxy
		return t
	}
}

var buildBaseline = sync.OnceValues(func() (string, error) {
	path := filepath.Join(redistest.Root(), "bin", "test", "baseline")
	return path, redistest.Command("go", "build", "-o", path, "./baseline").Run()
})

func newBaselineStarter(roles ...string) func(*testing.B) target {
	return func(b *testing.B) target {
		program, err := buildBaseline()
		require.NoError(b, err)
		redis := startRedis(b)
		vendor := systemtest.StartVendor(b)
		address := ""
		for _, role := range roles {
			address = redistest.FindFreeAddress()
			redistest.StartProcess(b, "ready", program, role, address, redis.Address, vendor.URL)
		}
		return newTarget("http://"+address, redis, vendor)
	}
}

// send is the same minimal client for both designs. If wait is true it requests a long poll, which the baseline ignores.
func (t target) send(ctx context.Context, method, path, body string, wait bool) (client.Verification, error) {
	request, err := http.NewRequestWithContext(ctx, method, t.url+path, strings.NewReader(body))
	if err != nil {
		return client.Verification{}, err
	}
	request.Header.Set("Authorization", "Bearer "+systemtest.OrdersKey)
	if wait {
		request.Header.Set("Prefer", "wait=30")
	}
	response, err := t.http.Do(request)
	if err != nil {
		return client.Verification{}, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		return client.Verification{}, fmt.Errorf("%s: %s (%w)", response.Status, reply, err)
	}
	field := func(name string) string { return gjson.GetBytes(reply, name).Str }
	return client.Verification{ID: field("id"), Status: client.Status(field("status")), Verdict: client.Verdict(field("verdict"))}, nil
}

func (t target) pollUntilFinal(ctx context.Context, requested client.Request, result client.Verification) (err error) {
	for polls := 0; result.Pending(); polls++ {
		if polls > 0 {
			time.Sleep(pollInterval)
		}
		if result, err = t.send(ctx, http.MethodGet, "/"+result.ID, "", true); err != nil {
			return err
		}
	}
	return systemtest.CheckVerdict(requested, result)
}

// measureThroughput submits the numbered identities, polls each until it is final, and returns requests per second.
func (t target) measureThroughput(b *testing.B, numbers []int) float64 {
	requests := make([]client.Request, len(numbers))
	bodies := make([]string, len(numbers))
	results := make([]client.Verification, len(numbers))
	for i, n := range numbers {
		requests[i] = systemtest.NewRequest(n)
		bodies[i] = toJSON(requests[i])
	}
	return measureRate(len(numbers), func() {
		require.NoError(b, syncutil.InParallel(b.Context(), callerCount, len(numbers), func(ctx context.Context, i int) (err error) {
			results[i], err = t.send(ctx, http.MethodPost, "", bodies[i], false)
			return err
		}))
		require.NoError(b, syncutil.InParallel(b.Context(), callerCount, len(numbers), func(ctx context.Context, i int) error {
			return t.pollUntilFinal(ctx, requests[i], results[i])
		}))
	})
}

// measureLatency returns the median time in ms from requesting a new identity to receiving its verdict.
func (t target) measureLatency(b *testing.B, identities []client.Request, gap time.Duration) float64 {
	var times []float64
	for i, subject := range identities {
		time.Sleep(gap + time.Duration(i%10)*gap/10) // The gap varies, so that requests do not synchronize with a poll interval or a rate window.
		times = append(times, measureMillis(func() {
			result, err := t.send(b.Context(), http.MethodPost, "", toJSON(subject), true)
			require.NoError(b, err)
			require.NoError(b, t.pollUntilFinal(b.Context(), subject, result))
		}))
	}
	return median(times)
}

func (t target) requireBilled(b *testing.B, expectedCount int) {
	require.Len(b, t.vendor.BilledCalls(), expectedCount)
}

// readDataBytes returns Redis's memory use without its client buffers and its append-only file buffer.
func readDataBytes(redis *redistest.Redis) float64 {
	return float64(redis.InfoInt("used_memory") - redis.InfoInt("mem_clients_normal") - redis.InfoInt("mem_aof_buffer"))
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func measureMillis(run func()) float64 {
	started := time.Now()
	run()
	return time.Since(started).Seconds() * 1000
}

func measureRate(count int, run func()) float64 { return float64(count) * 1000 / measureMillis(run) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// report reports value instead of ns/op, which is meaningless for these single-iteration benchmarks.
func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit)
}
