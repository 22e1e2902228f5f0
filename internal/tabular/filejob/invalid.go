package filejob

import (
	"slices"
	"strconv"
	"strings"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

const (
	maxInvalidCauses = 20
	maxExampleRows   = 5
)

// InvalidRows describes the rows that are invalid for one cause. Stored uploads have it as JSON.
type InvalidRows struct {
	Cause      map[i18n.Lang]string
	Count      int
	RowNumbers []int // The first maxExampleRows row numbers.

	message string // The error's text, which is the key for grouping rows.
}

// FormatRowNumbers joins RowNumbers with commas. It appends an ellipsis if Count is greater than their number.
func (r InvalidRows) FormatRowNumbers() string {
	var numbers []string
	for _, number := range r.RowNumbers {
		numbers = append(numbers, strconv.Itoa(number))
	}
	if r.Count > len(numbers) {
		numbers = append(numbers, "…")
	}
	return strings.Join(numbers, ", ")
}

func (j *Job) addInvalidRow(row sheet.Row) {
	j.InvalidCount++
	message := row.Err.Error()
	index := slices.IndexFunc(j.InvalidRows, func(rows InvalidRows) bool { return rows.message == message })
	if index < 0 {
		index = len(j.InvalidRows)
		if index == maxInvalidCauses {
			return
		}
		j.InvalidRows = append(j.InvalidRows, InvalidRows{Cause: i18n.TranslateAll(row.Err), message: message})
	}
	rows := &j.InvalidRows[index]
	rows.Count++
	if len(rows.RowNumbers) < maxExampleRows {
		rows.RowNumbers = append(rows.RowNumbers, row.Number)
	}
}
