package alerting

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/breaker"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/monitor"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestListVendorConditions(t *testing.T) {
	t.Parallel()
	now := newInstant(0).wall
	newCalls := func(kind outcome.Kind, code string, age time.Duration, jobs ...int) (calls []ledger.Call) {
		for _, job := range jobs {
			at := now.Add(-age)
			calls = append(calls, ledger.Call{Vendor: "main", Verification: fmt.Sprint(job), Kind: kind, Code: code, StartedAt: at, FinishedAt: at})
		}
		return calls
	}
	newFailures := func(jobs ...int) []ledger.Call { return newCalls(outcome.Unavailable, "503", time.Second, jobs...) }
	response := newCalls("match", "", time.Second, 9)
	newOpenBreaker := func(nextProbeIn time.Duration) breaker.State {
		return breaker.State{Open: breaker.Down, FirstProbe: breaker.Probe{NextAt: now.Add(nextProbeIn)}}
	}
	for name, test := range map[string]struct {
		main, backup     breaker.State
		recent, inFlight []ledger.Call
		isMainSlow       bool
		expectedDown     []string
	}{
		"an open breaker needs no call in the sample": {main: newOpenBreaker(-time.Hour), expectedDown: []string{"main"}},
		"a probe has succeeded":                       {main: breaker.State{Open: breaker.Down, Successes: 1}},
		"a backup that is being probed":               {backup: newOpenBreaker(time.Second), expectedDown: []string{"backup"}},
		"a backup that nothing needs":                 {backup: newOpenBreaker(-time.Minute)},
		"an idle backup behind a down vendor": {
			main: newOpenBreaker(-time.Hour), backup: newOpenBreaker(-time.Hour), expectedDown: []string{"main", "backup"},
		},
		"the retries of one identity": {main: breaker.State{Failures: 4}, recent: newFailures(1, 1, 1, 1)},
		"the retries of old failures": {main: breaker.State{Failures: 0.5}, recent: newFailures(1, 2, 3)},
		"three first attempts":        {main: breaker.State{Failures: 2.7}, recent: newFailures(1, 2, 3), expectedDown: []string{"main"}},
		"a response after failures":   {main: breaker.State{Failures: 3}, recent: append(newFailures(1, 2, 3), response...)},
		"one identity cannot connect": {recent: newCalls(outcome.Unavailable, "not sent: timeout", 0, 1, 1), expectedDown: []string{"main"}},
		"three calls hang":            {inFlight: newCalls("", "", hangThreshold, 1, 2, 3), expectedDown: []string{"main"}},
		"one call hangs":              {inFlight: append(newCalls("", "", time.Minute, 1), newCalls("", "", time.Second, 2, 3)...)},
		"the probe of a slow vendor":  {isMainSlow: true, inFlight: newCalls("", "", time.Minute, 1)},
		"the probe of a slow vendor whose calls time out": {
			main: breaker.State{Failures: 2}, isMainSlow: true, inFlight: newCalls("", "", time.Minute, 1), expectedDown: []string{"main"},
		},
		"other calls get responses": {inFlight: newCalls("", "", time.Minute, 1, 2, 3), recent: response},
	} {
		o := observation{config: &config.Config{}, now: now, monotonicNow: now, recentCalls: test.recent, callsInFlight: test.inFlight}
		o.offers = []offer{{breaker: test.main}, {breaker: test.backup}}
		o.offers[0].Vendor = "main"
		o.offers[0].Slow = test.isMainSlow
		o.offers[1].Vendor = "backup"
		var down []string
		for _, condition := range o.listVendorConditions() {
			require.Equal(t, VendorDown, condition.Name, name)
			down = append(down, condition.Subject)
		}
		require.Equal(t, test.expectedDown, down, name)
	}
}

