package reconcile

import (
	"cmp"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// maxTimeDistance bounds the difference between our time of a call and the vendor's.
const maxTimeDistance = 5 * time.Minute

// pairAnonymousCalls finds the unknown rows that belong to calls with no request id, such as those that timed out.
// It adds the calls that are left to m.unlisted, unless a row that is left may be theirs.
func (m *idMatcher) pairAnonymousCalls() {
	slices.SortFunc(m.anonymous, compareStarts)
	slices.SortFunc(m.unknownRows, func(a, b *Row) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Number, b.Number)) })
	billed, inDoubt := partition(m.anonymous, func(current *call) bool { return current.billing == outcome.Billed })
	hasReliableTimes := m.Invoice.HasClockTimes && 2*m.sameTimeCount > m.pairCount && len(billed) == 0
	if hasReliableTimes {
		inDoubt = m.pairByTime(inDoubt)
	}
	inDoubt = slices.DeleteFunc(inDoubt, func(current *call) bool { return !m.Scope.includes(current.day) })
	if hasReliableTimes {
		m.unlisted = append(m.unlisted, inDoubt...)
		return
	}

	pools := m.newPools(billed, inDoubt)
	for _, current := range pools {
		current.rows, current.billed = m.pairInOrder(current.rows, current.billed)
		m.unlisted = append(m.unlisted, current.billed...)
	}
	m.coverage.setUnlisted(m.unlisted)
	isTruncated := m.Invoice.isTruncated()
	m.unknownRows = nil
	for _, current := range pools {
		candidates, uncovered := partition(current.inDoubt, func(doubtful *call) bool {
			return !isTruncated && !m.isAfterInvoice(doubtful) && m.coverage.mayList(doubtful)
		})
		for _, doubtful := range uncovered {
			m.addCallDifference(InDoubt, reasonNotCovered, doubtful)
		}
		m.pairInDoubt(current.rows, candidates)
	}
}

func partition[Item any](items []Item, isSelected func(Item) bool) (selected, others []Item) {
	for _, item := range items {
		if isSelected(item) {
			selected = append(selected, item)
		} else {
			others = append(others, item)
		}
	}
	return selected, others
}

// pairByTime gives each unknown row to the nearest of calls, which are sorted by their start. It returns the calls that are left.
func (m *idMatcher) pairByTime(calls []*call) []*call {
	m.unknownRows = slices.DeleteFunc(m.unknownRows, func(row *Row) (isPaired bool) {
		nearest, _ := slices.BinarySearchFunc(calls, row.Time, func(current *call, at int64) int { return cmp.Compare(current.startedAt, at) })
		if nearest == len(calls) || (nearest > 0 && getTimeDistance(row, calls[nearest-1]) < getTimeDistance(row, calls[nearest])) {
			nearest--
		}
		if nearest < 0 || getTimeDistance(row, calls[nearest]) > maxTimeDistance {
			return false
		}
		m.pair(calls[nearest], row)
		calls = slices.Delete(calls, nearest, nearest+1)
		return true
	})
	return calls
}

// pool has the unknown rows and the calls with no request id of one day, or of all days if the invoice's days cannot be used.
type pool struct {
	rows            []*Row
	billed, inDoubt []*call
}

func (m *idMatcher) newPools(billed, inDoubt []*call) map[calendar.Day]*pool {
	pools := map[calendar.Day]*pool{}
	hasReliableDays := m.Invoice.HasDays && 2*m.sameDayCount >= m.pairCount
	getOrCreatePool := func(day calendar.Day) *pool {
		if !hasReliableDays {
			day = ""
		}
		if pools[day] == nil {
			pools[day] = &pool{}
		}
		return pools[day]
	}
	for _, row := range m.unknownRows {
		target := getOrCreatePool(m.Scope.dayOf(row.Time))
		target.rows = append(target.rows, row)
	}
	for _, current := range billed {
		target := getOrCreatePool(current.day)
		target.billed = append(target.billed, current)
	}
	for _, current := range inDoubt {
		target := getOrCreatePool(current.day)
		target.inDoubt = append(target.inDoubt, current)
	}
	return pools
}

// pairInDoubt decides by counting. It leaves the calls in doubt if the rows do not show which of them were billed.
func (m *idMatcher) pairInDoubt(rows []*Row, calls []*call) {
	ownPrices := map[money.Amount]bool{}
	for _, current := range calls {
		ownPrices[current.price] = true
	}
	rows, implausible := partition(rows, func(row *Row) bool { return ownPrices[row.Amount] || m.prices[row.Amount] })
	hasForeignRows := len(rows)-len(calls) > max(maxUnlistedRun, len(m.rows)/maxUnlistedOneIn) // Such as those of another month.
	isAmbiguous := len(rows) > 0 && len(rows) < len(calls) && !haveOnePayer(calls)
	if hasForeignRows || isAmbiguous {
		for _, current := range calls {
			m.addCallDifference(InDoubt, reasonAmbiguous, current)
		}
	} else {
		rows, calls = m.pairInOrder(rows, calls)
		m.unlisted = append(m.unlisted, calls...)
	}
	m.unknownRows = append(append(m.unknownRows, rows...), implausible...)
}

// pairInOrder pairs the rows and calls that have equal prices first, and then the others. It returns what is left of each.
func (m *idMatcher) pairInOrder(rows []*Row, calls []*call) ([]*Row, []*call) {
	byPrice := map[money.Amount][]*call{}
	for _, current := range calls {
		byPrice[current.price] = append(byPrice[current.price], current)
	}
	rows = slices.DeleteFunc(rows, func(row *Row) bool {
		equal := byPrice[row.Amount]
		if len(equal) > 0 {
			m.pair(equal[0], row)
			byPrice[row.Amount] = equal[1:]
		}
		return len(equal) > 0
	})

	calls = nil
	for _, unpaired := range byPrice {
		calls = append(calls, unpaired...)
	}
	slices.SortFunc(calls, compareStarts)
	count := min(len(rows), len(calls))
	for index := range count {
		m.pair(calls[index], rows[index])
	}
	return rows[count:], calls[count:]
}
