package limiter_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/guess"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// newGuess returns one of many guesses for the same phone number.
func newGuess(index int) guess.Guess {
	keys := keyring.New(keyring.Secret{1}, keyring.Secret{}).Current()
	return guess.New(keys, identity.Identity{Phone: "phone", Name: fmt.Sprint("name ", index)}, "job-000001")
}

func authorizeGuess(t *testing.T, client *limiter.Client, charge budget.Charge, index int) limiter.Eligibility {
	t.Helper()
	eligibility, err := client.Authorize(t.Context(), charge, newGuess(index))
	require.NoError(t, err)
	return eligibility
}

func TestAuthorize_ChecksTheBudgetAtThePriorityOfTheCharge(t *testing.T) {
	f := newFixture(t)
	vendor := f.newVendor(limiter.VendorLimits{})
	client := f.newClient(limiter.ClientLimits{Budget: budget.Budget{Daily: new(2 * price), Reserve: price}})
	interactive := budget.Charge{Price: price}
	bulk := budget.Charge{Price: price, Bulk: true}

	for range 3 {
		require.Equal(t, limiter.Eligible, authorizeGuess(t, client, bulk, 0), "Authorize reserves no money")
	}
	vendor.requirePermit(limiter.Request{Payer: client})
	require.Equal(t, limiter.OverBudget, authorizeGuess(t, client, bulk, 0))
	require.Equal(t, limiter.Eligible, authorizeGuess(t, client, interactive, 0))
	vendor.requirePermit(limiter.Request{Payer: client})
	require.Equal(t, limiter.OverBudget, authorizeGuess(t, client, interactive, 0))
}

func TestAuthorize_CountsAGuessOnlyIfTheClientIsEligible(t *testing.T) {
	client := newFixture(t).newClient(limiter.ClientLimits{Budget: newDailyBudget(price), MaxGuesses: 1})
	affordable := budget.Charge{Price: price}
	unaffordable := budget.Charge{Price: price + 1}

	require.Equal(t, limiter.OverBudget, authorizeGuess(t, client, unaffordable, 0))
	require.Equal(t, limiter.Eligible, authorizeGuess(t, client, affordable, 1))
	require.Equal(t, limiter.OverGuessLimit, authorizeGuess(t, client, affordable, 2))
	require.Equal(t, limiter.OverGuessLimit, authorizeGuess(t, client, unaffordable, 2))
	require.NoError(t, client.ReleaseGuess(t.Context(), newGuess(1)))
	require.Equal(t, limiter.Eligible, authorizeGuess(t, client, affordable, 2))
}

func TestAuthorize_ConcurrentGuessesGetExactlyTheLimit(t *testing.T) {
	client := newFixture(t).newClient(limiter.ClientLimits{MaxGuesses: 7})
	var eligibleCount atomic.Int32
	require.NoError(t, syncutil.InParallel(t.Context(), 60, 60, func(ctx context.Context, index int) error {
		eligibility, err := client.Authorize(ctx, budget.Charge{Price: price}, newGuess(index))
		if eligibility == limiter.Eligible {
			eligibleCount.Add(1)
		}
		return err
	}))
	require.EqualValues(t, 7, eligibleCount.Load())
}

func TestTakeQuota_EachKindHasItsOwnCounter(t *testing.T) {
	client := newFixture(t).newClient(limiter.ClientLimits{Quota: &rate.Rate{Limit: 4, Window: time.Hour}})
	for _, kind := range []limiter.QuotaKind{limiter.Submissions, limiter.Previews} {
		granted, _, err := client.TakeQuota(t.Context(), kind, 5)
		require.NoError(t, err)
		require.Equal(t, 4, granted)
	}
}
