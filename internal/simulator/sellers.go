package simulator

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/identity"
)

// sellersByPath has the protocol of each example mapping. A path is the name of its file in docs/examples.
var sellersByPath = map[string]protocol{
	"/juhe": juhe, "/appcode": appcode, "/shumai": shumai, "/chuanglan": chuanglan, "/yidun": yidun, "/esign": esign, "/qiniu": qiniu,
	"/tencent-marketplace": tencentMarketplace,
}

// withStatusErrors completes a protocol whose seller documents no code for some scenarios: they get an HTTP status with an empty object.
func withStatusErrors(p protocol) protocol {
	for scenario, status := range map[Scenario]string{
		BadKey: "HTTP 401", NoCredit: "HTTP 403", Rejected: "HTTP 400", Throttled: "HTTP 429", Unavailable: "HTTP 503",
	} {
		if p.codes[scenario] == "" {
			p.codes[scenario] = status
		}
	}
	writeBody := p.writeResponse
	p.writeResponse = func(w http.ResponseWriter, req request, code, requestID string) {
		if status, isStatus := strings.CutPrefix(code, "HTTP "); isStatus {
			writeJSON(w, max(parseNumber(status), http.StatusOK), jsonObject{})
			return
		}
		writeBody(w, req, code, requestID)
	}
	return p
}

// parseNumber returns -1 for text that is not an integer.
func parseNumber(text string) int {
	number, err := strconv.Atoi(text)
	if err != nil {
		return -1
	}
	return number
}

func formatFlag(isSet bool) int {
	if isSet {
		return 1
	}
	return 0
}

func parseJSONIdentity(body []byte, phoneField, idNumberField, nameField string) identity.Identity {
	fields := gjson.ParseBytes(body)
	return identity.Identity{Phone: fields.Get(phoneField).Str, IDNumber: fields.Get(idNumberField).Str, Name: fields.Get(nameField).Str}
}

var shumai = newShumaiProtocol(http.MethodGet, func(r *http.Request, _ []byte) request {
	query := r.URL.Query()
	return request{subject: getIdentity(query, "mobile", "idcard", "name"), isAuthenticated: verifyShumaiSignature(query)}
})

// tencentMarketplace is a seller with Shumai's fields and replies, behind the marketplace's gateway.
var tencentMarketplace = newShumaiProtocol(http.MethodPost, func(r *http.Request, body []byte) request {
	subject, _ := parseFormIdentity(body, "mobile", "idcard", "name")
	return request{subject: subject, isAuthenticated: verifyMarketplaceSignature(r.Header)}
})

func newShumaiProtocol(method string, parseRequest func(*http.Request, []byte) request) protocol {
	return withStatusErrors(protocol{
		method: method,
		codes: map[Scenario]string{
			Match: "0", WrongName: "1", WrongID: "1", NoRecord: "2", Unsupported: "2", UnknownCode: "7", Rejected: "400", NoCredit: "603",
		},
		parseRequest: parseRequest,
		isBilled:     newResultMatcher("0", "1"),
		writeResponse: func(w http.ResponseWriter, req request, code, requestID string) {
			if number := parseNumber(code); number > 9 {
				writeJSON(w, http.StatusOK, jsonObject{"code": number, "msg": "about " + req.subject.Name, "data": jsonObject{}})
				return
			}
			writeJSON(w, http.StatusOK, jsonObject{"code": 200, "data": jsonObject{"result": code, "order_no": requestID, "channel": "cmcc"}})
		},
	})
}

