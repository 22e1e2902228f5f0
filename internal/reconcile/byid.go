package reconcile

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// idMatcher compares an invoice that has a row for each call.
type idMatcher struct {
	*Report

	rows     []Row           // Sorted by request id. Those with one id are a group, which is identified by its first index.
	isPaired []bool          // For each group of one row, whether addCall has paired it with a billed call.
	claims   map[int][]*call // For each group, the other calls with its id.

	unlisted    []*call // The calls that are billed or in doubt, and whose id the invoice does not have.
	anonymous   []*call // The same, with no request id.
	unknownRows []*Row  // The charges whose id no call has.

	coverage coverage
	prices   map[money.Amount]bool // The amounts of the paired rows.

	// The number of pairs, and of those whose row agrees with the call's day and time.
	pairCount, sameDayCount, sameTimeCount int
}

func newIDMatcher(report *Report) *idMatcher {
	rows := report.Invoice.Rows
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(compareIDs(a.RequestID, b.RequestID), cmp.Compare(a.Number, b.Number))
	})
	return &idMatcher{
		Report:   report,
		rows:     rows,
		isPaired: make([]bool, len(rows)),
		claims:   map[int][]*call{},
		coverage: coverage{},
		prices:   map[money.Amount]bool{},
	}
}

// groupAt returns the rows from start on that have the same request id. A row with no id is a group of its own.
func (m *idMatcher) groupAt(start int) []Row {
	end := start + 1
	for end < len(m.rows) && hasID(m.rows[start].RequestID) && compareIDs(m.rows[start].RequestID, m.rows[end].RequestID) == 0 {
		end++
	}
	return m.rows[start:end]
}

func hasID(requestID string) bool { return compareIDs(requestID, "") != 0 }

// isOutsidePeriod reports whether the invoice assigns a row to another period.
func (m *idMatcher) isOutsidePeriod(row Row) bool {
	return m.Invoice.HasDays && !m.Scope.includes(m.Scope.dayOf(row.Time))
}

func (m *idMatcher) addCall(current *call) {
	start, isListed := slices.BinarySearchFunc(m.rows, current.requestID, func(row Row, id string) int {
		return compareIDs(row.RequestID, id)
	})
	isInPeriod := m.Scope.includes(current.day)
	if !isListed || !hasID(current.requestID) {
		switch {
		case current.billing == outcome.Free:
		case !hasID(current.requestID) && (isInPeriod || current.billing == outcome.InDoubt):
			m.anonymous = append(m.anonymous, current)
		case isInPeriod:
			m.unlisted = append(m.unlisted, current)
		}
		return
	}

	group := m.groupAt(start)
	switch {
	case !isInPeriod && m.isOutsidePeriod(group[0]):
	case len(group) == 1 && group[0].Amount > 0 && current.billing == outcome.Billed && !m.isPaired[start]:
		m.isPaired[start] = true
		m.pairByID(current, &group[0])
	default:
		m.claims[start] = append(m.claims[start], current)
	}
}

func (m *idMatcher) finish() {
	for start := 0; start < len(m.rows); {
		group := m.groupAt(start)
		switch calls := m.claims[start]; {
		case m.isPaired[start]:
			m.resolveUncharged(calls, group[0], true)
		case calls != nil:
			m.resolveGroup(netRefunds(group), calls)
		default:
			m.addUnknownGroup(group)
		}
		start += len(group)
	}
	m.pairAnonymousCalls()
	for _, row := range m.unknownRows {
		m.addRowDifference(MissingFromLedger, reasonUnknownID, row)
	}
	m.resolveUnlisted()
}

func (m *idMatcher) addUnknownGroup(group []Row) {
	if m.isOutsidePeriod(group[0]) {
		for _, row := range group {
			m.excludeRow(row)
		}
		return
	}
	charges := netRefunds(group)
	if first := &charges[0]; first.Amount > 0 {
		m.unknownRows = append(m.unknownRows, first)
	} else if first.Amount < 0 {
		m.addRowDifference(MissingFromLedger, reasonRefundOnly, first)
	}
	m.addDuplicates(charges[1:])
}

