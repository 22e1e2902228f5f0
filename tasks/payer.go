package tasks

import (
	"context"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/guess"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

var denialsByEligibility = map[limiter.Eligibility]state.Denial{
	limiter.Eligible:       state.NotDenied,
	limiter.OverBudget:     state.BudgetSpent,
	limiter.OverGuessLimit: state.TooManyGuesses,
}

// cancelRemovedClients withdraws the requests of every client that has been removed from the config.
func (a *attempt) cancelRemovedClients(ctx context.Context) error {
	for _, requester := range a.lock.State().ActiveRequesters(a.now()) {
		client, err := a.settings.FindClient(ctx, requester.Client)
		if err == nil && client.Removed {
			err = a.lock.CancelFor(ctx, requester.Client)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// selectPayer applies state.SelectPayer to the clients' limiters. It also returns the payer's limiter, unless the call is prepaid.
func (a *attempt) selectPayer(ctx context.Context, quote state.Quote) (_ state.PayerDecision, payer *limiter.Client, _ error) {
	requesters := a.lock.State().ActiveRequesters(a.now())
	isAllowed := func(requester state.Payer) bool { return a.settings.allows(requester, quote.Vendor) }
	if len(requesters) > 0 && !slices.ContainsFunc(requesters, isAllowed) { // This covers a prepaid call, which has no candidates.
		return state.PayerDecision{Denial: state.VendorNotAllowed, Denied: requesters}, nil, nil
	}
	decision, err := a.lock.State().SelectPayer(quote, a.now(), func(candidate state.Payer) (state.Denial, error) {
		if !isAllowed(candidate) {
			return state.VendorNotAllowed, nil
		}
		client, err := a.settings.FindClient(ctx, candidate.Client)
		if client.Limiter == nil {
			return state.ClientUnknown, err
		}
		charge := budget.Charge{Price: quote.Price, Bulk: candidate.Priority == state.Bulk}
		eligibility, err := client.Limiter.Authorize(ctx, charge, a.guess())
		if eligibility == limiter.Eligible {
			payer = client.Limiter
		}
		return denialsByEligibility[eligibility], err
	})
	if payer != nil {
		if a.guessClient != nil && a.guessClient.Limits.Name != payer.Limits.Name {
			a.releaseGuess(ctx)
		}
		a.guessClient = payer
	}
	return decision, payer, err
}

func (a *attempt) guess() guess.Guess {
	return guess.New(a.Store.Keyring().Current(), a.lock.Identity, string(a.lock.JobID))
}

// countsAsGuess reports whether a call told its payer something about the identity, or may have cost money.
func countsAsGuess(call state.Call) bool {
	_, isVerdict := call.Kind.Verdict()
	return isVerdict || call.Billing != outcome.Free
}

// releaseGuess stops counting this attempt's guess, unless an earlier call of the job counts for the same client.
func (a *attempt) releaseGuess(ctx context.Context) {
	client := a.guessClient
	a.guessClient = nil
	if client == nil {
		return
	}
	if !slices.ContainsFunc(a.lock.Calls, func(call state.Call) bool { return call.Client == client.Limits.Name && countsAsGuess(call) }) {
		_ = client.ReleaseGuess(ctx, a.guess()) // If this fails, the limit is reached early rather than late.
	}
}
