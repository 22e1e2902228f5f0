package cloudapi_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// These vectors are for the actions that verifyonce calls. They come from a signer whose output matches each SDK's.

func TestTC3_PhoneVerificationIsDatedInUTC(t *testing.T) {
	t.Parallel()
	const body = `{"IdCard":"11010519491231002X","Name":"张三","Phone":"13800138000"}`
	request := parseRequest(t, "https://faceid.tencentcloudapi.com/", body,
		"Content-Type", "application/json", "X-Tc-Timestamp", "1767225599", "X-Tc-Action", "PhoneVerification",
		"Authorization", "TC3-HMAC-SHA256 Credential=id/2025-12-31/faceid/tc3_request, SignedHeaders=content-type;host, "+
			"Signature=888b5900a01b740daf8b935115ef7824c37a4dd2796f5ff688642afedff0e95e")
	require.True(t, request.IsSignedWith("test-secret"))
}

func TestACS3_VerifiesMobile3MetaSimpleVerify(t *testing.T) {
	t.Parallel()
	const body = "IdentifyNum=11010519491231002X&Mobile=13800138000&ParamType=normal&UserName=%E5%BC%A0%E4%B8%89"
	request := parseRequest(t, "https://cloudauth.aliyuncs.com/", body,
		"Content-Type", "application/x-www-form-urlencoded", "X-Acs-Action", "Mobile3MetaSimpleVerify", "X-Acs-Version", "2019-03-07",
		"X-Acs-Date", "2026-01-01T00:00:00Z", "X-Acs-Signature-Nonce", "nonce-1",
		"X-Acs-Content-Sha256", "97d82fb02b52c06ffab76fcb8b5d73743218292f504669f914c438473fd40a11",
		"Authorization", "ACS3-HMAC-SHA256 Credential=id,"+
			"SignedHeaders=content-type;host;x-acs-action;x-acs-content-sha256;x-acs-date;x-acs-signature-nonce;x-acs-version,"+
			"Signature=d221480785d50a143747c3b5d0d9ec9f2a8b2cb330c15cf951d043fcc8ad4c69")
	require.True(t, request.IsSignedWith("test-secret"))
}
