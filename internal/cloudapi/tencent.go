package cloudapi

import (
	"crypto/sha1" //nolint:gosec // The older signature may use it, within an HMAC.
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	unsignedPayload = "UNSIGNED-PAYLOAD"

	// maxPrefixLength bounds the name of a nested object, which is copied into the name of each of its fields.
	maxPrefixLength = 64
)

func parseTC3(r *http.Request, body []byte) Request {
	auth := parseAuthorization(r)
	timestamp := r.Header.Get("X-Tc-Timestamp")
	// The credential is KEY_ID/DATE/SERVICE/tc3_request.
	// The SDKs for Java, PHP and Node take SERVICE from the endpoint's host name, so any value is accepted.
	rest, _, _ := strings.CutLast(auth.credential, "/")
	rest, service, _ := strings.CutLast(rest, "/")
	keyID, _, _ := strings.CutLast(rest, "/")
	request := Request{
		Cloud: Tencent, Action: r.Header.Get("X-Tc-Action"), Version: r.Header.Get("X-Tc-Version"), KeyID: keyID,
		Params: url.Values{}, signedAt: parseUnixTime(timestamp), signature: auth.signature,
	}

	query := ""
	payload := string(body)
	if r.Method == http.MethodGet {
		request.Params = r.URL.Query()
		query = r.URL.RawQuery
	} else if json.Valid(body) { // gjson.Valid would recurse as deep as the body is nested.
		flattenJSON(gjson.Parse(payload), "", request.Params)
	}
	if r.Header.Get("X-Tc-Content-Sha256") == unsignedPayload {
		payload = unsignedPayload
	}

	scope := []string{request.signedAt.Format(time.DateOnly), service, "tc3_request"}
	request.computeSignatures = func(secret string) (signatures []string) {
		names, valid := auth.parseSignedHeaders()
		if !valid {
			return nil
		}
		payloadHash := hashSHA256Hex(payload)
		key := "TC3" + secret
		for _, part := range scope {
			key = string(computeHMAC(sha256.New, key, part))
		}
		for _, host := range listSignableHosts(r) {
			headers := formatHeaders(r, names, host)
			// Tencent's signing guide requires header values in lower case, but most SDKs sign them unchanged.
			for _, headers := range slices.Compact([]string{headers, strings.ToLower(headers)}) {
				canonicalRequest := joinLines(r.Method, "/", query, headers, auth.signedHeaders, payloadHash)
				stringToSign := joinLines("TC3-HMAC-SHA256", timestamp, strings.Join(scope, "/"), hashSHA256Hex(canonicalRequest))
				signatures = append(signatures, hex.EncodeToString(computeHMAC(sha256.New, key, stringToSign)))
			}
		}
		return signatures
	}
	return request
}

// listSignableHosts returns the Host header with and without its port, because the SDK for Node omits the port when it signs.
func listSignableHosts(r *http.Request) []string {
	if host, _, err := net.SplitHostPort(r.Host); err == nil {
		return []string{r.Host, host}
	}
	return []string{r.Host}
}

// flattenJSON adds the strings in object to params, under dotted names that start with prefix.
// It skips other types: every field of the actions is a string, and a long JSON number may have lost digits in the sender's encoder.
func flattenJSON(object gjson.Result, prefix string, params url.Values) {
	if len(prefix) > maxPrefixLength {
		return
	}
	object.ForEach(func(name, value gjson.Result) bool {
		if value.Type == gjson.String {
			params.Add(prefix+name.String(), value.Str)
		} else if value.Type == gjson.JSON && strings.Count(prefix, ".") < 2 {
			flattenJSON(value, prefix+name.String()+".", params)
		}
		return true
	})
}

func parseTencentV1(r *http.Request, params url.Values) Request {
	algorithm := sha1.New
	if params.Get("SignatureMethod") == "HmacSHA256" {
		algorithm = sha256.New
	}
	return Request{
		Cloud: Tencent, Action: params.Get("Action"), Version: params.Get("Version"), KeyID: params.Get("SecretId"),
		Params: params, signedAt: parseUnixTime(params.Get("Timestamp")), signature: params.Get("Signature"),
		computeSignatures: func(secret string) (signatures []string) {
			pairs := formatSortedParams(params, func(text string) string { return text })
			for _, host := range listSignableHosts(r) {
				signature := computeHMAC(algorithm, secret, r.Method+host+"/?"+pairs)
				signatures = append(signatures, base64.StdEncoding.EncodeToString(signature))
			}
			return signatures
		},
	}
}

func parseUnixTime(text string) time.Time {
	seconds, _ := strconv.ParseUint(text, 10, 40)
	return time.Unix(int64(seconds), 0).UTC()
}
