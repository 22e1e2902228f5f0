package vendorclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Mapping describes a vendor's protocol. The zero Mapping is the generic protocol.
type Mapping struct {
	Method    string            `yaml:"method"`   // POST or GET.
	Encoding  string            `yaml:"encoding"` // json, form or query.
	Headers   map[string]string `yaml:"headers"`
	Fields    FieldNames        `yaml:"fields"`
	Constants map[string]string `yaml:"constants"` // More fields, sent with every call.
	Reply     ReplyMapping      `yaml:"reply"`
	Codes     []Rule            `yaml:"codes"` // Tried before any built-in table.

	ComputedFields  map[string]Template `yaml:"computed_fields"`
	ComputedHeaders map[string]Template `yaml:"computed_headers"`
}

// The values of Mapping.Encoding.
const (
	encodingJSON  = "json"
	encodingForm  = "form"
	encodingQuery = "query"
)

func (m Mapping) method() string { return cmp.Or(strings.ToUpper(m.Method), http.MethodPost) }

func (m Mapping) encoding() string {
	if m.method() == http.MethodGet {
		return cmp.Or(m.Encoding, encodingQuery)
	}
	return cmp.Or(m.Encoding, encodingJSON)
}

func (m Mapping) hasTemplates() bool { return len(m.ComputedFields)+len(m.ComputedHeaders) > 0 }

// FieldNames are the vendor's names for the identity's fields.
type FieldNames struct {
	Phone    string `yaml:"phone"`
	IDNumber string `yaml:"id_number"`
	Name     string `yaml:"name"`
}

// applyTo returns the product as the mapping changes it.
func (m Mapping) applyTo(p product) product {
	if m.Fields != (FieldNames{}) {
		p.fieldNames = map[identity.Field]string{
			identity.FieldPhone: m.Fields.Phone, identity.FieldIDNumber: m.Fields.IDNumber, identity.FieldName: m.Fields.Name,
		}
	}
	if m.Reply.isSet() {
		p.reply = m.Reply
		p.codes = nil
	}
	p.codes = slices.Concat(m.Codes, p.codes)
	return p
}

// ReplyMapping locates the values in a reply. Each location is a dotted JSON path, or "header:Name".
type ReplyMapping struct {
	// A reply's code is its HTTP status, then each of these that is present, as in "200/0/1".
	// A rule gives no verdict if a part that it depends on is absent: see readCodeParts.
	Code []string `yaml:"code"`

	RequestID string `yaml:"request_id"`
	Carrier   string `yaml:"carrier"`
	Detail    string `yaml:"detail"`
	Billed    string `yaml:"billed"` // A flag that overrides the rule's billing: see applyBilledFlag.

	CarrierCodes map[string]string `yaml:"carrier_codes"` // The carrier's name in the API, for each value at Carrier.
}

// Rule gives a meaning to every code that starts with the parts of Code. A part may hold a "*".
type Rule struct {
	Code    string          `yaml:"code"`
	Means   outcome.Kind    `yaml:"means"`
	Billing outcome.Billing `yaml:"billing"`
	Detail  string          `yaml:"detail"` // The field that is wrong in a mismatch, or invalid in a rejection.
}

// Short names, so that each table of codes reads as a table.
const (
	match       = outcome.Kind(outcome.Match)
	mismatch    = outcome.Kind(outcome.Mismatch)
	noRecord    = outcome.Kind(outcome.NoRecord)
	unsupported = outcome.Kind(outcome.Unsupported)
	rejected    = outcome.Rejected
	capped      = outcome.Capped
	throttled   = outcome.Throttled
	unavailable = outcome.Unavailable
	lockedOut   = outcome.Locked

	billed  = outcome.Billed
	free    = outcome.Free
	inDoubt = outcome.InDoubt
)

func (r Rule) matches(codeParts []string) bool {
	patterns := strings.Split(r.Code, "/")
	if len(patterns) > len(codeParts) {
		return false
	}
	for index, pattern := range patterns {
		part := strings.ReplaceAll(codeParts[index], "/", " ") // A wildcard does not match a slash.
		if isMatch, _ := path.Match(pattern, part); !isMatch {
			return false
		}
	}
	return true
}

// verdictPartCount returns the number of parts in Code, including the HTTP status, or 0 if the rule gives no verdict.
func (r Rule) verdictPartCount() int {
	if _, isVerdict := r.Means.Verdict(); !isVerdict {
		return 0
	}
	return strings.Count(r.Code, "/") + 1
}

// isBillable reports whether the rule's meaning is final, so that a billed call with it is not repeated.
func (r Rule) isBillable() bool {
	_, isVerdict := r.Means.Verdict()
	return isVerdict || r.Means == rejected
}

func (r Rule) validate() error {
	status, _, _ := strings.Cut(r.Code, "/")
	_, err := path.Match(r.Code, "")
	if err != nil || (len(status) != 3 && !strings.ContainsAny(status, "*[")) {
		return errors.New(`code must start with the HTTP status or *, as in "200/0/1"`)
	}
	switch r.Means {
	case match, mismatch, noRecord, unsupported, rejected, capped, throttled, unavailable, lockedOut, outcome.Unknown:
	default:
		return errors.New("means must be match, mismatch, no_record, unsupported, " +
			"rejected, capped, throttled, unavailable, locked_out or unknown")
	}
	switch {
	case r.Billing != billed && r.Billing != free && r.Billing != inDoubt:
		return errors.New("billing must be billed, free or in_doubt")
	case r.Billing == billed && !r.isBillable():
		return errors.New("only a verdict or a rejection can be billed; use in_doubt for an error that may cost money")
	}
	return nil
}

func (m Mapping) hasSettingsOtherThanCodes() bool {
	changesRequest := m.Method+m.Encoding != "" || len(m.Headers)+len(m.Constants) > 0 || m.Fields != FieldNames{} || m.hasTemplates()
	return changesRequest || m.Reply.isSet()
}

func (r ReplyMapping) isSet() bool {
	return len(r.Code)+len(r.CarrierCodes) > 0 || r.RequestID+r.Carrier+r.Detail+r.Billed != ""
}

func (m Mapping) validate() error {
	switch {
	case m.method() != http.MethodPost && m.method() != http.MethodGet:
		return errors.New("mapping.method must be POST or GET")
	case !slices.Contains([]string{encodingJSON, encodingForm, encodingQuery}, m.encoding()):
		return errors.New("mapping.encoding must be json, form or query")
	case m.method() == http.MethodGet && m.encoding() != encodingQuery:
		return errors.New("mapping.encoding must be query if mapping.method is GET, because a GET has no body")
	case m.Reply.isSet() && (len(m.Reply.Code) == 0 || len(m.Codes) == 0):
		return errors.New("mapping.reply needs reply.code and a table of codes")
	case len(m.Reply.CarrierCodes) > 0 && m.Reply.Carrier == "":
		return errors.New("mapping.reply.carrier_codes needs reply.carrier")
	}
	for code, name := range m.Reply.CarrierCodes {
		if !slices.Contains(carrierNames, name) {
			return fmt.Errorf("mapping.reply.carrier_codes.%s must be one of %s", code, strings.Join(carrierNames, ", "))
		}
	}
	for name, value := range m.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("mapping.headers: %q is not a valid header", name)
		}
	}
	for i, rule := range m.Codes {
		if err := rule.validate(); err != nil {
			return fmt.Errorf("mapping.codes[%d]: %w", i, err)
		}
	}
	return nil
}
