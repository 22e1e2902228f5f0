package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/reconcile"
	"github.com/verifyonce/verifyonce/internal/tabular/invoice"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

const (
	reconcilePath       = "/money/reconcile"
	maxDifferencesShown = 50
)

// invoiceForm is the section of the Money page that reconciles an invoice. The server keeps no invoice:
// the browser sends the file again with each button.
type invoiceForm struct {
	*request

	Fields  url.Values
	Message string // Why there is no report, or why it was not applied.

	Table  *invoice.Table    // Nil until a file has been opened.
	Report *reconcile.Report // Nil until it has been compared.

	IsApplied    bool
	AppliedCount int
}

// InvoiceForm returns the empty form for the month that the page shows.
func (p moneyPage) InvoiceForm() invoiceForm {
	first, last := p.console.parseMonth(p.request)
	return invoiceForm{request: p.request, Fields: url.Values{"from": {string(first)}, "to": {string(last)}}}
}

// Vendors returns nil if there is no history database.
func (f invoiceForm) Vendors() []string {
	if f.console.Reconciler == nil {
		return nil
	}
	return f.console.Reconciler.Vendors()
}

// MaxBytes is the limit on the size of the file.
func (invoiceForm) MaxBytes() int { return upload.MaxBytes }

// MaxMiB is MaxBytes in mebibytes.
func (invoiceForm) MaxMiB() int { return upload.MaxBytes >> 20 }

// columnChoice is a field in which the user chooses a column.
type columnChoice struct {
	Name     string
	Label    i18n.Text
	Detected string // The column that is used if the user chooses none.
}

// ColumnChoices returns a choice for each kind of column that an invoice can have.
func (f invoiceForm) ColumnChoices() []columnChoice {
	choices := []columnChoice{
		{Name: "request_id_column", Label: invoice.RequestIDLabel}, {Name: "amount_column", Label: invoice.AmountLabel},
		{Name: "time_column", Label: invoice.TimeLabel}, {Name: "count_column", Label: invoice.CountLabel},
		{Name: "filter_column", Label: invoice.FilterLabel},
	}
	for _, column := range f.Table.Columns() {
		for index, choice := range choices {
			if choice.Label == column.Label && f.Fields.Get(choice.Name) == "" {
				choices[index].Detected = column.Letter + " " + column.Header
			}
		}
	}
	return choices
}

// Columns lists the columns of the file.
func (f invoiceForm) Columns() (columns []invoice.Column) {
	for index, name := range f.Table.Header.Names {
		columns = append(columns, invoice.Column{Letter: workbook.ColumnName(index), Header: name})
	}
	return columns
}

// Lines returns the differences that the page shows.
func (f invoiceForm) Lines() []reconcile.Line { return f.Report.Lines(maxDifferencesShown) }

// reconcileInvoice compares an invoice, and then shows, downloads or applies the result, as the pressed button says.
func (c *console) reconcileInvoice(req *request) error {
	if c.Reconciler == nil {
		return req.renderMessage(http.StatusOK, req.Lang.T("This needs the history database. Ask your administrator to configure one."))
	}
	body := c.startUpload(req)
	defer body.release()
	file, fields, err := receiveUpload(req, body)
	body.finishReceiving()
	if errors.Is(err, errUploadMemoryFull) {
		return err
	}
	form := invoiceForm{request: req, Fields: fields}
	if err != nil {
		req.detachContext()
		form.Message = req.Lang.Error(err)
		return req.render("reconcile", form)
	}

	c.reconcileMu.Lock()
	defer c.reconcileMu.Unlock()
	if err := c.compareInvoice(&form, file); err != nil {
		return err
	}
	action := fields.Get("action")
	switch {
	case form.Report == nil:
	case action == "download":
		return sendDifferences(req, form.Report)
	case action == "apply" && fields.Get("digest") != form.Report.Digest():
		form.Message = req.Lang.T("Nothing was applied, because the corrections have changed since you saw them. Review them again.")
	case action == "apply":
		defer c.usageCache.Store(nil) // The totals of earlier days may change.
		defer c.cachedScorecard.Store(nil)
		form.IsApplied = true
		form.AppliedCount, err = c.Reconciler.Apply(context.WithoutCancel(req.ctx()), req.newCaller(), auditSource, form.Report)
		if err != nil {
			return err
		}
	}
	return req.render("reconcile", form)
}

// compareInvoice sets form.Report, or else form.Message if the user can fix the cause.
func (c *console) compareInvoice(form *invoiceForm, file sheet.File) error {
	parsedInvoice, period, err := c.readInvoice(form, file)
	if err != nil {
		form.Message = form.Lang.Error(err)
		return nil
	}
	form.Report, err = c.Reconciler.Compare(form.ctx(), parsedInvoice, form.Fields.Get("vendor"), period)
	return err
}

// readInvoice validates the form's vendor and period, sets form.Table and parses its rows.
func (c *console) readInvoice(form *invoiceForm, file sheet.File) (_ *reconcile.Invoice, period ledger.Period, err error) {
	vendor := form.Fields.Get("vendor")
	if !slices.Contains(c.Reconciler.Vendors(), vendor) {
		return nil, period, i18n.Errorf("That vendor is not in the config. Load the page again.")
	}
	err = cmp.Or(period.From.UnmarshalText([]byte(form.Fields.Get("from"))), period.To.UnmarshalText([]byte(form.Fields.Get("to"))))
	if err != nil {
		return nil, period, i18n.Errorf("each day must be a date such as 2027-01-31")
	}
	period, err = period.Resolve(c.Calendar)
	if err != nil {
		return nil, period, err
	}
	form.Table, err = invoice.Open(file, readInvoiceOptions(form.Fields))
	if err != nil {
		return nil, period, err
	}
	parsedInvoice, err := form.Table.Read(form.ctx(), vendor, c.Calendar)
	return parsedInvoice, period, err
}

func readInvoiceOptions(fields url.Values) invoice.Options {
	return invoice.Options{
		GridOptions:     sheet.GridOptions{Sheet: fields.Get("sheet"), NoHeader: fields.Has("no_header")},
		RequestIDColumn: fields.Get("request_id_column"),
		AmountColumn:    fields.Get("amount_column"),
		TimeColumn:      fields.Get("time_column"),
		CountColumn:     fields.Get("count_column"),
		FilterColumn:    fields.Get("filter_column"),
		FilterText:      fields.Get("filter_text"),
		Daily:           fields.Has("daily"),
	}
}

func sendDifferences(req *request, report *reconcile.Report) error {
	if err := req.writeAudit("download differences", auditSource); err != nil {
		return err
	}
	req.startCSVDownload("differences-" + string(report.Scope.From) + "-to-" + string(report.Scope.To) + ".csv")
	_ = report.WriteCSV(req.writer, req.Lang) // It fails only if the browser has disconnected.
	return nil
}
