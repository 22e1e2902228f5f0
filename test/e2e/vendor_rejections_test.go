package e2e

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const budgetUsedSeries = `verifyonce_budget_used_ratio{period="daily",vendor=%q}`

func TestIsolation_AVendorThatAllowsLessThanOurLimitCostsNothing(t *testing.T) {
	t.Parallel()
	vendor := systemtest.StartVendor(t)
	identities := systemtest.NewRequests(0, selectSize(60, 100))
	vendor.Set(simulator.Settings{Limit: 10})
	s := systemtest.Start(t, systemtest.Setup{Vendors: []string{loadExampleVendor(t, "tencent", vendor)}}, 1, 2)
	api := s.APIs[0]
	results := api.SubmitAll(identities)
	allowedRateSeries := `verifyonce_rate_allowed_ratio{vendor="tencent"}`
	redistest.WaitUntil(t, "the allowed rate has decreased", func() bool {
		ratio := api.ReadMetric(allowedRateSeries)
		return ratio > 0 && ratio < 0.8
	})
	api.RequireVerdicts(identities, results)

	calls := vendor.Calls()
	t.Logf("%d identities in %s, with %d calls rejected", len(identities), calls[len(calls)-1].At.Sub(calls[0].At), len(calls)-len(identities))
	require.Len(t, vendor.BilledCalls(), len(identities))
	require.Zero(t, countBilling(s, "in_doubt"))
	redistest.WaitUntil(t, "only bills use the budget", func() bool {
		return math.Round(1000*api.ReadMetric(fmt.Sprintf(budgetUsedSeries, "tencent"))) == float64(len(identities))
	})
	redistest.WaitUntil(t, "the rate recovers", func() bool { return api.ReadMetric(allowedRateSeries) == 1 })
}

func TestBudget_IsNotUsedByNoRecordsOrAWrongKey(t *testing.T) {
	t.Parallel()
	vendor := systemtest.StartVendor(t)
	entry := strings.Replace(loadExampleVendor(t, "alibaba", vendor), `"300.00"`, `"3.00"`, 1)
	s := systemtest.Start(t, systemtest.Setup{Vendors: []string{entry}, ExtraConfig: "results: {failed: 2s}"}, 1, 2)
	api := s.APIs[0]
	for _, subject := range newRequestsWith(simulator.NoRecord, 0, 10) {
		require.Equal(t, client.NoRecord, verifyConcurrently(t, s, subject, 1)[0].Verdict)
	}

	vendor.Set(simulator.Settings{Fault: simulator.BadKey})
	identities := systemtest.NewRequests(0, 4)
	bulk, err := api.SubmitBatch(t.Context(), identities[2:])
	require.NoError(t, err)
	singles := api.SubmitAll(identities[:3])
	api.AwaitAll(singles)
	requireFailed(t, "vendor_account", singles...)
	redistest.WaitUntil(t, "no budget is used", func() bool { return api.ReadMetric(fmt.Sprintf(budgetUsedSeries, "alibaba")) == 0 })

	vendor.Set(simulator.Settings{})
	for i, failed := range singles {
		require.Equal(t, failed.FinishedAt.Add(2*time.Second), failed.Error.RetryAt)
		syncutil.Sleep(t.Context(), time.Until(failed.Error.RetryAt))
		api.VerifyAll(identities[i])
	}
	api.RequireVerdicts(identities[2:], bulk)
	require.Len(t, vendor.BilledCalls(), len(identities))
	require.Zero(t, countBilling(s, "in_doubt"))
}

func TestBreaker_OpensForAVendorThatFailsEveryOtherCall(t *testing.T) {
	t.Parallel()
	s, first, _ := startTwoVendors(t, systemtest.Unlimited, "")
	first.Set(simulator.Settings{Script: slices.Repeat([]simulator.Scenario{simulator.Match, simulator.Disconnect}, 100)})
	for _, subject := range newRequestsWith(simulator.Match, 0, 60) {
		s.APIs[0].VerifyAll(subject)
	}
	t.Log(len(first.Calls()), "of 60 identities went to the failing vendor")
	require.Less(t, len(first.Calls()), 24)
	require.EqualValues(t, 1, s.APIs[0].ReadMetric(`verifyonce_breaker_open{vendor="first"}`))
}
