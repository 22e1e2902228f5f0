package budget_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

func TestAdjust_AddsEachChangeOnceAndKeepsTheMinimum(t *testing.T) {
	f := newFixture(t, budget.Budget{Daily: new(100 * price)})
	f.reserveAndConfirm(today, interactive, 10)
	adjust := func(adjustment budget.Adjustment, beforeReturning func()) {
		require.NoError(t, f.Adjust(t.Context(), today.Month(), false, func() (map[string]budget.Adjustment, error) {
			beforeReturning()
			return map[string]budget.Adjustment{string(today): adjustment, today.Month(): adjustment}, nil
		}))
	}
	requireSpent := func(expected money.Amount) {
		var spending budget.Spending
		require.NoError(t, f.Conn.Query(t.Context(), f.ReadSpending(t.Context(), today, &spending)))
		require.Equal(t, budget.Spending{SpentToday: expected, SpentThisMonth: expected}, spending)
	}

	raise := budget.Adjustment{Total: 2 * price}
	adjust(raise, sync.OnceFunc(func() { adjust(raise, func() {}) }))
	requireSpent(12 * price)

	adjust(budget.Adjustment{Total: -4 * price, MinSpent: 7 * price}, func() {})
	requireSpent(7 * price)
}
