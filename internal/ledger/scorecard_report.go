package ledger

import (
	"cmp"
	"fmt"
	"strconv"
)

// ScoreRow is one group's score as text. A value that is undefined is empty.
type ScoreRow struct {
	ScoreGroup

	Calls, Usable                          int64
	Spent, CostPerUsable                   string
	Match, Mismatch, NoRecord, Unsupported string // Percentages of the verdicts.
	InDoubt                                string // A percentage of the calls.
	MedianMillis, P95Millis                string // Upper bounds.
	HasSimulated                           bool
}

// Rows returns a row for each group, in order.
func (s Scorecard) Rows() (rows []ScoreRow) {
	for _, group := range s.Groups() {
		score := s[group]
		row := ScoreRow{
			ScoreGroup:   group,
			Calls:        score.Calls,
			Usable:       score.Usable(),
			Spent:        score.Spent.String(),
			Match:        formatPercentage(score.Match, score.Verdicts()),
			Mismatch:     formatPercentage(score.Mismatch, score.Verdicts()),
			NoRecord:     formatPercentage(score.NoRecord, score.Verdicts()),
			Unsupported:  formatPercentage(score.Unsupported, score.Verdicts()),
			InDoubt:      formatPercentage(score.InDoubt, score.Calls),
			HasSimulated: score.HasSimulated,
		}
		if cost, defined := score.CostPerUsable(); defined {
			row.CostPerUsable = cost.String()
		}
		if median := score.Latency(0.5); median > 0 {
			row.MedianMillis = strconv.FormatInt(median.Milliseconds(), 10)
			row.P95Millis = strconv.FormatInt(score.Latency(0.95).Milliseconds(), 10)
		}
		rows = append(rows, row)
	}
	return rows
}

func formatPercentage(count, total int64) string {
	if total <= 0 {
		return ""
	}
	return fmt.Sprintf("%.1f%%", 100*float64(count)/float64(total))
}

// Table returns Rows as cells, after a header.
func (s Scorecard) Table() [][]string {
	table := [][]string{{
		"vendor", "check", "carrier", "calls", "usable", "spent", "cost_per_usable",
		"match", "mismatch", "no_record", "unsupported", "in_doubt", "p50_ms", "p95_ms", "simulated",
	}}
	for _, row := range s.Rows() {
		table = append(table, []string{
			row.Vendor, row.Check, cmp.Or(row.Carrier, "unknown"), strconv.FormatInt(row.Calls, 10), strconv.FormatInt(row.Usable, 10),
			row.Spent, row.CostPerUsable, row.Match, row.Mismatch, row.NoRecord, row.Unsupported, row.InDoubt,
			row.MedianMillis, row.P95Millis, strconv.FormatBool(row.HasSimulated),
		})
	}
	return table
}
