package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/revocation"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

type invalidatePage struct {
	*request

	Report *revocation.Report
	IsDone bool
}

// Vendors returns the suggestions for the vendor input. It accepts any name, since a vendor may have been removed from the config.
func (p invalidatePage) Vendors() []string {
	var names []string
	for _, offer := range p.console.Config().Offers {
		names = append(names, offer.Vendor)
	}
	return append(slices.Compact(names), state.ImportedVendor)
}

// Verdicts lists every verdict.
func (invalidatePage) Verdicts() []outcome.Verdict { return outcome.Verdicts[:] }

// ExactEnd is the end of the previewed period, so that confirming selects no result that is newer than the preview.
func (p invalidatePage) ExactEnd() string { return p.Report.To.Format(time.RFC3339Nano) }

func (c *console) showInvalidate(req *request) error {
	return req.render("invalidate", invalidatePage{request: req})
}

// invalidateResults previews or executes an invalidation, or downloads its ids, according to the form value action.
func (c *console) invalidateResults(req *request) error {
	p := invalidatePage{request: req}
	plan, err := c.readPlan(req)
	if _, isInvalid := errors.AsType[revocation.RequestError](err); isInvalid {
		req.ErrorMessage = req.Lang.T("Nothing was invalidated: %s.", err)
		return req.render("invalidate", p)
	}
	if err != nil {
		return err
	}

	var report revocation.Report
	p.IsDone = req.FormValue("action") == "invalidate"
	if p.IsDone {
		report, err = c.Revocation.Invalidate(context.WithoutCancel(req.ctx()), req.newOperator(), plan)
	} else {
		report, err = c.Revocation.Preview(req.ctx(), plan)
	}
	if err != nil {
		return err
	}
	if req.FormValue("action") == "download" {
		return sendReport(req, report)
	}
	if !p.IsDone && !report.IsEmpty() && !report.HasChanges() { // An earlier attempt may have changed only Redis.
		if err := c.Revocation.AwaitHistory(req.ctx()); err != nil {
			return err
		}
	}
	p.Report = &report
	return req.render("invalidate", p)
}

func sendReport(req *request, report revocation.Report) error {
	if err := req.writeAudit("download invalidated ids", auditSource); err != nil {
		return err
	}
	req.startCSVDownload("invalidated.csv")
	_ = report.WriteCSV(req.writer) // It fails only if the browser has disconnected.
	return nil
}

func (c *console) readPlan(req *request) (_ revocation.Plan, err error) {
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](req.httpRequest.ParseForm()); isTooLarge {
		return revocation.Plan{}, revocation.NewRequestError(i18n.Errorf("the list of ids is too long for this page, so use the command"))
	}
	input := revocation.Request{
		Vendor:   req.FormValue("vendor"),
		From:     req.FormValue("from"),
		To:       req.FormValue("to"),
		Verdict:  req.FormValue("verdict"),
		ImportID: req.FormValue("import"),
	}
	if strings.TrimSpace(req.FormValue("ids")) != "" {
		input.IDs, err = revocation.ParseIDs(req.FormValue("ids"))
		if err != nil {
			return revocation.Plan{}, err
		}
	}
	return c.Revocation.NewPlan(req.ctx(), input)
}
