package cloudapi

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const fuzzSecret = "a secret that no input contains"

// maxExpansion bounds the size of what is parsed from a request, as a multiple of the request's size.
const maxExpansion = 32

func newRawRequest(method, query string, header http.Header) *http.Request {
	return &http.Request{Method: method, Host: "verifyonce.example:8080", URL: &url.URL{Path: "/", RawQuery: query}, Header: header}
}

// requireBoundedAndUnsigned parses r, and reports whether it uses either cloud's protocol.
func requireBoundedAndUnsigned(t *testing.T, r *http.Request, body string) (isCloudRequest bool) {
	t.Helper()
	request, ok := Parse(r, []byte(body))
	if !ok {
		return false
	}
	require.False(t, request.IsSignedWith(fuzzSecret))
	require.False(t, request.IsRecent(time.Unix(-1<<40, 0)))
	parsedSize := 0
	for name, values := range request.Params {
		parsedSize += len(name) + len(strings.Join(values, ""))
	}
	require.LessOrEqual(t, parsedSize, maxExpansion*(len(body)+len(r.URL.RawQuery)))
	return true
}

func fuzzAuthorization(f *testing.F, algorithm string, header http.Header) {
	const credential = "Credential=orders/2027-01-01/faceid/tc3_request"
	f.Add(credential+", SignedHeaders=content-type;host, Signature=00", "application/json")
	f.Add(credential+",SignedHeaders=host;x-acs-action;x-acs-date,Signature=00", "2027-01-01T00:00:00Z")
	f.Add(credential+",SignedHeaders=x-acs-action;x-acs-date"+strings.Repeat(";a", 2000)+",Signature=00", strings.Repeat("v", 8000))
	f.Add("SignedHeaders=content-type;Content-Type;CONTENT-TYPE Signature=", "text/plain")
	f.Add("Signature=SignedHeaders=;;Credential=///", "")
	f.Fuzz(func(t *testing.T, authorization, value string) {
		r := newRawRequest(http.MethodPost, "", header.Clone())
		r.Header.Set("Authorization", algorithm+" "+authorization)
		valueHeaders := []string{"A", "Content-Type", "X-Acs-Date"}
		for _, name := range valueHeaders {
			r.Header.Set(name, value)
		}
		require.True(t, requireBoundedAndUnsigned(t, r, "{}"))

		names, _ := parseAuthorization(r).parseSignedHeaders()
		maxSize := 2*len(authorization) + len(valueHeaders)*len(value) + 512
		require.LessOrEqual(t, len(formatHeaders(r, names, r.Host)), maxSize, "each header is signed at most once")
	})
}

func FuzzTC3Authorization(f *testing.F) {
	fuzzAuthorization(f, "TC3-HMAC-SHA256", http.Header{"X-Tc-Action": {"PhoneVerification"}, "X-Tc-Timestamp": {"1798761600"}})
}

func FuzzACS3Authorization(f *testing.F) {
	fuzzAuthorization(f, "ACS3-HMAC-SHA256", http.Header{"X-Acs-Action": {"Mobile3MetaSimpleVerify"}})
}

func FuzzJSONBody(f *testing.F) {
	f.Add(`{"Name": "\u5f20\u4e09", "IdCard": 1, "Encryption": {"EncryptList": ["Name"], "Iv": null}}`)
	f.Add(`{"` + strings.Repeat("a", 8000) + `":[""` + strings.Repeat(`,""`, 2600) + `]}`)
	f.Add(strings.Repeat("[", 8000) + strings.Repeat("]", 8000))
	f.Add(`{"Name": "\ud800`)
	f.Add(`"text"`)
	f.Fuzz(func(t *testing.T, body string) {
		r := newRawRequest(http.MethodPost, "", http.Header{"X-Tc-Action": {"PhoneVerification"}})
		require.True(t, requireBoundedAndUnsigned(t, r, body))
	})
}

// FuzzForm covers the older signature of each cloud too, which is among the form's fields.
func FuzzForm(f *testing.F) {
	f.Add("SecretId=orders&SignatureMethod=HmacSHA256&Timestamp=1798761600&Signature=AA%3D%3D", "Name=%E5%BC%A0")
	f.Add("AccessKeyId=orders&Timestamp=2027-01-01T00:00:00Z", "UserName=a+b&UserName=%zz;&Signature=")
	f.Add("AccessKeyId", strings.Repeat("a&", 8000))
	f.Add("", "Name=a")
	f.Fuzz(func(t *testing.T, query, body string) {
		r := newRawRequest(http.MethodPost, query, http.Header{})
		form, _ := url.ParseQuery(body)
		hasKeyID := r.URL.Query().Has("SecretId") || r.URL.Query().Has("AccessKeyId") || form.Has("SecretId") || form.Has("AccessKeyId")
		require.Equal(t, hasKeyID, requireBoundedAndUnsigned(t, r, body))
	})
}
