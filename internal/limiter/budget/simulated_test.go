package budget_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter/budget"
)

func TestReserve_SimulatedSpendingCountsOnlyUnderItsVendorSet(t *testing.T) {
	f := newFixture(t, budget.Budget{Daily: new(5 * price)})
	f.VendorSet = "staging"
	unmarked := f.reserveAndConfirm(today, interactive, 2)
	simulated := f.reserveAndConfirm(today, budget.Charge{Price: price, Simulated: true}, 9)
	require.Len(t, simulated, 3)
	require.NoError(t, simulated[0].Refund(t.Context()))
	for range 2 {
		require.NoError(t, unmarked[0].MarkSimulated(t.Context()))
		require.NoError(t, simulated[1].MarkSimulated(t.Context()))
	}
	f.requireSpent(4 * price)

	f.VendorSet = "production"
	f.requireSpent(price)
	require.Len(t, f.reserveAndConfirm(today, interactive, 9), 4)
}
