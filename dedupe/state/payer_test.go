package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestSelectPayer_SkipsInactiveRequesters(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("cancelled")
	f.admitRequest(state.Request{Client: "overdue", Priority: state.Bulk, Deadline: time.Second})
	f.admitBulk("first")
	f.admitBulk("second")
	f.cancelRequests("cancelled", "")
	f.advanceClock(time.Second)

	assert.Equal(t, state.Payer{Client: "first", Priority: state.Bulk}, f.selectPayer(plainQuote, allowAll).Payer)
}

func TestSelectPayer_PromotionDoesNotUnlockReserveOfBulkRequester(t *testing.T) {
	f := newFixture(t)
	onlyReserveLeftForB := func(payer state.Payer) state.Denial {
		if payer.Client == "b" && payer.Priority == state.Bulk {
			return state.BudgetSpent
		}
		return state.NotDenied
	}
	f.admitBulk("b")
	assert.Equal(t, state.BudgetSpent, f.selectPayer(plainQuote, onlyReserveLeftForB).Denial)

	f.admitInteractive("a")
	assert.Equal(t, state.Payer{Client: "a", Priority: state.Interactive}, f.selectPayer(plainQuote, onlyReserveLeftForB).Payer)
}

func TestSelectPayer_ReportsHighestDenial(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, state.NoRequesters, f.selectPayer(plainQuote, allowAll).Denial)

	f.admitBulk("a")
	f.admitBulk("b")
	denials := map[string]state.Denial{"a": state.BudgetSpent, "b": state.TooManyGuesses}
	decision := f.selectPayer(plainQuote, func(payer state.Payer) state.Denial { return denials[payer.Client] })
	assert.Equal(t, state.BudgetSpent, decision.Denial)
	assert.Len(t, decision.Denied, 2)
}

func TestSelectPayer_ReturnsAuthorizationError(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	_, err := f.state.SelectPayer(plainQuote, f.now, func(state.Payer) (state.Denial, error) { return state.NotDenied, assert.AnError })
	assert.ErrorIs(t, err, assert.AnError)
}

func TestSelectPayer_RepeatAtIdempotentVendorIsPrepaidByFirstPayer(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	f.admitBulk("no-budget")
	f.commitOutcome(f.startCall("first", idempotentQuote), outcome.Unknown, outcome.InDoubt)
	f.cancelRequests("a", "")
	assert.Equal(t, state.Payer{Client: "a", Prepaid: true}, f.selectPayer(idempotentQuote, denyAll).Payer)

	f.commitMatch(f.startCall("repeat", idempotentQuote))
	assert.Equal(t, "a", f.effects.Calls[0].Client)
	assert.Equal(t, outcome.Billed, f.effects.Calls[0].Billing)
	assert.Equal(t, outcome.Free, f.effects.Corrections[0].After.Billing, "the two calls share one bill")
}

func TestSelectPayer_ReservationCoversOnlyTheSameCharge(t *testing.T) {
	for name, modify := range map[string]func(*state.Quote){
		"plain vendor":   func(quote *state.Quote) { quote.Idempotent = false },
		"another vendor": func(quote *state.Quote) { quote.Vendor = "backup" },
		"another day":    func(quote *state.Quote) { quote.Day = "2027-01-16" },
		"another price":  func(quote *state.Quote) { quote.Price++ },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.admitBulk("a")
			f.commitOutcome(f.startCall("first", idempotentQuote), outcome.Unknown, outcome.InDoubt)
			quote := idempotentQuote
			modify(&quote)
			assert.Equal(t, state.BudgetSpent, f.selectPayer(quote, denyAll).Denial)
		})
	}
}

func TestSavings_CountEveryRequestButThePayers(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	f.admitBulk("a")
	call := f.startCall("first", plainQuote)
	f.admitInteractive("b")
	f.admitInteractive("b")
	f.commitMatch(call)

	assert.Equal(t, []state.Saving{
		{Client: "a", Vendor: "main", Price: callPrice, RequestCount: 1},
		{Client: "b", Vendor: "main", Price: callPrice, RequestCount: 2},
	}, f.effects.Savings)
}

func TestSavings_NoneIfOpenerCancelsAndJoinerPays(t *testing.T) {
	f := newFixture(t)
	f.admitBulk("a")
	f.admitBulk("b")
	assert.Equal(t, []state.RequestCount{{Source: state.Joined, Client: "b"}}, f.effects.Requests)
	f.cancelRequests("a", "")
	f.commitMatch(f.startCall("first", plainQuote))

	assert.Equal(t, "b", f.effects.Calls[0].Client)
	assert.Empty(t, f.effects.Savings)
}
