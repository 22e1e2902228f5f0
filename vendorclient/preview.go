package vendorclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// PreviewOptions set the values that otherwise differ in each call. The SDKs of the kinds tencent and alibaba ignore them.
type PreviewOptions struct {
	Time  time.Time // Default: now.
	Nonce string    // Default: random.
}

// PreviewRequest returns the method, URL, headers and body that a call would send. It opens no connection.
func (c *Client) PreviewRequest(ctx context.Context, subject identity.Identity, options PreviewOptions) (string, error) {
	input := c.product.newCallInput(subject, "idempotency-key")
	input.nonce = cmp.Or(options.Nonce, input.nonce)
	input.uuid = cmp.Or(options.Nonce, input.uuid)
	if !options.Time.IsZero() {
		input.time = options.Time
	}

	var text string
	ctx, exchange := withExchange(ctx)
	exchange.intercept = func(request *http.Request) { text = formatRequest(request) }
	_ = c.send(ctx, input) // Its error can quote a secret.
	if text == "" {
		return "", errors.New("the request could not be built for this identity")
	}
	return text, nil
}

func formatRequest(request *http.Request) string {
	var text strings.Builder
	fmt.Fprintln(&text, request.Method, request.URL)
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		fmt.Fprintf(&text, "%s: %s\n", name, strings.Join(request.Header[name], ", "))
	}
	if request.Body != nil {
		body, _ := io.ReadAll(request.Body) // It is in memory, so reading cannot fail.
		if len(body) > 0 {
			fmt.Fprintf(&text, "\n%s\n", body)
		}
	}
	return text.String()
}

// Classify returns what Call would return for a reply about subject.
func (c *Client) Classify(subject identity.Identity, status int, header http.Header, body []byte) outcome.Response {
	return c.classifyExchange(&exchange{status: status, header: header, body: body[:min(len(body), maxReplyBytes)]}, subject)
}

// Mask replaces a secret. No encoding escapes it.
const Mask = "MASKED"

// maxPublicLength is the length above which a literal value is treated as a credential, whatever its name.
const maxPublicLength = 12

var (
	credentialName = regexp.MustCompile(`(?i)key|secret|token|auth|code|pass|pwd|sign|credential|cookie`)
	schemeAndMask  = regexp.MustCompile(`(?i)^(APPCODE|Bearer|Basic)[ /]` + Mask + `$`)
	publicHeaders  = []string{"Accept", "Content-Type", "User-Agent"}
)

// MaskSecrets returns a valid config with Mask in place of each secret, so that nothing computed from it can reveal or replace one.
// A literal header, constant or query parameter counts as a secret if it is long, has the name of a credential or is in knownSecrets.
func (c Config) MaskSecrets(knownSecrets []string) Config {
	masker := secretMasker{secrets: slices.Concat(knownSecrets, []string{c.KeySecret, c.Token})}
	slices.SortFunc(masker.secrets, func(a, b string) int { return len(b) - len(a) }) // One may contain another.
	if c.KeySecret != "" {
		c.KeySecret = Mask
	}
	if c.Token != "" {
		c.Token = Mask
	}
	c.Endpoint = masker.maskURL(c.Endpoint)
	c.Mapping.Headers = mapEntries(c.Mapping.Headers, masker.maskLiteral)
	c.Mapping.Constants = mapEntries(c.Mapping.Constants, masker.maskLiteral)
	c.Mapping.ComputedHeaders = mapEntries(c.Mapping.ComputedHeaders, masker.maskTemplate)
	c.Mapping.ComputedFields = mapEntries(c.Mapping.ComputedFields, masker.maskTemplate)
	return c
}

func mapEntries[V any](entries map[string]V, convert func(name string, value V) V) map[string]V {
	converted := map[string]V{}
	for name, value := range entries {
		converted[name] = convert(name, value)
	}
	return converted
}

type secretMasker struct{ secrets []string }

func (m secretMasker) maskSubstrings(text string) string {
	for _, secret := range m.secrets {
		if len(secret) >= minSecretLength {
			text = strings.ReplaceAll(text, secret, Mask)
		}
	}
	return text
}

func (m secretMasker) maskLiteral(name, value string) string {
	masked := m.maskSubstrings(value)
	if slices.Contains(publicHeaders, http.CanonicalHeaderKey(name)) || schemeAndMask.MatchString(masked) {
		return masked
	}
	if credentialName.MatchString(name) || len(value) > maxPublicLength || slices.Contains(m.secrets, value) {
		return Mask
	}
	return masked
}

func (m secretMasker) maskTemplate(name string, t Template) (masked Template) {
	text := m.maskSubstrings(t.text)
	if !strings.Contains(text, "{{") {
		text = m.maskLiteral(name, text)
	}
	if masked.UnmarshalText([]byte(text)) != nil {
		_ = masked.UnmarshalText([]byte(Mask)) // Plain text always parses.
	}
	return masked
}

func (m secretMasker) maskURL(text string) string {
	endpoint, _ := url.Parse(text)
	endpoint.User = nil
	endpoint.Path = m.maskSubstrings(endpoint.Path)
	parameters := strings.Split(endpoint.RawQuery, "&")
	for index, parameter := range parameters {
		if name, value, hasValue := strings.Cut(parameter, "="); hasValue {
			parameters[index] = name + "=" + m.maskLiteral(name, value)
		} else if parameter != "" {
			parameters[index] = m.maskLiteral("", parameter)
		}
	}
	endpoint.RawQuery = strings.Join(parameters, "&")
	return endpoint.String()
}
