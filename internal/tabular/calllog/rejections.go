package calllog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

const maxCauseCount = 100

// Rejections counts the rows that cannot be used, by cause.
type Rejections struct {
	RowCount int

	byCause map[string]*Rejection
}

// Rejection is the rows that have one cause.
type Rejection struct {
	Cause              string
	RowCount, FirstRow int
}

func (r *Rejections) addRow(rowNumber int, err error) {
	if r.byCause == nil {
		r.byCause = map[string]*Rejection{}
	}
	cause := err.Error()
	if r.byCause[cause] == nil && len(r.byCause) >= maxCauseCount {
		cause = fmt.Sprintf("other causes than the first %d", maxCauseCount)
	}
	rejection := r.byCause[cause]
	if rejection == nil {
		rejection = &Rejection{Cause: cause, FirstRow: rowNumber}
		r.byCause[cause] = rejection
	}
	rejection.FirstRow = min(rejection.FirstRow, rowNumber)
	rejection.RowCount++
	r.RowCount++
}

// Causes lists the causes, the most frequent first.
func (r *Rejections) Causes() []*Rejection {
	return slices.SortedFunc(maps.Values(r.byCause), func(a, b *Rejection) int {
		return cmp.Or(b.RowCount-a.RowCount, a.FirstRow-b.FirstRow)
	})
}
