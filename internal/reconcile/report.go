package reconcile

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// Kind classifies a Difference.
type Kind string

// The kinds.
const (
	MissingFromInvoice Kind = "missing_from_invoice"
	MissingFromLedger  Kind = "missing_from_ledger"
	Duplicated         Kind = "duplicated"
	PriceDiffers       Kind = "price_differs"
	InDoubt            Kind = "in_doubt"
)

const (
	reasonCharged     i18n.Text = "The invoice charges for this call."
	reasonNotCharged  i18n.Text = "The invoice does not charge for this call."
	reasonChargedFree i18n.Text = "The invoice charges for a call that the ledger has as free."
	reasonOtherPrice  i18n.Text = "The invoice has another price."
	reasonDuplicate   i18n.Text = "The invoice charges for this request id more than once."
	reasonUnknownID   i18n.Text = "No call of the period has this request id."
	reasonRefundOnly  i18n.Text = "The invoice refunds more than it charges for this request id."
	reasonNotCovered  i18n.Text = "The invoice may not cover the time of this call."
	reasonNearEdge    i18n.Text = "The call is near the start or the end of the period, so it may be on another invoice."
	reasonAmbiguous   i18n.Text = "The invoice does not show which calls in doubt were billed."
	reasonPostponed   i18n.Text = "A worker may still report on this call. Reconcile again after a day."
	reasonDayUnlisted i18n.Text = "The invoice does not list this day."
	reasonFewerCalls  i18n.Text = "The invoice has fewer calls on this day than were billed."
	reasonMoreCalls   i18n.Text = "The invoice has more calls on this day than were billed or are in doubt."
	reasonOtherTotal  i18n.Text = "The day's totals differ, and the invoice does not show for which calls."
)

// Difference is a call, a row or a day on which the invoice and the ledger disagree.
type Difference struct {
	Kind          Kind
	Reason        i18n.Text
	Day           calendar.Day // Empty for a row with no date.
	CallCount     int
	LedgerAmount  money.Amount
	InvoiceAmount money.Amount

	row         *Row  // Nil if the invoice has none.
	call        *call // Nil for a day, and for a row that belongs to no call.
	repricesDay bool
}

// Summary counts calls, and sums their amounts.
type Summary struct {
	Matched            int `json:"matched"` // It includes InDoubtBilled.
	MissingFromInvoice int `json:"missing_from_invoice"`
	MissingFromLedger  int `json:"missing_from_ledger"`
	Duplicated         int `json:"duplicated"`
	PriceDiffers       int `json:"price_differs"`

	InDoubtBilled    int `json:"in_doubt_billed"`
	InDoubtFree      int `json:"in_doubt_free"`
	InDoubtUndecided int `json:"in_doubt_undecided"`

	RowsOutsidePeriod int `json:"rows_outside_period"` // They are not in InvoiceTotal.
	LedgerCalls       int `json:"ledger_calls"`
	Corrections       int `json:"corrections"`

	InvoiceTotal   money.Amount `json:"invoice_total"`
	LedgerTotal    money.Amount `json:"ledger_total"`
	CorrectedTotal money.Amount `json:"corrected_total"`
	Simulated      bool         `json:"simulated"` // Some of the calls went to a simulator.
}

// Report is the result of a comparison.
type Report struct {
	Scope       Scope
	Invoice     *Invoice
	Differences []*Difference

	summary   Summary // Without what follows from Differences and corrected.
	corrected []*call

	versions [shard.Count]redisdb.Version // See Service.Compare.
}

// Summary returns the counts and the totals.
func (r *Report) Summary() Summary {
	summary := r.summary
	counts := map[Kind]*int{
		MissingFromInvoice: &summary.MissingFromInvoice, MissingFromLedger: &summary.MissingFromLedger,
		Duplicated: &summary.Duplicated, PriceDiffers: &summary.PriceDiffers,
	}
	inDoubtCounts := map[outcome.Billing]*int{
		outcome.Billed: &summary.InDoubtBilled, outcome.Free: &summary.InDoubtFree, "": &summary.InDoubtUndecided,
	}
	for _, difference := range r.Differences {
		if difference.Kind == InDoubt {
			*inDoubtCounts[difference.call.corrected.billing]++
		} else {
			*counts[difference.Kind] += difference.CallCount
		}
	}
	summary.Corrections, summary.CorrectedTotal = len(r.corrected), summary.LedgerTotal
	for _, current := range r.corrected {
		summary.CorrectedTotal += current.corrected.amount() - current.amount()
	}
	return summary
}

