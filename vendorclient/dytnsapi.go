package vendorclient

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/alibabacloud-go/darabonba-openapi/v2/utils"
	"github.com/alibabacloud-go/tea/dara"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const (
	dytnsapiVersion = "2020-02-17"
	authCodeField   = "AuthCode" // Alibaba issues one for each action, so it is a constant that a check's mapping can replace.
)

// dytnsapi is Alibaba Cloud's Cell Phone Number Service.
var dytnsapi = protocol{
	endpoint:  "https://dytnsapi.aliyuncs.com/",
	version:   dytnsapiVersion,
	validate:  validateDytnsapi,
	newSender: newDytnsapiSender,
	products: map[identity.Check]product{
		identity.PhoneIDName: {
			action: "ThreeElementsVerification", rate: 200, reply: dytnsapiReply, codes: dytnsapiCodes,
			fieldNames: map[identity.Field]string{
				identity.FieldPhone: "InputNumber", identity.FieldIDNumber: "CertCode", identity.FieldName: "Name",
			},
		},
		identity.IDName: {
			action: "CertNoTwoElementVerification", rate: 200, reply: dytnsapiReply, codes: dytnsapiCodes,
			fieldNames: map[identity.Field]string{identity.FieldIDNumber: "CertNo", identity.FieldName: "CertName"},
		},
		identity.PhoneName: {
			action: "TwoElementsVerification", rate: 200, reply: dytnsapiReply, codes: dytnsapiCodes,
			fieldNames: map[identity.Field]string{identity.FieldPhone: "InputNumber", identity.FieldName: "Name"},
		},
	},
}

var dytnsapiReply = ReplyMapping{Code: []string{"Code", "Data.IsConsistent"}, RequestID: "RequestId", Carrier: "Data.BasicCarrier"}

// Alibaba documents every Code other than OK as free. What the error codes mean is inferred from their names.
var dytnsapiCodes = slices.Concat([]Rule{
	{"200/OK/1", match, billed, ""},
	{"200/OK/0", mismatch, billed, ""},
	{"200/OK/2", noRecord, free, ""},
	{"*/OK", outcome.Unknown, inDoubt, ""},

	{"*/OperatorLimit", unsupported, free, ""},
	{"*/CarrierIllegal", unsupported, free, ""},
	{"*/RequestFrequencyLimit", capped, free, ""},
	{"*/MobileNumberIllegal", rejected, free, "phone"},
	{"*/MobileNumberTypeNotMatch", rejected, free, "phone"},
	{"*/CertCodeIllegal", rejected, free, "id_number"},
	{"*/Enc*TypeIllegal", rejected, free, ""}, // It is also spelled EncyrptTypeIllegal.
	{"*/AuthCode*", lockedOut, free, ""},
	{"*/BIZ_NOT_OPEN_ERROR", lockedOut, free, ""},
	{"*/Unknown", unavailable, free, ""},
	{"*/SystemError", unavailable, free, ""},
	{"*/RequestTimeout", unavailable, free, ""},
	{"*/RequestSupplierError", unavailable, free, ""},
}, alibabaGatewayCodes, []Rule{
	{"*/[A-Za-z]*", outcome.Unknown, free, ""},
})

func validateDytnsapi(c Config) error {
	switch {
	case c.Mapping.Constants[authCodeField] == "" || len(c.Mapping.Constants) > 1:
		return errors.New("kind dytnsapi needs mapping.constants with the one key AuthCode")
	case c.Detailed:
		return errors.New("kind dytnsapi has no detailed mode: remove detailed")
	}
	c.Mapping.Constants = nil
	return validateCloud(c)
}

// newDytnsapiSender uses only the SDK's signer. The SDK's client would print the URL, which has the identity, if DEBUG=dara is set.
func newDytnsapiSender(config Config, product product, endpoint *url.URL, transport *transport) sender {
	emptyBodyHash := fmt.Sprintf("%x", sha256.Sum256(nil))
	return func(ctx context.Context, input callInput) error {
		input.fields[authCodeField] = config.Mapping.Constants[authCodeField]
		if config.Check.Uses(identity.FieldPhone) {
			input.fields["Mask"] = "NORMAL"
		}
		target := url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host, Path: "/", RawQuery: encodeQuery(input.fields)}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), nil)
		if err != nil {
			return err
		}

		signed := &dara.Request{
			Method: &request.Method, Pathname: &target.Path, Query: map[string]*string{}, Headers: map[string]*string{"host": &target.Host},
		}
		for name, value := range input.fields {
			signed.Query[name] = &value
		}
		for name, value := range map[string]string{
			"x-acs-action": product.action, "x-acs-version": dytnsapiVersion, "x-acs-date": input.time.UTC().Format(time.RFC3339),
			"x-acs-signature-nonce": input.nonce, "x-acs-content-sha256": emptyBodyHash, "accept": "application/json",
		} {
			signed.Headers[name] = &value
			request.Header.Set(name, value)
		}
		authorization := utils.GetAuthorization(signed, new("ACS3-HMAC-SHA256"), &emptyBodyHash, &config.KeyID, &config.KeySecret)
		request.Header.Set("Authorization", *authorization)

		_, err = transport.RoundTrip(request) //nolint:bodyclose // It returns no response.
		return err
	}
}
