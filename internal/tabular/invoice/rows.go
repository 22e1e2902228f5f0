package invoice

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/reconcile"
	"github.com/verifyonce/verifyonce/internal/tabular/calllog"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// The errors quote no cell, since a column that was chosen by mistake may have personal data.
var (
	errNoAmount     = i18n.Errorf("the amount is empty or is not a number")
	errUncalculated = i18n.Errorf("the amount is a formula that was never calculated: open the file in a spreadsheet program and save it")
	errNoCount      = i18n.Errorf("the number of calls is not a whole number")
	errNoDate       = i18n.Errorf("the date is empty, ambiguous or not a single day: write it as 2027-01-31")
	errRoundedID    = i18n.Errorf("a spreadsheet has rounded the request id: use the vendor's original file, or compare daily totals")
)

// rowReader turns the rows of a table into those of an invoice.
type rowReader struct {
	*Table

	vendor  string
	days    calendar.Calendar
	times   *calllog.TimeParser
	amounts map[string]money.Amount // A cache, since an invoice has few different amounts.
	invoice *reconcile.Invoice

	sum          money.Amount // The sum of the amounts in invoice.Rows.
	statedTotals []money.Amount
	isFiltered   bool // A row was skipped by the filter, so the totals rows do not apply.
	isMultiplied bool // A unit price had a count other than 1, so the total of the price column is not that of the charges.

	// The digits of numeric ids that a spreadsheet would lose, and whether any of them is not zero.
	excessDigitCount int
	hasExactID       bool
}

func newRowReader(table *Table, vendor string, days calendar.Calendar) *rowReader {
	return &rowReader{
		Table:   table,
		vendor:  vendor,
		days:    days,
		times:   calllog.NewTimeParser(days.Zone()),
		amounts: map[string]money.Amount{},
		invoice: &reconcile.Invoice{
			IsDaily:       table.layout.requestID == absent,
			HasCallCounts: table.layout.count != absent,
			HasDays:       table.layout.time != absent,
		},
	}
}

func (r *rowReader) readRow(source sheet.GridRow) error {
	amountCell := source.Cell(r.layout.amount)
	amount, hasAmount := r.readAmount(amountCell.Text)
	row := reconcile.Row{Amount: amount, Number: int32(source.Number)} //nolint:gosec // A table has at most a few million rows.
	hasTime := false
	if r.layout.time != absent && r.invoice.HasDays {
		row.Time, hasTime = r.times.Parse(source.Label(r.layout.time))
	}

	// The key is what identifies a charge: its request id, or else its date.
	var key string
	hasKey := hasTime
	if r.invoice.IsDaily {
		key = cleanCell(source.Label(r.layout.time))
	} else {
		key = cleanRequestID(source.Label(r.layout.requestID))
		hasKey = key != "" && !isProse(key)
	}

	switch {
	case isTotalsLabel(key) || (!hasKey && slices.ContainsFunc(source.Cells(), isTotalsLabel)):
		if hasAmount {
			r.statedTotals = append(r.statedTotals, amount)
		}
		return nil
	case source.Err != nil:
		return source.Err
	case !hasAmount && r.isNote(source, key, hasKey):
		return nil
	case !r.isSelected(source):
		r.isFiltered = true
		return nil
	case amountCell.Kind == workbook.Uncalculated:
		return errUncalculated
	case !hasAmount:
		return errNoAmount
	case key == "" && !hasTime && amount == r.sum && len(r.invoice.Rows) > 1: // A sum with no label.
		r.statedTotals = append(r.statedTotals, amount)
		return nil
	}
	return r.addRow(source, row, key, hasTime)
}

func (r *rowReader) addRow(source sheet.GridRow, row reconcile.Row, key string, hasTime bool) (err error) {
	switch {
	case !r.invoice.IsDaily:
		row.RequestID = strings.Clone(key) // The cell shares its memory with the whole line.
		err = r.checkRequestID(key, source.Cell(r.layout.requestID).Kind)
	case !hasTime:
		err = errNoDate
	}
	if err == nil && r.invoice.HasCallCounts {
		err = r.readCount(&row, source.Cell(r.layout.count).Text)
	}
	if !r.invoice.IsDaily && key == "" && row.Amount == 0 {
		return err
	}

	r.invoice.HasDays = r.invoice.HasDays && hasTime
	if hasTime && !r.invoice.HasClockTimes {
		hour, minute, second := r.days.In(time.UnixMilli(row.Time)).Clock()
		r.invoice.HasClockTimes = hour+minute+second > 0
	}
	r.invoice.Rows = append(r.invoice.Rows, row)
	r.sum += row.Amount
	return err
}

