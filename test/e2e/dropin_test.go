package e2e

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func withField(fields map[string]any, name string, value any) map[string]any {
	fields[name] = value
	return fields
}

func TestDropIn_OfficialSDKsParseEveryResponse(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "in_doubt_retries: 0\nlimits: {dropin_wait: 9s}"}, 1, 1)
	api := s.APIs[0]
	valid := systemtest.NewRequest(0)
	badID := valid
	badID.IDNumber = "119999196001010001"
	for _, signatures := range [][2]string{{"", ""}, {"HmacSHA256", "v2"}, {"HmacSHA1", "v2"}} {
		tencent := api.SDK()
		alibaba := api.SDK()
		tencent.Signature = signatures[0]
		alibaba.Signature = signatures[1]
		for subject, expected := range map[client.Request][2]string{
			systemtest.ReformatRequest(valid, 1):     {"0 移动", "1 101 CMCC"},
			newRequestWith(simulator.WrongName, 1):   {"-4 PhoneNameMismatch 移动", "2 203 CMCC"},
			newRequestWith(simulator.NoRecord, 2):    {"-9 移动", "3 301 CMCC"},
			newRequestWith(simulator.Unsupported, 3): {"-13 移动", "405"},
			newRequestWith(simulator.Rejected, 4):    {"InvalidParameterValue", "401"},
			newRequestWith(simulator.UnknownCode, 5): {"-11", "ServiceUnavailable"},
			badID:                                    {"-7", "401"},
		} {
			require.Equal(t, expected, [2]string{
				tencent.CallTencent("PhoneVerification", systemtest.NewTencentFields(subject)),
				alibaba.CallAlibaba("Mobile3MetaDetailVerify", systemtest.NewAlibabaFields(subject)),
			}, signatures)
		}
		tencent.Secret = systemtest.LendingKey
		alibaba.Secret = systemtest.LendingKey
		require.Equal(t, "AuthFailure.SignatureFailure", tencent.CallTencent("PhoneVerification", systemtest.NewTencentFields(valid)))
		require.Equal(t, "SignatureDoesNotMatch", alibaba.CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(valid)))
		tencent.KeyID = lendingName
		alibaba.KeyID = lendingName
		require.Equal(t, "0 移动", tencent.CallTencent("PhoneVerification", systemtest.NewTencentFields(valid)))
		require.Equal(t, "1 CMCC", alibaba.CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(valid)))
	}
	api.VerifyAll(valid)
	require.Len(t, s.Vendor.BilledCalls(), 3, "the match, the mismatch and the unknown code")

	sdk := api.SDK()
	unknownClient := systemtest.SDK{URL: api.URL, KeyID: "unknown", Secret: systemtest.OrdersKey}
	for _, actualAndExpected := range [][2]string{
		{
			sdk.CallTencent("PhoneVerification", withField(systemtest.NewTencentFields(newRequestWith(simulator.WrongName, 1)), "VerifyMode", "0")),
			"-4 移动",
		},
		{
			sdk.CallTencent("PhoneVerification",
				withField(systemtest.NewTencentFields(valid), "Encryption", map[string]any{"EncryptList": []string{"Name"}})),
			"InvalidParameter.UnsupportEncryptField",
		},
		{sdk.CallTencent("PhoneVerification", withField(systemtest.NewTencentFields(valid), "IdCard", 119999196001010000)), "MissingParameter"},
		{systemtest.SDK{URL: api.URL, KeyID: "orders", Secret: systemtest.OrdersKey, UnsignedPayload: true}.CallTencent("PhoneVerification",
			systemtest.NewTencentFields(valid)), "0 移动"},
		{sdk.CallTencent("IdCardVerification", systemtest.NewTencentFields(valid)), "UnauthorizedOperation.Nonactivated"},
		{sdk.CallTencent("EncryptedPhoneVerification", systemtest.NewTencentFields(valid)), "InvalidAction"},
		{unknownClient.CallTencent("PhoneVerification", systemtest.NewTencentFields(valid)), "AuthFailure.SecretIdNotFound"},
		{sdk.CallAlibaba("Mobile3MetaSimpleVerify", withField(systemtest.NewAlibabaFields(valid), "ParamType", "md5")), "401"},
		{sdk.CallAlibaba("BankMetaVerify", systemtest.NewAlibabaFields(valid)), "InvalidAction.NotFound"},
		{unknownClient.CallAlibaba("Id2MetaVerify", systemtest.NewAlibabaFields(valid)), "InvalidAccessKeyId.NotFound"},
	} {
		require.Equal(t, actualAndExpected[1], actualAndExpected[0])
	}
	require.Equal(t, http.StatusNotFound, api.Call("GET", "/", "").Status)
	require.Positive(t, api.ReadMetric(`verifyonce_http_requests_total{route="alibaba",status="422"}`))
	require.Contains(t, api.Log(), `"who":"<b>lending</b>"`)
}