// Warnings returns the signs that the wrong invoice or period may have been chosen.
func (r *Report) Warnings(lang i18n.Lang) (warnings []string) {
	summary := r.Summary()
	if summary.LedgerCalls == 0 {
		warnings = append(warnings, lang.T("The ledger has no call to this vendor in this period."))
	} else if summary.Matched+summary.PriceDiffers == 0 {
		warnings = append(warnings, lang.T("No row matches a call. Check the vendor, the period and the columns."))
	}
	if summary.RowsOutsidePeriod > 0 {
		warnings = append(warnings, lang.T("Rows that are dated outside the period and were left out: %d.", summary.RowsOutsidePeriod))
	}
	if stated := r.Invoice.StatedTotal; stated != nil {
		warnings = append(warnings, lang.T("The invoice's totals row says %s, but its rows add up to %s.", stated, r.Invoice.Total()))
	}
	if slices.ContainsFunc(r.Differences, func(difference *Difference) bool { return difference.Reason == reasonNotCovered }) {
		warnings = append(warnings, lang.T("The invoice seems to cover only part of the period. The calls outside that part stay as they are."))
	}
	if summary.Simulated {
		warnings = append(warnings, lang.T("Some of these calls went to a simulator, and cost nothing."))
	}
	return warnings
}

// Digest identifies the corrections, so that a confirmation applies only those that the user has seen.
func (r *Report) Digest() string {
	slices.SortFunc(r.corrected, compareStarts)
	hash := sha256.New()
	for _, current := range r.corrected {
		fmt.Fprintln(hash, current.id, current.corrected.billing, current.corrected.price)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func (r *Report) countCall(current *call) {
	r.summary.LedgerCalls++
	r.summary.LedgerTotal += current.amount()
}

func (r *Report) excludeRow(row Row) {
	r.summary.RowsOutsidePeriod++
	r.summary.InvoiceTotal -= row.Amount
}

func (r *Report) isAfterInvoice(current *call) bool {
	return !r.Invoice.SavedAt.IsZero() && current.startedAt > r.Invoice.SavedAt.UnixMilli()
}

func (r *Report) addCallDifference(kind Kind, reason i18n.Text, current *call) *Difference {
	difference := &Difference{Kind: kind, Reason: reason, Day: current.day, CallCount: 1, LedgerAmount: current.amount(), call: current}
	r.Differences = append(r.Differences, difference)
	return difference
}

func (r *Report) addRowDifference(kind Kind, reason i18n.Text, row *Row) {
	difference := &Difference{Kind: kind, Reason: reason, CallCount: 1, InvoiceAmount: row.Amount, row: row}
	if r.Invoice.HasDays {
		difference.Day = intern(r.Scope.dayOf(row.Time))
	}
	r.Differences = append(r.Differences, difference)
}

func (r *Report) correct(current *call, corrected charge) {
	if !current.isCorrected() {
		r.corrected = append(r.corrected, current)
	}
	current.corrected = corrected
}

// postponeCorrections drops the corrections of some jobs. A worker corrects a call from its own copy, which would undo ours in
// the ledger and subtract the call from the totals twice.
func (r *Report) postponeCorrections(isPostponedJob map[string]bool) {
	for _, difference := range r.Differences {
		if current := difference.call; current != nil && current.isCorrected() && isPostponedJob[current.verification] {
			difference.Reason = reasonPostponed
		}
	}
	r.corrected = slices.DeleteFunc(r.corrected, func(current *call) bool {
		if isPostponedJob[current.verification] {
			current.corrected = charge{}
		}
		return !current.isCorrected()
	})
}

// sortDifferences orders them by kind, and then as the invoice or the ledger has them.
func (r *Report) sortDifferences() {
	slices.SortFunc(r.Differences, func(a, b *Difference) int {
		order := cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.rowNumber(), b.rowNumber()), cmp.Compare(a.Day, b.Day))
		if order == 0 && a.call != nil && b.call != nil {
			return compareStarts(a.call, b.call)
		}
		return order
	})
}

// rowNumber returns 0 if the invoice has no row for the difference.
func (d *Difference) rowNumber() int {
	if d.row == nil {
		return 0
	}
	return int(d.row.Number)
}
