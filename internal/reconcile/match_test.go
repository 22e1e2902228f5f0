package reconcile

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const (
	cent  money.Amount = 10_000
	price              = 30 * cent
)

var (
	noon    = time.Date(2027, time.January, 10, 12, 0, 0, 0, calendar.Default().Zone())
	january = Scope{
		Period: ledger.Period{From: "2027-01-01", To: "2027-01-31"}, Vendor: "main", Calendar: calendar.Default(),
		Now: noon.AddDate(0, 1, 0), VendorSet: "current",
	}
)

// fixture is a ledger and an invoice.
type fixture struct {
	calls   []*ledger.Call
	invoice Invoice
}

func (f *fixture) addCall(startedAt time.Time, billing outcome.Billing, requestID string) *ledger.Call {
	number := fmt.Sprintf("%06d", len(f.calls))
	added := &ledger.Call{
		Entry: number, Verification: "a" + number, Client: "orders", Vendor: "main", Price: price, Day: january.Calendar.DayOf(startedAt),
		StartedAt: startedAt, FinishedAt: startedAt, Billing: billing, RequestID: requestID,
	}
	f.calls = append(f.calls, added)
	return added
}

func (f *fixture) addRow(requestID string, amount money.Amount, at time.Time) {
	number := int32(len(f.invoice.Rows) + 2)
	f.invoice.Rows = append(f.invoice.Rows, Row{RequestID: requestID, Amount: amount, Time: at.UnixMilli(), Number: number})
}

// addBilled adds count billed calls, ten minutes apart, and a row for each unless its index is among omitted.
func (f *fixture) addBilled(start time.Time, count int, omitted ...int) {
	for index := range count {
		added := f.addCall(start.Add(time.Duration(index)*10*time.Minute), outcome.Billed, fmt.Sprint("id-", len(f.calls)))
		if !slices.Contains(omitted, index) {
			f.addRow(added.RequestID, price, added.StartedAt)
		}
	}
}

func (f *fixture) match(t *testing.T) *Report {
	t.Helper()
	report, err := Match(&f.invoice, func(yield func(ledger.Call, error) bool) {
		for _, current := range f.calls {
			if !yield(*current, nil) {
				return
			}
		}
	}, january)
	require.NoError(t, err)
	return report
}

// apply changes the calls as Service.Apply does, and checks that a second comparison has no corrections.
func (f *fixture) apply(t *testing.T) Summary {
	t.Helper()
	report := f.match(t)
	for _, planned := range report.corrected {
		changed := f.calls[slices.IndexFunc(f.calls, func(other *ledger.Call) bool { return other.ID() == planned.id })]
		changed.Billing, changed.Price, changed.RequestID = planned.corrected.billing, planned.corrected.price, planned.requestID
	}
	repeated := f.match(t).Summary()
	require.Zero(t, repeated.Corrections)
	require.Equal(t, report.Summary().CorrectedTotal, repeated.LedgerTotal)
	return report.Summary()
}

func listCounts(summary Summary) []int {
	return []int{summary.Matched, summary.MissingFromInvoice, summary.MissingFromLedger, summary.Duplicated, summary.PriceDiffers}
}

func listIndexes(first, end int) (indexes []int) {
	for index := first; index < end; index++ {
		indexes = append(indexes, index)
	}
	return indexes
}

func TestMatch_FindsEachPlantedDifference(t *testing.T) {
	t.Parallel()
	var f fixture
	f.addBilled(noon, 40, 0, 17, 39)
	f.invoice.Rows[3].Amount = 35 * cent
	f.invoice.Rows[4].RequestID = strings.ToUpper(f.invoice.Rows[4].RequestID)
	f.addRow("id-8", price, noon)
	f.addRow("=extra", price, noon)
	f.addRow("zero", 0, noon)

	var csv strings.Builder
	require.NoError(t, f.match(t).WriteCSV(&csv, i18n.English))
	require.Contains(t, csv.String(), "\nduplicated,,39,id-8,,,,1,,0.30,,The invoice charges for this request id more than once.\n")
	require.Contains(t, csv.String(), "\nmissing_from_ledger,,40,'=extra,")
	require.Contains(t, csv.String(), "\nprice_differs,2027-01-10,5,id-4,a000004,a-000004,orders,1,0.30,0.35,0.35,")

	summary := f.apply(t)
	require.Equal(t, []int{36, 3, 1, 1, 1}, listCounts(summary))
	require.Equal(t, 36*price+35*cent, summary.CorrectedTotal)
}

