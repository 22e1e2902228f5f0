package bench

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// BenchmarkWideLongPolledLookups sends lookups of 1,000 open verifications all at once, and measures the next 40 s.
// It reports Redis's CPU separately for the last 10 s, when every lookup is either waiting or has its response.
func BenchmarkWideLongPolledLookups(b *testing.B) {
	const (
		arrivalSeconds = 30
		waitingSeconds = 10
		abortMegabytes = 2500
	)
	runAtSizes(b, []int{300, 3000}, func(b *testing.B, lookupCount int) {
		s := startSystem(b, systemtest.Setup{}, 1, 0)
		api := s.APIs[0]
		open, err := api.SubmitBatch(b.Context(), systemtest.NewRequests(0, client.MaxBatch))
		require.NoError(b, err)
		var ids []string
		for _, verification := range open {
			ids = append(ids, verification.ID)
		}
		body := toJSON(map[string][]string{"ids": ids})
		getPeakMegabytes := func() float64 { return sumProcFields(b, api.PID(), "status", `VmHWM:\s+(\d+)`) / 1024 }
		measureRedisCPU := func(seconds int) (percent float64) {
			before := readCPUTicks(b, s.Redis.PID())
			for range seconds * 10 {
				syncutil.Sleep(b.Context(), 100*time.Millisecond)
				require.Less(b, getPeakMegabytes(), float64(abortMegabytes), "the API's memory in MB")
			}
			return (readCPUTicks(b, s.Redis.PID()) - before) / float64(seconds)
		}

		ctx, cancel := context.WithCancel(b.Context())
		var (
			lookups                      sync.WaitGroup
			servedCount, overloadedCount atomic.Int32
		)
		defer lookups.Wait()
		defer cancel()
		for range lookupCount {
			lookups.Go(func() {
				switch sendLongPolledLookup(ctx, api, body) {
				case http.StatusOK:
					servedCount.Add(1)
				case http.StatusServiceUnavailable:
					overloadedCount.Add(1)
				}
			})
		}
		report(b, measureRedisCPU(arrivalSeconds), "arriving-redis-%-of-core")
		report(b, measureRedisCPU(waitingSeconds), "waiting-redis-%-of-core")
		report(b, getPeakMegabytes(), "api-peak-MB")
		report(b, api.ReadMetric("verifyonce_held_polls"), "waiting")
		report(b, float64(servedCount.Load()), "served-at-once")
		report(b, float64(overloadedCount.Load()), "overloaded")
	})
}

// sendLongPolledLookup returns the status, or 0 if there is no response.
func sendLongPolledLookup(ctx context.Context, api *systemtest.API, body string) int {
	request, _ := http.NewRequestWithContext(ctx, "POST", api.URL+"/v1/verifications/lookup", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+systemtest.OrdersKey)
	request.Header.Set("Prefer", "wait=60")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}
