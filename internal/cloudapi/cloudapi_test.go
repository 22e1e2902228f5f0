package cloudapi_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/cloudapi"
)

// The vectors are the examples in each vendor's signing guide.

func parseRequest(t *testing.T, url, body string, headers ...string) cloudapi.Request {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, url, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	request, ok := cloudapi.Parse(r, []byte(body))
	require.True(t, ok)
	return request
}

func TestTC3_VerifiesTheGuidesExample(t *testing.T) {
	t.Parallel()
	const (
		secret = "Gu5t9xGARNpq86cd98joQYCN3EXAMPLE"
		body   = `{"Limit": 1, "Filters": [{"Values": ["\u672a\u547d\u540d"], "Name": "instance-name"}]}`
	)
	newRequest := func(host, body string, extraHeaders ...string) cloudapi.Request {
		return parseRequest(t, "https://"+host+"/?Name=unsigned", body, append([]string{
			"Content-Type", "application/json; charset=utf-8", "X-Tc-Timestamp", "1551113065", "X-Tc-Action", "DescribeInstances",
			"Authorization", "TC3-HMAC-SHA256 Credential=a/b, c/2019-02-25/cvm/tc3_request, SignedHeaders=content-type;host, " +
				"Signature=72e494ea809ad7a8c8f7a4507b9bddcbaa8e581f516e8da2f66e2c5a96525168",
		}, extraHeaders...)...)
	}
	request := newRequest("cvm.tencentcloudapi.com", body)
	require.True(t, request.IsSignedWith(secret))
	require.Equal(t, "a/b, c", request.KeyID)
	require.Equal(t, "Filters.0.Name=instance-name", request.Params.Encode())
	require.True(t, newRequest("cvm.tencentcloudapi.com:8080", body).IsSignedWith(secret), "the SDK for Node signs the host without its port")
	require.True(t, newRequest("cvm.tencentcloudapi.com", body, "Content-Type", "application/json; charset=UTF-8").IsSignedWith(secret))

	require.False(t, request.IsSignedWith(secret+"x"))
	require.False(t, newRequest("other.example", body).IsSignedWith(secret))
	require.False(t, newRequest("cvm.tencentcloudapi.com", body+" ").IsSignedWith(secret))
	require.False(t, newRequest("cvm.tencentcloudapi.com", "{}", "X-Tc-Content-Sha256", "UNSIGNED-PAYLOAD").IsSignedWith(secret))
	require.False(t, newRequest("cvm.tencentcloudapi.com", body, "X-Tc-Timestamp", "1551113066").IsSignedWith(secret))

	for seconds, expected := range map[int64]bool{-301: false, -300: true, 300: true, 301: false} {
		require.Equal(t, expected, request.IsRecent(time.Unix(1551113065+seconds, 0)))
	}
}

func TestACS3_VerifiesTheGuidesExample(t *testing.T) {
	t.Parallel()
	const secret = "YourAccessKeySecret"
	newRequest := func(query, body string, extraHeaders ...string) cloudapi.Request {
		const target = "https://ecs.cn-shanghai.aliyuncs.com/?RegionId=cn-shanghai&ImageId=win2019_1809_x64_dtc_zh-cn_40G_alibase_20230811.vhd"
		return parseRequest(t, target+query, body, append([]string{
			"X-Acs-Action", "RunInstances", "X-Acs-Version", "2014-05-26", "X-Acs-Date", "2023-10-26T10:22:32Z", "X-Acs-Signature-Nonce",
			"3156853299f313e23d1673dc12e1703d",
			"X-Acs-Content-Sha256", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
			"Authorization", "ACS3-HMAC-SHA256 " +
				"Credential=id,SignedHeaders=host;x-acs-action;x-acs-content-sha256;x-acs-date;x-acs-signature-nonce;x-acs-version," +
				"Signature=06563a9e1b43f5dfe96b81484da74bceab24a1d853912eee15083a6f0f3283c0",
		}, extraHeaders...)...)
	}
	require.True(t, newRequest("", "").IsSignedWith(secret))
	require.False(t, newRequest("&a=b", "").IsSignedWith(secret))
	require.False(t, newRequest("", "a=b").IsSignedWith(secret))
	require.False(t, newRequest("", "", "X-Acs-Date", "2023-10-26T10:22:33Z").IsSignedWith(secret))
	require.False(t, newRequest("", "", "X-Acs-Date", "").IsRecent(time.Now()))
}
