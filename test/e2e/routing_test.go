package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const (
	cent money.Amount = 10_000

	mobilePrefix   = "1380"
	unicomPrefix   = "1860"
	telecomPrefix  = "1890"
	broadnetPrefix = "1920"
	portedPrefix   = "1381" // The prefix is China Mobile's, but the mocks have these numbers at China Telecom.
)

type pricesByCarrier = map[string]money.Amount

func findTrueCarrier(phone string) string {
	return map[string]string{
		mobilePrefix: "china_mobile", unicomPrefix: "china_unicom", telecomPrefix: "china_telecom", broadnetPrefix: "china_broadnet",
		portedPrefix: "china_telecom",
	}[phone[:len(mobilePrefix)]]
}

func newRequestsWithPrefix(prefix string, first, count int) []client.Request {
	requests := systemtest.NewRequests(first, count)
	for index := range requests {
		requests[index].Phone = prefix + requests[index].Phone[len(prefix):]
	}
	return requests
}

func sumLedgerByVendor(s *systemtest.System) map[string]money.Amount {
	sums := map[string]money.Amount{}
	for _, call := range s.ReadLedger() {
		if call.Billing != outcome.Free {
			sums[call.Vendor] += call.Price
		}
	}
	return sums
}

func TestRouting_CheapestCostsTheMinimum(t *testing.T) {
	t.Parallel()
	flat := systemtest.StartCarrierVendor(t,
		pricesByCarrier{"china_mobile": 30 * cent, "china_unicom": 30 * cent, "china_telecom": 30 * cent}, findTrueCarrier)
	mobile := systemtest.StartCarrierVendor(t,
		pricesByCarrier{"china_mobile": 22 * cent, "china_unicom": 40 * cent, "china_telecom": 40 * cent}, findTrueCarrier)
	unicom := systemtest.StartCarrierVendor(t, pricesByCarrier{"china_unicom": 25 * cent}, findTrueCarrier)
	const carriers = "carriers: [china_mobile, china_unicom, china_telecom]"
	s := systemtest.Start(t, systemtest.Setup{
		Vendors: []string{
			flat.FormatEntry("flat", `price: "0.30", `+carriers),
			mobile.FormatEntry("<i>mobile</i>", `price: "0.40", carrier_prices: {china_mobile: "0.22"}, `+carriers),
			unicom.FormatEntry("unicom", `price: "0.25", carriers: [china_unicom]`),
		},
		ExtraConfig: "routing: cheapest",
	}, 1, 2)
	api := s.APIs[0]
	requests := newRequestsWithPrefix(mobilePrefix, 0, 500)
	requests = append(requests, newRequestsWithPrefix(unicomPrefix, 500, 300)...)
	requests = append(requests, newRequestsWithPrefix(telecomPrefix, 800, 200)...)

	estimate, err := api.DryRun(t.Context(), requests)
	require.NoError(t, err)
	require.Equal(t, "245.00", estimate.Cost)
	require.Equal(t, "800.00", estimate.MaxCost)
	_, err = api.VerifyBatch(newTimeoutContext(t), requests)
	require.NoError(t, err)
	bills := map[string]money.Amount{"flat": flat.SumBills(), "<i>mobile</i>": mobile.SumBills(), "unicom": unicom.SumBills()}
	require.Equal(t, map[string]money.Amount{"flat": 200 * 30 * cent, "<i>mobile</i>": 500 * 22 * cent, "unicom": 300 * 25 * cent}, bills)
	require.Equal(t, bills, sumLedgerByVendor(s))

	// No vendor lists this carrier.
	unlisted := newRequestsWithPrefix(broadnetPrefix, 1000, 1)
	estimate, err = api.DryRun(t.Context(), unlisted)
	require.NoError(t, err)
	require.Equal(t, []string{"0.00", "0.00"}, []string{estimate.Cost, estimate.MaxCost})
	result := verifyOne(t, api, unlisted[0])
	require.Equal(t, []string{"unsupported", "china_broadnet", ""}, []string{string(result.Verdict), result.Carrier, result.Vendor})
	require.Equal(t, 1000, len(flat.Calls())+len(mobile.Calls())+len(unicom.Calls()))

	verifyOne(t, api, newRequestsWithPrefix(portedPrefix, 1001, 1)[0])
	require.Equal(t, 500*22*cent+40*cent, mobile.SumBills())
	require.Equal(t, mobile.SumBills(), sumLedgerByVendor(s)["<i>mobile</i>"])

	stdout, stderr, exitCode := s.RunCLI("", "usage", "--scorecard", "--csv")
	require.Zero(t, exitCode, stderr)
	require.Contains(t, stdout, "<i>mobile</i>,phone_id_name,china_mobile,500,500,110.00,0.22,100.0%,0.0%,0.0%,0.0%,0.0%,")
	require.Contains(t, stdout, "<i>mobile</i>,phone_id_name,china_telecom,1,1,0.40,0.40,")
	_, section, _ := strings.Cut(api.CallAdmin("GET", "/money").Body, `id="scorecard"`)
	require.Regexp(t, `(?s)&lt;i&gt;mobile&lt;/i&gt;.*China Mobile.*>500<.*>0\.22<.*>100\.0%<`, section)
}

