package app

import (
	"bytes"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// configFormat takes the redis section, and the vendor's name and checks. No test here calls the vendor.
const configFormat = `redis: %s
secret: AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=
admin: {password: a-password-for-this-test}
clients:
  - {name: orders, key: a-client-key-for-this-test}
vendors:
  - name: %s
    kind: generic
    endpoint: https://vendor.invalid/
    price: "0.30"
    rate: {limit: 10, window: 1s}
    budget: {daily: "300.00"}
    checks: {%s}
`

// serviceFixture starts with the vendor "main", which also supports the check id_name.
type serviceFixture struct {
	*Service

	t     *testing.T
	redis *redistest.Redis
	log   bytes.Buffer
}

const idNameCheck = "id_name: {}"

func newServiceFixture(t *testing.T) *serviceFixture {
	t.Helper()
	t.Parallel()
	f := &serviceFixture{t: t, redis: redistest.StartRedis(t)}
	f.Service = redistest.RetryOnTimeout(t, func() (*Service, error) {
		return Connect(t.Context(), f.parseConfig("main", idNameCheck), slog.New(slog.NewTextHandler(&f.log, nil)))
	})
	t.Cleanup(func() { _ = f.Conn.Close() })
	f.redis.SetClock(f.Conn) // The day must not change during the test.
	return f
}

func (f *serviceFixture) parseConfig(vendor, checks string) *config.Config {
	f.t.Helper()
	text := fmt.Sprintf(configFormat, redistest.FormatSingleNode(f.redis.Address), vendor, checks)
	cfg, err := config.Parse([]byte(text), func(string) (string, bool) { return "", false })
	require.NoError(f.t, err)
	return cfg
}

func (f *serviceFixture) reloadConfig(vendor, checks string) []ConfigWarning {
	f.t.Helper()
	require.NoError(f.t, f.Reload(f.t.Context(), f.parseConfig(vendor, checks)))
	warnings, err := f.ListConfigWarnings(f.t.Context())
	require.NoError(f.t, err)
	return warnings
}

func TestListConfigWarnings_ReportsDroppedCheckWithOpenVerifications(t *testing.T) {
	f := newServiceFixture(t)
	require.Empty(t, f.reloadConfig("main", ""), "the dropped check has no open verification")
	for index, priority := range state.Priorities {
		subject, _ := simulator.NewIdentity(index).As(identity.IDName)
		_, err := f.Store.Admit(t.Context(), state.Request{Identity: subject, Client: "orders", Priority: priority}, dedupe.AdmitOptions{})
		require.NoError(t, err)
	}
	require.Empty(t, f.reloadConfig("main", idNameCheck))

	warnings := f.reloadConfig("main", "")
	require.Len(t, warnings, 1)
	require.Equal(t, "check id_name", warnings[0].Subject)
	require.Contains(t, f.log.String(), "check id_name has 2 open verification(s) but no vendor")
}

func TestListConfigWarnings_ReportsRenamedVendorWithSpending(t *testing.T) {
	f := newServiceFixture(t)
	today := f.Config().Calendar.DayOf(f.Conn.Now())
	price := f.Config().Offers[0].Price
	billed := ledger.Counter{Event: ledger.Event(outcome.Billed), Day: today, Client: "orders", Vendor: "main", Price: price}
	require.NoError(t, f.Ledger.Count(t.Context(), 0, []ledger.Counter{billed, billed}))
	require.Empty(t, f.reloadConfig("main", ""))

	warnings := f.reloadConfig("renamed", "")
	require.Len(t, warnings, 1)
	require.Equal(t, "vendor main", warnings[0].Subject)
	require.Contains(t, f.log.String(), "vendor main has spent 0.60 since "+string(today))
}

func TestFindRenamedVendors_ReportsSpendingWithinTheBudgetPeriod(t *testing.T) {
	t.Parallel()
	const today calendar.Day = "2027-01-15"
	daily := budget.Budget{Daily: new(money.Amount(100))}
	monthly := budget.Budget{Monthly: new(money.Amount(100))}
	usage := ledger.Usage{
		{Day: today, Vendor: "vendor 0"}:                {Spent: 3},
		{Day: today, Vendor: "billed today"}:            {Spent: 3},
		{Day: today, Vendor: "in doubt today"}:          {AtRisk: 3},
		{Day: today, Vendor: "free today"}:              {Free: 1},
		{Day: today.Add(-1), Vendor: "billed earlier"}:  {Spent: 3},
		{Day: today.Add(-15), Vendor: "previous month"}: {Spent: 3},
	}
	spentToday := []string{"vendor billed today", "vendor in doubt today"}
	spentThisMonth := append([]string{"vendor billed earlier"}, spentToday...)

	for name, testCase := range map[string]struct {
		budgets  []budget.Budget
		expected []string
	}{
		"no budget":           {[]budget.Budget{{}}, nil},
		"daily":               {[]budget.Budget{daily}, spentToday},
		"monthly":             {[]budget.Budget{monthly}, spentThisMonth},
		"daily, then monthly": {[]budget.Budget{daily, monthly}, spentThisMonth},
		"monthly, then daily": {[]budget.Budget{monthly, daily}, spentThisMonth},
	} {
		cfg := &config.Config{}
		for index, caps := range testCase.budgets {
			cfg.Vendors = append(cfg.Vendors, config.Vendor{Name: fmt.Sprint("vendor ", index), Budget: caps})
		}
		var subjects []string
		for _, warning := range findRenamedVendors(cfg, usage, today) {
			subjects = append(subjects, warning.Subject)
		}
		require.Equal(t, testCase.expected, subjects, name)
	}
}
