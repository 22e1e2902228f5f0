package vendorclient

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common"
	tchttp "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/http"
	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/profile"

	"github.com/verifyonce/verifyonce/identity"
)

const tencentVersion = "2018-03-01"

var tencent = protocol{
	endpoint:  "https://faceid.tencentcloudapi.com/",
	version:   tencentVersion,
	validate:  validateCloud,
	newSender: newTencentSender,
	products: map[identity.Check]product{
		identity.PhoneIDName: {
			action: "PhoneVerification", modeField: "VerifyMode", rate: 20, reply: tencentReply,
			fieldNames: map[identity.Field]string{identity.FieldPhone: "Phone", identity.FieldIDNumber: "IdCard", identity.FieldName: "Name"},
			codes: append([]Rule{
				{"200/0", match, billed, ""},
				{"200/-4/PhoneIdCardMismatch", mismatch, billed, "id_number"},
				{"200/-4/PhoneNameMismatch", mismatch, billed, "name"},
				{"200/-4/PhoneNameIdCardMismatch", mismatch, billed, "name_and_id_number"},
				{"200/-4/NameIdCardMismatch", mismatch, billed, "name_vs_id_number"},
				{"200/-4/OtherMismatch", mismatch, billed, "other"},
				{"200/-4", mismatch, billed, ""},
				{"200/-6", rejected, free, "phone"},
				{"200/-7", rejected, free, "id_number"},
				{"200/-8", rejected, free, "name"},
				{"200/-9", noRecord, free, ""},
				{"200/-11", unavailable, free, ""},
				{"200/-12", capped, free, ""},
				{"200/-13", unsupported, free, ""},
			}, tencentErrorCodes...),
		},
		identity.IDName: {
			action: "IdCardVerification", rate: 100, reply: tencentReply,
			fieldNames: map[identity.Field]string{identity.FieldIDNumber: "IdCard", identity.FieldName: "Name"},
			codes: append([]Rule{
				{"200/0", match, billed, ""},
				{"200/-1", mismatch, billed, ""},
				{"200/-2", rejected, free, "id_number"},
				{"200/-3", rejected, free, "name"},
				{"200/-4", unavailable, free, ""},
				{"200/-5", noRecord, free, ""},
				{"200/-6", unavailable, free, ""},
				{"200/-7", capped, free, ""},
			}, tencentErrorCodes...),
		},
		identity.PhoneName: {
			action: "CheckPhoneAndName", rate: 20, reply: tencentReply,
			fieldNames: map[identity.Field]string{identity.FieldPhone: "Mobile", identity.FieldName: "Name"},
			codes: append([]Rule{
				{"200/0", match, billed, ""},
				{"200/1", mismatch, billed, ""},
				{"200/-1", noRecord, free, ""},
				{"200/-2", unavailable, free, ""},
				{"200/-3", unavailable, free, ""},
				{"200/-4", rejected, free, "name"},
				{"200/-5", rejected, free, "phone"},
				{"200/-6", capped, free, ""},
				{"200/-13", unsupported, free, ""},
			}, tencentErrorCodes...),
		},
	},
}

var tencentReply = ReplyMapping{
	Code:      []string{"Response.Error.Code", "Response.Result", "Response.ResultDetail"},
	RequestID: "Response.RequestId",
	Carrier:   "Response.Isp",
}

// Rejections are assumed to be free. An internal error is free only if Tencent's documentation says so.
var tencentErrorCodes = []Rule{
	{"*/InvalidParameter*", rejected, free, ""},
	{"*/RequestLimitExceeded*", throttled, free, ""},
	{"429", throttled, free, ""},
	{"*/UnauthorizedOperation*", lockedOut, free, ""},
	{"*/AuthFailure*", lockedOut, free, ""},
	{"*/IpInBlacklist", lockedOut, free, ""},
	{"*/IpNotInWhitelist", lockedOut, free, ""},
	{"*/FailedOperation.StsUnAuthErrError", lockedOut, free, ""},
	{"*/FailedOperation.DailyQuotaExceeded", lockedOut, free, ""},
	{"*/FailedOperation.MonthlyQuotaExceeded", lockedOut, free, ""},
	{"*/FailedOperation.TotalQuotaExceeded", lockedOut, free, ""},

	{"*/InternalError", unavailable, free, ""},
	{"*/FailedOperation.DecryptSystemError", unavailable, inDoubt, ""},
}

// newTencentSender returns a sender that calls an action of faceid. The SDK's retries are off by default.
func newTencentSender(config Config, product product, endpoint *url.URL, transport *transport) sender {
	settings := profile.NewClientProfile()
	settings.DisableRegionBreaker = true // It would send calls to another host.
	settings.HttpProfile.Scheme = strings.ToUpper(endpoint.Scheme)
	settings.HttpProfile.Endpoint = endpoint.Host
	settings.HttpProfile.ReqTimeout = 0 // The context has the timeout.
	sdk := common.NewCommonClient(common.NewCredential(config.KeyID, config.KeySecret), "", settings).WithHttpTransport(transport)

	mode := "0"
	if config.Detailed {
		mode = "1"
	}
	return func(ctx context.Context, input callInput) error {
		if product.modeField != "" {
			input.fields[product.modeField] = mode
		}
		body, _ := json.Marshal(input.fields) // Strings always marshal.
		request := tchttp.NewCommonRequest("faceid", tencentVersion, product.action)
		request.SetContext(ctx)
		if err := request.SetActionParameters(body); err != nil {
			return err
		}
		return sdk.Send(request, tchttp.NewCommonResponse())
	}
}
