// Package cloudapi parses requests as the SDKs of Tencent Cloud and Alibaba Cloud send them, and checks their signatures.
package cloudapi

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Cloud identifies the provider whose protocol a request uses.
type Cloud string

// The clouds.
const (
	Tencent Cloud = "tencent"
	Alibaba Cloud = "alibaba"
)

// Request is a call of an action. None of its fields is authenticated until IsSignedWith has returned true.
type Request struct {
	Cloud           Cloud
	Action, Version string
	KeyID           string
	Params          url.Values // The parameters that the signature covers. A nested one has a dotted name, such as Encryption.Iv.

	signedAt  time.Time
	signature string

	// computeSignatures returns every signature that an official SDK could compute for this request with secret.
	computeSignatures func(secret string) []string
}

// Parse returns false if r uses none of the clouds' protocols.
func Parse(r *http.Request, body []byte) (_ Request, ok bool) {
	if r.Header.Get("X-Tc-Action") != "" {
		return parseTC3(r, body), true
	}
	if strings.HasPrefix(r.Header.Get("Authorization"), "ACS3-") {
		return parseACS3(r, body), true
	}
	params := parseForm(r, body)
	switch {
	case params.Has("SecretId"):
		return parseTencentV1(r, params), true
	case params.Has("AccessKeyId"):
		return parseAlibabaRPC(r, params), true
	}
	return Request{}, false
}

// IsSignedWith reports whether the request's signature was computed with secret. It compares in constant time.
func (r Request) IsSignedWith(secret string) (signed bool) {
	for _, expected := range r.computeSignatures(secret) {
		signed = hmac.Equal([]byte(expected), []byte(r.signature)) || signed
	}
	return signed
}

// MaxClockSkew returns the cloud's own limit on the difference between a request's timestamp and the current time.
func (c Cloud) MaxClockSkew() time.Duration {
	if c == Tencent {
		return 5 * time.Minute
	}
	return 15 * time.Minute
}

// IsRecent reports whether the request's timestamp is within MaxClockSkew of now.
func (r Request) IsRecent(now time.Time) bool {
	return now.Sub(r.signedAt).Abs() <= r.Cloud.MaxClockSkew()
}

// parseForm merges the query with a form in the body, because SDKs put the parameters in either.
func parseForm(r *http.Request, body []byte) url.Values {
	params := r.URL.Query()
	contentType := r.Header.Get("Content-Type")
	if contentType == "" || strings.HasPrefix(contentType, "application/x-www-form-urlencoded") {
		form, _ := url.ParseQuery(string(body)) // A malformed parameter is dropped, so it fails the signature check or counts as missing.
		for name, values := range form {
			params[name] = append(params[name], values...)
		}
	}
	return params
}

// formatSortedParams returns params as a query string that is sorted by name and omits the parameter Signature.
func formatSortedParams(params url.Values, escape func(string) string) string {
	var names, pairs []string
	for name := range params {
		if name != "Signature" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		for _, value := range params[name] {
			pairs = append(pairs, escape(name)+"="+escape(value))
		}
	}
	return strings.Join(pairs, "&")
}

// authorization is the Authorization header of TC3 and ACS3.
type authorization struct{ credential, signedHeaders, signature string }

// parseAuthorization parses the header from its end, because the key id in Credential may contain any character.
func parseAuthorization(r *http.Request) authorization {
	rest, signature, _ := strings.CutLast(r.Header.Get("Authorization"), "Signature=")
	rest, signedHeaders, _ := strings.CutLast(rest, "SignedHeaders=")
	_, credential, _ := strings.Cut(rest, "Credential=")
	return authorization{
		credential:    strings.TrimSuffix(strings.TrimSpace(credential), ","),
		signedHeaders: strings.Trim(signedHeaders, " ,"),
		signature:     strings.TrimSpace(signature),
	}
}

// maxSignedHeaders is several times what any SDK signs.
const maxSignedHeaders = 64

// parseSignedHeaders returns the names in SignedHeaders. It rejects a repeated name, with which a short
// request could make a large header's value be hashed thousands of times.
func (a authorization) parseSignedHeaders() (names []string, valid bool) {
	seen := map[string]bool{}
	for name := range strings.SplitSeq(a.signedHeaders, ";") {
		key := http.CanonicalHeaderKey(name)
		if seen[key] || len(names) == maxSignedHeaders {
			return nil, false
		}
		seen[key] = true
		names = append(names, name)
	}
	return names, true
}

// formatHeaders returns a "name:value" line for each of names. The value of the header "host" is host.
func formatHeaders(r *http.Request, names []string, host string) string {
	var text strings.Builder
	for _, name := range names {
		value := r.Header.Get(name)
		if name == "host" {
			value = host
		}
		text.WriteString(name + ":" + strings.TrimSpace(value) + "\n")
	}
	return text.String()
}

func joinLines(parts ...string) string { return strings.Join(parts, "\n") }

func hashSHA256Hex(data string) string {
	sum := sha256.Sum256([]byte(data))
	return hex.EncodeToString(sum[:])
}

func computeHMAC(algorithm func() hash.Hash, key, message string) []byte {
	h := hmac.New(algorithm, []byte(key))
	h.Write([]byte(message))
	return h.Sum(nil)
}
