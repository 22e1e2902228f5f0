package dropin

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/cloudapi"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/vendorclient"
)

var alibaba = dialect{
	kind:       vendorclient.Alibaba,
	getTimeout: getAlibabaTimeout,
	isEncrypted: func(r cloudapi.Request) bool {
		return !strings.EqualFold(cmp.Or(r.Params.Get("ParamType"), "normal"), "normal")
	},
	writeResponse: writeAlibabaResponse,
}

// getAlibabaTimeout stays below the default timeout of the caller's SDK: 3 s for Node.js, 6 s for PHP and 10 s for the others.
func getAlibabaTimeout(r *http.Request) time.Duration {
	switch {
	case strings.Contains(r.UserAgent(), "Node.js"):
		return 2500 * time.Millisecond
	case strings.Contains(r.UserAgent(), "PHP/"):
		return 5 * time.Second
	}
	return 8 * time.Second
}

type alibabaError struct {
	status int
	code   string
}

// alibabaErrors has two kinds of codes, as the mainland service does. Product codes are numeric and are sent with HTTP 200,
// so callers read them from Code. Gateway codes are sent with an error status, on which the SDKs raise an exception.
var alibabaErrors = map[rejection]alibabaError{
	missingField:      {http.StatusOK, "400"},
	invalidInput:      {http.StatusOK, "401"},
	encryptedFields:   {http.StatusOK, "401"},
	identityCapped:    {http.StatusOK, "403"},
	unsupportedNumber: {http.StatusOK, "405"},
	unsupportedCheck:  {http.StatusOK, "410"},
	budgetExhausted:   {http.StatusOK, "412"},

	unknownKey:          {http.StatusNotFound, "InvalidAccessKeyId.NotFound"},
	wrongSignature:      {http.StatusBadRequest, "SignatureDoesNotMatch"},
	expiredTimestamp:    {http.StatusBadRequest, "InvalidTimeStamp.Expired"},
	bodyTooLarge:        {http.StatusBadRequest, "InvalidParameter"},
	incompleteBody:      {http.StatusBadRequest, "InvalidParameter"},
	unknownAction:       {http.StatusNotFound, "InvalidAction.NotFound"},
	unknownVersion:      {http.StatusBadRequest, "InvalidVersion"},
	quotaExceeded:       {http.StatusBadRequest, "Throttling.User"},
	verificationPending: {http.StatusServiceUnavailable, "ServiceUnavailable"},
	verificationFailed:  {http.StatusServiceUnavailable, "ServiceUnavailable"},
	internalError:       {http.StatusServiceUnavailable, "ServiceUnavailable"},
	unavailable:         {http.StatusServiceUnavailable, "ServiceUnavailable"},
}

var (
	// alibabaCarriers has the carriers that the SDKs document for these actions.
	alibabaCarriers = map[string]string{"china_mobile": "CMCC", "china_unicom": "CUCC", "china_telecom": "CTCC"}

	// alibabaDefaultSubCodes has the SubCode of each BizCode, for a verdict whose detail has no SubCode of its own.
	alibabaDefaultSubCodes = map[string]string{"1": "101", "2": "204", "3": "301"}
)

type alibabaResult struct {
	BizCode string
	SubCode string `json:",omitempty" xml:",omitempty"`
	IspName string `json:",omitempty" xml:",omitempty"`
}

type alibabaResponse struct {
	XMLName       xml.Name `json:"-"`
	RequestID     string   `json:"RequestId" xml:"RequestId"`
	Code, Message string
	ResultObject  *alibabaResult `json:",omitempty"`
}

// newAlibabaResponse returns the HTTP status and the body for r.
func newAlibabaResponse(c call, r reply) (int, alibabaResponse) {
	hasPhone := c.action.Check.Uses(identity.FieldPhone)
	if r.Verdict == outcome.Unsupported && hasPhone {
		r = newRejection(unsupportedNumber, "The vendor does not support this phone number's segment.")
	}
	if r.rejection != noRejection {
		cloudError := alibabaErrors[r.rejection]
		return cloudError.status, alibabaResponse{RequestID: c.requestID, Code: cloudError.code, Message: r.message}
	}

	parts := c.findVerdictCode(r) // Code, BizCode, and SubCode if the detail has one.
	result := &alibabaResult{BizCode: parts[1]}
	if len(parts) > 2 {
		result.SubCode = parts[2]
	} else if c.requestsDetail() {
		result.SubCode = alibabaDefaultSubCodes[result.BizCode]
	}
	if hasPhone {
		result.IspName = alibabaCarriers[r.Carrier]
	}
	return http.StatusOK, alibabaResponse{RequestID: c.requestID, Code: parts[0], Message: "success", ResultObject: result}
}

func writeAlibabaResponse(w http.ResponseWriter, c call, r reply) {
	status, response := newAlibabaResponse(c, r)
	response.XMLName.Local = "Error"
	if status == http.StatusOK {
		response.XMLName.Local = c.Action + "Response"
	}

	contentType := "application/json;charset=utf-8"
	marshal := json.Marshal
	if strings.EqualFold(c.Params.Get("Format"), "XML") { // The oldest SDKs can request XML.
		contentType = "text/xml;charset=utf-8"
		marshal = xml.Marshal
	}
	body, _ := marshal(response) // Strings always marshal.
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
