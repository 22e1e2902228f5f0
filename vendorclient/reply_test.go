package vendorclient_test

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

// newMappedConfig returns a config whose only rule is a billed match.
func newMappedConfig(matchCode string, paths ...string) vendorclient.Config {
	return vendorclient.Config{Mapping: vendorclient.Mapping{
		Reply: vendorclient.ReplyMapping{Code: paths},
		Codes: []vendorclient.Rule{{Code: matchCode, Means: "match", Billing: outcome.Billed}},
	}}
}

func TestReply_IsDecodedByItsBOMOrDeclaredCharset(t *testing.T) {
	t.Parallel()
	const gbkReply = `{"name":"昞","msg":"一致"}` // The second byte of 昞 in GBK, and of 功 in Big5, is a backslash.
	for _, test := range []struct {
		contentType string
		encoding    encoding.Encoding
		text        string
	}{
		{"application/json", unicode.UTF8BOM, ""},
		{"application/json", unicode.UTF8, "\ufeff\ufeff\r\n" + gbkReply + "\ufeff"},
		{"application/json; charset=GBK", unicode.UTF8BOM, ""},
		{"application/json", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), ""},
		{"application/json; charset=UTF-16BE", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), ""},
		{"application/json;charset=GBK", simplifiedchinese.GBK, ""},
		{`text/html; Charset="gb2312";`, simplifiedchinese.GBK, ""},
		{"charset=cp936", simplifiedchinese.GBK, ""},
		{"text/json; charset=gbk", simplifiedchinese.GB18030, `{"name":"𠅤昞","msg":"一致"}`},
		{"application/json; charset=Big5", traditionalchinese.Big5, `{"name":"功","msg":"一致"}`},
		{"application/json; charset=ISO-8859-1", unicode.UTF8, ""},
		{"application/json; charset=none", unicode.UTF8, ""},
	} {
		body, err := test.encoding.NewEncoder().String(cmp.Or(test.text, gbkReply))
		require.NoError(t, err)
		response := callWithReply(t, newMappedConfig("200/一致", "msg"), subject.Name, 200, body, "Content-Type", test.contentType)
		require.Equal(t, "match billed", formatOutcome(response), "%s in %s", test.contentType, test.encoding)
	}
	require.Equal(t, "match billed", formatOutcome(callWithReply(t, tencent, subject.Name, 200, "\ufeff"+`{"Response":{"Result":"0"}}`)))
}

func TestReply_AnAbsentCodePartGivesNoVerdict(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		config         vendorclient.Config
		body, expected string
	}{
		{newMappedConfig("200/0/0", "gate", "code", "ret"), `{"gate":0,"ret":0}`, "unknown 200/0/(absent)/0"},
		{newMappedConfig("200/0/0", "gate", "code", "ret"), `{"gate":0,"code":null,"ret":0}`, "unknown 200/0/(absent)/0"},
		{newMappedConfig("200/0/0", "gate", "code", "ret"), `{"gate":0,"code":"","ret":0}`, "unknown 200/0/(absent)/0"},
		{newMappedConfig("200/0/0", "gate", "code", "ret"), `{"code":0,"ret":0}`, "unknown 200/(absent)/0/0"},
		{newMappedConfig("200/0/*", "gate", "header:X-Code", "ret"), `{"gate":0,"ret":0}`, "unknown 200/0/(absent)/0"},
		{newMappedConfig("200/0/1", "error_code", "res"), `{"res":0}`, "unknown 200/0"},
		{newMappedConfig("200/0/1", "header:X-Error", "code", "res", "sub"), `{"res":0,"sub":1}`, "unknown 200/(absent)/0/1"},
		{alibaba, `{"Code":"200","ResultObject":{"SubCode":"1"}}`, "unknown 200/200/(absent)/1"},
		{tencent, `{"Response":{"ResultDetail":"0"}}`, "unknown 200/(absent)/0"},

		{newMappedConfig("200/0/0", "gate", "code", "ret"), `{"gate":0,"code":0}`, "match 200/0/0"},
		{newMappedConfig("200/0", "gate", "code", "ret"), `{"gate":0,"ret":7}`, "match 200/0/7"},
		{newMappedConfig("200/0/1", "header:X-Gateway", "code", "res"), `{"code":0,"res":1}`, "match 200/0/1"},
		{newMappedConfig("200/1", "error.code", "res"), `{"res":1}`, "match 200/1"},
	} {
		response := callWithReply(t, test.config, subject.Name, 200, test.body)
		require.Equal(t, test.expected, string(response.Kind)+" "+response.Code, test.body)
	}

	config := newMappedConfig("200/0/1", "error_code", "res", "sub")
	config.Mapping.Codes = append(config.Mapping.Codes, vendorclient.Rule{Code: "200/0/2/21", Means: "mismatch", Billing: outcome.Billed})
	response := callWithReply(t, config, subject.Name, 200, `{"res":0,"sub":1}`)
	require.Equal(t, "unknown in_doubt", formatOutcome(response), "the longest rule needs error_code")
}

func TestReply_HeadersAreLimited(t *testing.T) {
	t.Parallel()
	for size, expected := range map[int]string{32 << 10: "match billed", 128 << 10: "unknown in_doubt"} {
		response := callWithReply(t, generic, subject.Name, 200, `{"verdict":"match"}`, "X-Padding", strings.Repeat("a", size))
		require.Equal(t, expected, formatOutcome(response), size)
	}
}

func TestRequest_DeclaresUTF8(t *testing.T) {
	t.Parallel()
	for encoding, mediaType := range map[string]string{"json": "application/json", "form": "application/x-www-form-urlencoded"} {
		contentTypes := make(chan string, 1)
		config := vendorclient.Config{Mapping: vendorclient.Mapping{Encoding: encoding}}
		call, _ := startVendor(t, config, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			contentTypes <- r.Header.Get("Content-Type")
		}))
		call()
		require.Equal(t, mediaType+"; charset=utf-8", <-contentTypes)
	}
}
