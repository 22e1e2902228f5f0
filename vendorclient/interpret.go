package vendorclient

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/httpbody"
	"github.com/verifyonce/verifyonce/internal/retryafter"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

var carrierNames = []string{"china_mobile", "china_unicom", "china_telecom", "china_broadnet"}

// carriersByAlias has the spellings that need no reply.carrier_codes, in upper case.
var carriersByAlias = map[string]string{
	"移动": "china_mobile", "中国移动": "china_mobile", "CMCC": "china_mobile", "CHINA MOBILE": "china_mobile",
	"联通": "china_unicom", "中国联通": "china_unicom", "CUCC": "china_unicom", "CHINA UNICOM": "china_unicom",
	"电信": "china_telecom", "中国电信": "china_telecom", "CTCC": "china_telecom", "CHINA TELECOM": "china_telecom",
	"广电": "china_broadnet", "中国广电": "china_broadnet", "CBCC": "china_broadnet", "CBN": "china_broadnet",
}

// knownDetailsAndCarriers are the values that the API defines. They are never redacted, even if they contain a name by chance.
var knownDetailsAndCarriers = append([]string{"name", "id_number", "name_and_id_number", "name_vs_id_number", "other"}, carrierNames...)

// classifyExchange applies the first rule that matches the reply's code. A code with no rule is in doubt, never a verdict.
// Rules match the original values; only the values in the returned response are redacted.
func (c *Client) classifyExchange(reply *exchange, subject identity.Identity) outcome.Response {
	body, err := httpbody.Decode(reply.header, reply.body)
	if err != nil || !json.Valid(body) {
		body = nil // gjson would return values from a truncated document.
	}
	reply.body = body
	paths := c.product.reply
	readRedacted := func(path string) string { return c.redact(reply.getValue(path), subject, knownDetailsAndCarriers) }

	rule, codeParts := c.product.findRule(reply)
	response := outcome.Response{
		Kind:       rule.Means,
		Billing:    rule.Billing,
		Code:       c.formatCode(codeParts, rule, subject),
		RequestID:  readRedacted(paths.RequestID),
		RetryAfter: max(retryafter.Parse(reply.header), parseACSRetryAfter(reply.header)),
	}
	if rule.Code != "" { // The billed flag of an unrecognised reply is not trusted.
		response.Billing = rule.applyBilledFlag(reply.getValue(paths.Billed))
	}
	if _, isVerdict := rule.Means.Verdict(); !isVerdict {
		return response
	}

	response.Detail = cmp.Or(rule.Detail, readRedacted(paths.Detail))
	carrier := reply.getValue(paths.Carrier)
	response.Carrier = cmp.Or(paths.CarrierCodes[carrier], carriersByAlias[strings.ToUpper(carrier)])
	if response.Carrier == "" && len(paths.CarrierCodes) == 0 { // With a table, any other code means an unknown carrier.
		response.Carrier = readRedacted(paths.Carrier)
	}
	return response
}

// findRule returns the rule for reply, and the parts of the reply's code. If no rule applies, it returns a rule with no Code.
func (p product) findRule(reply *exchange) (_ Rule, codeParts []string) {
	unknownRule := Rule{Means: outcome.Unknown, Billing: inDoubt}
	allParts := p.readCodeParts(reply)
	presentParts := slices.DeleteFunc(slices.Clone(allParts), func(part string) bool { return part == "" })
	index := slices.IndexFunc(p.codes, func(rule Rule) bool { return rule.matches(presentParts) })
	if index < 0 {
		if parseACSRetryAfter(reply.header) > 0 && reply.status >= http.StatusBadRequest {
			return Rule{Means: throttled, Billing: free}, presentParts
		}
		return unknownRule, presentParts
	}
	rule := p.codes[index]
	if slices.Contains(allParts[:rule.verdictPartCount()], "") { // The rule matched a later part in the position of an absent one.
		return unknownRule, allParts
	}
	return rule, presentParts
}

