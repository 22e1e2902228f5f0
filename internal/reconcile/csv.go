package reconcile

import (
	"cmp"
	"io"
	"strconv"

	"github.com/verifyonce/verifyonce/internal/excelcsv"
	"github.com/verifyonce/verifyonce/internal/i18n"
)

// column is the code of a column's header.
type column string

var differenceColumns = []column{
	"difference", "day", "invoice_row", "vendor_request_id", "verification_id", "call_id", "client", "call_count",
	"ledger_amount", "invoice_amount", "corrected_amount", "explanation",
}

// Line is a Difference as text. A value that does not apply is empty.
type Line struct {
	Kind                         Kind
	Day, Row, RequestID          string
	Verification, CallID, Client string
	CallCount                    string
	LedgerAmount, InvoiceAmount  string
	CorrectedAmount              string // Empty if applying the invoice changes nothing.
	Reason                       i18n.Text
}

// Line returns the difference as text.
func (d *Difference) Line() Line {
	line := Line{Kind: d.Kind, Day: string(d.Day), CallCount: strconv.Itoa(d.CallCount), Reason: d.Reason}
	if d.row != nil {
		line.Row, line.RequestID, line.InvoiceAmount = strconv.Itoa(d.rowNumber()), d.row.RequestID, d.InvoiceAmount.String()
	}
	if d.Kind != InDoubt && (d.call != nil || d.LedgerAmount != 0) {
		line.LedgerAmount = d.LedgerAmount.String()
	}
	if d.repricesDay {
		line.CorrectedAmount = line.InvoiceAmount
	}
	if d.call != nil {
		line.RequestID = cmp.Or(line.RequestID, d.call.requestID)
		line.Verification, line.CallID, line.Client = d.call.verification, d.call.id, d.call.client
		if d.call.isCorrected() {
			line.CorrectedAmount = d.call.corrected.amount().String()
		}
	}
	return line
}

// Lines returns the first maxCount differences.
func (r *Report) Lines(maxCount int) (lines []Line) {
	for _, difference := range r.Differences[:min(maxCount, len(r.Differences))] {
		lines = append(lines, difference.Line())
	}
	return lines
}

// WriteCSV writes one row for each difference.
func (r *Report) WriteCSV(w io.Writer, lang i18n.Lang) error {
	var header []string
	for _, code := range differenceColumns {
		header = append(header, lang.Cell(string(code)))
	}
	out := excelcsv.NewWriter(w, ',')
	_ = out.Write(header...) // Buffered.
	for _, difference := range r.Differences {
		line := difference.Line()
		err := out.Write(lang.Cell(string(line.Kind)), line.Day, line.Row, line.RequestID, line.Verification, line.CallID, line.Client,
			line.CallCount, line.LedgerAmount, line.InvoiceAmount, line.CorrectedAmount, lang.T(string(line.Reason)))
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
