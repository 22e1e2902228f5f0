package simulator

import (
	"crypto/hmac"
	"crypto/md5"  //nolint:gosec // The sellers' protocols use it.
	"crypto/sha1" //nolint:gosec // Likewise.
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxClockSkew is the limit on the difference between a signed timestamp and the current time.
const maxClockSkew = 15 * time.Minute

func isRecent(signedAt time.Time) bool { return time.Since(signedAt).Abs() <= maxClockSkew }

func isRecentUnixMilli(text string) bool {
	ms, err := strconv.ParseInt(text, 10, 64)
	return err == nil && isRecent(time.UnixMilli(ms))
}

func sumMD5(text string) []byte {
	sum := md5.Sum([]byte(text)) //nolint:gosec // The sellers' protocols use it.
	return sum[:]
}

// signLines returns the HMAC of lines, joined by newlines, under Secret.
func signLines(newHash func() hash.Hash, lines ...string) []byte {
	mac := hmac.New(newHash, []byte(Secret))
	mac.Write([]byte(strings.Join(lines, "\n")))
	return mac.Sum(nil)
}

func verifyShumaiSignature(query url.Values) bool {
	appID := query.Get("appid")
	timestamp := query.Get("timestamp")
	return appID != "" && isRecentUnixMilli(timestamp) && query.Get("sign") == fmt.Sprintf("%x", sumMD5(appID+"&"+timestamp+"&"+Secret))
}

func verifyYidunSignature(form url.Values) bool {
	var signed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(form)) {
		if name != "signature" {
			signed.WriteString(name + form.Get(name))
		}
	}
	isComplete := form.Get("secretId") != "" && form.Get("businessId") != "" && form.Get("nonce") != "" && form.Get("version") == "v1"
	return isComplete && isRecentUnixMilli(form.Get("timestamp")) && form.Get("signature") == fmt.Sprintf("%x", sumMD5(signed.String()+Secret))
}

func verifyMarketplaceSignature(header http.Header) bool {
	var authorization struct {
		ID        string `json:"id"`
		Date      string `json:"x-date"`
		Signature string `json:"signature"`
	}
	if json.Unmarshal([]byte(header.Get("Authorization")), &authorization) != nil || authorization.ID == "" {
		return false
	}
	signedAt, err := http.ParseTime(authorization.Date)
	return err == nil && isRecent(signedAt) && header.Get("Request-Id") != "" &&
		authorization.Signature == base64.StdEncoding.EncodeToString(signLines(sha1.New, "x-date: "+authorization.Date))
}

func verifyESignSignature(r *http.Request, body []byte) bool {
	header := r.Header
	bodyHash := base64.StdEncoding.EncodeToString(sumMD5(string(body)))
	signature := signLines(sha256.New, r.Method, header.Get("Accept"), bodyHash, header.Get("Content-Type"), "", r.URL.Path)
	return header.Get("X-Tsign-Open-App-Id") != "" && header.Get("X-Tsign-Open-Auth-Mode") == "Signature" &&
		isRecentUnixMilli(header.Get("X-Tsign-Open-Ca-Timestamp")) && header.Get("Content-Md5") == bodyHash &&
		header.Get("X-Tsign-Open-Ca-Signature") == base64.StdEncoding.EncodeToString(signature)
}

func verifyQiniuSignature(r *http.Request, body []byte) bool {
	credential, hasScheme := strings.CutPrefix(r.Header.Get("Authorization"), "Qiniu ")
	keyID, signature, _ := strings.Cut(credential, ":")
	expected := signLines(sha1.New,
		r.Method+" "+r.URL.RequestURI(), "Host: "+r.Host, "Content-Type: "+r.Header.Get("Content-Type"), "", string(body))
	return hasScheme && keyID != "" && signature == base64.URLEncoding.EncodeToString(expected)
}
