package dropin

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAlibaba_RespondsBeforeEachSDKTimesOut(t *testing.T) {
	t.Parallel()
	for userAgent, sdkTimeout := range map[string]time.Duration{
		"AlibabaCloud (linux; x64) Node.js/v26.0.0 Core/1.0.1 TeaDSL/2": 3 * time.Second,
		"AlibabaCloud (Linux; cli) PHP/8.4.1 Core/3.1 TeaDSL/1":         6 * time.Second,
		"AlibabaCloud (linux; amd64) Golang/1.27.0 Core/0.01 TeaDSL/2":  10 * time.Second,
	} {
		request := httptest.NewRequestWithContext(t.Context(), "POST", "/", nil)
		request.Header.Set("User-Agent", userAgent)
		require.LessOrEqual(t, alibaba.getTimeout(request), sdkTimeout-500*time.Millisecond, userAgent)
		require.Greater(t, alibaba.getTimeout(request), sdkTimeout*3/4, userAgent)
	}
}

func TestAlibaba_EveryRejectionHasACode(t *testing.T) {
	t.Parallel()
	for cause := noRejection + 1; cause <= unavailable; cause++ {
		require.NotEmpty(t, alibabaErrors[cause].code, cause)
	}
}
