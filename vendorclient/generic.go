package vendorclient

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/verifyonce/verifyonce/identity"
)

var generic = protocol{
	validate:  validateGeneric,
	newSender: newGenericSender,
	// The rate is the lowest default of any known vendor.
	products: newProductsForAllChecks(product{rate: 20, reply: genericReply, codes: genericCodes}),
}

func newProductsForAllChecks(p product) map[identity.Check]product {
	products := map[identity.Check]product{}
	for _, check := range identity.Checks() {
		products[check] = p
	}
	return products
}

func validateGeneric(c Config) error {
	switch {
	case c.Detailed:
		return errors.New("detailed belongs to kinds tencent and alibaba")
	case c.KeyID+c.KeySecret != "" && !c.Mapping.hasTemplates():
		return errors.New("key_id and key_secret are unused: set another kind, or use them in mapping.computed_fields or computed_headers")
	}
	return validateTemplates(c)
}

var genericReply = ReplyMapping{Code: []string{"verdict"}, RequestID: "request_id", Carrier: "carrier", Detail: "detail", Billed: "billed"}

// A verdict's billing here applies only if the reply leaves out "billed".
var genericCodes = []Rule{
	{"200/match", match, billed, ""},
	{"200/mismatch", mismatch, billed, ""},
	{"200/no_record", noRecord, free, ""},
	{"200/unsupported", unsupported, free, ""},
	{"400", rejected, free, ""},
	{"422", rejected, free, ""},
	{"401", lockedOut, free, ""},
	{"402", lockedOut, free, ""},
	{"403", lockedOut, free, ""},
	{"429", throttled, free, ""},
	{"503", unavailable, free, ""},
}

func newGenericSender(config Config, _ product, endpoint *url.URL, transport *transport) sender {
	return func(ctx context.Context, input callInput) error {
		request, err := buildMappedRequest(ctx, config, *endpoint, input)
		if err != nil {
			return err
		}
		_, err = transport.RoundTrip(request) //nolint:bodyclose // It returns no response.
		return err
	}
}

// buildMappedRequest computes the fields, then encodes them, and then computes the headers, which may sign the body.
func buildMappedRequest(ctx context.Context, config Config, target url.URL, input callInput) (*http.Request, error) {
	mapping := config.Mapping
	values := newFieldValues(config, target, input)
	if config.Check != identity.PhoneIDName && !mapping.Reply.isSet() { // A mapped reply implies a protocol that has no field "check".
		values.Fields["check"] = config.Check.String()
	}
	maps.Copy(values.Fields, mapping.Constants)
	if err := computeFields(mapping.ComputedFields, values); err != nil {
		return nil, err
	}

	header := http.Header{}
	body := ""
	switch mapping.encoding() { // The charset is declared because some servers default to Latin-1.
	case encodingQuery:
		target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+encodeQuery(values.Fields), "&")
	case encodingForm:
		header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
		body = encodeForm(values.Fields)
	default:
		header.Set("Content-Type", "application/json; charset=utf-8")
		encoded, _ := json.Marshal(values.Fields) // Strings always marshal.
		body = string(encoded)
	}
	if config.Token != "" {
		header.Set("Authorization", "Bearer "+config.Token)
	}
	if config.Idempotent {
		header.Set("Idempotency-Key", input.idempotencyKey)
	}
	for name, value := range mapping.Headers {
		header.Set(name, value)
	}
	signed := headerValues{fieldValues: values, Query: target.RawQuery, Body: body, ContentType: header.Get("Content-Type")}
	if err := computeHeaders(mapping.ComputedHeaders, signed, header); err != nil {
		return nil, err
	}

	request, err := http.NewRequestWithContext(ctx, mapping.method(), target.String(), strings.NewReader(body))
	if err != nil {
		return nil, errors.New("endpoint is not a valid URL") // err quotes the URL.
	}
	request.Header = header
	return request, nil
}

func encodeForm(fields map[string]string) string {
	form := url.Values{}
	for name, value := range fields {
		form.Set(name, value)
	}
	return form.Encode()
}

// encodeQuery follows RFC 3986, because not every server reads a + in a query as a space.
func encodeQuery(fields map[string]string) string {
	return strings.ReplaceAll(encodeForm(fields), "+", "%20")
}
