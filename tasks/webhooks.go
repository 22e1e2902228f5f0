package tasks

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/webhook"
)

// webhookDelays add up to less than state.ReadableFor, even if each is raised to maxRetryAfter.
var webhookDelays = []time.Duration{
	5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour, 6 * time.Hour, 6 * time.Hour,
}

const maxRetryAfter = 20 * time.Minute

func webhookDelay(retryCount int, err error) time.Duration {
	delay := webhookDelays[min(retryCount, len(webhookDelays)-1)]
	if rejection, ok := errors.AsType[*webhook.StatusError](err); ok {
		delay = max(delay, min(rejection.RetryAfter, maxRetryAfter)+time.Second) // Asynq rounds down to whole seconds.
	}
	return delay + rand.N(delay/10) //nolint:gosec // It is jitter.
}

// errGone ends a delivery with no more attempts.
var errGone = errors.New("the receiver has responded with 410 Gone")

// webhookSender handles the tasks of webhooks.
type webhookSender struct {
	*Worker

	receivers sync.Map // From receiverKey to *receiver, so that they outlast a reload.
}

type receiverKey struct{ client, url string }

// ProcessTask implements asynq.Handler. The outbox entry stays until the webhook is delivered or its retries are exhausted.
func (s *webhookSender) ProcessTask(ctx context.Context, task *asynq.Task) error {
	content, err := parsePayload(task)
	if err != nil {
		return err
	}
	pending := state.Webhook(content)
	err = s.deliver(ctx, pending, parseEnqueuedAt(task.Headers()))
	if err != nil {
		retryCount, _ := asynq.GetRetryCount(ctx)
		if !errors.Is(err, errGone) && (retryCount < len(webhookDelays) || ctx.Err() != nil) {
			return err
		}
		s.recordDropped(ctx, pending, err)
	}
	return s.Store.AcknowledgeWebhook(context.WithoutCancel(ctx), pending)
}

func (s *webhookSender) recordDropped(ctx context.Context, pending state.Webhook, cause error) {
	s.metrics.webhooks.WithLabelValues(pending.Client, "given_up").Inc()
	s.Log.Error("gave up on a webhook", "verification", pending.ID, "client", pending.Client, "error", cause)
	group := ledger.FailureGroup{Cause: ledger.WebhookGivenUp, Client: pending.Client}
	_ = s.Ledger.CountFailure(ctx, s.Calendar.DayOf(s.Conn.Now()), group) // The log has it too.
}

func (s *webhookSender) deliver(ctx context.Context, pending state.Webhook, enqueuedAt state.Timestamp) error {
	endpoint := s.Settings().Webhooks[pending.Client]
	if endpoint == nil {
		return errors.New("this worker's config has no webhook for the client")
	}
	stored, _ := s.receivers.LoadOrStore(receiverKey{client: pending.Client, url: endpoint.URL()}, &receiver{now: s.monotonicNow})
	target := stored.(*receiver)
	if err := target.awaitTurn(ctx, enqueuedAt); err != nil {
		return err
	}
	found, err := s.Store.Get(ctx, pending.Client, pending.ID)
	if err != nil {
		return err
	}
	if found[0].Status == "" || found[0].IsOpen() {
		return nil // It has been erased or has expired, or the task was made by hand.
	}

	newEvent := webhook.NewFinishedEvent
	if pending.Invalidated {
		newEvent = webhook.NewInvalidatedEvent
	}
	err = endpoint.Deliver(ctx, newEvent(apitypes.ToAPIVerification(found[0], "")))
	result := "delivered"
	if err != nil {
		result = "failed"
	}
	s.metrics.webhooks.WithLabelValues(pending.Client, result).Inc()
	return target.recordResponse(err)
}

func (s *webhookSender) monotonicNow() state.Timestamp {
	return state.TimestampOf(s.Conn.MonotonicNow())
}

// receiver records the Retry-After and 410 responses that one endpoint has sent to this process.
type receiver struct {
	now         func() state.Timestamp
	goneAt      atomic.Int64 // Webhooks that were enqueued before this are dropped. A later request is tried again.
	pausedUntil atomic.Int64
}

// awaitTurn waits out a Retry-After, which blocks only this client's queue. It returns errGone if the webhook must be dropped.
func (r *receiver) awaitTurn(ctx context.Context, enqueuedAt state.Timestamp) error {
	if enqueuedAt < state.Timestamp(r.goneAt.Load()) {
		return errGone
	}
	for {
		pause := state.Timestamp(r.pausedUntil.Load()).Sub(r.now())
		if pause <= 0 {
			return nil
		}
		if !syncutil.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// recordResponse takes the error of a delivery, and returns the error for its task.
func (r *receiver) recordResponse(err error) error {
	rejection, rejected := errors.AsType[*webhook.StatusError](err)
	switch {
	case rejected && rejection.Status == http.StatusGone:
		r.goneAt.Store(int64(r.now()))
		return errGone
	case rejected && rejection.RetryAfter > 0:
		r.pausedUntil.Store(int64(r.now().Add(min(rejection.RetryAfter, maxRetryAfter))))
	}
	return err
}
