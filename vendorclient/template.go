package vendorclient

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/md5"  //nolint:gosec // Vendors choose their signature algorithms.
	"crypto/sha1" //nolint:gosec // Likewise.
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/verifyonce/verifyonce/identity"
)

// Template is the text/template of a computed field or header.
// Its errors never quote its text or its output, because either may contain a secret or an identity.
type Template struct {
	text   string
	parsed *template.Template
}

// templateFunctions take their input last, for pipelines. A hash is returned as raw bytes.
var templateFunctions = template.FuncMap{
	"md5":         newHashFunction(md5.New),
	"sha1":        newHashFunction(sha1.New),
	"sha256":      newHashFunction(sha256.New),
	"hmac_sha1":   newHMACFunction(sha1.New),
	"hmac_sha256": newHMACFunction(sha256.New),
	"hex":         func(data string) string { return hex.EncodeToString([]byte(data)) },
	"base64":      func(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) },
	"base64url":   func(data string) string { return base64.URLEncoding.EncodeToString([]byte(data)) },
	"upper":       strings.ToUpper,
	"lower":       strings.ToLower,
	"pairs":       joinPairs,
	"printf":      formatStrictly,
}

func newHashFunction(newHash func() hash.Hash) func(data string) string {
	return func(data string) string {
		digest := newHash()
		digest.Write([]byte(data))
		return string(digest.Sum(nil))
	}
}

func newHMACFunction(newHash func() hash.Hash) func(key, data string) string {
	return func(key, data string) string {
		return newHashFunction(func() hash.Hash { return hmac.New(newHash, []byte(key)) })(data)
	}
}

var errFormat = errors.New("the template's printf has a verb that does not fit its argument: the values are strings, so use %s")

// formatStrictly is printf, but fails where that would put a marker such as %!d(string=1) into the signed text.
func formatStrictly(format string, arguments ...any) (string, error) {
	text := fmt.Sprintf(format, arguments...)
	if strings.Count(text, "%!") > strings.Count(fmt.Sprint(arguments...), "%!") {
		return "", errFormat
	}
	return text, nil
}

// joinPairs returns fields sorted by name, with no escaping.
func joinPairs(nameSeparator, pairSeparator string, fields map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		pairs = append(pairs, name+nameSeparator+fields[name])
	}
	return strings.Join(pairs, pairSeparator)
}

// UnmarshalText parses the template.
func (t *Template) UnmarshalText(text []byte) error {
	parsed, err := template.New("").Funcs(templateFunctions).Option("missingkey=error").Parse(string(text))
	switch {
	case err == nil:
		*t = Template{text: string(text), parsed: parsed}
		return nil
	case strings.HasSuffix(err.Error(), "not defined"):
		return fmt.Errorf("the template calls an unknown function; the functions are %s, and those of text/template",
			strings.Join(slices.Sorted(maps.Keys(templateFunctions)), ", "))
	}
	return errors.New("the template has a syntax error: check its braces, parentheses and quotes")
}

func (t Template) referencesValue(value string) bool { return strings.Contains(t.text, "."+value) }

var unknownValueError = regexp.MustCompile(`can't evaluate field (\w+) in type`)

// executeTemplate returns the output of t, which is valid UTF-8.
func executeTemplate[V fieldValues | headerValues](t Template, values V) (string, error) {
	if t.text == "" {
		return "", errors.New("the template is empty")
	}
	var output strings.Builder
	if err := t.parsed.Execute(&output, values); err != nil {
		return "", redactTemplateError(err)
	}
	if !utf8.ValidString(output.String()) {
		return "", errors.New("the template's output is binary: pass a hash to hex or base64")
	}
	return output.String(), nil
}

// redactTemplateError replaces an execution error, which may quote a secret, with one that gives only its cause.
func redactTemplateError(err error) error {
	match := unknownValueError.FindStringSubmatch(err.Error())
	switch {
	case match != nil:
		return fmt.Errorf("the template reads .%s, but the values are %s", match[1], valueNames)
	case errors.Is(err, errFormat):
		return errFormat
	case strings.Contains(err.Error(), "map has no entry"):
		return errors.New("the template reads a name that .Fields does not have")
	}
	return errors.New("the template calls a function with the wrong number, type or range of arguments")
}