func TestMatch_NetsRefundsByRequestID(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		amounts        []money.Amount
		expectedCounts []int
		expectedTotal  money.Amount
	}{
		"a refunded duplicate":          {[]money.Amount{price, -price, price}, []int{1, 0, 0, 0, 0}, price},
		"a full refund":                 {[]money.Amount{price, -price}, []int{0, 0, 0, 0, 1}, 0},
		"a partial refund":              {[]money.Amount{price, -5 * cent}, []int{0, 0, 0, 0, 1}, 25 * cent},
		"a zero row":                    {[]money.Amount{0}, []int{0, 0, 0, 0, 1}, 0},
		"a zero row beside the charge":  {[]money.Amount{0, price}, []int{1, 0, 0, 0, 0}, price},
		"a duplicate at another amount": {[]money.Amount{40 * cent, price}, []int{1, 0, 0, 1, 0}, price},
		"only a refund":                 {[]money.Amount{-price}, []int{0, 1, 1, 0, 0}, price},
	} {
		var f fixture
		f.addCall(noon, outcome.Billed, "0042")
		for _, amount := range test.amounts {
			f.addRow("42", amount, noon)
		}
		summary := f.apply(t)
		require.Equal(t, test.expectedCounts, listCounts(summary), name)
		require.Equal(t, test.expectedTotal, summary.CorrectedTotal, name)
	}
}

func TestMatch_BillsOneCallOfARepeatedRequestID(t *testing.T) {
	t.Parallel()
	var f fixture
	repeated := []*ledger.Call{
		f.addCall(noon, outcome.Free, "a"), f.addCall(noon, outcome.Billed, "a"),
		f.addCall(noon, outcome.InDoubt, "b"), f.addCall(noon.Add(time.Second), outcome.InDoubt, "b"),
		f.addCall(noon, outcome.InDoubt, "c"), f.addCall(noon, outcome.Billed, "c"),
		f.addCall(noon, outcome.Free, "d"),
	}
	for _, requestID := range []string{"a", "b", "c", "c", "d"} {
		f.addRow(requestID, price, noon)
	}
	require.Equal(t, []int{3, 0, 0, 1, 1}, listCounts(f.apply(t)))
	for index, expected := range "fbbffbb" {
		require.EqualValues(t, expected, repeated[index].Billing[0], index)
	}
}

func TestMatch_PartialInvoiceMakesNoCallFree(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*fixture){
		"the first half of the day":   func(f *fixture) { f.addBilled(noon, 10, listIndexes(5, 10)...) },
		"a long run is omitted":       func(f *fixture) { f.addBilled(noon, 70, listIndexes(30, 41)...) },
		"every third call is omitted": func(f *fixture) { f.addBilled(noon, 9, 1, 4, 7) },
		"only an earlier day":         func(f *fixture) { f.addBilled(noon.AddDate(0, 0, -1), 20) },
		"it is cut off near the call": func(f *fixture) { f.addBilled(noon.Add(-195*time.Minute), 21, 20) },
		"it was saved before":         func(f *fixture) { f.addBilled(noon.Add(-5*time.Hour), 20); f.invoice.SavedAt = noon },
		"its total is higher":         func(f *fixture) { f.addBilled(noon, 20); f.invoice.StatedTotal = new(21 * price) },
		"another month":               func(f *fixture) { f.addBilled(noon, 1, 0); f.addRow("other", price, noon) },
		"another check": func(f *fixture) {
			f.addBilled(noon, 20)
			for _, other := range f.calls {
				other.Check = identity.IDName
			}
		},
	} {
		var f fixture
		prepare(&f)
		f.addCall(noon.Add(time.Minute), outcome.InDoubt, "")
		report := f.match(t)
		require.Zero(t, report.Summary().Corrections, name)
		require.Equal(t, 1, report.Summary().InDoubtUndecided, name)
		require.Contains(t, strings.Join(report.Warnings(i18n.English), " "), "only part of the period", name)
	}
}

