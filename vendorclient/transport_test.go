package vendorclient

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTransport_ReusesNoConnectionForThirtySecondsAfterADeadOne(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		transport := newTransport()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("{}"))
		transport.poolFailedAt.Store(new(time.Now()))
		synctest.Sleep(30*time.Second - time.Millisecond)
		require.Same(t, transport.unpooled, transport.selectTransport(request))
		synctest.Sleep(time.Millisecond)
		require.Same(t, transport.pooled, transport.selectTransport(request))
	})
}
