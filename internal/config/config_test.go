package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const validConfig = `redis: {url: "redis://127.0.0.1:6379/0"}
secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  - name: main
    kind: generic
    endpoint: http://127.0.0.1:9000/
    idempotent: false
    timeout: 30s
    price: "0.30"
    rate: {limit: "${LIMIT}", window: 1s}
    budget: {daily: 300.00}
worker: {concurrency: 64}
`

func lookupTestEnv(name string) (string, bool) {
	value, ok := map[string]string{
		"VERIFYONCE_SECRET": systemtest.Secret, "ADMIN_PASSWORD": "hunter2: #${X}", "ORDERS_KEY": "hunter2", "LIMIT": "50",
		"VENDOR_KEY_ID": "id", "VENDOR_KEY": "hunter2",
	}[name]
	return value, ok
}

func TestParse_ExpandsValuesAndAppliesDefaults(t *testing.T) {
	t.Parallel()
	cfg, err := config.Parse([]byte("\ufeff"+strings.ReplaceAll(validConfig+"results: {match: 30d}\n", "\n", "\r\n")), lookupTestEnv)
	require.NoError(t, err)
	require.Equal(t, "hunter2: #${X}", cfg.Admin.Password, "a variable's value must not be parsed as YAML or expanded")
	require.Equal(t, rate.Rate{Limit: 50, Window: time.Second}, cfg.Offers[0].Rate)
	require.Equal(t, "300.00", cfg.Vendors[0].Budget.Daily.String())
	require.Equal(t, 30*24*time.Hour, cfg.Results.Match)
	require.Equal(t, 24*time.Hour, cfg.Results.Mismatch)
	require.Equal(t, 1, cfg.InDoubtRetries)

	slow, err := config.Parse([]byte(strings.Replace(validConfig, "window: 1s", "window: 1m", 1)), lookupTestEnv)
	require.NoError(t, err)
	drainTime := slow.Offers[0].Rate.TimeFor(slow.Limits.Backlog)
	require.Greater(t, slow.Deadlines.Bulk, drainTime, "the bulk deadline must allow a full backlog to drain")
}

func TestParse_ChecksInheritVendorValues(t *testing.T) {
	t.Parallel()
	cfg, err := config.Parse([]byte(strings.Replace(validConfig, "worker:",
		`    mapping: {headers: {A: "1", B: "1"}, codes: [{code: 200/9, means: match, billing: billed}]}
    checks:
      id_name: {price: "0.20", rate: {limit: 5, window: 1s}, endpoint: "https://id.example/", mapping: {headers: {B: "2"}}}
      phone_name:
  - {name: cloud, kind: tencent, key_id: a, key_secret: b, checks: {phone_id_name: {disabled: true}, id_name: {}}}
worker:`, 1)), lookupTestEnv)
	require.NoError(t, err)
	var offers []string
	for _, offer := range cfg.Offers {
		offers = append(offers, fmt.Sprintln(offer.Vendor, offer.Check, offer.Price, offer.Rate.Limit, offer.SharesRate,
			offer.ClientConfig.Origin(), offer.ClientConfig.Mapping.Headers, len(offer.ClientConfig.Mapping.Codes)))
	}
	require.Equal(t, `main phone_id_name 0.30 50 true 127.0.0.1:9000 map[A:1 B:1] 1
main id_name 0.20 5 false id.example map[A:1 B:2] 0
main phone_name 0.30 50 true 127.0.0.1:9000 map[A:1 B:1] 0
cloud id_name 0.00 100 false faceid.tencentcloudapi.com map[] 0
`, strings.Join(offers, ""))
}