func TestMatch_PairsUnknownRowsWithCallsInDoubt(t *testing.T) {
	t.Parallel()
	prepare := func() (f *fixture, uncharged, charged *ledger.Call) {
		f = &fixture{}
		f.addBilled(noon, 20)
		uncharged = f.addCall(noon.Add(time.Hour), outcome.InDoubt, "")
		charged = f.addCall(noon.Add(time.Hour+time.Minute), outcome.InDoubt, "")
		f.addRow("never-seen", price, charged.StartedAt.Add(time.Second))
		f.addRow("a fee", 100*price, noon)
		return f, uncharged, charged
	}

	f, _, _ := prepare()
	summary := f.apply(t)
	require.Equal(t, []int{21, 0, 1, 0, 0}, listCounts(summary))
	require.Equal(t, []int{1, 1}, []int{summary.InDoubtBilled, summary.InDoubtFree})

	f, uncharged, charged := prepare()
	charged.Client = "lending"
	require.Equal(t, 2, f.apply(t).InDoubtUndecided, "with no times, either client may have been billed")

	f.invoice.HasDays, f.invoice.HasClockTimes = true, true
	f.apply(t)
	require.Equal(t, []outcome.Billing{outcome.Free, outcome.Billed}, []outcome.Billing{uncharged.Billing, charged.Billing})
	require.Equal(t, "never-seen", charged.RequestID)

	f, _, _ = prepare()
	f.invoice.HasDays, f.invoice.HasClockTimes = true, true
	for index := range f.invoice.Rows {
		f.invoice.Rows[index].Time -= 8 * time.Hour.Milliseconds()
	}
	require.Equal(t, 1, f.apply(t).InDoubtBilled, "times in another zone are not used")
}

func TestMatch_TakesNoRequestIDFromAColumnThatMatchesNoCall(t *testing.T) {
	t.Parallel()
	var f fixture
	inDoubt := f.addCall(noon, outcome.InDoubt, "")
	f.addRow("13800000001", price, noon)
	require.Equal(t, 1, f.apply(t).InDoubtBilled)
	require.Empty(t, inDoubt.RequestID)
}

func TestMatch_PairsBilledCallsThatHaveNoRequestID(t *testing.T) {
	t.Parallel()
	var f fixture
	f.addBilled(noon, 10, 4)
	for _, billed := range f.calls {
		billed.RequestID = ""
	}
	f.invoice.Rows[0].Amount = 28 * cent
	summary := f.apply(t)
	require.Equal(t, []int{8, 1, 0, 0, 1}, listCounts(summary))
	require.Equal(t, f.invoice.Total(), summary.CorrectedTotal)
}

func TestMatch_AllowsForTheEdgesOfThePeriod(t *testing.T) {
	t.Parallel()
	start, end := noon.Add(-12*time.Hour).AddDate(0, 0, -9), noon.Add(12*time.Hour).AddDate(0, 0, 21)
	f := fixture{invoice: Invoice{HasDays: true}}
	f.addCall(start.Add(-time.Hour), outcome.Billed, "december")
	f.addRow(f.addCall(start.Add(-time.Second), outcome.Billed, "billed-in-january").RequestID, price, start)
	f.addBilled(end.Add(-5*time.Hour), 20)
	f.addCall(end.Add(-time.Second), outcome.Billed, "billed-in-february")
	f.addRow("february", price, end.Add(time.Hour))

	summary := f.apply(t)
	require.Equal(t, []int{21, 1, 0, 0, 0}, listCounts(summary))
	require.Zero(t, summary.Corrections)
	require.Equal(t, 1, summary.RowsOutsidePeriod)
	require.Equal(t, 21*price, summary.InvoiceTotal)
}

func TestMatch_LeavesOutOtherVendorsAndRetiredSimulators(t *testing.T) {
	t.Parallel()
	var f fixture
	f.addBilled(noon, 3, 0, 1)
	f.calls[0].Vendor, f.calls[1].SimulatedFor, f.calls[2].SimulatedFor = "other", "retired", "current"
	summary := f.apply(t)
	require.Equal(t, []int{1, 0, 0, 0, 0}, listCounts(summary))
	require.True(t, summary.Simulated)
}

func TestMatch_PostponesTheJobOfARecentlyAbandonedCall(t *testing.T) {
	t.Parallel()
	var f fixture
	abandoned, sibling := f.addCall(noon, outcome.InDoubt, ""), f.addCall(noon, outcome.InDoubt, "")
	abandoned.Kind, abandoned.FinishedAt, sibling.Verification = outcome.Abandoned, january.Now.Add(-23*time.Hour), abandoned.Verification
	f.addRow("unknown", price, noon)
	require.Equal(t, 2, f.apply(t).InDoubtUndecided)

	abandoned.FinishedAt = noon
	require.Equal(t, 2, f.apply(t).Corrections)
}

