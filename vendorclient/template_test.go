package vendorclient_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

func TestMapping_ErrorsAreFoundAtLoadAndQuoteNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "hunter2secret"
	withField := func(template string) string { return withKeys(`computed_fields: {sign: '` + template + `'}`) }
	for keys, expected := range map[string]string{
		withField(`{{.KeyID`):                        "computed_fields.sign: the template has a syntax error",
		withField(`{{${VENDOR_KEY} | md5}}`):         "unknown function; the functions are base64,",
		withField(`{{.Secret}}`):                     "computed_fields.sign: the template reads .Secret, but the values are .KeyID,",
		withField(`{{.Body | md5 | hex}}`):           "reads .Body",
		withField(`{{.Fields.sign}}`):                "a name that .Fields does not have",
		withField(`{{hmac_sha1 "${VENDOR_KEY}"}}`):   "wrong number, type or range of arguments",
		withField(`{{index .KeySecret .KeySecret}}`): "wrong number, type or range of arguments",
		withField(`{{.KeySecret | md5}}`):            "pass a hash to hex or base64",
		withField(`{{printf "%d" .KeySecret}}`):      "printf has a verb that does not fit",
		withField(``):                                "the template is empty",

		withKeys(`computed_headers: {A: '{{print .KeySecret "\n"}}'}`):    "computed_headers.A: the name is not that of a header, or",
		withKeys(`constants: {a: b}, computed_fields: {a: "{{.KeyID}}"}`): `"a" in both constants and computed_fields`,
		withKeys(`headers: {a: b}, computed_headers: {A: "{{.KeyID}}"}`):  `"a" in both headers and computed_headers`,
		withKeys(``): "key_id and key_secret are unused",
		`mapping: {computed_fields: {a: "{{.KeySecret}}"}}`: "key_secret is not set",
		`mapping: {computed_fields: {a: "{{.KeyID}}"}}`:     "key_id is not set",
		`mapping: {method: PUT}`:                            "mapping.method must be POST or GET",
		`mapping: {method: GET, encoding: form}`:            "must be query if mapping.method is GET",
		"kind: tencent, " + withKeys(`method: GET`):         "no mapping other than codes",
		"kind: dytnsapi, " + withKeys(``):                   "needs mapping.constants with the one key AuthCode",

		`mapping: {reply: {code: [c], carrier: t, carrier_codes: {1: cmcc}}, codes: [{code: 200/1, means: match, billing: billed}]}`: "" +
			"carrier_codes.1 must be one of china_mobile,",
	} {
		_, err := parseVendor(keys, secret)
		require.ErrorContains(t, err, expected, keys)
		require.NotContains(t, err.Error(), secret)
	}
}

func TestMapping_QueryKeepsTheEndpointsParametersAndLiteralsStayLiteral(t *testing.T) {
	t.Parallel()
	config, err := parseVendor(withKeys(`method: get, constants: {a: "{{.KeyID}} b"}, computed_headers: {Signed: "{{.Method}} {{.Query}}"},
        computed_fields: {phone: "{{.Phone | md5 | hex | upper}}", t: '{{.BeijingTime.Format "20060102150405"}}', u: "{{.Unix}}"}`),
		"secret")
	require.NoError(t, err)
	config = config.ForCheck(identity.PhoneName, "https://seller.example/two?v=2", vendorclient.Mapping{})
	const query = "v=2&a=%7B%7B.KeyID%7D%7D%20b&check=phone_name&name=%E6%B5%8B%E7%94%B2%E4%B9%99" +
		"&phone=4D009F30087E9AA9F5B5806D5F350017&t=20260101080000&u=1767225600"
	require.Equal(t, "GET https://seller.example/two?"+query+"\nSigned: GET "+query+"\n", previewRequest(t, config, vectorOptions))
}

func TestCall_ATemplateThatFailsForOneIdentityIsFreeAndQuotesNothing(t *testing.T) {
	t.Parallel()
	config, err := parseVendor(withKeys(`computed_fields: {initials: "{{slice .Name 0 9}}"}`), "secret")
	require.NoError(t, err)
	require.Equal(t, outcome.Response{Kind: outcome.Unavailable, Billing: outcome.Free, Code: "not sent: the request could not be built"},
		callWithReply(t, config, "测甲", 200, `{"verdict":"match"}`))
}

