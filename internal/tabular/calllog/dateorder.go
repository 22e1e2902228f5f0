package calllog

import (
	"regexp"
	"time"

	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// dateOrder is a set of the orders of day and month.
type dateOrder uint8

const (
	dayFirst dateOrder = 1 << iota
	monthFirst
)

// dateOrders is what the unambiguous dates of a column show about its ambiguous ones.
type dateOrders struct {
	bySeparator     map[string]dateOrder // 25.12.2026 may come from another system than 3/4/2026.
	hasShortYear    bool                 // A text date is like 25/12/26. It shows no order, because its year may be first.
	hasLateDateCell bool                 // A workbook's date cell has a day after the 12th.
}

// yearLastDate has the groups: first number, separator, second number and year.
var yearLastDate = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d\b)`)

func findDateOrders(table *sheet.Table, column sheet.Column) dateOrders {
	orders := dateOrders{bySeparator: map[string]dateOrder{}}
	for text, isDateCell := range table.ColumnTexts(column) {
		if isDateCell {
			orders.hasLateDateCell = orders.hasLateDateCell || (len(text) >= len(time.DateOnly) && parseDigits(text[8:10]) > 12)
			continue
		}
		groups := yearLastDate.FindStringSubmatch(trimTime(text))
		if groups == nil {
			continue
		}
		first, second := parseDigits(groups[1]), parseDigits(groups[3])
		separator := groups[2]
		switch {
		case min(first, second) < 1 || min(first, second) > 12 || max(first, second) <= 12 || max(first, second) > 31:
		case len(groups[4]) == 2:
			orders.hasShortYear = true
		case first > 12:
			orders.bySeparator[separator] |= dayFirst
		default:
			orders.bySeparator[separator] |= monthFirst
		}
	}
	return orders
}

// isOnly reports whether the dates with separator include one in order, and none in the other order.
func (o dateOrders) isOnly(order dateOrder, separator string) bool {
	return o.bySeparator[separator] == order
}

// mayHaveSwappedCells reports whether a spreadsheet seems to have parsed the column with day and month in the wrong order. It then
// converts days 1 to 12 to wrong dates, and leaves the other days as text.
func (o dateOrders) mayHaveSwappedCells() bool {
	return (len(o.bySeparator) > 0 || o.hasShortYear) && !o.hasLateDateCell
}
