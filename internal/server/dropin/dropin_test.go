package dropin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

func newCall(t *testing.T, kind vendorclient.Kind, actionName string) call {
	t.Helper()
	action, ok := kind.FindAction(actionName)
	require.True(t, ok)
	return call{action: action}
}

func TestNewReply_InternalErrorIsBusyForTheSDKAndA500InMetrics(t *testing.T) {
	t.Parallel()
	for err, expectedStatus := range map[error]int{
		errors.New("damaged data"): http.StatusInternalServerError,
		context.DeadlineExceeded:   http.StatusServiceUnavailable,
	} {
		result := newReply(admission.Item{Err: err})
		require.Equal(t, expectedStatus, result.rejection.httpStatus(), err)
		require.Equal(t, "-11", newTencentResponse(newCall(t, vendorclient.Tencent, "PhoneVerification"), result).Result)
		status, response := newAlibabaResponse(newCall(t, vendorclient.Alibaba, "Id2MetaVerify"), result)
		require.Equal(t, http.StatusServiceUnavailable, status)
		require.Equal(t, "ServiceUnavailable", response.Code)
	}
}

func TestNewReply_RevokedVerdictIsBusy(t *testing.T) {
	t.Parallel()
	var item admission.Item
	item.Status = state.Completed
	item.Verdict = outcome.Match
	item.InvalidatedAt = time.Now()

	result := newReply(item)
	require.Equal(t, "-11", newTencentResponse(newCall(t, vendorclient.Tencent, "PhoneVerification"), result).Result)
	status, response := newAlibabaResponse(newCall(t, vendorclient.Alibaba, "Id2MetaVerify"), result)
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Nil(t, response.ResultObject)
}

func TestServeHTTP_UnreadableBodyHasTheStatusOfV1InMetrics(t *testing.T) {
	t.Parallel()
	for expectedStatus, body := range map[int]io.Reader{
		http.StatusRequestEntityTooLarge: strings.NewReader(strings.Repeat(" ", maxBodyBytes+1)),
		http.StatusBadRequest:            iotest.ErrReader(io.ErrUnexpectedEOF),
	} {
		var observedStatus int
		handler := Handler{Observe: func(_ string, status int, _ time.Duration) { observedStatus = status }}
		request := httptest.NewRequestWithContext(t.Context(), "POST", "/", body)
		request.Header.Set("X-Tc-Action", "PhoneVerification")
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, request)
		require.Equal(t, expectedStatus, observedStatus)
		require.Contains(t, recorder.Body.String(), `"Code":"RequestSizeLimitExceeded"`)
	}
}
