package tasks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// listVendors returns vendors by their names' letters: a supports all carriers, and m, u and t one each.
func listVendors(names string) (vendors []*Vendor) {
	limitsByName := map[rune]limiter.VendorLimits{
		'a': {Price: 30, CarrierPrices: map[carrier.Carrier]money.Amount{carrier.Unicom: 10}},
		'b': {Price: 30},
		'm': {Price: 20, Carriers: []carrier.Carrier{carrier.Mobile}},
		'u': {Price: 20, Carriers: []carrier.Carrier{carrier.Unicom}},
		't': {Price: 20, Carriers: []carrier.Carrier{carrier.Telecom}},
	}
	for _, name := range names {
		vendors = append(vendors, &Vendor{Name: string(name), Limits: limitsByName[name]})
	}
	return vendors
}

func TestRouter_FollowsCarrierPriceAndConsent(t *testing.T) {
	t.Parallel()
	const mobile, unicom, telecom, virtual = "13800000000", "13000000000", "13490000000", "17000000000"
	for _, testCase := range []struct {
		routing    limiter.Routing
		vendors    string
		phone      string
		requesters string // The vendors that each allows, or * for all.
		calls      string // Each is vendor:kind:billing:carrier.
		expected   string
	}{
		{limiter.Ordered, "amu", mobile, "*", "", "try a m after 0s"},
		{limiter.Cheapest, "amu", mobile, "*", "", "try m a after 0s"},
		{limiter.Cheapest, "bmua", unicom, "*", "", "try a u b after 0s"},
		{limiter.Cheapest, "ba", mobile, "*", "", "try b a after 0s"},
		{limiter.Cheapest, "mua", virtual, "*", "", "try a m u after 0s"},
		{limiter.Cheapest, "mu", telecom, "*", "", "unsupported from "},
		{limiter.Cheapest, "mut", mobile, "*", "m:unavailable:free:", "try m after 250ms"},
		{limiter.Cheapest, "mut", mobile, "*", "m:no_record:free:", "no_record from m"},
		{limiter.Cheapest, "mut", mobile, "*", "m:unsupported:free:", "try u t after 0s"},
		{limiter.Cheapest, "mut", mobile, "*", "m:unsupported:billed:", "unsupported from m"},
		{limiter.Cheapest, "mut", mobile, "*", "m:unsupported:free:china_telecom", "try t after 0s"},
		{limiter.Cheapest, "mu", mobile, "*", "m:unsupported:free:china_telecom", "unsupported from m"},
		{limiter.Cheapest, "au", mobile, "*", "a:unsupported:free:", "unsupported from a"},
		{limiter.Cheapest, "abm", mobile, "b", "", "try b after 0s"},
		{limiter.Cheapest, "abm", mobile, "b *", "", "try b m a after 0s"},
		{limiter.Cheapest, "abm", mobile, "ab bm", "", "try b m a after 0s"},
		{limiter.Cheapest, "abm", mobile, "b", "b:no_record:free:", "no_record from b"},
		{limiter.Cheapest, "abm", mobile, "b", "b:unsupported:free: a:unavailable:free:", "unsupported from b"},
		{limiter.Cheapest, "au", mobile, "u", "a:unavailable:free:", "unsupported from "},
		{limiter.Cheapest, "au", mobile, "u", "a:unknown:in_doubt:", "in_doubt"},
	} {
		var calls []state.Call
		for call := range strings.FieldsSeq(testCase.calls) {
			parts := strings.Split(call, ":")
			calls = append(calls, state.Call{Vendor: parts[0], Kind: outcome.Kind(parts[1]), Billing: outcome.Billing(parts[2]), Carrier: parts[3]})
		}
		var requesters []state.Payer
		for names := range strings.FieldsSeq(testCase.requesters) {
			requesters = append(requesters, state.Payer{Vendors: state.NewAllowedVendors(strings.Split(strings.Trim(names, "*"), "")...)})
		}
		settings := Settings{Routing: testCase.routing}
		r := router{inDoubtRetries: 1, carrier: findCarrier(testCase.phone, calls)}
		r.vendors = settings.selectVendors(listVendors(testCase.vendors), r.carrier, requesters)
		require.Equal(t, testCase.expected, describeRoute(r.next(calls, state.Interactive)), "%+v", testCase)
	}
}
