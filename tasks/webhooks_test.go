package tasks

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/webhook"
)

func getLocalTimestamp() state.Timestamp { return state.TimestampOf(time.Now()) }

func TestWebhookDelay_RetriesEndWhileTheVerificationIsReadable(t *testing.T) {
	t.Parallel()
	var total time.Duration
	for retryCount := range webhookDelays {
		total += webhookDelay(retryCount, &webhook.StatusError{Status: http.StatusTooManyRequests, RetryAfter: 48 * time.Hour})
	}
	require.Less(t, total, state.ReadableFor)
	require.Greater(t, webhookDelay(0, &webhook.StatusError{RetryAfter: time.Minute}), time.Minute)
}

func TestDeliver_GoneDropsOnlyEarlierWebhooks(t *testing.T) {
	t.Parallel()
	httpServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a dropped webhook was sent") }))
	defer httpServer.Close()
	endpoint, err := webhook.NewEndpoint(httpServer.URL)
	require.NoError(t, err)
	settings := &Settings{Webhooks: map[string]*webhook.Endpoint{"orders": endpoint}}
	sender := &webhookSender{Worker: &Worker{Options: Options{Settings: func() *Settings { return settings }}}}
	target := &receiver{now: getLocalTimestamp}
	sender.receivers.Store(receiverKey{client: "orders", url: endpoint.URL()}, target)

	earlier := getLocalTimestamp().Add(-time.Second)
	require.ErrorIs(t, target.recordResponse(&webhook.StatusError{Status: http.StatusGone}), errGone)
	require.ErrorIs(t, sender.deliver(t.Context(), state.Webhook{Client: "orders"}, earlier), errGone)
	require.NoError(t, target.awaitTurn(t.Context(), getLocalTimestamp()))
}

func TestReceiver_RetryAfterPausesDeliveriesUpToTheMaximum(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		target := &receiver{now: getLocalTimestamp}
		rejection := &webhook.StatusError{Status: http.StatusTooManyRequests, RetryAfter: 48 * time.Hour}
		startedAt := time.Now()
		require.ErrorIs(t, target.recordResponse(rejection), rejection)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, target.awaitTurn(ctx, 0), context.DeadlineExceeded)
		require.NoError(t, target.awaitTurn(t.Context(), 0))
		require.Equal(t, maxRetryAfter, time.Since(startedAt))
	})
}
