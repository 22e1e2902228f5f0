package vendorclient_test

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/systemtest"
	"github.com/verifyonce/verifyonce/vendorclient"
)

// parseConfig sets VENDOR_KEY_ID to test-id, and VENDOR_KEY to secret.
func parseConfig(text, secret string) (*config.Config, error) {
	return config.Parse([]byte(text), func(name string) (string, bool) {
		switch name {
		case "VENDOR_KEY_ID":
			return "test-id", true
		case "VENDOR_KEY":
			return secret, true
		}
		return systemtest.Secret, true
	})
}

// loadExample returns the config of each check in an example, starting with phone_id_name.
func loadExample(t *testing.T, example, secret string) []vendorclient.Config {
	t.Helper()
	text, err := os.ReadFile("../docs/examples/" + example + ".yaml")
	require.NoError(t, err)
	cfg, err := parseConfig(string(text), secret)
	require.NoError(t, err)
	return cfg.VendorClientConfigs()
}

// parseVendor parses a generic vendor that has further keys, in flow style.
func parseVendor(keys, secret string) (vendorclient.Config, error) {
	cfg, err := parseConfig(`
secret: ${SECRET}
admin: {password: "${PASSWORD}"}
clients: [{name: orders, key: "${KEY}"}]
vendors: [{name: seller, endpoint: "https://seller.example/check", `+keys+`}]`, secret)
	if err != nil {
		return vendorclient.Config{}, err
	}
	return cfg.VendorClientConfigs()[0], nil
}

// withKeys returns the keys of a vendor that has credentials and mapping.
func withKeys(mapping string) string {
	return `key_id: "${VENDOR_KEY_ID}", key_secret: "${VENDOR_KEY}", mapping: {` + mapping + `}`
}

var vectorOptions = vendorclient.PreviewOptions{Time: time.UnixMilli(1767225600000), Nonce: "nonce-1"}

func previewRequest(t *testing.T, config vendorclient.Config, options vendorclient.PreviewOptions) string {
	t.Helper()
	request, err := newClient(t, config).PreviewRequest(t.Context(), vendorclient.SampleIdentity(config.Check), options)
	require.NoError(t, err)
	return request
}

// The vectors were computed by two other implementations of the sellers' documents.
func TestExamples_GiveTheSignatureVectors(t *testing.T) {
	t.Parallel()
	for example, expectedParts := range map[string][]string{
		"shumai":              {"GET https://", "sign=1daaf5f1c1133cef68177f9410f56174"},
		"yidun":               {"signature=6684a75a46d5063d893015f27118cc20"},
		"tencent-marketplace": {`"x-date": "Thu, 01 Jan 2026 00:00:00 GMT", "signature": "5pR68bVHeA0Wp23pWAiFLn/F848="}`},
		"esign":               {"Content-Md5: TOntXl66LZSHerRdH7lCTw==\n", "Signature: gb5yznatvMkBDrNxfZ+ElgzOOkNErF8r9tVMFnirM0s=\n"},
		"qiniu":               {"Authorization: Qiniu test-id:g3EhdY1OiBWsFu8oqTpOwA7rENo=\n"},
	} {
		config := loadExample(t, example, "test-secret")[0]
		if example == "yidun" {
			config.Mapping.Constants["businessId"] = "biz-1"
		}
		for _, expected := range expectedParts {
			require.Contains(t, previewRequest(t, config, vectorOptions), expected, example)
		}
	}

	published := loadExample(t, "shumai", "efcefcefcefcefc")[0]
	published.KeyID = "xyzxyzxyz"
	request := previewRequest(t, published, vendorclient.PreviewOptions{Time: time.UnixMilli(1555378976238)})
	require.Contains(t, request, "sign=4e7e1974b79f3656aeaf03f1158f5d5d", "Shumai's own example")
}

func TestTemplates_GiveTheVectorsOfJumeiAndTencentsOlderGateway(t *testing.T) {
	t.Parallel()
	for template, expected := range map[string]string{
		`{{print .KeyID .KeySecret .UnixMilli | sha256 | hex}}`: "de7f0ec195d408cdd96b646675700d887d6846353913cd8f3cc3516e83f60957",

		`{{print "x-date: " .HTTPDate "\nx-source: market" | hmac_sha1 .KeySecret | base64}}`: "L8C6S8MVVo4zTmgeF6Fi46SuxLA=",
	} {
		config, err := parseVendor(withKeys(`computed_headers: {Sign: '`+template+`'}`), "test-secret")
		require.NoError(t, err)
		require.Contains(t, previewRequest(t, config, vectorOptions), "Sign: "+expected+"\n")
	}
}