func TestRouting_BudgetsHoldForPortedNumbers(t *testing.T) {
	t.Parallel()
	vendor := systemtest.StartCarrierVendor(t, pricesByCarrier{"china_mobile": 10 * cent, "china_telecom": 40 * cent}, findTrueCarrier)
	const prices = `price: "0.20", carrier_prices: {china_mobile: "0.10", china_telecom: "0.40"}`
	s := systemtest.Start(t, systemtest.Setup{
		Vendors: []string{vendor.FormatEntry("main", prices+`, budget: {daily: "3.00"}`)},
		Orders:  `budget: {daily: "2.00"}`,
	}, 1, 2)
	api := s.APIs[0]

	api.AwaitAll(api.SubmitAll(newRequestsWithPrefix(mobilePrefix, 0, 5)))
	redistest.WaitUntil(t, "both budgets are refunded the price difference", func() bool {
		snapshot := s.Service().Snapshot()
		spending, err := snapshot.Clients["orders"].Spending(t.Context())
		status, statusErr := snapshot.Vendors[0].Status(t.Context())
		return err == nil && statusErr == nil && spending.SpentToday == 50*cent && status.SpentToday == 50*cent
	})

	api.AwaitAll(api.SubmitAll(newRequestsWithPrefix(portedPrefix, 100, 20)))
	require.Equal(t, 170*cent, vendor.SumBills(), "the client's budget has 0.30 left")
	api.AsLending().AwaitAll(api.AsLending().SubmitAll(newRequestsWithPrefix(portedPrefix, 200, 20)))
	require.Equal(t, 290*cent, vendor.SumBills(), "the vendor's budget has 0.10 left")
	require.Equal(t, vendor.SumBills(), sumLedgerByVendor(s)["main"])
}

func TestIsolation_OneCarriersVendorDoesNotBlockOtherCarriers(t *testing.T) {
	t.Parallel()
	mobile := systemtest.StartCarrierVendor(t, pricesByCarrier{"china_mobile": 20 * cent}, findTrueCarrier)
	unicom := systemtest.StartCarrierVendor(t, pricesByCarrier{"china_unicom": 20 * cent}, findTrueCarrier)
	telecom := systemtest.StartCarrierVendor(t, pricesByCarrier{"china_telecom": 20 * cent}, findTrueCarrier)
	s := systemtest.Start(t, systemtest.Setup{
		Vendors: []string{
			mobile.FormatEntry("mobile", `price: "0.20", carriers: [china_mobile]`),
			telecom.FormatEntry("telecom", `price: "0.20", carriers: [china_telecom]`),
			unicom.FormatEntry("unicom", `price: "0.20", carriers: [china_unicom], budget: {daily: "0.00"}`),
		},
		ExtraConfig: "worker: {concurrency: 2}",
	}, 1, 1)
	api := s.APIs[0]
	blocked, err := api.SubmitBatch(t.Context(), newRequestsWithPrefix(unicomPrefix, 0, 30))
	require.NoError(t, err)

	results, err := api.VerifyBatch(newTimeoutContext(t), newRequestsWithPrefix(portedPrefix, 100, 1))
	require.NoError(t, err)
	require.Equal(t, "telecom", results[0].Vendor, "the vendor of its prefix has returned unsupported")

	s.EditConfig(`daily: "0.00"`, `daily: "100.00"`)
	s.Reload()
	api.AwaitAll(blocked)
	require.Equal(t, 30*20*cent, unicom.SumBills())
	require.Len(t, mobile.Calls(), 1)
}

func TestIsolation_OneCarriersHangingVendorDoesNotBlockOtherCarriers(t *testing.T) {
	t.Parallel()
	mobile := systemtest.StartVendor(t)
	unicom := systemtest.StartVendor(t)
	defer mobile.BlockResponses()()
	s := systemtest.Start(t, systemtest.Setup{
		Vendors: []string{
			mobile.FormatEntry("mobile", "carriers: [china_mobile], timeout: 5m"),
			unicom.FormatEntry("unicom", "carriers: [china_unicom]"),
		},
		ExtraConfig: "worker: {concurrency: 2}",
	}, 1, 1)
	s.APIs[0].SubmitAll(newRequestsWithPrefix(mobilePrefix, 0, 12))
	mobile.Await(2)
	require.Equal(t, "unicom", verifyOne(t, s.APIs[0], newRequestsWithPrefix(unicomPrefix, 100, 1)[0]).Vendor)
}