// formatCode joins the parts of a reply's code. It redacts each part after the HTTP status, unless rule contains that part.
func (c *Client) formatCode(parts []string, rule Rule, subject identity.Identity) string {
	ruleParts := strings.Split(rule.Code, "/")
	formatted := []string{parts[0]}
	for _, part := range parts[1:] {
		if part == "" {
			formatted = append(formatted, "(absent)")
		} else {
			formatted = append(formatted, cmp.Or(c.redact(part, subject, ruleParts), "(hidden)"))
		}
	}
	return strings.Join(formatted, "/")
}

// applyBilledFlag returns the billing of a reply that matches r and has flag at reply.billed.
// The flag is true or 1, or false or 0. Any other value leaves the rule's billing.
func (r Rule) applyBilledFlag(flag string) outcome.Billing {
	number, err := strconv.ParseFloat(flag, 64)
	isBilled := strings.EqualFold(flag, "true") || (err == nil && number == 1)
	switch {
	case strings.EqualFold(flag, "false") || (err == nil && number == 0):
		return free
	case !isBilled:
		return r.Billing
	case r.isBillable():
		return billed
	}
	return inDoubt
}

// readCodeParts returns the HTTP status and the value at each path of reply.code, which is empty if it is absent.
// It omits the absent error codes that lead the list, unless the longest rule for a verdict needs their positions.
func (p product) readCodeParts(reply *exchange) []string {
	requiredCount := 0
	for _, rule := range p.codes {
		requiredCount = max(requiredCount, rule.verdictPartCount())
	}
	paths := p.reply.Code
	for len(paths) > 0 && len(paths) >= requiredCount && isErrorCodePath(paths[0]) && reply.getValue(paths[0]) == "" {
		paths = paths[1:]
	}
	parts := []string{strconv.Itoa(reply.status)}
	for _, path := range paths {
		parts = append(parts, reply.getValue(path))
	}
	return parts
}

// isErrorCodePath reports a path at which gateways put a code only if the call failed, such as Response.Error.Code or a header.
func isErrorCodePath(path string) bool {
	return strings.HasPrefix(path, "header:") || strings.Contains(strings.ToLower(path), "err")
}

// getValue returns the value at a JSON path or at "header:Name", or "" if it is absent.
func (e *exchange) getValue(path string) string {
	if name, isHeader := strings.CutPrefix(path, "header:"); isHeader {
		return e.header.Get(name)
	}
	if path == "" {
		return ""
	}
	return gjson.GetBytes(e.body, path).String()
}

// minSecretLength is the length from which a secret is searched for in other text. A shorter one occurs by chance.
const minSecretLength = 6

var tokenPattern = regexp.MustCompile(`^[\w.:+=-]{1,64}$`)

// redact returns a value from a reply only if it is a known word, or a short token that echoes neither the identity nor a secret.
func (c *Client) redact(value string, subject identity.Identity, knownValues []string) string {
	if value == "" || slices.Contains(knownValues, value) {
		return value
	}
	const minEchoLength = 4 // A shorter field can occur in a token by chance.
	echoesIdentity := slices.ContainsFunc(subject.Check.Fields(), func(field identity.Field) bool {
		text := strings.ReplaceAll(subject.Get(field), " ", "")
		return len(text) >= minEchoLength && strings.Contains(strings.ToUpper(value), text)
	})
	echoesSecret := slices.ContainsFunc([]string{c.config.KeySecret, c.config.Token}, func(secret string) bool {
		return len(secret) >= minSecretLength && strings.Contains(value, secret)
	})
	if echoesIdentity || echoesSecret || !tokenPattern.MatchString(value) {
		return ""
	}
	return value
}

// parseACSRetryAfter parses the header that Alibaba's gateways send when they throttle. Its value is in milliseconds.
func parseACSRetryAfter(header http.Header) time.Duration {
	milliseconds, _ := strconv.ParseUint(header.Get("X-Acs-Retry-After"), 10, 31)
	return time.Duration(milliseconds) * time.Millisecond
}
