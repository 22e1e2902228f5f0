package config_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
)

func parseRoutingConfig(clientKeys, vendorKeys, topLevelKeys string) (*config.Config, error) {
	text := fmt.Appendf(nil, `
secret: "AQIDBAUGBwgJCgsMDQ4PEBESExQVFhcYGRobHB0eHyA="
admin: {password: password}
clients: [{name: orders, key: key, %s}]
vendors:
  - {name: main, endpoint: "https://main.example/", %s}
  - {name: backup, endpoint: "https://backup.example/", price: "0.40"}
%s`, clientKeys, vendorKeys, topLevelKeys)
	return config.Parse(text, func(string) (string, bool) { return "", false })
}

func TestRouting_InvalidKeysAreNamed(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct{ client, vendor, topLevel, expected string }{
		{"vendors: []", "", "", "clients[0].vendors: must name at least one vendor"},
		{"vendors: null", "", "", "clients[0].vendors: must name at least one vendor"},
		{"vendors: [main, mian]", "", "", "clients[0].vendors[1]: is not the name of one of the vendors"},
		{"", "carriers: []", "", "vendors[0].carriers: must name at least one carrier"},
		{"", "carriers: [CMCC]", "", "vendors[0].carriers[0]: must be one of [china_mobile"},
		{"", `carrier_prices: {mobile: "0.2"}`, "", "vendors[0].carrier_prices.mobile: must be one of"},
		{"", `carrier_prices: {china_mobile: "0.2"}`, "", "vendors[0]: needs a price for the carriers"},
		{"", `price: "0.3", carrier_prices: {china_mobile: null}`, "", "carrier_prices.china_mobile: must be an amount"},
		{"", "checks: {id_name: {carriers: [china_mobile]}}", "", "checks.id_name: has no phone number"},
		{"", "", "routing: cheapest", "vendors[0]: needs a price, because routing is cheapest"},
		{"", "", "routing: fastest", "routing: must be ordered or cheapest"},
		{"", "", "failover_latency: 5ms", "failover_latency: must be from 100ms"},
	} {
		_, err := parseRoutingConfig(testCase.client, testCase.vendor, testCase.topLevel)
		require.ErrorContains(t, err, testCase.expected)
	}
}

func TestRouting_ChecksInheritCarrierSettings(t *testing.T) {
	t.Parallel()
	cfg, err := parseRoutingConfig("", `price: "0.30", carriers: [china_mobile], carrier_prices: {china_mobile: "0.22"},
      checks: {id_name: {}, phone_name: {price: "0.15"}}`, "")
	require.NoError(t, err)
	var actual []string
	for _, offer := range cfg.Offers {
		actual = append(actual, fmt.Sprintln(offer.Vendor, offer.Check, offer.Carriers, offer.PriceFor(carrier.Mobile), offer.SlowThreshold))
	}
	require.ElementsMatch(t, []string{
		"main phone_id_name [china_mobile] 0.22 5s\n", "main id_name [] 0.30 0s\n", "main phone_name [china_mobile] 0.15 0s\n",
		"backup phone_id_name [] 0.40 5s\n",
	}, actual)
	require.Equal(t, 5*time.Second, cfg.FailoverLatency)
}

func TestEstimatePrice_FollowsTheRoute(t *testing.T) {
	t.Parallel()
	cfg, err := parseRoutingConfig("vendors: [main]", `price: "0.50", carrier_prices: {china_mobile: "0.22"}`, "routing: cheapest")
	require.NoError(t, err)
	require.Equal(t, "0.22", cfg.EstimatePrice("", identity.PhoneIDName, carrier.Mobile).String())
	require.Equal(t, "0.40", cfg.EstimatePrice("", identity.PhoneIDName, carrier.Unicom).String())
	require.Equal(t, "0.50", cfg.EstimatePrice("orders", identity.PhoneIDName, carrier.Unicom).String())
	require.Zero(t, cfg.EstimatePrice("", identity.IDName, carrier.Unknown))
}