func TestParse_ErrorsNameTheKeyAndQuoteNoSecret(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ old, replacement, expected string }{
		{"timeout:", "timeuot:", "line 11: vendors[0].timeuot: unknown key; the keys here are kind, endpoint"},
		{"${ORDERS_KEY}", "${NOT_SET}", "line 5: clients[0].key: the environment variable NOT_SET is not set"},
		{`"${ADMIN_PASSWORD}"`, "${ADMIN_PASSWORD}", `put "${NAME}" in quotes`},
		{"${VERIFYONCE_SECRET}", "hunter2", "line 2: secret: must be 32 random bytes"},
		{"secret: ${VERIFYONCE_SECRET}", "", "secret: is required"},
		{"redis://127.0.0.1:6379/0", "redis://:hunter2@host:port", "line 1: redis: url must look like"},
		{"${LIMIT}", "${ORDERS_KEY}", "vendors[0].rate.limit: must be a whole number"},
		{"${LIMIT}", "0", "vendors[0].rate: limit must be at least 1"},
		{"window: 1s", "window: 500ms", "window must be from 1s to 24h"},
		{"window: 1s", "window: 25h", "window must be from 1s to 24h"},
		{"timeout: 30s", "timeout: 30", "must be a duration such as 30s"},
		{"127.0.0.1:9000", "vendor.example", "would send personal data unencrypted"},
		{"kind: generic", "kind: tencent", "needs key_id and key_secret"},
		{`price: "0.30"`, `price: "-1"`, "must be an amount"},
		{`price: "0.30"`, "", "budget: needs a price"},
		{"worker:", "calendar: Mars/Olympus\nworker:", "must be a time zone"},
		{"idempotent: false", "checks: {id: {}}", "line 10: vendors[0].checks.id: must be one of phone_id_name, id_name, phone_name"},
		{
			"idempotent: false",
			"checks: {id_name: {endpoint: 'http://vendor.example'}}",
			"vendors[0].checks.id_name: endpoint would send personal data unencrypted",
		},
		{"idempotent: false", "checks: {id_name: {price: 0}}", "checks.id_name.budget: needs a price"},
		{
			"idempotent: false",
			"checks: {id_name: }\n    mapping: {reply: {code: [c]}, codes: [{code: 200/1, means: match, billing: billed}]}",
			"checks.id_name: mapping.reply needs",
		},
		{"daily: 300.00", "daily: 300.00, reserve: 301", "reserve: must be part of"},
		{"daily: 300.00", "reserve: 1", "reserve: must be part of"},
		{`"${ADMIN_PASSWORD}"`, "*hunter2", "a value that starts with * needs quotes"},
		{`"${ADMIN_PASSWORD}"`, "!hunter2 more", "admin.password: starts with ! and so needs quotes"},
		{"worker:", "---\nworker:", "line 15: the config must be one YAML document: remove this ---"},
		{"worker:", "# \xb2\xe2\nworker:", "save the config as UTF-8 text"},
		{"redis:", "redis: hunter2:", "line 1: mapping values are not allowed"},
		{"worker:", "worker: {}\nworker:", "worker: is given twice"},
		{"vendors:", "  - {name: other, key: hunter2}\nvendors:", "clients[1].key: is already in use"},
		{
			"idempotent: false",
			"mapping: {codes: [{code: 200/9, means: throttled, billing: billed}]}",
			"only a verdict or a rejection can be billed",
		},
		{`key: "${ORDERS_KEY}"`, `key: k, webhook: {url: "https://orders.example", secret: hunter2}`, "secret must be whsec_"},
	} {
		_, err := config.Parse([]byte(strings.Replace(validConfig, test.old, test.replacement, 1)), lookupTestEnv)
		require.ErrorContains(t, err, test.expected)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestParse_IgnoresDocumentMarkers(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"---\n" + validConfig, validConfig + "---\n# Nothing more.\n", validConfig + "...\n"} {
		cfg, err := config.Parse([]byte(text), lookupTestEnv)
		require.NoError(t, err, text)
		require.Len(t, cfg.Vendors, 1)
	}
	for _, text := range []string{"", "# Nothing yet.\n", "---\n"} {
		_, err := config.Parse([]byte(text), lookupTestEnv)
		require.ErrorContains(t, err, "secret: is required", text)
	}
}

func TestParse_AcceptsAnUnquotedURLWithAQuery(t *testing.T) {
	t.Parallel()
	_, err := config.Parse([]byte(strings.Replace(validConfig, "idempotent: false",
		"checks: {id_name: {endpoint: https://id.example/a?b=1}}", 1)), lookupTestEnv)
	require.NoError(t, err)
}

func TestParse_AcceptsEveryExampleConfig(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(redistest.Root(), "docs", "examples", "*.yaml"))
	require.NoError(t, err)
	require.Len(t, paths, 11)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		cfg, err := config.Parse(text, lookupTestEnv)
		require.NoError(t, err, path)
		require.True(t, strings.HasPrefix(cfg.Vendors[0].Endpoint, "https://"))
	}
}
