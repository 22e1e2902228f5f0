// Package e2e drives real api and worker processes on real Redis, and counts bills at the simulated vendor.
package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const (
	submitPath  = "/v1/verifications"
	lendingName = "<b>lending</b>"

	// slack is added to each documented time bound, because the tests share few cores under the race detector.
	slack = 5 * time.Second
)

var fullSize = flag.Bool("full", false, "run the tests at full size, and check the documented time bounds without slack")

// selectSize returns full under the flag -full, and usual otherwise.
func selectSize(usual, full int) int {
	if *fullSize {
		return full
	}
	return usual
}

// requireWithin requires that step takes less than the documented bound, plus any slack.
func requireWithin(t *testing.T, documented time.Duration, description string, step func()) {
	t.Helper()
	startedAt := time.Now()
	step()
	elapsed := time.Since(startedAt)
	t.Logf("%s: %s", description, elapsed.Round(time.Millisecond))
	require.Less(t, elapsed, addSlack(documented), description)
}

func addSlack(documented time.Duration) time.Duration {
	if *fullSize {
		return documented
	}
	return documented + slack
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func decode[T any](t *testing.T, reply systemtest.Reply) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(reply.Body), &value), reply.Body)
	return value
}

func newRequestWith(scenario simulator.Scenario, number int) client.Request {
	return apitypes.ToAPIRequest(simulator.NewIdentityWith(scenario, number))
}

func newRequestsWith(scenario simulator.Scenario, first, count int) (requests []client.Request) {
	for number := range count {
		requests = append(requests, newRequestWith(scenario, first+number))
	}
	return requests
}

func newTimeoutContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), redistest.Timeout)
	t.Cleanup(cancel)
	return ctx
}

// verifyEach sends all requests at once, spread over the APIs, and waits for the final results.
func verifyEach(t *testing.T, s *systemtest.System, requests []client.Request) (results, failed []client.Verification) {
	t.Helper()
	results = make([]client.Verification, len(requests))
	require.NoError(t, syncutil.InParallel(newTimeoutContext(t), len(requests), len(requests), func(ctx context.Context, i int) (err error) {
		results[i], err = s.APIs[i%len(s.APIs)].Verify(ctx, requests[i])
		if results[i].Status == client.Failed {
			return nil
		}
		return err
	}))
	return results, slices.DeleteFunc(slices.Clone(results), func(v client.Verification) bool { return v.Status != client.Failed })
}

// verifyConcurrently sends count differently formatted copies of request through all APIs, and waits for the final results.
func verifyConcurrently(t *testing.T, s *systemtest.System, request client.Request, count int) []client.Verification {
	t.Helper()
	requests := make([]client.Request, count)
	for index := range requests {
		requests[index] = systemtest.ReformatRequest(request, index/2)
	}
	results, _ := verifyEach(t, s, requests)
	return results
}

// postRequest submits request as "orders", without retries, and returns the HTTP response.
func postRequest(api *systemtest.API, request client.Request) systemtest.Reply {
	return api.Call(http.MethodPost, submitPath, toJSON(request))
}

// runDoctor returns the findings of `verifyonce doctor`, whatever its exit code.
func runDoctor(s *systemtest.System) string {
	findings, _, _ := s.RunCLI("", "doctor")
	return findings
}

func awaitEmptyBacklog(t *testing.T, api *systemtest.API, priority string) {
	t.Helper()
	series := fmt.Sprintf("verifyonce_backlog{priority=%q}", priority)
	redistest.WaitUntil(t, "no "+priority+" job is open", func() bool { return api.ReadMetric(series) == 0 })
}

func awaitQueue(t *testing.T, s *systemtest.System, description string, condition func(*asynq.QueueInfo) bool) {
	t.Helper()
	redistest.WaitUntil(t, description, func() bool {
		info, err := s.Service().Queues.Inspector().GetQueueInfo(systemtest.InteractiveQueue)
		return err == nil && condition(info)
	})
}

func countBilling(s *systemtest.System, billing outcome.Billing) (count int) {
	for _, call := range s.ReadLedger() {
		if call.Billing == billing {
			count++
		}
	}
	return count
}

func requireFailed(t *testing.T, code string, results ...client.Verification) {
	t.Helper()
	for _, result := range results {
		require.Equal(t, client.Failed, result.Status)
		require.Equal(t, code, result.Error.Code)
	}
}

func mapPhonesByID(requests []client.Request, results []client.Verification) map[string]string {
	phones := map[string]string{}
	for i, result := range results {
		phones[result.ID] = requests[i].Phone
	}
	return phones
}

// requireCLI runs a command that must succeed, and returns its output.
func requireCLI(t *testing.T, s *systemtest.System, args ...string) string {
	t.Helper()
	output, log, exitCode := s.RunCLI("", args...)
	require.Zero(t, exitCode, "%s%s", output, log)
	return output
}

func submitBatch(t *testing.T, api *systemtest.API, requests []client.Request) []client.Verification {
	t.Helper()
	results, err := api.SubmitBatch(newTimeoutContext(t), requests)
	require.NoError(t, err)
	return results
}

func verifyBatch(t *testing.T, api *systemtest.API, requests []client.Request) []client.Verification {
	t.Helper()
	results, err := api.VerifyBatch(newTimeoutContext(t), requests)
	require.NoError(t, err)
	return results
}

func verifyOne(t *testing.T, api *systemtest.API, request client.Request) client.Verification {
	t.Helper()
	results := api.SubmitAll([]client.Request{request})
	api.AwaitAll(results)
	return results[0]
}

func runConcurrently(count int, run func(index int)) {
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() { run(index) })
	}
	group.Wait()
}