func TestCall_EachCallHasANewNonce(t *testing.T) {
	t.Parallel()
	config, err := parseVendor(`mapping: {computed_headers: {Nonce: "{{.Nonce}}"}}`, "")
	require.NoError(t, err)
	nonces := make(chan string, 2)
	call, _ := startVendor(t, config, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { nonces <- r.Header.Get("Nonce") }))
	call()
	call()
	require.NotEqual(t, <-nonces, <-nonces)
}

func TestReply_BilledFlagOverridesAKnownCode(t *testing.T) {
	t.Parallel()
	config, err := parseVendor(`mapping: {reply: {code: [c], billed: b}, codes: [
        {code: 200/1, means: match, billing: billed}, {code: 200/2, means: no_record, billing: free},
        {code: 200/3, means: rejected, billing: free}, {code: 200/4, means: unavailable, billing: free},
        {code: 200/5, means: unavailable, billing: in_doubt}]}`, "")
	require.NoError(t, err)
	for body, expected := range map[string]outcome.Billing{
		`{"c":1,"b":0}`: "free", `{"c":1,"b":"0"}`: "free", `{"c":1,"b":"False"}`: "free", `{"c":1,"b":0.0}`: "free",
		`{"c":2,"b":1}`: "billed", `{"c":2,"b":"1"}`: "billed", `{"c":2,"b":"true"}`: "billed",
		`{"c":1}`: "billed", `{"c":1,"b":null}`: "billed", `{"c":1,"b":""}`: "billed", `{"c":2,"b":2}`: "free",
		`{"c":3,"b":1}`: "billed", `{"c":4,"b":1}`: "in_doubt", `{"c":5,"b":0}`: "free", `{"c":9,"b":0}`: "in_doubt",
	} {
		require.Equal(t, expected, callWithReply(t, config, subject.Name, 200, body).Billing, body)
	}
	config.Mapping.Reply.Billed = "header:X-Charged"
	require.Equal(t, outcome.Billed, callWithReply(t, config, subject.Name, 200, `{"c":2}`, "X-Charged", "1").Billing)
}

func TestReply_CarriersAreMappedAndSecretsAreNotKept(t *testing.T) {
	t.Parallel()
	yidun := loadExample(t, "yidun", "test-secret")[0]
	for value, expected := range map[string]string{`2`: "china_unicom", `"3"`: "china_telecom", `"cbn"`: "china_broadnet", `9`: ""} {
		response := callWithReply(t, yidun, subject.Name, 200, `{"code":200,"result":{"status":1,"taskId":"test-secret","mobileType":`+value+`}}`)
		require.Equal(t, outcome.Response{Kind: "match", Billing: "billed", Code: "200/200/1", Carrier: expected}, response)
	}
}

func TestReply_ReadsJSONInsideAString(t *testing.T) {
	t.Parallel()
	const body = `{"result_code":"THREEMETA_MATCH_FAIL","extern_info":"{\"checkResultDetail\":\"4\"}"}`
	response := callWithReply(t, loadExample(t, "qiniu", "secret")[0], subject.Name, 200, body)
	require.Equal(t, "mismatch billed id_number", formatOutcome(response))
}

func TestMaskSecrets_CoversLiteralsTemplatesAndTheEndpoint(t *testing.T) {
	t.Parallel()
	config, err := parseVendor(`token: s3cr3t-1, `+withKeys(`
        headers: {X-Key: s3cr3t, X-Other: s3cr3t-that-is-long, X-Auth: "APPCODE ${VENDOR_KEY}"}, constants: {a: s3cr3t-3, version: v1},
        computed_fields: {b: "{{.KeySecret | base64}}", c: "{{.Unix}}s3cr3t-3", appKey: s3cr3t}`), "s3cr3t-2")
	require.NoError(t, err)
	config.Endpoint = "https://user:s3cr3t@seller.example/s3cr3t-3/check?key=s3cr3t&v=2"
	request := previewRequest(t, config.MaskSecrets([]string{"s3cr3t-3"}), vectorOptions)
	require.NotContains(t, request, "s3cr3t")
	require.NotContains(t, request, "czNjcjN0", "the secret in base64")
	for _, expected := range []string{"https://seller.example/MASKED/check?key=MASKED&v=2\n", `"version":"v1"`, "APPCODE MASKED"} {
		require.Contains(t, request, expected)
	}
}