func (r *rowReader) readAmount(cell string) (_ money.Amount, ok bool) {
	const maxCacheSize = 1000
	if amount, isCached := r.amounts[cell]; isCached {
		return amount, true
	}
	amount, ok := parseAmount(cell, r.layout.unitExponent)
	if ok && len(r.amounts) < maxCacheSize {
		r.amounts[strings.Clone(cell)] = amount
	}
	return amount, ok
}

// readCount sets row.CallCount from cell. A refund's count is negative, whichever sign the invoice gives it.
func (r *rowReader) readCount(row *reconcile.Row, cell string) error {
	count, ok := parseNumber(cell)
	if !ok && cleanCell(cell) == "" && row.Amount <= 0 {
		return nil
	}
	if !ok || !count.IsInteger() || count.Abs().GreaterThan(decimal.NewFromInt(math.MaxInt32)) {
		return errNoCount
	}
	if row.Amount < 0 {
		count = count.Abs().Neg()
	}
	row.CallCount = int32(count.IntPart()) //nolint:gosec // Its range is checked above.
	if r.layout.isUnitPrice {
		r.isMultiplied = r.isMultiplied || row.CallCount != 1
		row.Amount = max(row.Amount, -row.Amount).Times(count.IntPart())
	}
	return nil
}

// isNote reports whether a row with no amount is a repeated header or a remark, such as a signature below the table.
func (r *rowReader) isNote(source sheet.GridRow, key string, hasKey bool) bool {
	amountText := cleanCell(source.Cell(r.layout.amount).Text)
	if amountText != "" && amountText == cleanCell(r.Header.Names[r.layout.amount]) {
		return true
	}
	return !hasKey && (key != "" || !strings.ContainsAny(amountText, "0123456789") || isProse(amountText))
}

func (r *rowReader) isSelected(source sheet.GridRow) bool {
	if r.layout.vendor != absent && cleanCell(source.Label(r.layout.vendor)) != cleanCell(r.vendor) {
		return false
	}
	return r.layout.filter == absent ||
		strings.Contains(strings.ToLower(source.Label(r.layout.filter)), strings.ToLower(strings.TrimSpace(r.options.FilterText)))
}

func (r *rowReader) checkRequestID(id string, kind workbook.Kind) error {
	excessDigits := getExcessDigits(id)
	isExact := strings.Trim(excessDigits, "0") != ""
	if (kind == workbook.Number && excessDigits != "" && !isExact) || (strings.Contains(id, "+") && scientificNumber.MatchString(id)) {
		return errRoundedID
	}
	r.excessDigitCount += len(excessDigits)
	r.hasExactID = r.hasExactID || isExact
	return nil
}

func (r *rowReader) finish() (*reconcile.Invoice, error) {
	const minSuspiciousZeros = 6 // So many zeros are unlikely to occur by chance.
	invoice := r.invoice
	switch {
	case len(invoice.Rows) == 0 && r.isFiltered:
		return nil, i18n.Errorf("has no row for this vendor and filter")
	case len(invoice.Rows) == 0:
		return nil, i18n.Errorf("has no rows")
	case r.excessDigitCount >= minSuspiciousZeros && !r.hasExactID:
		return nil, errRoundedID
	case r.sum < 0 && !slices.ContainsFunc(invoice.Rows, func(row reconcile.Row) bool { return row.Amount > 0 }):
		return nil, i18n.Errorf("has only negative amounts, which are read as refunds: write charges as positive amounts")
	}
	invoice.HasClockTimes = invoice.HasClockTimes && invoice.HasDays
	if !r.isFiltered && !r.isMultiplied {
		invoice.StatedTotal = findWrongTotal(r.statedTotals, r.sum)
	}
	return invoice, nil
}

// findWrongTotal returns the highest of the stated totals, unless one of them, or the subtotals together, is sum rounded to cents.
func findWrongTotal(statedTotals []money.Amount, sum money.Amount) *money.Amount {
	const cent money.Amount = 10_000
	var subtotalSum money.Amount
	for _, stated := range statedTotals {
		subtotalSum += stated
	}
	isSum := func(stated money.Amount) bool { return max(stated-sum, sum-stated) < cent }
	if statedTotals == nil || isSum(subtotalSum) || slices.ContainsFunc(statedTotals, isSum) {
		return nil
	}
	return new(slices.Max(statedTotals))
}