func TestExamples_AgreeWithTheSimulatorsOwnSignaturesAndBills(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"shumai", "chuanglan", "yidun", "esign", "qiniu", "tencent-marketplace", "dytnsapi"} {
		vendor := simulator.New(simulator.Settings{})
		server := httptest.NewServer(vendor)
		t.Cleanup(server.Close)
		call := func(config vendorclient.Config, scenario simulator.Scenario) outcome.Response {
			config.Endpoint = server.URL
			if config.Kind == vendorclient.Generic {
				config.Endpoint += "/" + example
			}
			requested := vendorclient.SampleIdentity(config.Check)
			requested.Name = "阿依·古丽 A+B&C" // Each of these characters is escaped in some encoding.
			vendor.Set(simulator.Settings{Fault: scenario})
			response := newClient(t, config).Call(t.Context(), requested, "key")
			calls := vendor.Calls()
			received := calls[len(calls)-1]
			require.Equal(t, requested.Pack(), received.Identity.Pack(), example)
			require.Equal(t, received.Billed, response.Billing != outcome.Free, "%s %s", example, scenario)
			return response
		}

		for _, config := range loadExample(t, example, simulator.Secret) {
			for scenario, expected := range map[simulator.Scenario]string{
				simulator.Match: "match billed", simulator.WrongName: "mismatch billed", simulator.WrongID: "mismatch billed",
				simulator.Rejected: "rejected free", simulator.Throttled: "throttled free", simulator.NoCredit: "locked_out free",
				simulator.UnknownCode: "unknown in_doubt", simulator.Disconnect: "unknown in_doubt", simulator.Redirect: "unknown in_doubt",
			} {
				response := call(config, scenario)
				require.Equal(t, expected, string(response.Kind)+" "+string(response.Billing), "%s %s %s", example, config.Check, scenario)
			}
			if example != "qiniu" {
				require.Equal(t, "no_record free", formatOutcome(call(config, simulator.NoRecord)), example)
			}
			if example != "qiniu" && example != "esign" && config.Check != identity.IDName {
				require.Equal(t, "china_mobile", call(config, simulator.Match).Carrier, example)
			}
		}
		require.Equal(t, "locked_out free", formatOutcome(call(loadExample(t, example, "wrong-secret")[0], simulator.Match)), example)
	}
}

func TestDytnsapi_ClassifiesEachDocumentedCode(t *testing.T) {
	t.Parallel()
	config := loadExample(t, "dytnsapi", simulator.Secret)[0]
	for expected, codes := range map[string]string{
		"unsupported free": "OperatorLimit CarrierIllegal",
		"capped free":      "RequestFrequencyLimit",
		"rejected free":    "MobileNumberIllegal CertCodeIllegal MobileNumberTypeNotMatch InvalidParameter EncyrptTypeIllegal EncryptTypeIllegal",
		"locked_out free":  "AuthCodeNotExist AuthCodeIllegal AuthCodeAndApiNotMatch BIZ_NOT_OPEN_ERROR InvalidAccessKeyId.NotFound",
		"unavailable free": "Unknown SystemError RequestTimeout RequestSupplierError",
		"unknown free":     "SomethingNew",
		"unknown in_doubt": "OK", // With no IsConsistent, which must not be read as 0.
	} {
		for code := range strings.FieldsSeq(codes) {
			require.Equal(t, expected, formatOutcome(callWithReply(t, config, subject.Name, 200, `{"Code":"`+code+`","Data":{}}`)), code)
		}
	}
	require.Equal(t, "unknown in_doubt", formatOutcome(callWithReply(t, config, subject.Name, 502, "Bad Gateway")))
}

func TestMaskSecrets_NoExampleShowsItsSecretOrAnythingDerivedFromIt(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"juhe", "appcode", "shumai", "chuanglan", "yidun", "esign", "qiniu", "tencent-marketplace", "dytnsapi"} {
		first := previewRequest(t, loadExample(t, example, "first-secret")[0].MaskSecrets(nil), vectorOptions)
		require.Equal(t, first, previewRequest(t, loadExample(t, example, "other-secret")[0].MaskSecrets(nil), vectorOptions))
	}
}