var chuanglan = withStatusErrors(protocol{
	codes: map[Scenario]string{
		Match: "01", WrongName: "02", WrongID: "02", NoRecord: "03", Unsupported: "04", UnknownCode: "07", BadKey: "500006",
	},
	parseRequest: func(_ *http.Request, body []byte) request {
		subject, form := parseFormIdentity(body, "mobile", "idNum", "name")
		return request{subject: subject, isAuthenticated: form.Get("appId") != "" && form.Get("appKey") == Secret}
	},
	isBilled: newResultMatcher("01", "02"),
	writeResponse: func(w http.ResponseWriter, _ request, code, requestID string) {
		if len(code) > len("01") {
			writeJSON(w, http.StatusOK, jsonObject{"code": code, "chargeStatus": 0})
			return
		}
		writeJSON(w, http.StatusOK, jsonObject{
			"code": "200000", "chargeStatus": formatFlag(code != "03" && code != "04"),
			"data": jsonObject{"result": code, "orderNo": requestID, "type": "1"},
		})
	},
})

var yidun = withStatusErrors(protocol{
	codes: map[Scenario]string{
		Match: "1/1", WrongName: "2/21", WrongID: "2/20", NoRecord: "3/3", Unsupported: "0/6", UnknownCode: "9/9", Rejected: "0/4",
		Unavailable: "0/7", BadKey: "410",
	},
	parseRequest: func(_ *http.Request, body []byte) request {
		subject, form := parseFormIdentity(body, "phone", "cardNo", "name")
		return request{subject: subject, isAuthenticated: verifyYidunSignature(form)}
	},
	isBilled: newResultMatcher("1", "2"),
	writeResponse: func(w http.ResponseWriter, _ request, code, requestID string) {
		status, reason, isResult := strings.Cut(code, "/")
		if !isResult {
			writeJSON(w, http.StatusOK, jsonObject{"code": parseNumber(code)})
			return
		}
		writeJSON(w, http.StatusOK, jsonObject{"code": 200, "result": jsonObject{
			"status": parseNumber(status), "reasonType": parseNumber(reason), "taskId": requestID, "mobileType": 1,
			"isPayed": formatFlag(status != "0" && status != "3"),
		}})
	},
})

var esign = withStatusErrors(protocol{
	codes: map[Scenario]string{
		Match: "0", WrongName: "30504001", WrongID: "30501010", NoRecord: "30504002", Unsupported: "30504002", UnknownCode: "7",
		Rejected: "30500100", NoCredit: "30503107",
	},
	parseRequest: func(r *http.Request, body []byte) request {
		return request{subject: parseJSONIdentity(body, "mobileNo", "idNo", "name"), isAuthenticated: verifyESignSignature(r, body)}
	},
	isBilled: newResultMatcher("0", "30504001", "30501010", "30501006"),
	writeResponse: func(w http.ResponseWriter, req request, code, requestID string) {
		writeJSON(w, http.StatusOK, jsonObject{
			"code": parseNumber(code), "message": "about " + req.subject.Name, "data": jsonObject{"verifyId": requestID},
		})
	},
})

var qiniu = withStatusErrors(protocol{
	codes: map[Scenario]string{
		Match: "OK", WrongName: "THREEMETA_MATCH_FAIL/3", WrongID: "THREEMETA_MATCH_FAIL/4", UnknownCode: "PERHAPS",
		NoRecord: "THREEMETA_MATCH_FAIL/5", Unsupported: "INITIALIZE_INVALID_MOBILE_NO", // Qiniu lists no code for either.
		Rejected: "INITIALIZE_INVALID_CERT_NAME", Unavailable: "SYSTEM_ERROR",
	},
	parseRequest: func(r *http.Request, body []byte) request {
		subject := parseJSONIdentity(body, "mobile", "cert_no", "cert_name")
		return request{subject: subject, isAuthenticated: verifyQiniuSignature(r, body)}
	},
	isBilled: newResultMatcher("OK", "THREEMETA_MATCH_FAIL"),
	writeResponse: func(w http.ResponseWriter, _ request, code, _ string) {
		result, detail, hasDetail := strings.Cut(code, "/")
		reply := jsonObject{"result_code": result}
		if hasDetail {
			reply["extern_info"] = `{"checkResultDetail":` + strconv.Quote(detail) + `}`
		}
		writeJSON(w, http.StatusOK, reply)
	},
})
