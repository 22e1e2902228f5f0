package revocation

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/excelcsv"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
)

// Report says what an invalidation has changed, or would change. Verifications that have received one result count once.
type Report struct {
	From time.Time // Zero if the period has no start.
	To   time.Time

	ResultCount   int
	ByVerdict     []Count
	ByClient      []Count // A result counts for each client that has received it.
	ReusableCount int
	Cost          money.Amount // Of verifying the reusable ones again, at the first vendor.

	AlreadyInvalidated int
	CallsInFlight      int
	UnknownIDs         []state.ID // Those of the request that are no completed verification.

	verifications []dedupe.Selected
	calendar      calendar.Calendar
}

// Count is a number of results.
type Count struct {
	Name  string
	Count int
}

// IsEmpty reports whether the request has selected nothing at all.
func (r Report) IsEmpty() bool { return len(r.verifications) == 0 && r.CallsInFlight == 0 }

// HasChanges reports whether anything that is selected had not been invalidated before.
func (r Report) HasChanges() bool { return r.ResultCount > 0 || r.CallsInFlight > 0 }

// originCounter counts distinct results for each name.
type originCounter map[string]map[state.Origin]bool

func (c originCounter) add(name string, origin state.Origin) {
	if c[name] == nil {
		c[name] = map[state.Origin]bool{}
	}
	c[name][origin] = true
}

func (c originCounter) toCounts() (counts []Count, total int) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		counts = append(counts, Count{Name: name, Count: len(c[name])})
		total += len(c[name])
	}
	return counts, total
}

func newReport(selector state.Selector, selection dedupe.Selection, cfg *config.Config) Report {
	report := Report{
		From:          selector.From.Time(),
		To:            selector.To.Time(),
		CallsInFlight: selection.CallsInFlight,
		verifications: selection.Verifications,
		calendar:      cfg.Calendar,
	}
	byVerdict := originCounter{}
	byClient := originCounter{}
	alreadyInvalidated := map[state.Origin]bool{}
	for _, selected := range selection.Verifications {
		if !selected.InvalidatedAt.IsZero() {
			alreadyInvalidated[selected.Origin] = true
			continue
		}
		byVerdict.add(string(selected.Verdict), selected.Origin)
		for _, requester := range selected.Requesters {
			byClient.add(requester.Client, selected.Origin)
		}
		if selected.WasReusable {
			report.ReusableCount++
			report.Cost += cfg.EstimatePrice("", selected.Check, carrier.Parse(selected.Carrier))
		}
	}
	report.ByVerdict, report.ResultCount = byVerdict.toCounts()
	report.ByClient, _ = byClient.toCounts()
	report.AlreadyInvalidated = len(alreadyInvalidated)
	return report
}

// WriteCSV writes a row for each selected verification and each client that has received it, ordered by client.
// It includes those that were invalidated before, so that a repeated request gives the same list.
func (r Report) WriteCSV(out io.Writer) error {
	var rows [][]string
	for _, selected := range r.verifications {
		for _, requester := range selected.Requesters {
			rows = append(rows, []string{
				requester.Client,
				string(selected.ID),
				requester.Note.Reference(),
				selected.Check.String(),
				string(selected.Verdict),
				selected.Vendor,
				r.calendar.In(selected.FinishedAt).Format(time.RFC3339),
			})
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return cmp.Compare(a[0], b[0]) })
	header := []string{"client", "verification_id", "reference", "check", "verdict", "vendor", "finished_at"}
	return excelcsv.WriteAll(out, slices.Insert(rows, 0, header))
}
