package vendorclient

import (
	"context"
	"net/url"

	openapi "github.com/alibabacloud-go/darabonba-openapi/v2/client"
	"github.com/alibabacloud-go/darabonba-openapi/v2/utils"
	"github.com/alibabacloud-go/tea/dara"

	"github.com/verifyonce/verifyonce/identity"
)

const alibabaVersion = "2019-03-07"

var alibaba = protocol{
	endpoint:  "https://cloudauth.aliyuncs.com/",
	version:   alibabaVersion,
	validate:  validateCloud,
	newSender: newAlibabaSender,
	products: map[identity.Check]product{
		identity.PhoneIDName: {
			action: "Mobile3MetaSimpleVerify", detailedAction: "Mobile3MetaDetailVerify", rate: 50, reply: alibabaReply, codes: alibabaCodes,
			fieldNames: map[identity.Field]string{
				identity.FieldPhone: "Mobile", identity.FieldIDNumber: "IdentifyNum", identity.FieldName: "UserName",
			},
		},
		identity.IDName: {
			action: "Id2MetaVerify", rate: 50, reply: alibabaReply, codes: alibabaCodes,
			fieldNames: map[identity.Field]string{identity.FieldIDNumber: "IdentifyNum", identity.FieldName: "UserName"},
		},
		identity.PhoneName: {
			action: "Mobile2MetaVerify", rate: 50, reply: alibabaReply, codes: alibabaCodes,
			fieldNames: map[identity.Field]string{identity.FieldPhone: "Mobile", identity.FieldName: "UserName"},
		},
	},
}

var alibabaReply = ReplyMapping{
	Code:      []string{"Code", "ResultObject.BizCode", "ResultObject.SubCode"},
	RequestID: "RequestId",
	Carrier:   "ResultObject.IspName",
}

// Alibaba publishes no billing table for these actions. The table of related actions is used, and rejections are assumed to be free.
var alibabaCodes = append([]Rule{
	{"200/200/1", match, billed, ""},
	{"200/200/2/201", mismatch, billed, "name_and_id_number"},
	{"200/200/2/202", mismatch, billed, "id_number"},
	{"200/200/2/203", mismatch, billed, "name"},
	{"200/200/2/204", mismatch, billed, "other"},
	{"200/200/2", mismatch, billed, ""},
	{"200/200/3", noRecord, free, ""},

	{"*/400", rejected, free, ""},
	{"*/401", rejected, free, ""},
	{"*/402", unavailable, free, ""}, // It may be about one identity (a security policy), so it must not open the breaker at once.
	{"*/403", capped, free, ""},
	{"*/405", unsupported, free, ""},
	{"*/410", lockedOut, free, ""},
	{"*/411", lockedOut, free, ""},
	{"*/412", lockedOut, free, ""},
	{"*/Forbidden.ExceptionRepeatedInvoke", capped, free, ""},

	{"*/500", unavailable, inDoubt, ""},
	{"*/InternalError", unavailable, inDoubt, ""},
	{"*/ServiceUnavailable", unavailable, inDoubt, ""},
}, alibabaGatewayCodes...)

// alibabaGatewayCodes are the rejections that all of Alibaba's products share.
var alibabaGatewayCodes = []Rule{
	{"*/MissingParameter", rejected, free, ""},
	{"*/InvalidParameter", rejected, free, ""},
	{"*/InvalidAccessKeyId*", lockedOut, free, ""},
	{"*/InvalidTimeStamp*", lockedOut, free, ""},
	{"*/SignatureDoesNotMatch", lockedOut, free, ""},
	{"*/Forbidden.*AccessDenied", lockedOut, free, ""},
	{"*/Throttling*", throttled, free, ""},
	{"429", throttled, free, ""},
}

// newAlibabaSender returns a sender that calls an action of cloudauth. The SDK's retries are off by default.
func newAlibabaSender(config Config, product product, endpoint *url.URL, transport *transport) sender {
	return func(ctx context.Context, input callInput) error {
		// The SDK writes to its client during a call, so each call has its own.
		sdk, err := openapi.NewClient(&utils.Config{
			AccessKeyId: &config.KeyID, AccessKeySecret: &config.KeySecret,
			Protocol: &endpoint.Scheme, Endpoint: &endpoint.Host, HttpClient: transport,
		})
		if err != nil {
			return err
		}
		body := map[string]any{"ParamType": "normal"}
		for name, value := range input.fields {
			body[name] = value
		}
		_, err = sdk.CallApiWithCtx(ctx,
			&utils.Params{
				Action: &product.action, Version: new(alibabaVersion), Protocol: &endpoint.Scheme, Method: new("POST"), Pathname: new("/"),
				Style: new("RPC"), AuthType: new("AK"), ReqBodyType: new("formData"), BodyType: new("json"),
			},
			&utils.OpenApiRequest{Body: body},
			&dara.RuntimeOptions{})
		return err
	}
}
