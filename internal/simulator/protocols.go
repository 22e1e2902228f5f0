package simulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/cloudapi"
)

// request is a parsed call, in any protocol.
type request struct {
	subject         identity.Identity
	isAuthenticated bool
	isDetailed      bool
}

// protocol is one vendor's request and response format. A code such as "2/203" is a result and its detail.
type protocol struct {
	method        string // Default: POST.
	codes         map[Scenario]string
	parseRequest  func(r *http.Request, body []byte) request
	isBilled      func(code string) bool
	writeResponse func(w http.ResponseWriter, req request, code, requestID string)
}

func (p protocol) getCode(scenario Scenario) string {
	return cmp.Or(p.codes[scenario], string(scenario))
}

func findProtocol(r *http.Request, body []byte) (protocol, bool) {
	selected := generic
	isKnown := true
	if cloudRequest, isCloud := cloudapi.Parse(r, body); isCloud {
		selected, isKnown = protocolsByAction[cloudRequest.Cloud][cloudRequest.Action]
	} else if seller, isSeller := sellersByPath[r.URL.Path]; isSeller {
		selected = seller
	}
	return selected, isKnown && r.Method == cmp.Or(selected.method, http.MethodPost)
}

// newResultMatcher returns a function that reports whether a code, without its detail, is one of results.
func newResultMatcher(results ...string) func(code string) bool {
	return func(code string) bool {
		result, _, _ := strings.Cut(code, "/")
		return slices.Contains(results, result)
	}
}

func parseFormIdentity(body []byte, phoneField, idNumberField, nameField string) (identity.Identity, url.Values) {
	form, _ := url.ParseQuery(string(body))
	return getIdentity(form, phoneField, idNumberField, nameField), form
}

func getIdentity(form url.Values, phoneField, idNumberField, nameField string) identity.Identity {
	return identity.Identity{Phone: form.Get(phoneField), IDNumber: form.Get(idNumberField), Name: form.Get(nameField)}
}

var generic = protocol{
	codes: map[Scenario]string{
		WrongName: "mismatch/name", WrongID: "mismatch/id_number", UnknownCode: "perhaps",
		Rejected: "422", Unavailable: "503", Throttled: "429", NoCredit: "402", BadKey: "401",
	},
	parseRequest: func(_ *http.Request, body []byte) request {
		var fields struct {
			Check    identity.Check `json:"check"`
			Phone    string         `json:"phone"`
			IDNumber string         `json:"id_number"`
			Name     string         `json:"name"`
		}
		_ = json.Unmarshal(body, &fields)
		return request{subject: identity.Identity(fields), isAuthenticated: true}
	},
	isBilled: newResultMatcher("match", "mismatch"),
	writeResponse: func(w http.ResponseWriter, _ request, code, requestID string) {
		if status, err := strconv.Atoi(code); err == nil {
			writeJSON(w, status, jsonObject{"request_id": requestID})
			return
		}
		verdict, detail, _ := strings.Cut(code, "/")
		writeJSON(w, http.StatusOK, jsonObject{
			"verdict": verdict, "detail": detail, "carrier": "china_mobile", "request_id": requestID,
			"billed": verdict != "no_record" && verdict != "unsupported",
		})
	},
}

var juhe = protocol{
	codes: map[Scenario]string{
		Match: "1/11", WrongName: "2/21", WrongID: "2/22", NoRecord: "220803", Unsupported: "220803", UnknownCode: "7",
		Rejected: "220807", Unavailable: "10020", Throttled: "10011", NoCredit: "10012", BadKey: "10001",
	},
	parseRequest: func(_ *http.Request, body []byte) request {
		subject, form := parseFormIdentity(body, "mobile", "idcard", "realname")
		return request{subject: subject, isAuthenticated: form.Get("key") == Secret}
	},
	isBilled: newResultMatcher("1", "2"),
	writeResponse: func(w http.ResponseWriter, req request, code, requestID string) {
		result, detail, _ := strings.Cut(code, "/")
		number, _ := strconv.Atoi(result)
		if number > 9 {
			writeJSON(w, http.StatusOK, jsonObject{"error_code": number, "reason": "error", "result": []string{}})
			return
		}
		writeJSON(w, http.StatusOK, jsonObject{"error_code": 0, "result": jsonObject{
			"res": number, "rescode": detail, "orderid": requestID, "type": "移动",
			"realname": req.subject.Name, "mobile": req.subject.Phone, "idcard": req.subject.IDNumber,
		}})
	},
}

// appcode is a seller behind Alibaba's API marketplace, whose gateway reports errors in headers.
var appcode = protocol{
	codes: map[Scenario]string{
		Match: "1", WrongName: "2", WrongID: "2", NoRecord: "3", Unsupported: "3", UnknownCode: "7",
		Rejected: "I400IP", Unavailable: "X503BZ", Throttled: "T429ID", NoCredit: "B403MQ", BadKey: "A400AC",
	},
	parseRequest: func(r *http.Request, body []byte) request {
		subject, _ := parseFormIdentity(body, "mobile", "idcard", "name")
		return request{subject: subject, isAuthenticated: r.Header.Get("Authorization") == "APPCODE "+Secret}
	},
	isBilled: newResultMatcher("1", "2", "3"),
	writeResponse: func(w http.ResponseWriter, req request, code, requestID string) {
		w.Header().Set("X-Ca-Request-Id", requestID)
		if len(code) == len("T429ID") {
			status, _ := strconv.Atoi(code[1:4])
			w.Header().Set("X-Ca-Error-Code", code)
			w.WriteHeader(cmp.Or(status, http.StatusInternalServerError))
			return
		}
		writeJSON(w, http.StatusOK, jsonObject{"code": "0", "result": jsonObject{
			"res": code, "name": req.subject.Name, "mobile": req.subject.Phone, "idcard": req.subject.IDNumber,
		}})
	},
}
