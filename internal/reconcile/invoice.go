// Package reconcile compares a vendor's invoice with the ledger, and appends the corrections that the invoice justifies.
//
// Match is pure. Service reads the calls for it, and applies its corrections to the ledger, the totals and the budgets.
package reconcile

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Invoice is a vendor's bill, without its totals rows.
type Invoice struct {
	Rows []Row // Match sorts them.

	IsDaily       bool // It is compared by daily totals, and not by request id.
	HasCallCounts bool
	HasDays       bool // Every row has a Time.
	HasClockTimes bool // Those are more precise than a day.

	// StatedTotal is that of its totals row, if that is not the sum of the rows.
	StatedTotal *money.Amount
	// SavedAt is when its file was written, if that is known. It covers no later call.
	SavedAt time.Time
}

// Row is a charge, or a refund if Amount is negative.
type Row struct {
	RequestID string
	Amount    money.Amount
	Time      int64 // In Unix milliseconds.
	Number    int32 // As a spreadsheet shows it.
	CallCount int32
}

// Total returns the sum of all rows.
func (i *Invoice) Total() (total money.Amount) {
	for _, row := range i.Rows {
		total += row.Amount
	}
	return total
}

// isTruncated reports whether the totals row shows that rows are missing.
func (i *Invoice) isTruncated() bool { return i.StatedTotal != nil && *i.StatedTotal > i.Total() }

// compareIDs ignores the case of ASCII letters and leading zeros, which exports and spreadsheets change. It does not allocate.
func compareIDs(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	for index := range min(len(a), len(b)) {
		if order := cmp.Compare(toLower(a[index]), toLower(b[index])); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func toLower(character byte) byte {
	if character >= 'A' && character <= 'Z' {
		return character + 'a' - 'A'
	}
	return character
}

// netRefunds returns what the rows of one request id charge, in their order. A refund cancels the last charge of its amount,
// or else reduces the last charge. If nothing is charged, the result is one row whose amount is zero or negative.
func netRefunds(rows []Row) []Row {
	if len(rows) == 1 {
		return rows
	}
	var charges []Row
	remainder := Row{RequestID: rows[0].RequestID, Time: rows[0].Time, Number: rows[0].Number}
	for _, row := range slices.Backward(rows) {
		if row.Amount > 0 {
			charges = append(charges, row)
		}
	}
	for _, refund := range rows {
		if refund.Amount >= 0 {
			continue
		}
		if index := slices.IndexFunc(charges, func(charge Row) bool { return charge.Amount == -refund.Amount }); index >= 0 {
			charges = slices.Delete(charges, index, index+1)
		} else {
			remainder.Amount += refund.Amount
		}
	}
	for len(charges) > 0 && charges[0].Amount+remainder.Amount <= 0 {
		remainder.Amount += charges[0].Amount
		charges = charges[1:]
	}
	if len(charges) == 0 {
		return []Row{remainder}
	}
	charges[0].Amount += remainder.Amount
	slices.Reverse(charges)
	return charges
}
