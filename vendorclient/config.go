package vendorclient

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/identity"
)

// Config specifies how to call one vendor for one check.
type Config struct {
	Check      identity.Check
	Kind       Kind          `yaml:"kind"`
	Endpoint   string        `yaml:"endpoint"`
	AllowHTTP  bool          `yaml:"allow_http"`
	Timeout    time.Duration `yaml:"timeout"`
	Token      string        `yaml:"token"`
	Idempotent bool          `yaml:"idempotent"`
	KeyID      string        `yaml:"key_id"`
	KeySecret  string        `yaml:"key_secret"`
	Detailed   bool          `yaml:"detailed"`
	Mapping    Mapping       `yaml:"mapping"`
}

const (
	defaultTimeout = 30 * time.Second
	maxTimeout     = 5 * time.Minute
)

// WithDefaults returns the config with a default for each omitted setting.
func (c Config) WithDefaults() Config {
	c.Kind = cmp.Or(c.Kind, Generic)
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.Endpoint = cmp.Or(c.Endpoint, protocols[c.Kind].endpoint)
	return c
}

// ForCheck returns the config of another check at the same vendor. A setting that override omits is
// inherited, except codes: the same number means different things in different checks.
func (c Config) ForCheck(check identity.Check, endpoint string, override Mapping) Config {
	base := c.Mapping
	if check == c.Check {
		override.Codes = slices.Concat(override.Codes, base.Codes)
	}
	override.Method = cmp.Or(override.Method, base.Method)
	override.Encoding = cmp.Or(override.Encoding, base.Encoding)
	override.Fields = cmp.Or(override.Fields, base.Fields)
	override.Headers = mergeHeaders(base.Headers, override.Headers)
	override.Constants = mergeMaps(base.Constants, override.Constants)
	override.ComputedHeaders = mergeHeaders(base.ComputedHeaders, override.ComputedHeaders)
	override.ComputedFields = mergeMaps(base.ComputedFields, override.ComputedFields)
	if !override.Reply.isSet() {
		override.Reply = base.Reply
	}
	c.Check = check
	c.Endpoint = cmp.Or(endpoint, c.Endpoint)
	c.Mapping = override
	return c
}

func mergeMaps[V any](base, override map[string]V) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, base)
	maps.Copy(merged, override)
	return merged
}

// mergeHeaders is mergeMaps for names whose case does not matter.
func mergeHeaders[V any](base, override map[string]V) map[string]V {
	inherited := maps.Clone(base)
	for name := range override {
		maps.DeleteFunc(inherited, func(baseName string, _ V) bool { return strings.EqualFold(baseName, name) })
	}
	return mergeMaps(inherited, override)
}

// Validate returns the first error in the config.
func (c Config) Validate() error {
	endpoint, err := url.Parse(c.Endpoint)
	protocol, isKnown := protocols[c.Kind]
	switch {
	case !isKnown:
		return fmt.Errorf("kind must be one of %v", slices.Sorted(maps.Keys(protocols)))
	case protocol.products[c.Check].codes == nil:
		return fmt.Errorf("kind %s does not support this check", c.Kind)
	case err != nil || endpoint.Host == "" || (endpoint.Scheme != "https" && endpoint.Scheme != "http"):
		return errors.New("endpoint must be a URL such as https://vendor.example/verify")
	case endpoint.Scheme == "http" && !c.AllowHTTP && !IsLoopback(endpoint.Hostname()):
		return errors.New("endpoint would send personal data unencrypted: use https, or set allow_http to true")
	case c.Timeout < 100*time.Millisecond || c.Timeout > maxTimeout:
		return errors.New("timeout must be from 100ms to 5m")
	}
	return cmp.Or(c.Mapping.validate(), protocol.validate(c))
}

// validateCloud checks the config of a protocol whose requests a cloud's SDK signs.
func validateCloud(c Config) error {
	endpoint, _ := url.Parse(c.Endpoint)
	switch {
	case c.KeyID == "" || c.KeySecret == "":
		return fmt.Errorf("kind %s needs key_id and key_secret", c.Kind)
	case c.Idempotent:
		return fmt.Errorf("kind %s takes no idempotency key, so every repeat is billed: remove idempotent", c.Kind)
	case c.Token != "" || c.Mapping.hasSettingsOtherThanCodes():
		return fmt.Errorf("kind %s takes no token, and no mapping other than codes", c.Kind)
	case strings.Trim(endpoint.Path, "/") != "":
		return fmt.Errorf("endpoint of kind %s must have no path", c.Kind)
	}
	return nil
}

// Origin returns the endpoint's host and port. The config must be valid.
func (c Config) Origin() string {
	endpoint, _ := url.Parse(c.Endpoint)
	return endpoint.Host
}

// IsRemote reports whether the vendor is on another machine.
func (c Config) IsRemote() bool { return !IsLoopback((&url.URL{Host: c.Origin()}).Hostname()) }

// IsLoopback reports whether traffic to host stays on this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}
