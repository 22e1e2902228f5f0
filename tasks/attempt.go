package tasks

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/latency"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

// attempt is a task's work under one lock, which includes at most one vendor call.
type attempt struct {
	*verifier

	settings    *Settings
	lock        *dedupe.Lock
	queue       string
	queueClient string          // The client whose turn the task takes at the vendor.
	guessClient *limiter.Client // The client against which this attempt has counted a guess.
}

// run makes the attempt. The context ends if the lock is lost, which stops it only until the call is sent.
func (a *attempt) run(ctx context.Context) (nextStep, error) {
	defer a.releaseGuess(ctx)

	// Select a payer, and get a permit from the first vendor that can be called.
	decision, err := a.awaitPermit(ctx, a.newRouter(ctx, a.lock.Calls))
	if err != nil {
		return endTask, err
	}
	if decision.grant == nil {
		_, err := a.commit(ctx, decision.attempt)
		return decision.next, err
	}
	grant := decision.grant
	defer grant.permit.ReleaseSlot()

	// Record the intent, so that a crash from here on leaves a call in doubt instead of a hidden bill.
	call, intent, err := a.lock.RecordIntent(ctx, grant.payer, grant.quote)
	maySend := err == nil && intent == state.IntentRecorded
	if maySend {
		maySend, err = grant.permit.Refresh(ctx)
	}
	if !maySend {
		return a.withdraw(ctx, grant, intent, err)
	}

	// Call the vendor. Nothing but its timeout stops this. A call in doubt may have met a dead connection, and so may its retry.
	if slices.ContainsFunc(a.lock.Calls, func(call state.Call) bool { return call.Billing == outcome.InDoubt }) {
		ctx = vendorclient.WithNewConnection(ctx)
	}
	measurement := a.startMeasurement(ctx, grant)
	response := a.settings.Vendors.call(ctx, grant.vendor, a.lock.Identity, call.IdempotencyKey())
	measurement.Stop()
	call = a.finishCall(call, grant.vendor, response)
	call.SimulatedFor = a.settings.Vendors.getSimulatedFor(grant.vendor)
	a.observeCall(ctx, call)

	// In one transaction: append to the ledger, store the result, release the lock and notify the waiters.
	calls := append(slices.Clip(a.lock.Calls), call)
	next := a.newRouter(ctx, calls).next(calls, a.lock.Priority())
	if outcome.Kind(next.result.Verdict) == response.Kind {
		next.result.Detail = response.Detail
		next.result.Carrier = response.Carrier
	}
	result := next.toAttempt()
	result.Call = &call
	result.Idempotent = grant.vendor.Idempotent
	receipt, err := a.commit(ctx, result)

	a.closePermit(ctx, grant, response, receipt)
	measurement.Report(ctx, response.Kind.IsFault())
	return next.nextStep(), err
}

// startMeasurement skips a retry, so that an identity that is always slow cannot divert other requests.
func (a *attempt) startMeasurement(ctx context.Context, grant *grant) *latency.Measurement {
	if a.hasCalled(grant.vendor) {
		return nil
	}
	return grant.vendor.Limiter.Latency.Start(ctx, grant.isLatencyProbe)
}

func (r route) toAttempt() state.Attempt {
	return state.Attempt{Result: r.result, Fallback: r.fallback, Backoff: r.backoff}
}

func (r route) nextStep() nextStep {
	if r.isFinal() {
		return endTask
	}
	return attemptAgain
}

func (a *attempt) commit(ctx context.Context, result state.Attempt) (state.AttemptReceipt, error) {
	if result.Call != nil && countsAsGuess(*result.Call) {
		a.guessClient = nil
	}
	a.releaseGuess(ctx) // Before a failure is visible, so that the client's next request finds the guess released.
	result.Result = a.settings.Vendors.markIfSimulated(ctx, a.lock.Identity.Check, result.Result)
	result.Fallback = a.settings.Vendors.markIfSimulated(ctx, a.lock.Identity.Check, result.Fallback)
	return a.lock.Commit(ctx, result)
}

// withdraw ends an attempt that has a permit but must not send its call.
func (a *attempt) withdraw(ctx context.Context, grant *grant, intent state.IntentDecision, cause error) (nextStep, error) {
	receipt, err := a.commit(ctx, state.Attempt{})
	a.closePermit(ctx, grant, outcome.Response{Billing: outcome.Free}, receipt)
	if intent == state.LockLost {
		return endTask, errors.Join(cause, err)
	}
	return attemptAgain, errors.Join(cause, err)
}

// closePermit refunds what the call has not cost, and tells the breaker and the adaptive rate how the call went.
func (a *attempt) closePermit(ctx context.Context, grant *grant, response outcome.Response, receipt state.AttemptReceipt) {
	err := grant.permit.Report(ctx, response)
	// Unless the vendor reports the carrier, the number may have been ported to a more expensive one.
	if reported := carrier.Parse(response.Carrier); response.Billing == outcome.Billed && reported != carrier.Unknown {
		err = errors.Join(err, grant.permit.Reduce(ctx, grant.vendor.Limits.PriceFor(reported)))
	}
	if response.Billing == outcome.Free && !receipt.ReservationInUse {
		err = errors.Join(err, grant.permit.Refund(ctx))
	} else if grant.vendor.Client.IsKnownSimulator() {
		err = errors.Join(err, grant.permit.MarkSimulated(ctx))
	}
	if err != nil {
		a.Log.Warn("the breaker or a budget has missed a call's outcome", "vendor", grant.vendor.Name, "error", err)
	}
}

// finishCall charges by the carrier that the vendor reports, or else by the expected one. A call in doubt keeps the maximum price.
func (a *attempt) finishCall(call state.Call, vendor *Vendor, response outcome.Response) state.Call {
	call.FinishedAt = a.now()
	call.Kind = response.Kind
	call.Billing = response.Billing
	call.Code = response.Code
	call.RequestID = response.RequestID
	call.Carrier = cmp.Or(string(carrier.Parse(response.Carrier)), call.Carrier)
	if response.Billing != outcome.InDoubt {
		call.Price = vendor.Limits.PriceFor(carrier.Parse(call.Carrier))
	}
	call.RetryAfter = limiter.RetryAfterOf(response)
	return call
}

func (w *Worker) now() state.Timestamp { return state.TimestampOf(w.Conn.Now()) }

// observeCall logs a call before it is stored, so that it is on record even if Redis never returns.
func (a *attempt) observeCall(ctx context.Context, call state.Call) {
	duration := call.FinishedAt.Sub(call.StartedAt)
	a.metrics.calls.WithLabelValues(call.Vendor, string(call.Kind), string(call.Billing)).Inc()
	a.metrics.callSeconds.WithLabelValues(call.Vendor).Observe(duration.Seconds())

	level := slog.LevelInfo
	if _, isVerdict := call.Kind.Verdict(); !isVerdict {
		level = slog.LevelWarn
	}
	a.Log.LogAttrs(ctx, level, "vendor call",
		slog.String("verification", string(call.JobID)),
		slog.String("vendor", call.Vendor),
		slog.String("check", a.lock.Identity.Check.String()),
		slog.String("outcome", string(call.Kind)),
		slog.String("billing", string(call.Billing)),
		slog.String("code", call.Code),
		slog.String("vendor_request_id", call.RequestID),
		slog.Int64("ms", duration.Milliseconds()))
}