func TestDropIn_RejectsABodyModifiedAfterSigning(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	target, err := url.Parse(s.APIs[0].URL)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	tamperingProxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("13800000001"), []byte("13800000002"))))
		forward.ServeHTTP(w, r)
	}))
	defer tamperingProxy.Close()

	sdk := s.APIs[0].SDK()
	unmodified := systemtest.NewRequest(0)
	unmodified.Name = "NULL"
	for _, signatures := range [][2]string{{"", ""}, {"HmacSHA256", "v2"}} {
		sdk.URL = tamperingProxy.URL
		sdk.Signature = signatures[0]
		require.Equal(t, "-8", sdk.CallTencent("PhoneVerification", systemtest.NewTencentFields(unmodified)))
		require.Equal(t, "AuthFailure.SignatureFailure",
			sdk.CallTencent("PhoneVerification", systemtest.NewTencentFields(systemtest.NewRequest(1))))
		sdk.Signature = signatures[1]
		require.Equal(t, "401", sdk.CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(unmodified)))
		require.Equal(t, "SignatureDoesNotMatch",
			sdk.CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(systemtest.NewRequest(1))))
	}
}

func TestDropIn_RetryJoinsTheOpenJobAndLimitsAreNeverAMismatch(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{
		Vendor: systemtest.Unlimited + `, budget: {daily: "0.30"}`, Lending: "quota: {limit: 1, window: 24h}",
		ExtraConfig: "limits: {dropin_wait: 200ms}",
	}, 1, 1)
	sdk := s.APIs[0].SDK()
	first := systemtest.NewRequest(0)
	second := systemtest.NewRequest(1)
	callBothSDKs := func(sdk systemtest.SDK, request client.Request) string {
		return sdk.CallTencent("PhoneVerification", systemtest.NewTencentFields(request)) + ", " +
			sdk.CallAlibaba("Mobile3MetaSimpleVerify", systemtest.NewAlibabaFields(request))
	}
	release := s.Vendor.BlockResponses()
	require.NoError(t, syncutil.InParallel(t.Context(), 4, 4, func(context.Context, int) error {
		assert.Equal(t, "-11, ServiceUnavailable", callBothSDKs(sdk, first))
		return nil
	}))
	release()
	redistest.WaitUntil(t, "a retry gets the verdict", func() bool { return callBothSDKs(sdk, first) == "0 移动, 1 CMCC" })
	redistest.WaitUntil(t, "the error code reports the spent budget", func() bool {
		return callBothSDKs(sdk, second) == "UnauthorizedOperation.Arrears, 412"
	})

	sdk.KeyID = lendingName
	sdk.Secret = systemtest.LendingKey
	require.Equal(t, "0 移动, Throttling.User", callBothSDKs(sdk, first))
	require.Equal(t, "RequestLimitExceeded, Throttling.User", callBothSDKs(sdk, first))
	require.Len(t, s.Vendor.Calls(), 1)
}
