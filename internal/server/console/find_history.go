package console

import (
	"context"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

const (
	maxRequestsShown = 20 // For each verification.
	historyTimeout   = 5 * time.Second
)

// addHistory gives each verification its recorded requests, and adds those that only the history database still has.
// If that is unavailable, the page says so and shows what Redis has.
func (p findPage) addHistory(found []foundVerification, query archive.Query) []foundVerification {
	if p.console.Archive == nil || !p.Searched {
		return found
	}
	ctx, cancel := context.WithTimeout(p.ctx(), historyTimeout)
	defer cancel()
	merged, err := p.mergeHistory(ctx, slices.Clone(found), query)
	if err != nil {
		p.console.Log.Warn("a search of the history database failed", "error", err)
		p.ErrorMessage = p.Lang.T("The history database is unavailable, so expired verifications and the list of requests are missing.")
		return found
	}
	return merged
}

func (p findPage) mergeHistory(ctx context.Context, found []foundVerification, query archive.Query) ([]foundVerification, error) {
	recorded, err := p.console.Archive.Search(ctx, query)
	if err != nil {
		return nil, err
	}
	var client string
	if !p.IsAdmin() {
		client = p.Client
	}
	for _, verification := range recorded.Verifications {
		requests, err := p.console.Archive.DB.ReadLatestRequests(ctx, verification.ID, client, maxRequestsShown+1)
		if err != nil {
			return nil, err
		}
		index := slices.IndexFunc(found, func(other foundVerification) bool { return string(other.ID) == verification.ID })
		if index < 0 && !p.IsAdmin() && requests == nil {
			continue
		}
		if index < 0 {
			index = len(found)
			found = append(found, newExpiredVerification(verification, requests))
		}
		if len(verification.Calls) >= len(found[index].Calls) { // Only the database has an invoice's corrections.
			found[index].Calls = verification.Calls
		}
		found[index].Requests = requests[:min(len(requests), maxRequestsShown)]
		found[index].HasMoreRequests = len(requests) > maxRequestsShown
	}
	return found, nil
}

// newExpiredVerification converts the database's row of a verification that Redis no longer has.
func newExpiredVerification(recorded history.Verification, requests []history.Action) foundVerification {
	verification := state.Verification{
		Result: state.Result{
			Verdict: recorded.Verdict,
			Detail:  recorded.Detail,
			Carrier: recorded.Carrier,
			Vendor:  recorded.Vendor,
			Failure: state.Failure(recorded.Failure),
		},
		ID:            state.ID(recorded.ID),
		Status:        state.Status(recorded.Status),
		CreatedAt:     recorded.CreatedAt,
		FinishedAt:    recorded.FinishedAt,
		InvalidatedAt: recorded.InvalidatedAt,
	}
	_ = verification.Check.UnmarshalText([]byte(recorded.Check))
	if recorded.IsSimulated {
		verification.SimulatedFor = "an earlier vendor set"
	}
	var requesters []state.Requester
	for _, request := range slices.Backward(requests) {
		if !slices.ContainsFunc(requesters, func(other state.Requester) bool { return other.Client == request.Client }) {
			requesters = append(requesters, state.Requester{Client: request.Client, Note: note.New(request.Reference, request.Purpose)})
		}
	}
	return foundVerification{
		History:   &dedupe.History{Verification: verification, Requesters: requesters, Calls: recorded.Calls, ImportID: recorded.ImportID},
		View:      resultView{Verification: verification, IsOutdated: recorded.Verdict != ""},
		IsExpired: true,
		ErasedAt:  recorded.ErasedAt,
	}
}