const valueNames = ".KeyID, .KeySecret, .Phone, .IDNumber, .Name, .Unix, .UnixMilli, .HTTPDate, .BeijingTime, .Nonce, .UUID, " +
	".Method, .Host, .Path and .Fields, and for a header also .Query, .Body and .ContentType"

// fieldValues is the data of a computed field. Numbers are strings, because print puts a space between other operands.
type fieldValues struct {
	KeyID, KeySecret          string
	Phone, IDNumber, Name     string
	Unix, UnixMilli, HTTPDate string
	BeijingTime               time.Time
	Nonce, UUID               string
	Method, Host, Path        string
	Fields                    map[string]string
}

// headerValues is the data of a computed header.
type headerValues struct {
	fieldValues

	Query, Body, ContentType string
}

var beijingTimeZone = time.FixedZone("CST", 8*60*60)

func newFieldValues(config Config, endpoint url.URL, input callInput) fieldValues {
	return fieldValues{
		KeyID: config.KeyID, KeySecret: config.KeySecret,
		Phone: input.subject.Phone, IDNumber: input.subject.IDNumber, Name: input.subject.Name,
		Unix: strconv.FormatInt(input.time.Unix(), 10), UnixMilli: strconv.FormatInt(input.time.UnixMilli(), 10),
		HTTPDate: input.time.UTC().Format(http.TimeFormat), BeijingTime: input.time.In(beijingTimeZone),
		Nonce: input.nonce, UUID: input.uuid,
		Method: config.Mapping.method(), Host: endpoint.Host, Path: cmp.Or(endpoint.EscapedPath(), "/"),
		Fields: input.fields,
	}
}

// computeFields adds to values.Fields. The templates that read .Fields run last, so that a signature covers the other computed fields.
func computeFields(templates map[string]Template, values fieldValues) error {
	for _, readsFields := range []bool{false, true} {
		computed := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(templates)) {
			if templates[name].referencesValue("Fields") != readsFields {
				continue
			}
			output, err := executeTemplate(templates[name], values)
			if err != nil {
				return fmt.Errorf("mapping.computed_fields.%s: %w", name, err)
			}
			computed[name] = output
		}
		maps.Copy(values.Fields, computed)
	}
	return nil
}

func computeHeaders(templates map[string]Template, values headerValues, header http.Header) error {
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		output, err := executeTemplate(templates[name], values)
		if err == nil && (!httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(output)) {
			err = errors.New("the name is not that of a header, or the template's output has a line break or another control character")
		}
		if err != nil {
			return fmt.Errorf("mapping.computed_headers.%s: %w", name, err)
		}
		header.Set(name, output)
	}
	return nil
}

// SampleIdentity returns the made-up identity with which templates are tested.
func SampleIdentity(check identity.Check) identity.Identity {
	sample, _ := identity.Identity{Phone: "13800000001", IDNumber: "119999196001010019", Name: "测甲乙"}.As(check)
	return sample
}

// validateTemplates builds one request, so that a template fails when the config is loaded and not during a call.
func validateTemplates(c Config) error {
	mapping := c.Mapping
	for _, t := range slices.AppendSeq(slices.Collect(maps.Values(mapping.ComputedFields)), maps.Values(mapping.ComputedHeaders)) {
		if t.referencesValue("KeyID") && c.KeyID == "" {
			return errors.New("a template of mapping reads .KeyID, but key_id is not set")
		}
		if t.referencesValue("KeySecret") && c.KeySecret == "" {
			return errors.New("a template of mapping reads .KeySecret, but key_secret is not set")
		}
	}
	for name := range mapping.Constants {
		if _, isComputed := mapping.ComputedFields[name]; isComputed {
			return fmt.Errorf("mapping has %q in both constants and computed_fields", name)
		}
	}
	for name := range mapping.Headers {
		for computedName := range mapping.ComputedHeaders {
			if strings.EqualFold(name, computedName) {
				return fmt.Errorf("mapping has %q in both headers and computed_headers", name)
			}
		}
	}
	endpoint, _ := url.Parse(c.Endpoint)
	input := mapping.applyTo(product{}).newCallInput(SampleIdentity(c.Check), "key")
	_, err := buildMappedRequest(context.Background(), c, *endpoint, input)
	return err
}
