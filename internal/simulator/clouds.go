package simulator

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/cloudapi"
)

// protocolsByAction has the protocol of each action that a cloud offers.
var protocolsByAction = map[cloudapi.Cloud]map[string]protocol{
	cloudapi.Tencent: {
		"PhoneVerification": newTencentProtocol(identity.PhoneIDName, "Phone", map[Scenario]string{
			WrongName: "-4/PhoneNameMismatch", WrongID: "-4/PhoneIdCardMismatch", NoRecord: "-9", Unsupported: "-13", Rejected: "-8",
			Unavailable: "-11",
		}),
		"IdCardVerification": newTencentProtocol(identity.IDName, "", map[Scenario]string{
			WrongName: "-1", WrongID: "-1", NoRecord: "-5", Unsupported: "-5", Rejected: "-3", Unavailable: "-4",
		}),
		"CheckPhoneAndName": newTencentProtocol(identity.PhoneName, "Mobile", map[Scenario]string{
			WrongName: "1", WrongID: "1", NoRecord: "-1", Unsupported: "-13", Rejected: "-4", Unavailable: "-2",
		}),
	},
	cloudapi.Alibaba: {
		"Mobile3MetaSimpleVerify": newAlibabaProtocol(identity.PhoneIDName, false),
		"Mobile3MetaDetailVerify": newAlibabaProtocol(identity.PhoneIDName, true),
		"Id2MetaVerify":           newAlibabaProtocol(identity.IDName, false),
		"Mobile2MetaVerify":       newAlibabaProtocol(identity.PhoneName, false),

		"ThreeElementsVerification":    newDytnsapiProtocol(identity.PhoneIDName, "CertCode", "Name"),
		"CertNoTwoElementVerification": newDytnsapiProtocol(identity.IDName, "CertNo", "CertName"),
		"TwoElementsVerification":      newDytnsapiProtocol(identity.PhoneName, "", "Name"),
	},
}

func isValidRequest(r cloudapi.Request, version string) bool {
	return r.Version == version && r.IsSignedWith(Secret) && r.IsRecent(time.Now())
}

func newTencentProtocol(check identity.Check, phoneField string, codes map[Scenario]string) protocol {
	maps.Copy(codes, map[Scenario]string{
		Match: "0", UnknownCode: "-99", Throttled: "RequestLimitExceeded", NoCredit: "UnauthorizedOperation.Arrears",
		BadKey: "AuthFailure.SignatureFailure",
	})
	mismatch, _, _ := strings.Cut(codes[WrongName], "/")
	return protocol{
		codes: codes,
		parseRequest: func(r *http.Request, body []byte) request {
			cloudRequest, _ := cloudapi.Parse(r, body)
			subject := getIdentity(cloudRequest.Params, phoneField, "IdCard", "Name")
			subject.Check = check
			mode := cloudRequest.Params.Get("VerifyMode")
			isModeAllowed := mode == "" || check == identity.PhoneIDName
			return request{subject: subject, isDetailed: mode == "1", isAuthenticated: isModeAllowed && isValidRequest(cloudRequest, "2018-03-01")}
		},
		isBilled: newResultMatcher("0", mismatch),
		writeResponse: func(w http.ResponseWriter, req request, code, requestID string) {
			result, detail, _ := strings.Cut(code, "/")
			response := jsonObject{"RequestId": requestID, "Result": result}
			if _, err := strconv.Atoi(result); err != nil {
				response = jsonObject{"RequestId": requestID, "Error": jsonObject{"Code": code, "Message": "about " + req.subject.Name}}
			} else if check == identity.PhoneIDName {
				response["Isp"] = "移动"
			}
			if req.isDetailed {
				response["ResultDetail"] = detail
			}
			writeJSON(w, http.StatusOK, jsonObject{"Response": response})
		},
	}
}

func newAlibabaProtocol(check identity.Check, isDetailed bool) protocol {
	return protocol{
		codes: map[Scenario]string{
			Match: "1/101", WrongName: "2/203", WrongID: "2/202", NoRecord: "3/301", Unsupported: "405", UnknownCode: "9/901",
			Rejected: "401", Unavailable: "500", Throttled: "Throttling.User", NoCredit: "412", BadKey: "SignatureDoesNotMatch",
		},
		parseRequest: func(r *http.Request, body []byte) request {
			cloudRequest, _ := cloudapi.Parse(r, body)
			subject := getIdentity(cloudRequest.Params, "Mobile", "IdentifyNum", "UserName")
			subject.Check = check
			isPlaintext := cloudRequest.Params.Get("ParamType") == "normal"
			return request{subject: subject, isAuthenticated: isPlaintext && isValidRequest(cloudRequest, "2019-03-07")}
		},
		isBilled: newResultMatcher("1", "2"),
		writeResponse: func(w http.ResponseWriter, req request, code, requestID string) {
			bizCode, subCode, isResult := strings.Cut(code, "/")
			status := http.StatusOK
			reply := jsonObject{"RequestId": requestID, "Code": code, "Message": "about " + req.subject.Name}
			if isResult {
				result := jsonObject{"BizCode": bizCode}
				if check != identity.IDName {
					result["IspName"] = "CMCC"
				}
				if isDetailed {
					result["SubCode"] = subCode
				}
				reply["Code"] = "200"
				reply["ResultObject"] = result
			} else if _, err := strconv.Atoi(code); err != nil { // Named codes come from the gateway.
				status = http.StatusBadRequest
			}
			writeJSON(w, status, reply)
		},
	}
}

func newDytnsapiProtocol(check identity.Check, idNumberField, nameField string) protocol {
	return protocol{
		codes: map[Scenario]string{ //nolint:gosec // These are error codes, not credentials.
			Match: "1", WrongName: "0", WrongID: "0", NoRecord: "2", Unsupported: "OperatorLimit", UnknownCode: "7", Rejected: "InvalidParameter",
			Unavailable: "SystemError", Throttled: "Throttling.User", NoCredit: "BIZ_NOT_OPEN_ERROR", BadKey: "SignatureDoesNotMatch",
		},
		parseRequest: func(r *http.Request, body []byte) request {
			cloudRequest, _ := cloudapi.Parse(r, body)
			query := r.URL.Query()
			subject := getIdentity(query, "InputNumber", idNumberField, nameField)
			subject.Check = check
			isComplete := query.Get("AuthCode") != "" && (query.Get("Mask") == "NORMAL") == check.Uses(identity.FieldPhone)
			return request{subject: subject, isAuthenticated: isComplete && isValidRequest(cloudRequest, "2020-02-17")}
		},
		isBilled: newResultMatcher("1", "0"),
		writeResponse: func(w http.ResponseWriter, req request, code, requestID string) {
			status := http.StatusOK
			reply := jsonObject{"RequestId": requestID, "Code": code, "Message": "about " + req.subject.Name}
			result := parseNumber(code)
			switch {
			case result >= 0 && check == identity.IDName:
				reply["Code"] = "OK"
				reply["Data"] = jsonObject{"IsConsistent": code}
			case result >= 0:
				reply["Code"] = "OK"
				reply["Data"] = jsonObject{"IsConsistent": result, "BasicCarrier": "中国移动"}
			case code == "SystemError":
				status = http.StatusInternalServerError
			case code != "OperatorLimit":
				status = http.StatusBadRequest
			}
			writeJSON(w, status, reply)
		},
	}
}
