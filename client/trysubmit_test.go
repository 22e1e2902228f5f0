package client_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
)

func TestTrySubmitBatch_ReturnsAQuotaRejectionAtOnce(t *testing.T) {
	t.Parallel()
	retryAt := time.Now().Add(time.Hour).Format(time.RFC3339)
	for status, body := range map[int]string{
		http.StatusTooManyRequests: `{"code": "quota_exceeded"}`,
		http.StatusAccepted: `{"items": [{"id": "a", "status": "queued"},
			{"error": {"code": "quota_exceeded", "retryable": true, "retry_at": "` + retryAt + `"}}]}`,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(status)
			_, _ = fmt.Fprint(w, body)
		}))
		t.Cleanup(server.Close)
		api := client.New(server.URL, "key")
		_, err := api.TrySubmitBatch(t.Context(), make([]client.Request, 2))
		require.Error(t, err, "the quota renews after RetryFor")

		api.RetryFor = 2 * time.Hour
		items, err := api.TrySubmitBatch(t.Context(), make([]client.Request, 2))
		require.NoError(t, err)
		require.True(t, items[1].Error.Retryable)
		require.WithinDuration(t, time.Now().Add(time.Hour), items[1].Error.RetryAt, 10*time.Minute)
	}
}
