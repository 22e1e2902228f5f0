package webhook_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/webhook"
)

func TestDeliver_ResponseHeadersAreLimited(t *testing.T) {
	t.Parallel()
	deliver := func(headerSize int) error {
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Padding", strings.Repeat("a", headerSize))
		}))
		defer receiver.Close()
		endpoint, err := webhook.NewEndpoint(receiver.URL)
		require.NoError(t, err)
		return endpoint.Deliver(t.Context(), webhook.Event{})
	}
	require.NoError(t, deliver(32<<10))
	require.ErrorContains(t, deliver(128<<10), "headers exceeded")
}