// resolveGroup pairs the charges of one request id with its calls. An idempotent vendor gives one id to several calls, and bills one.
func (m *idMatcher) resolveGroup(charges []Row, calls []*call) {
	preference := map[outcome.Billing]int{outcome.Billed: 0, outcome.InDoubt: 1, outcome.Free: 2}
	slices.SortFunc(calls, func(a, b *call) int { return cmp.Or(preference[a.billing]-preference[b.billing], compareStarts(a, b)) })
	first := charges[0]
	if first.Amount < 0 {
		m.addRowDifference(MissingFromLedger, reasonRefundOnly, &first)
	}
	if first.Amount <= 0 {
		m.resolveUncharged(calls, first, first.Amount < 0)
		return
	}

	charges = slices.Clone(charges)
	for index, current := range calls {
		if len(charges) == 0 || (index > 0 && current.billing != outcome.Billed) {
			m.resolveUncharged(calls[index:], first, true)
			break
		}
		chosen := max(0, slices.IndexFunc(charges, func(row Row) bool { return row.Amount == current.price }))
		m.pairByID(current, new(charges[chosen]))
		charges = slices.Delete(charges, chosen, chosen+1)
	}
	m.addDuplicates(charges)
}

// resolveUncharged handles calls whose id the invoice lists with no charge left for them. isRowUsed means that row is not theirs.
func (m *idMatcher) resolveUncharged(calls []*call, row Row, isRowUsed bool) {
	row.Amount = 0
	for _, current := range calls {
		switch {
		case current.billing == outcome.Free:
		case current.billing == outcome.Billed && isRowUsed && m.Scope.includes(current.day):
			m.unlisted = append(m.unlisted, current)
		case current.billing == outcome.InDoubt || !isRowUsed:
			m.pair(current, new(row))
		}
	}
}

func (m *idMatcher) addDuplicates(charges []Row) {
	for index := range charges {
		m.addRowDifference(Duplicated, reasonDuplicate, &charges[index])
	}
}

// pairByID also measures whether the invoice's times can be trusted for the calls that have no id.
func (m *idMatcher) pairByID(current *call, row *Row) {
	m.pairCount++
	if m.Invoice.HasDays && m.Scope.dayOf(row.Time) == current.day {
		m.sameDayCount++
	}
	if getTimeDistance(row, current) <= maxTimeDistance {
		m.sameTimeCount++
	}
	m.pair(current, row)
}

func getTimeDistance(row *Row, current *call) time.Duration {
	return (time.Duration(row.Time-current.startedAt) * time.Millisecond).Abs()
}

// pair takes row as the vendor's charge for a call.
func (m *idMatcher) pair(current *call, row *Row) {
	if m.Scope.includes(current.day) {
		m.coverage.addListed(current)
	} else {
		m.countCall(current)
	}
	m.prices[row.Amount] = true
	if current.billing == outcome.Billed && current.price == row.Amount {
		m.summary.Matched++
		return
	}

	difference := m.addCallDifference(PriceDiffers, reasonOtherPrice, current)
	difference.row, difference.InvoiceAmount = row, row.Amount
	if row.Amount == 0 {
		difference.Reason = reasonNotCharged
		m.correct(current, charge{outcome.Free, current.price})
	} else {
		m.correct(current, charge{outcome.Billed, row.Amount})
	}
	switch {
	case current.billing == outcome.Free:
		difference.Reason = reasonChargedFree
	case current.billing == outcome.InDoubt && row.Amount == 0:
		difference.Kind = InDoubt
	case current.billing == outcome.InDoubt:
		difference.Kind, difference.Reason = InDoubt, reasonCharged
		m.summary.Matched++
		m.adoptRequestID(current, row.RequestID)
	}
}

var plainID = regexp.MustCompile(`^[[:graph:]]{1,128}$`)

// adoptRequestID lets the next comparison pair a call by id. Unless other calls have matched by id, the user may have chosen
// a column of personal data, which must not reach the ledger.
func (m *idMatcher) adoptRequestID(current *call, requestID string) {
	if current.requestID == "" && m.pairCount > 0 && plainID.MatchString(requestID) {
		current.requestID = requestID
	}
}

// resolveUnlisted makes the calls that the invoice omits free, where it is complete enough to decide that.
func (m *idMatcher) resolveUnlisted() {
	m.coverage.setUnlisted(m.unlisted)
	isTruncated := m.Invoice.isTruncated()
	for _, current := range m.unlisted {
		kind := MissingFromInvoice
		if current.billing == outcome.InDoubt {
			kind = InDoubt
		}
		switch {
		case isTruncated || m.isAfterInvoice(current) || !m.coverage.decides(current):
			m.addCallDifference(kind, reasonNotCovered, current)
		case m.isNearEdge(current):
			m.addCallDifference(kind, reasonNearEdge, current)
		default:
			m.addCallDifference(kind, reasonNotCharged, current)
			m.correct(current, charge{outcome.Free, current.price})
		}
	}
}

func (m *idMatcher) isNearEdge(current *call) bool {
	margin := maxTimeDistance.Milliseconds()
	return !m.Scope.includes(m.Scope.dayOf(current.startedAt-margin)) || !m.Scope.includes(m.Scope.dayOf(current.startedAt+margin))
}
