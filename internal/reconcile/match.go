package reconcile

import (
	"cmp"
	"iter"
	"time"
	"unique"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// lateReportWindow exceeds the 24 hours for which the worker of an abandoned call may still correct the calls of its job.
const lateReportWindow = 25 * time.Hour

// Scope selects the calls that an invoice is compared with.
type Scope struct {
	ledger.Period

	Vendor   string
	Calendar calendar.Calendar
	Now      time.Time

	// VendorSet is that of the config. Like the totals, a comparison leaves out the calls that were simulated under any other.
	VendorSet string
}

// WithMargin returns the days whose calls Match needs. A vendor may assign a call to the day before or after ours.
func (s Scope) WithMargin() (first, last calendar.Day) { return s.From.Add(-1), s.To.Add(1) }

func (s Scope) includes(day calendar.Day) bool { return day >= s.From && day <= s.To }

func (s Scope) dayOf(unixMilli int64) calendar.Day {
	return s.Calendar.DayOf(time.UnixMilli(unixMilli))
}

// charge is what a call costs.
type charge struct {
	billing outcome.Billing
	price   money.Amount
}

func (c charge) amount() money.Amount {
	if c.billing != outcome.Billed {
		return 0
	}
	return c.price
}

// call is the part of a ledger.Call that a comparison keeps in memory.
type call struct {
	charge

	id           string
	verification string
	requestID    string
	client       string
	day          calendar.Day
	check        identity.Check
	startedAt    int64 // In Unix milliseconds.

	corrected charge // Zero if the invoice changes nothing.
}

func newCall(source ledger.Call) *call {
	return &call{
		charge:       charge{intern(source.Billing), source.Price},
		id:           source.ID(),
		verification: source.Verification,
		requestID:    source.RequestID,
		client:       intern(source.Client),
		day:          intern(source.Day),
		check:        intern(source.Check),
		startedAt:    source.StartedAt.UnixMilli(),
	}
}

func intern[Text ~string](text Text) Text { return unique.Make(text).Value() }

func (c *call) isCorrected() bool { return c.corrected != charge{} }

func compareStarts(a, b *call) int {
	return cmp.Or(cmp.Compare(a.startedAt, b.startedAt), cmp.Compare(a.id, b.id))
}

// haveOnePayer reports whether the totals are the same, whichever of calls the vendor has billed.
func haveOnePayer(calls []*call) bool {
	for _, other := range calls {
		if other.client != calls[0].client {
			return false
		}
	}
	return true
}

// matcher is one way to compare an invoice with calls. It writes to a Report.
type matcher interface {
	addCall(*call)
	finish()
}

// Match compares an invoice with the calls of the days of scope.WithMargin. It keeps only the calls that differ in memory.
func Match(invoice *Invoice, calls iter.Seq2[ledger.Call, error], scope Scope) (*Report, error) {
	report := &Report{Scope: scope, Invoice: invoice, summary: Summary{InvoiceTotal: invoice.Total()}}
	var comparison matcher
	if invoice.IsDaily {
		comparison = newDailyMatcher(report)
	} else {
		comparison = newIDMatcher(report)
	}

	awaitsReport := map[string]bool{}
	for source, err := range calls {
		if err != nil {
			return nil, err
		}
		if source.Vendor != scope.Vendor || (source.SimulatedFor != "" && source.SimulatedFor != scope.VendorSet) {
			continue
		}
		if source.Kind == outcome.Abandoned && scope.Now.Sub(source.FinishedAt) < lateReportWindow {
			awaitsReport[source.Verification] = true
		}
		current := newCall(source)
		if scope.includes(source.Day) {
			report.countCall(current)
			report.summary.Simulated = report.summary.Simulated || source.SimulatedFor != ""
		}
		comparison.addCall(current)
	}
	comparison.finish()
	report.postponeCorrections(awaitsReport)
	report.sortDifferences()
	return report, nil
}