func TestVerdictShares_ChanceRaisesNoAlarmAndAShiftDoes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	now := newInstant(0).wall
	for _, batchSize := range []int{1, 20, 60, 400} {
		for _, usualShare := range []float64{0.02, 0.2, 0.35} {
			var shares verdictShares
			// recordUntil returns how many verdicts it took until the state was as expected, or maxCount.
			recordUntil := func(expectShifted bool, mismatchShare float64, maxCount int) (count int) {
				for ; count < maxCount && shares.ShiftedAt.IsZero() == expectShifted; count += batchSize {
					added := sample{}
					for range batchSize {
						if random.Float64() < mismatchShare {
							added[outcome.Mismatch]++
						} else {
							added[outcome.Match]++
						}
					}
					shares.record(added, now)
				}
				return count
			}
			require.GreaterOrEqual(t, recordUntil(true, usualShare, 20_000), 20_000, "a false alarm at %v", usualShare)
			require.LessOrEqual(t, recordUntil(true, 1, 1000), max(60, batchSize))
			require.GreaterOrEqual(t, recordUntil(false, 1, 10_000), 10_000, "wrong verdicts do not become the usual ones")
			require.LessOrEqual(t, recordUntil(false, usualShare, 1000), 400)
		}
	}
}

func TestVerdictState_FollowsTheCountersAcrossDaysAndAcceptsALastingChange(t *testing.T) {
	t.Parallel()
	now := newInstant(0).wall
	o := observation{config: &config.Config{Offers: make([]config.Offer, 1)}}
	offerID := formatOfferID(o.config.Offers[0])
	o.verdicts.record("2027-01-30", map[string]sample{offerID: {outcome.Match: 900, outcome.Mismatch: 100}}, now)
	o.verdicts.record("2027-01-31", map[string]sample{offerID: {outcome.NoRecord: 20}}, now)
	o.verdicts.record("2027-01-31", map[string]sample{offerID: {outcome.NoRecord: 20}}, now)
	require.Empty(t, o.listVerdictConditions(), "the same counters add nothing, and 20 verdicts are too few")

	counters := map[string]sample{offerID: {outcome.NoRecord: 50}}
	o.verdicts.record("2027-01-31", counters, now)
	require.Equal(t, ShareChange{Verdict: outcome.NoRecord, UsualPercent: 0, RecentPercent: 100}, o.listVerdictConditions()[0].Shift)
	o.verdicts.record("2027-01-31", counters, now.Add(maxShiftDuration))
	require.Empty(t, o.listVerdictConditions())
}

func TestIsBackup_FollowsRoutingAndCarriers(t *testing.T) {
	t.Parallel()
	o := observation{config: &config.Config{}, offers: make([]offer, 2)}
	o.offers[0].Price = 30
	o.offers[1].Price = 20
	isDown := []bool{false, true}
	require.True(t, o.isBackup(1, isDown))
	o.config.Routing = limiter.Cheapest
	require.False(t, o.isBackup(1, isDown))
	o.config.Routing = limiter.Ordered
	o.offers[0].Carriers = []carrier.Carrier{carrier.Mobile}
	require.False(t, o.isBackup(1, isDown))
}

func TestListClientConditions_UsesThePricesOfTheVendorsThatTheClientCanCall(t *testing.T) {
	t.Parallel()
	caps := budget.Budget{Daily: new(money.Amount(25))}
	o := observation{offers: make([]offer, 2)}
	o.Clients = map[string]monitor.Client{"unrestricted": {Budget: caps}, "restricted": {Budget: caps, AllowedVendors: []string{"main"}}}
	o.offers[0].VendorLimits = limiter.VendorLimits{Vendor: "main", Price: 20}
	o.offers[0].CarrierPrices = map[carrier.Carrier]money.Amount{carrier.Mobile: 30}
	o.offers[1].VendorLimits = limiter.VendorLimits{Vendor: "cheap", Price: 20}
	conditions := o.listClientConditions()
	require.Len(t, conditions, 1)
	require.Equal(t, Key{Name: ClientBudgetSpent, Subject: "restricted"}, conditions[0].Key)
	o.offers[1].Denied = limiter.Down
	require.Len(t, o.listClientConditions(), 2)
}
