package config

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/users"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/vendorclient"
)

func (c *Config) validate(d *decoder) {
	d.report("redis", c.Redis.Validate())
	d.report("database.url", c.Database.ValidateURL())
	d.require(c.Database.IsSet() || c.Database == Defaults().Database, "database.url", "is required")
	d.require(c.Database.Backlog >= 1, "database.backlog", "must be at least 1")
	d.require(c.Secret != keyring.Secret{}, "secret", "is required; generate one with: openssl rand -base64 32")
	d.require(c.Secret != c.PreviousSecret || c.Secret == keyring.Secret{}, "previous_secret", "is the same as secret")
	d.require(c.Admin.Password != "" || c.Admin.DisablePasswords, "admin.password", "is required")
	d.require((c.TLS.CertFile == "") == (c.TLS.KeyFile == ""), "tls", "needs both cert_file and key_file")
	d.require(c.InDoubtRetries >= 0 && c.InDoubtRetries <= 10, "in_doubt_retries", "must be from 0 to 10")
	d.require(c.Worker.Concurrency >= 1 && c.Worker.Concurrency <= 10_000, "worker.concurrency", "must be from 1 to 10000")
	d.require(c.Limits.Backlog >= 1, "limits.backlog", "must be at least 1")
	d.require(c.Limits.MaxLongPolls >= 1, "limits.held_polls", "must be at least 1")
	d.require(c.Limits.Guesses >= 0 && c.Limits.Guesses <= 10_000, "limits.guesses", "must be from 0 to 10000 (0 means no limit)")
	d.require(c.Limits.DropInWait >= 0 && c.Limits.DropInWait <= time.Minute, "limits.dropin_wait", "must be at most 1m")

	requireAtLeastOneSecond := func(path string, value time.Duration) { d.require(value >= time.Second, path, "must be at least 1s") }
	requireAtLeastOneSecond("results.match", c.Results.Match)
	requireAtLeastOneSecond("results.mismatch", c.Results.Mismatch)
	requireAtLeastOneSecond("results.no_record", c.Results.NoRecord)
	requireAtLeastOneSecond("results.failed", c.Results.Failed)
	requireAtLeastOneSecond("results.in_doubt", c.Results.InDoubt)
	requireAtLeastOneSecond("deadlines.interactive", c.Deadlines.Interactive)
	requireAtLeastOneSecond("deadlines.bulk", c.Deadlines.Bulk)
	// In-doubt calls are counted from the ledger, so entries must outlive their verification.
	d.require(c.Ledger.Retention >= max(c.Deadlines.Bulk, c.Deadlines.Interactive), "ledger.retention",
		"must be at least as long as deadlines.interactive and deadlines.bulk")

	requireAtLeastOneSecond("database.retention", c.Database.Retention)
	requireAtLeastOneSecond("admin.idle_timeout", c.Admin.IdleTimeout)

	c.validateNotifications(d)
	c.validateUsers(d)
	c.validateOIDC(d)
	c.validateClients(d)
	c.validateVendors(d)
	c.validateRouting(d)
}

func (c *Config) validateUsers(d *decoder) {
	names := uniqueValues{}
	for index, user := range c.Admin.Users {
		path := fmt.Sprintf("admin.users[%d]", index)
		d.report(path+".name", names.addName(user.Name))
		d.require(user.Name != users.AdminName, path+".name", "is reserved for the user of admin.password: choose another name")
		d.report(path, user.Validate())
		c.validateClientReference(d, path+".client", user.Client)
	}
}

func (c *Config) validateClients(d *decoder) {
	d.require(len(c.Clients) > 0, "clients", "needs at least one client")
	names := uniqueValues{}
	keys := uniqueValues{}
	for index, client := range c.Clients {
		path := fmt.Sprintf("clients[%d]", index)
		d.report(path+".name", names.addName(client.Name))
		d.report(path+".key", keys.addKey(client.Key))
		if client.PreviousKey != "" {
			d.report(path+".previous_key", keys.addKey(client.PreviousKey))
		}
		if client.Quota != nil {
			d.report(path+".quota", client.Quota.Validate())
		}
		client.Defaults.validate(d, path+".defaults")
		validateBudget(d, path, client.Budget)
		hasUnpricedOffer := slices.ContainsFunc(c.Offers, func(offer Offer) bool { return offer.Price == 0 })
		d.require(!client.Budget.IsSet() || !hasUnpricedOffer,
			path+".budget", "needs a price for every vendor, since calls with no price are not counted against it")
		if client.Webhook != nil {
			d.report(path+".webhook", client.Webhook.validate())
		}
	}
}

func validateBudget(d *decoder, parentPath string, limits budget.Budget) {
	d.require(limits.Reserve <= *cmp.Or(limits.Daily, limits.Monthly, new(money.Amount)), parentPath+".budget.reserve",
		"must be part of a daily or monthly budget")
}

func (w Webhook) validate() error {
	target, err := url.Parse(w.URL)
	switch {
	case err != nil || target.Host == "" || (target.Scheme != "https" && target.Scheme != "http"):
		return errors.New("url must be a URL such as https://orders.example/hooks")
	case target.Scheme == "http" && !w.AllowHTTP && !vendorclient.IsLoopback(target.Hostname()):
		return errors.New("url would send verdicts unencrypted: use https, or set allow_http to true")
	case !isWebhookSecret(w.Secret):
		return errors.New("secret must be whsec_ and at least 24 random bytes in base64; make one with: echo whsec_$(openssl rand -base64 32)")
	case w.PreviousSecret != "" && !isWebhookSecret(w.PreviousSecret):
		return errors.New("previous_secret must be whsec_ and at least 24 bytes in base64")
	}
	return nil
}

func isWebhookSecret(secret string) bool {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	return err == nil && len(key) >= 24
}

// uniqueValues is a set whose add methods return an error for a duplicate.
type uniqueValues map[string]bool

func (s uniqueValues) addName(name string) error {
	if name == "" || utf8.RuneCountInString(name) > 64 || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("must have 1 to 64 printable characters")
	}
	return s.add(name)
}

// ValidateKey returns an error unless key can be a client's key.
func ValidateKey(key string) error {
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("must be printable ASCII with no spaces, and not empty")
	}
	return nil
}

func (s uniqueValues) addKey(key string) error {
	if err := ValidateKey(key); err != nil {
		return err
	}
	return s.add(key)
}

func (s uniqueValues) add(value string) error {
	if s[value] {
		return errors.New("is already in use by an earlier entry")
	}
	s[value] = true
	return nil
}
