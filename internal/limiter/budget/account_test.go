package budget_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/test/redistest"
)

const (
	today calendar.Day = "2027-01-15"
	price money.Amount = 3
)

var (
	interactive = budget.Charge{Price: price}
	bulk        = budget.Charge{Price: price, Bulk: true}
)

type fixture struct {
	budget.Account

	t     *testing.T
	proxy *redistest.Proxy
}

func newFixture(t *testing.T, caps budget.Budget) fixture {
	t.Helper()
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.StartRedis(t).Address, 0)
	conn := redistest.Dial(t, proxy.Address)
	return fixture{Account: budget.Account{Conn: conn, Keyspace: conn.Keyspace("{test}:"), Budget: caps}, t: t, proxy: proxy}
}

func (f fixture) reserveAndConfirm(day calendar.Day, charge budget.Charge, count int) []budget.Reservation {
	f.t.Helper()
	reservations, err := f.Reserve(f.t.Context(), day, charge, count)
	require.NoError(f.t, err)
	for index := range reservations {
		require.NoError(f.t, reservations[index].Confirm())
	}
	return reservations
}

func (f fixture) readSpending() (spending budget.Spending) {
	f.t.Helper()
	require.NoError(f.t, f.Conn.Query(f.t.Context(), f.ReadSpending(f.t.Context(), today, &spending)))
	return spending
}

func (f fixture) requireSpent(expected money.Amount) {
	f.t.Helper()
	require.Equal(f.t, budget.Spending{SpentToday: expected, SpentThisMonth: expected}, f.readSpending())
}

// interceptScripts applies fate to the next count scripts, and returns the number of scripts that are sent from now on.
// Those scripts must be loaded already, or it would apply to a command that Redis rejects.
func (f fixture) interceptScripts(fate redistest.ProxyAction, count int32) (sentCount *atomic.Int32) {
	sentCount = new(atomic.Int32)
	f.proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if bytes.Contains(sent, []byte("evalsha")) && sentCount.Add(1) <= count {
			return fate
		}
		return redistest.Pass
	})
	return sentCount
}

func TestReserve_OnlyInteractiveChargesUseTheReserve(t *testing.T) {
	t.Parallel()
	for name, caps := range map[string]budget.Budget{
		"daily":   {Daily: new(money.Amount(100)), Reserve: 30},
		"monthly": {Monthly: new(money.Amount(100)), Reserve: 30},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, caps)
			for _, step := range []struct {
				charge        budget.Charge
				expectedCount int
			}{{bulk, 23}, {bulk, 0}, {interactive, 10}, {interactive, 0}, {bulk, 0}} {
				require.Equal(t, step.expectedCount, caps.Affordable(f.readSpending(), step.charge))
				require.Len(t, f.reserveAndConfirm(today, step.charge, 50), step.expectedCount)
			}
			f.requireSpent(99)
		})
	}
}

func TestReserve_EachCapRenewsWithItsPeriod(t *testing.T) {
	f := newFixture(t, budget.Budget{Daily: new(4 * price), Monthly: new(6 * price)})
	require.Len(t, f.reserveAndConfirm(today, interactive, 9), 4)
	require.Len(t, f.reserveAndConfirm(today.Add(1), interactive, 9), 2)
	require.Empty(t, f.reserveAndConfirm(today.Add(2), interactive, 9))
	require.Len(t, f.reserveAndConfirm(today.Add(31), interactive, 9), 4)
}

func TestReserve_ResentCommandCountsOnce(t *testing.T) {
	f := newFixture(t, budget.Budget{Daily: new(9 * price)})
	f.reserveAndConfirm(today, interactive, 1)
	sentCount := f.interceptScripts(redistest.LoseReply, 1)
	require.Len(t, f.reserveAndConfirm(today, interactive, 3), 3)
	require.EqualValues(t, 2, sentCount.Load())
	f.requireSpent(4 * price)
}

func TestRefund_ResentCommandCountsOnce(t *testing.T) {
	t.Parallel()
	for name, caps := range map[string]budget.Budget{"capped": {Daily: new(9 * price)}, "uncapped": {}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, caps)
			reservations := f.reserveAndConfirm(today, interactive, 5)
			require.NoError(t, reservations[0].Refund(t.Context()))

			sentCount := f.interceptScripts(redistest.LoseReply, 3)
			require.NoError(t, reservations[1].Refund(t.Context()))
			require.EqualValues(t, 4, sentCount.Load())
			require.NoError(t, reservations[1].Refund(t.Context()))
			f.requireSpent(3 * price)
		})
	}
}

func TestRefund_AfterAnErrorReturnsOnlyWhatWasReserved(t *testing.T) {
	f := newFixture(t, budget.Budget{Daily: new(3 * price)})
	f.reserveAndConfirm(today, interactive, 1)
	f.interceptScripts(redistest.LoseReply, 2)
	reservations, err := f.Reserve(t.Context(), today, interactive, 5)
	require.Error(t, err)
	f.requireSpent(3 * price)

	for _, reservation := range reservations {
		require.NoError(t, reservation.Refund(t.Context()))
	}
	f.requireSpent(price)
}

func TestRaise_NeverLowersTheSpending(t *testing.T) {
	f := newFixture(t, budget.Budget{})
	f.reserveAndConfirm(today, interactive, 2)
	require.NoError(t, f.Raise(t.Context(), today, budget.Spending{SpentToday: price, SpentThisMonth: 5 * price}))
	require.Equal(t, budget.Spending{SpentToday: 2 * price, SpentThisMonth: 5 * price}, f.readSpending())
}

func TestRefund_SkipsAReservationFromBeforeARecovery(t *testing.T) {
	f := newFixture(t, budget.Budget{Daily: new(10 * price)})
	lost := f.reserveAndConfirm(today, interactive, 1)
	require.NoError(t, f.Conn.FlushAll(t.Context()).Err())
	require.ErrorIs(t, f.Conn.CheckHealth(t.Context()).Err, redisdb.ErrDataLost)
	require.NoError(t, redistest.Dial(t, f.proxy.Address).Recover(t.Context(), func(context.Context) error { return nil }))
	require.NoError(t, f.Conn.CheckHealth(t.Context()).Err)

	f.reserveAndConfirm(today, interactive, 1)
	require.NoError(t, lost[0].Refund(t.Context()))
	f.requireSpent(price)
}