func TestMatch_ComparesDailyTotals(t *testing.T) {
	t.Parallel()
	const noCount = -1
	for name, test := range map[string]struct {
		callCount      int32
		amount         money.Amount
		expectedCounts []int
		expectedTotal  money.Amount
		undecidedCount int
	}{
		"no call in doubt is billed": {10, 10 * price, []int{10, 0, 0, 0, 0}, 10 * price, 0},
		"one is":                     {11, 11 * price, []int{11, 0, 0, 0, 0}, 11 * price, 0},
		"both are, by the amount":    {noCount, 12 * price, []int{12, 0, 0, 0, 0}, 12 * price, 0},
		"a lower price":              {11, 11 * 25 * cent, []int{0, 0, 0, 0, 11}, 11 * 25 * cent, 0},
		"a prepaid pack":             {10, 0, []int{0, 0, 0, 0, 10}, 10 * price, 0},
		"part of the day":            {7, 7 * price, []int{7, 3, 0, 0, 0}, 10 * price, 2},
		"calls of another system":    {15, 15 * price, []int{10, 0, 3, 0, 0}, 10 * price, 2},
		"an unexplained amount":      {noCount, 7 * price, []int{0, 0, 0, 0, 10}, 10 * price, 2},
	} {
		var f fixture
		f.addBilled(noon, 10)
		f.addCall(noon, outcome.InDoubt, "")
		f.addCall(noon, outcome.InDoubt, "")
		unlistedDay := f.addCall(noon.AddDate(0, 0, 1), outcome.InDoubt, "")
		f.invoice = Invoice{IsDaily: true, HasDays: true, HasCallCounts: test.callCount != noCount}
		f.invoice.Rows = []Row{{Amount: test.amount, CallCount: max(0, test.callCount), Time: noon.UnixMilli()}}

		summary := f.apply(t)
		require.Equal(t, test.expectedCounts, listCounts(summary), name)
		require.Equal(t, test.expectedTotal, summary.CorrectedTotal, name)
		require.Equal(t, test.undecidedCount+1, summary.InDoubtUndecided, name)
		require.Equal(t, outcome.InDoubt, unlistedDay.Billing, name)
	}
}

func TestMatch_CompletesAnInterruptedRepricingOfADay(t *testing.T) {
	t.Parallel()
	const newPrice = 25 * cent
	var f fixture
	f.addBilled(noon, 10)
	f.invoice = Invoice{IsDaily: true, HasDays: true, HasCallCounts: true}
	f.invoice.Rows = []Row{{Amount: 10 * newPrice, CallCount: 10, Time: noon.UnixMilli()}}
	for _, repriced := range f.calls[:4] {
		repriced.Price = newPrice
	}
	f.calls[9].Price = 22 * cent
	require.Zero(t, f.match(t).Summary().Corrections, "the other calls have several prices")

	f.calls[9].Price = price
	summary := f.apply(t)
	require.Equal(t, 10*newPrice, summary.CorrectedTotal)
	require.Equal(t, 6, summary.Corrections)
	require.Equal(t, []int{4, 0, 0, 0, 6}, listCounts(summary))
}

func TestMatch_RandomCompleteInvoiceGivesItsOwnTotal(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := fixture{invoice: Invoice{HasDays: seed%3 > 0, HasClockTimes: seed%3 > 1}}
		f.addBilled(noon, 60)
		for index := range 30 {
			billing := []outcome.Billing{outcome.Billed, outcome.InDoubt, outcome.Free}[random.IntN(3)]
			requestID := fmt.Sprint("random-", index)
			added := f.addCall(noon.Add(time.Duration(random.IntN(30_000))*time.Second), billing, requestID)
			if billing == outcome.InDoubt && random.IntN(2) == 0 {
				added.RequestID = ""
			}
			switch random.IntN(3) {
			case 0:
				f.addRow(requestID, price, added.StartedAt)
			case 1:
				f.addRow(requestID, 28*cent, added.StartedAt)
				f.invoice.Rows[0].Amount = 28 * cent
			}
		}
		random.Shuffle(len(f.calls), func(a, b int) { f.calls[a], f.calls[b] = f.calls[b], f.calls[a] })
		require.Equal(t, f.invoice.Total(), f.apply(t).CorrectedTotal, seed)
	}
}
