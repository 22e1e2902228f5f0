package console

import (
	"github.com/verifyonce/verifyonce/dedupe/state"
)

// resultView is the data of the template "current result".
type resultView struct {
	state.Verification

	IsOutdated  bool
	IsReplaced  bool
	Replacement *state.Verification // Nil unless the principal may see it.
}

// newResultView reads whether a verification is still what a new request would receive.
func (req *request) newResultView(verification state.Verification) (resultView, error) {
	reuse, err := req.console.Store.InspectReuse(req.ctx(), verification.ID)
	view := resultView{Verification: verification, IsReplaced: reuse.Replacement != nil}
	isNew := req.Now.Sub(verification.FinishedAt) < minRecheckAge // A TTL can be too short for a user to read the verdict.
	view.IsOutdated = view.IsReplaced || (reuse.IsOutdated && !isNew)
	if view.IsReplaced && (req.IsAdmin() || reuse.Replacement.Record.FindRequester(req.Client) != nil) {
		view.Replacement = new(reuse.Replacement.Verification())
	}
	return view, err
}

// RetryAdvice says when a new request can succeed after a failure. RetryAt is only when the stored failure expires,
// so it is not shown if the cause lasts longer.
func (req *request) RetryAdvice(failed state.Verification) string {
	switch {
	case failed.Failure == state.BudgetExhausted:
		return req.Lang.T(
			"Try again after an admin has raised the budget, or after it renews: a daily one at midnight, a monthly one on the 1st.")
	case failed.Failure == state.VendorAccount:
		return req.Lang.T("Try again after an admin has fixed the vendor account.")
	case failed.Failure.Retryable():
		return req.Lang.T("Try again from %s.", req.FormatTime(failed.RetryAt))
	}
	return req.Lang.T("Trying again will not help.")
}
