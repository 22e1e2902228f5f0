package systemtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	openapi "github.com/alibabacloud-go/darabonba-openapi/v2/client"
	"github.com/alibabacloud-go/darabonba-openapi/v2/utils"
	"github.com/alibabacloud-go/tea/dara"
	"github.com/alibabacloud-go/tea/tea"
	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common"
	tcerrors "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/errors"
	tchttp "github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/http"
	"github.com/tencentcloud/tencentcloud-sdk-go/tencentcloud/common/profile"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/client"
)

// SDK calls the drop-in endpoint through a cloud's official Go SDK, with default settings except for the endpoint and keys.
type SDK struct {
	URL, KeyID, Secret string
	Signature          string // The SDK's name of a signature algorithm. If it is empty, the SDK's default is used.
	UnsignedPayload    bool
}

// SDK returns an SDK with the credentials of the client "orders".
func (a *API) SDK() SDK { return SDK{URL: a.URL, KeyID: "orders", Secret: OrdersKey} }

// NewTencentFields returns the parameters of the action PhoneVerification for request.
func NewTencentFields(request client.Request) map[string]any {
	return map[string]any{"Phone": request.Phone, "IdCard": request.IDNumber, "Name": request.Name, "VerifyMode": "1"}
}

// NewAlibabaFields returns the parameters of Alibaba's three-field actions for request.
func NewAlibabaFields(request client.Request) map[string]any {
	return map[string]any{"Mobile": request.Phone, "IdentifyNum": request.IDNumber, "UserName": request.Name, "ParamType": "normal"}
}

// joinJSONFields returns the non-empty strings at paths in reply, separated by spaces.
func joinJSONFields(reply []byte, paths ...string) string {
	var found []string
	for _, value := range gjson.GetManyBytes(reply, paths...) {
		found = append(found, value.Str)
	}
	return strings.Join(strings.Fields(strings.Join(found, " ")), " ")
}

// CallTencent returns the response's result, detail and carrier, or the code of the SDK's error.
func (s SDK) CallTencent(action string, fields map[string]any) string {
	settings := profile.NewClientProfile()
	settings.HttpProfile.Scheme = "HTTP"
	settings.HttpProfile.Endpoint = strings.TrimPrefix(s.URL, "http://")
	settings.SignMethod = cmp.Or(s.Signature, settings.SignMethod)
	settings.UnsignedPayload = s.UnsignedPayload
	request := tchttp.NewCommonRequest("faceid", "2018-03-01", action)
	response := tchttp.NewCommonResponse()
	err := request.SetActionParameters(fields)
	if s.Signature != "" { // The older signatures send a form, which the SDK fills from a typed request.
		for name, value := range fields {
			request.GetParams()[name] = fmt.Sprint(value)
		}
	}
	err = cmp.Or(err, common.NewCommonClient(common.NewCredential(s.KeyID, s.Secret), "", settings).Send(request, response))
	if sdkErr, ok := errors.AsType[*tcerrors.TencentCloudSDKError](err); ok {
		return sdkErr.Code
	}
	return joinJSONFields(response.GetBody(), "Response.Result", "Response.ResultDetail", "Response.Isp")
}

// alibabaMutexes has a mutex for each endpoint, because the SDK modifies an HTTP client that all calls to that endpoint share.
var alibabaMutexes sync.Map

// CallAlibaba returns the response's result code, subcode and carrier, or the error code.
func (s SDK) CallAlibaba(action string, fields map[string]any) string {
	mutex, _ := alibabaMutexes.LoadOrStore(s.URL, new(sync.Mutex))
	mutex.(*sync.Mutex).Lock()
	defer mutex.(*sync.Mutex).Unlock()

	config := &utils.Config{
		AccessKeyId: &s.KeyID, AccessKeySecret: &s.Secret, Protocol: new("HTTP"), Endpoint: new(strings.TrimPrefix(s.URL, "http://")),
	}
	if s.Signature != "" {
		config.SignatureAlgorithm = &s.Signature
	}
	sdk, err := openapi.NewClient(config)
	if err != nil {
		return err.Error()
	}
	reply, err := sdk.CallApi(&utils.Params{
		Action: &action, Version: new("2019-03-07"), Protocol: new("HTTPS"), Method: new(http.MethodPost), Pathname: new("/"),
		Style: new("RPC"), AuthType: new("AK"), ReqBodyType: new("formData"), BodyType: new("json"),
	}, &utils.OpenApiRequest{Body: fields}, &dara.RuntimeOptions{})
	if sdkErr, ok := errors.AsType[*tea.SDKError](err); ok {
		return *sdkErr.Code
	} else if err != nil {
		return err.Error()
	}
	body, _ := json.Marshal(reply["body"])
	if code := joinJSONFields(body, "Code"); code != "200" {
		return code
	}
	return joinJSONFields(body, "ResultObject.BizCode", "ResultObject.SubCode", "ResultObject.IspName")
}
