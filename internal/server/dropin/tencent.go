package dropin

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/cloudapi"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

var tencent = dialect{
	kind:       vendorclient.Tencent,
	getTimeout: func(*http.Request) time.Duration { return 30 * time.Second },
	isEncrypted: func(r cloudapi.Request) bool {
		for name := range r.Params {
			field := strings.TrimPrefix(name, "Encryption.")
			if r.Params.Get(name) != "" && (field == "CiphertextBlob" || strings.HasPrefix(field, "EncryptList")) {
				return true
			}
		}
		return false
	},
	writeResponse: writeTencentResponse,
}

// tencentErrorCodes has the Error.Code of each rejection for which an action has no Result.
var tencentErrorCodes = map[rejection]string{
	unknownKey:       "AuthFailure.SecretIdNotFound",
	wrongSignature:   "AuthFailure.SignatureFailure",
	expiredTimestamp: "AuthFailure.SignatureExpire",
	bodyTooLarge:     "RequestSizeLimitExceeded",
	incompleteBody:   "RequestSizeLimitExceeded",
	unknownAction:    "InvalidAction",
	unknownVersion:   "NoSuchVersion",
	encryptedFields:  "InvalidParameter.UnsupportEncryptField",
	missingField:     "MissingParameter",
	invalidInput:     "InvalidParameterValue",
	unsupportedCheck: "UnauthorizedOperation.Nonactivated",
	quotaExceeded:    "RequestLimitExceeded",
	budgetExhausted:  "UnauthorizedOperation.Arrears",
}

var (
	// tencentKinds has the outcome by which an action's Result for a rejection is found.
	tencentKinds = map[rejection]outcome.Kind{
		invalidInput:        outcome.Rejected,
		identityCapped:      outcome.Capped,
		verificationPending: outcome.Unavailable,
		verificationFailed:  outcome.Unavailable,
		internalError:       outcome.Unavailable,
		unavailable:         outcome.Unavailable,
	}
	tencentDescriptions = map[outcome.Verdict]string{
		outcome.Match: "认证通过", outcome.Mismatch: "信息不一致", outcome.NoRecord: "没有记录", outcome.Unsupported: "不支持的号段",
	}

	// tencentCarriers has the carriers that the SDKs document.
	tencentCarriers = map[string]string{"china_mobile": "移动", "china_unicom": "联通", "china_telecom": "电信"}
)

type tencentError struct{ Code, Message string }

type tencentResponse struct {
	Result       string        `json:",omitempty"`
	Description  string        `json:",omitempty"`
	Isp          *string       `json:",omitempty"`
	ResultDetail *string       `json:",omitempty"`
	Error        *tencentError `json:",omitempty"`
	RequestID    string        `json:"RequestId"`
}

func newTencentResponse(c call, r reply) tencentResponse {
	parts := c.action.FindCode(tencentKinds[r.rejection], string(r.field)) // Result, and ResultDetail if there is one.
	description := r.message
	if r.rejection == noRejection {
		parts = c.findVerdictCode(r)
		description = tencentDescriptions[c.mapVerdict(r.Verdict)]
	}
	if parts == nil {
		return tencentResponse{RequestID: c.requestID, Error: &tencentError{Code: tencentErrorCodes[r.rejection], Message: r.message}}
	}

	response := tencentResponse{RequestID: c.requestID, Result: parts[0], Description: description}
	if c.action.Check == identity.PhoneIDName {
		response.Isp = new(tencentCarriers[r.Carrier])
		response.ResultDetail = new(strings.Join(parts[1:], ""))
	}
	return response
}

// writeTencentResponse always sends HTTP 200, because the SDKs discard the error code of a response with any other status.
func writeTencentResponse(w http.ResponseWriter, c call, r reply) {
	body := struct{ Response tencentResponse }{newTencentResponse(c, r)}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has disconnected.
}
