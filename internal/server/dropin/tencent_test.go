package dropin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

func TestTencent_UnsupportedIsNoRecordInACheckWithNoPhone(t *testing.T) {
	t.Parallel()
	newResponse := func(actionName string, verdict outcome.Verdict) tencentResponse {
		return newTencentResponse(newCall(t, vendorclient.Tencent, actionName), reply{Result: state.Result{Verdict: verdict}})
	}
	require.Equal(t, newResponse("IdCardVerification", outcome.NoRecord), newResponse("IdCardVerification", outcome.Unsupported))
	require.Equal(t, tencentResponse{Result: "-13", Description: "不支持的号段"}, newResponse("CheckPhoneAndName", outcome.Unsupported))
}
