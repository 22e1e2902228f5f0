// Package config reads the one YAML file that all programs share.
package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/alerting/channel"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/users"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// Config is the parsed and validated config file.
type Config struct {
	Redis          redisdb.Config    `yaml:"redis"`
	Database       history.Config    `yaml:"database"`
	Secret         keyring.Secret    `yaml:"secret"`
	PreviousSecret keyring.Secret    `yaml:"previous_secret"`
	Admin          users.Config      `yaml:"admin"`
	TLS            TLS               `yaml:"tls"`
	Clients        []Client          `yaml:"clients"`
	Vendors        []Vendor          `yaml:"vendors"`
	InDoubtRetries int               `yaml:"in_doubt_retries"`
	Results        state.ResultTTLs  `yaml:"results"`
	Deadlines      state.Deadlines   `yaml:"deadlines"`
	Limits         Limits            `yaml:"limits"`
	Worker         Worker            `yaml:"worker"`
	Ledger         Ledger            `yaml:"ledger"`
	Calendar       calendar.Calendar `yaml:"calendar"`

	Routing         limiter.Routing `yaml:"routing"`
	FailoverLatency time.Duration   `yaml:"failover_latency"` // Zero disables failover on latency.

	TrustedProxies audit.TrustedProxies `yaml:"trusted_proxies"`

	Notifications []channel.Config `yaml:"notifications"`

	Offers []Offer // One for each enabled check of each vendor, in the order in which they are tried.

	// Sections has the values under each top-level key, secrets included, as canonical text that can be compared.
	Sections map[string]string

	// ExpandedValues has the value of each ${NAME} and ${file:PATH}. Any of them may be a secret.
	ExpandedValues []string
}

// TLS names the certificate of every listener. If it is empty, the listeners use plain HTTP.
type TLS struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// Load reads the certificate. It returns nil if none is configured.
func (t TLS) Load() (*tls.Config, error) {
	if t.CertFile == "" {
		return nil, nil //nolint:nilnil // A nil config means no TLS, as in net/http.
	}
	pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("tls.cert_file and key_file: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// Client is one business system.
type Client struct {
	Name        string        `yaml:"name"`
	Key         string        `yaml:"key"`
	PreviousKey string        `yaml:"previous_key"` // Also accepted during a key rotation.
	Quota       *rate.Rate    `yaml:"quota"`
	Budget      budget.Budget `yaml:"budget"`
	Webhook     *Webhook      `yaml:"webhook"`
	Vendors     []string      `yaml:"vendors"` // The vendors to which its identities may be sent. Nil means all.

	Defaults ClientDefaults `yaml:"defaults"`
}

// Webhook is the endpoint at which a client receives final results.
type Webhook struct {
	URL            string `yaml:"url"`
	Secret         string `yaml:"secret"`
	PreviousSecret string `yaml:"previous_secret"` // Adds a second signature during a secret rotation.
	AllowHTTP      bool   `yaml:"allow_http"`
}

// Limits are the thresholds for backpressure and abuse protection.
type Limits struct {
	Backlog      int `yaml:"backlog"` // Open verifications of each priority.
	MaxLongPolls int `yaml:"held_polls"`
	Guesses      int `yaml:"guesses"` // See guess.Counter.

	DropInWait time.Duration `yaml:"dropin_wait"` // Zero selects a wait that is below each SDK's default timeout.
}

// Worker has the settings of one worker process.
type Worker struct {
	Concurrency int `yaml:"concurrency"`
}

// Ledger has the retention of individual calls in Redis.
type Ledger struct {
	Retention time.Duration `yaml:"retention"`
}

const day = 24 * time.Hour

// Defaults returns the default value of each key that a file omits.
func Defaults() Config {
	return Config{
		Redis:          redisdb.Config{URL: "redis://127.0.0.1:6379/0"},
		Database:       history.DefaultConfig(),
		Admin:          users.Config{IdleTimeout: 30 * time.Minute},
		InDoubtRetries: 1,
		Results: state.ResultTTLs{
			Match: 7 * day, Mismatch: day, NoRecord: 10 * time.Minute, Failed: 10 * time.Second, InDoubt: 10 * time.Minute,
		},
		Deadlines: state.Deadlines{Interactive: 10 * time.Minute},
		Limits:    Limits{Backlog: 250_000, MaxLongPolls: 8000, Guesses: 10},
		Worker:    Worker{Concurrency: 64},
		Calendar:  calendar.Default(),

		Routing:         limiter.Ordered,
		FailoverLatency: 5 * time.Second,
	}
}

// deriveDefaults sets Offers, and the defaults that depend on other values.
func (c *Config) deriveDefaults() {
	for index := range c.Vendors {
		c.Vendors[index].Config = c.Vendors[index].WithDefaults()
		c.Offers = append(c.Offers, c.newOffers(index)...)
	}
	c.setSlowThresholds()
	drainTime := day // Even a short backlog may have to wait for tomorrow's budget.
	for _, offer := range c.Offers {
		if offer.Rate.Validate() == nil {
			drainTime = max(drainTime, offer.Rate.TimeFor(c.Limits.Backlog))
		}
	}
	c.Deadlines.Bulk = cmp.Or(c.Deadlines.Bulk, 2*drainTime)
	// 130 days cover a quarter, plus the time for its invoice to arrive.
	c.Ledger.Retention = cmp.Or(c.Ledger.Retention, max(130*day, c.Deadlines.Bulk))
}

// Load reads a file. ${NAME} comes from the environment, and ${file:PATH} from a path relative to the file's directory.
func Load(path string) (*Config, error) { return Files{}.Load(path) }

// Load is like the package's Load, and also records in f every file that it reads, even if it fails.
func (f Files) Load(path string) (*Config, error) {
	text, err := f.read(path)
	if err != nil {
		return nil, fmt.Errorf("read the config: %w; `verifyonce init` writes one", err)
	}
	config, err := parse(text, newDecoder(os.LookupEnv, f.newReader(filepath.Dir(path))))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	config.Database.ResolvePath(filepath.Dir(path))
	f.addCertificate(config.TLS)
	return config, nil
}

// Parse reports every error that it finds, each with its line and key.
func Parse(text []byte, lookupEnv func(string) (string, bool)) (*Config, error) {
	return parse(text, newDecoder(lookupEnv, os.ReadFile))
}

func parse(text []byte, d *decoder) (*Config, error) {
	config := Defaults()
	d.decodeDocument(text, &config)
	if d.err() == nil {
		config.deriveDefaults()
		if !d.hasValue("results.no_record") {
			config.Results.BilledNoRecord = config.Results.Mismatch
		}
		config.validate(d)
	}
	if err := d.err(); err != nil {
		return nil, err
	}
	config.Sections = d.formatSections()
	config.ExpandedValues = d.expanded
	return &config, nil
}

// CheckReload rejects a config that differs from c in a key that requires a restart.
func (c *Config) CheckReload(next *Config) error {
	var keys []string
	for key, isSame := range map[string]bool{
		"redis":              reflect.DeepEqual(c.Redis, next.Redis),
		"database.url":       c.Database.URL == next.Database.URL,
		"tls":                (c.TLS == TLS{}) == (next.TLS == TLS{}),
		"calendar":           c.Calendar.Zone().String() == next.Calendar.Zone().String(),
		"worker.concurrency": c.Worker == next.Worker,
		"limits.held_polls":  c.Limits.MaxLongPolls == next.Limits.MaxLongPolls,
	} {
		if !isSame {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	if keys != nil {
		return fmt.Errorf("a change of %s needs a restart", strings.Join(keys, " and "))
	}
	return nil
}
