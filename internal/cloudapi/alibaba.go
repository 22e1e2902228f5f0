package cloudapi

import (
	"crypto/sha1" //nolint:gosec // The older signature uses it, within an HMAC.
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

func parseACS3(r *http.Request, body []byte) Request {
	auth := parseAuthorization(r)
	signedAt, _ := time.Parse(time.RFC3339, r.Header.Get("X-Acs-Date"))
	return Request{
		Cloud: Alibaba, Action: r.Header.Get("X-Acs-Action"), Version: r.Header.Get("X-Acs-Version"), KeyID: auth.credential,
		Params: parseForm(r, body), signedAt: signedAt, signature: auth.signature,
		computeSignatures: func(secret string) []string {
			names, valid := auth.parseSignedHeaders()
			// The date and the action must be signed, or anyone could change them.
			if !valid || !slices.Contains(names, "x-acs-date") || !slices.Contains(names, "x-acs-action") {
				return nil
			}
			query := formatSortedParams(r.URL.Query(), percentEncode)
			headers := formatHeaders(r, names, r.Host)
			canonicalRequest := joinLines(r.Method, "/", query, headers, auth.signedHeaders, hashSHA256Hex(string(body)))
			stringToSign := joinLines("ACS3-HMAC-SHA256", hashSHA256Hex(canonicalRequest))
			return []string{hex.EncodeToString(computeHMAC(sha256.New, secret, stringToSign))}
		},
	}
}

func parseAlibabaRPC(r *http.Request, params url.Values) Request {
	signedAt, _ := time.Parse(time.RFC3339, params.Get("Timestamp"))
	return Request{
		Cloud: Alibaba, Action: params.Get("Action"), Version: params.Get("Version"), KeyID: params.Get("AccessKeyId"),
		Params: params, signedAt: signedAt, signature: params.Get("Signature"),
		computeSignatures: func(secret string) []string {
			stringToSign := r.Method + "&%2F&" + percentEncode(formatSortedParams(params, percentEncode))
			return []string{base64.StdEncoding.EncodeToString(computeHMAC(sha1.New, secret+"&", stringToSign))}
		},
	}
}

// percentEncode escapes text as RFC 3986 specifies.
func percentEncode(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
