package reconcile

import (
	"slices"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// roundingTolerance is half a cent, since an invoice may round a day's total.
const roundingTolerance money.Amount = 5000

// dailyMatcher compares an invoice that has no request ids, such as a cloud's bill.
type dailyMatcher struct {
	*Report

	days map[calendar.Day]*dayTotals
}

type dayTotals struct {
	day             calendar.Day
	billed, inDoubt []*call

	firstRow  *Row // Nil if the invoice does not list the day.
	amount    money.Amount
	callCount int
}

func newDailyMatcher(report *Report) *dailyMatcher {
	m := &dailyMatcher{Report: report, days: map[calendar.Day]*dayTotals{}}
	for index, row := range report.Invoice.Rows {
		day := m.Scope.dayOf(row.Time)
		if !m.Scope.includes(day) {
			m.excludeRow(row)
			continue
		}
		totals := m.getOrCreateDay(day)
		if totals.firstRow == nil {
			totals.firstRow = &report.Invoice.Rows[index]
		}
		totals.amount += row.Amount
		totals.callCount += int(row.CallCount)
	}
	return m
}

func (m *dailyMatcher) getOrCreateDay(day calendar.Day) *dayTotals {
	if m.days[day] == nil {
		m.days[day] = &dayTotals{day: day}
	}
	return m.days[day]
}

func (m *dailyMatcher) addCall(current *call) {
	if !m.Scope.includes(current.day) {
		return
	}
	switch totals := m.getOrCreateDay(current.day); current.billing {
	case outcome.Billed:
		totals.billed = append(totals.billed, current)
	case outcome.InDoubt:
		totals.inDoubt = append(totals.inDoubt, current)
	}
}

func (m *dailyMatcher) finish() {
	for _, totals := range m.days {
		slices.SortFunc(totals.inDoubt, compareStarts)
		m.compareDay(totals)
	}
}

func (m *dailyMatcher) compareDay(totals *dayTotals) {
	billedCount, maxCount := len(totals.billed), len(totals.billed)+len(totals.inDoubt)
	callCount, isKnown := totals.callCount, true
	if !m.Invoice.HasCallCounts {
		callCount, isKnown = totals.inferCallCount()
	}
	switch {
	case totals.firstRow == nil:
		m.addDayDifference(MissingFromInvoice, reasonDayUnlisted, totals, billedCount)
		m.leaveInDoubt(totals, reasonNotCovered)
	case !isKnown && maxCount == 0:
		m.addDayDifference(MissingFromLedger, reasonMoreCalls, totals, 1)
	case !isKnown:
		m.addDayDifference(PriceDiffers, reasonOtherTotal, totals, max(1, billedCount))
		m.leaveInDoubt(totals, reasonAmbiguous)
	case callCount < billedCount:
		m.summary.Matched += max(0, callCount)
		m.addDayDifference(MissingFromInvoice, reasonFewerCalls, totals, billedCount-max(0, callCount))
		m.leaveInDoubt(totals, reasonNotCovered)
	case callCount > maxCount:
		m.summary.Matched += billedCount
		m.addDayDifference(MissingFromLedger, reasonMoreCalls, totals, callCount-maxCount)
		m.leaveInDoubt(totals, reasonAmbiguous)
	default:
		m.resolveDay(totals, callCount-billedCount)
	}
}

// inferCallCount returns the number of calls that the day's amount stands for, at the ledger's prices.
func (t *dayTotals) inferCallCount() (count int, isKnown bool) {
	expected := sumPrices(t.billed)
	for index := 0; ; index++ {
		if isRoundedFrom(t.amount, expected) {
			return len(t.billed) + index, true
		}
		if index == len(t.inDoubt) {
			return 0, false
		}
		expected += t.inDoubt[index].price
	}
}

// resolveDay handles a day on which the vendor has billed every billed call, and chargedCount of those in doubt.
func (m *dailyMatcher) resolveDay(totals *dayTotals, chargedCount int) {
	charged := slices.Concat(totals.billed, totals.inDoubt[:chargedCount])
	isAmbiguous := chargedCount > 0 && chargedCount < len(totals.inDoubt) && !haveOnePayer(totals.inDoubt)
	if isAmbiguous {
		m.leaveInDoubt(totals, reasonAmbiguous)
	} else {
		m.decideInDoubt(totals, chargedCount)
	}
	if isRoundedFrom(totals.amount, sumPrices(charged)) {
		m.summary.Matched += len(charged)
		return
	}

	// With one price for all calls, the total gives the vendor's. A total of zero is usually that of a prepaid pack.
	// Some calls have the vendor's price already if an Apply was interrupted, or has postponed the others.
	price := totals.amount / money.Amount(max(1, len(charged)))
	mispriced, _ := partition(charged, func(current *call) bool { return current.price != price })
	hasOnePrice := !slices.ContainsFunc(mispriced, func(other *call) bool { return other.price != mispriced[0].price })
	if isAmbiguous || !hasOnePrice || price <= 0 || price.Times(int64(len(charged))) != totals.amount {
		m.addDayDifference(PriceDiffers, reasonOtherTotal, totals, max(1, len(charged)))
		return
	}
	m.summary.Matched += len(charged) - len(mispriced)
	m.addDayDifference(PriceDiffers, reasonOtherPrice, totals, len(mispriced)).repricesDay = true
	for _, current := range mispriced {
		m.correct(current, charge{outcome.Billed, price})
	}
}

func (m *dailyMatcher) decideInDoubt(totals *dayTotals, chargedCount int) {
	isTruncated := len(totals.inDoubt) > chargedCount && m.Invoice.isTruncated()
	for index, current := range totals.inDoubt {
		switch {
		case index < chargedCount:
			m.addCallDifference(InDoubt, reasonCharged, current)
			m.correct(current, charge{outcome.Billed, current.price})
		case isTruncated || m.isAfterInvoice(current):
			m.addCallDifference(InDoubt, reasonNotCovered, current)
		default:
			m.addCallDifference(InDoubt, reasonNotCharged, current)
			m.correct(current, charge{outcome.Free, current.price})
		}
	}
}

func (m *dailyMatcher) leaveInDoubt(totals *dayTotals, reason i18n.Text) {
	for _, current := range totals.inDoubt {
		m.addCallDifference(InDoubt, reason, current)
	}
}

// addDayDifference adds nothing to the report if callCount is zero.
func (m *dailyMatcher) addDayDifference(kind Kind, reason i18n.Text, totals *dayTotals, callCount int) *Difference {
	difference := &Difference{
		Kind: kind, Reason: reason, Day: totals.day, CallCount: callCount,
		LedgerAmount: sumPrices(totals.billed), InvoiceAmount: totals.amount, row: totals.firstRow,
	}
	if callCount > 0 {
		m.Differences = append(m.Differences, difference)
	}
	return difference
}

func sumPrices(calls []*call) (total money.Amount) {
	for _, current := range calls {
		total += current.price
	}
	return total
}

func isRoundedFrom(amount, exact money.Amount) bool {
	return max(amount-exact, exact-amount) <= roundingTolerance
}
