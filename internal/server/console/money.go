package console

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/excelcsv"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

const (
	shownMonthCount = 13
	usageCacheTTL   = time.Minute
)

var groupings = []string{"client", "vendor", "check"}

// CallSource lists single calls, from the history database or else from Redis.
type CallSource interface {
	Calls(ctx context.Context, first, last calendar.Day) iter.Seq2[ledger.Call, error]
	FirstWholeDay(ctx context.Context) calendar.Day
}

type moneyPage struct {
	*request

	Months      moneyTable
	Month       string
	MonthTotals ledger.Totals
	Tables      []moneyTable // Of Month.

	Scorecard    []ledger.ScoreRow // Of Month.
	HasSimulated bool

	From, To, FirstWholeDay calendar.Day
	LedgerError             string
}

type moneyTable struct {
	By   string
	Rows []moneyRow
}

type moneyRow struct {
	ledger.Totals

	Name string
}

// HasRequests is false for vendors, because a request has no vendor when it is counted.
func (t moneyTable) HasRequests() bool { return t.By != "vendor" }

func (t moneyTable) formatName(row moneyRow, lang i18n.Lang) string {
	switch {
	case t.By == "check":
		return lang.Code(row.Name)
	case t.By == "vendor" && row.Name == state.ImportedVendor:
		return lang.T("An import")
	}
	return row.Name
}

func newMoneyTable(usage ledger.Usage, by string) moneyTable {
	table := moneyTable{By: by}
	grouped := usage.ByNames(by)
	for _, group := range grouped.Groups() {
		if name := cmp.Or(group.Month, group.Client, group.Vendor, group.Check); name != "" {
			table.Rows = append(table.Rows, moneyRow{Totals: grouped[group], Name: name})
		}
	}
	return table
}

// parseMonth returns the month in the URL, or else the current month.
func (c *console) parseMonth(req *request) (first, last calendar.Day) {
	if first.UnmarshalText([]byte(req.queryValue("month")+"-01")) != nil {
		first = c.Calendar.Today().FirstOfMonth()
	}
	return first, first.AddMonths(1).Add(-1)
}

func (c *console) showMoney(req *request) error { return c.renderMoney(moneyPage{request: req}) }

func (c *console) renderMoney(p moneyPage) error {
	err := c.loadTotals(&p)
	if err != nil {
		return err
	}
	today := c.Calendar.Today()
	first, last := c.parseMonth(p.request)
	p.Scorecard, err = c.readScorecard(p.request, first, last)
	if err != nil {
		return err
	}
	p.FirstWholeDay = c.CallSource.FirstWholeDay(p.ctx())
	if p.LedgerError == "" {
		p.From = first
		p.To = min(last, today)
	}
	if first == today.FirstOfMonth() { // With no month in its URL, an open page moves on to the next month.
		p.setURL("/money", true)
	} else {
		p.setURL("/money?month="+p.Month, true)
	}
	return p.render("money", p)
}

// loadTotals fills in the tables, for both the page and its file.
func (c *console) loadTotals(p *moneyPage) error {
	today := c.Calendar.Today()
	first, last := c.parseMonth(p.request)
	since := today.FirstOfMonth().AddMonths(1 - shownMonthCount)
	year, err := c.readUsageSince(p.request, since, today)
	month := year.Within(first, last)
	if first < since && err == nil {
		month, err = c.Ledger.Usage(p.ctx(), first, last)
	}
	if err != nil {
		return err
	}
	p.Month = first.Month()
	p.MonthTotals = month.Total()
	p.Months = newMoneyTable(year, "month")
	slices.Reverse(p.Months.Rows)
	p.HasSimulated = year.Total().HasSimulated || p.MonthTotals.HasSimulated
	for _, by := range groupings {
		p.Tables = append(p.Tables, newMoneyTable(month, by))
	}
	return nil
}

// cachedUsage is the usage of the days before yesterday, which only a correction can change.
type cachedUsage struct {
	first, last calendar.Day
	usage       ledger.Usage
	expiresAt   time.Time
}

// readUsageSince serves a refresh from the cache, except for yesterday and today. Any other request renews the cache.
func (c *console) readUsageSince(req *request, first, today calendar.Day) (ledger.Usage, error) {
	cached := c.usageCache.Load()
	last := today.Add(-2)
	if !req.isRefresh() || cached == nil || cached.first != first || cached.last != last || req.Now.After(cached.expiresAt) {
		usage, err := c.Ledger.Usage(req.ctx(), first, last)
		if err != nil {
			return nil, err
		}
		cached = &cachedUsage{first: first, last: last, usage: usage, expiresAt: req.Now.Add(usageCacheTTL)}
		c.usageCache.Store(cached)
	}
	usage, err := c.Ledger.Usage(req.ctx(), last.Add(1), today)
	if err == nil {
		maps.Copy(usage, cached.usage)
	}
	return usage, err
}

func (c *console) downloadUsage(req *request) error {
	p := moneyPage{request: req}
	err := c.loadTotals(&p)
	if err != nil {
		return err
	}
	err = req.writeAudit("download usage", auditSource)
	if err != nil {
		return err
	}
	req.startCSVDownload("usage-" + p.Month + ".csv")
	_ = excelcsv.WriteAll(req.writer, p.formatCSVRows()) // It fails only if the browser has disconnected.
	return nil
}

// formatCSVRows returns the month's total and its tables, with the page's columns and values.
func (p moneyPage) formatCSVRows() [][]string {
	lang := p.Lang
	header := []string{
		lang.Code("month"), lang.T("Grouped by"), lang.T("Group"),
		lang.T("Spent"), lang.T("Billed calls"), lang.T("In doubt"), lang.T("Saved"), lang.T("Requests"),
	}
	if p.MonthTotals.HasSimulated {
		header = append(header, lang.Cell("simulated"))
	}
	rows := [][]string{header}
	total := moneyTable{By: "month", Rows: []moneyRow{{Totals: p.MonthTotals, Name: p.Month}}}
	for _, table := range append([]moneyTable{total}, p.Tables...) {
		for _, row := range table.Rows {
			requestCount := ""
			if table.HasRequests() {
				requestCount = strconv.FormatInt(row.Requests(), 10)
			}
			rows = append(rows, []string{
				p.Month, lang.Code(table.By), table.formatName(row, lang),
				row.Spent.String(), strconv.FormatInt(row.Billed, 10), row.AtRisk.String(), row.Saved.String(), requestCount,
				lang.Cell(strconv.FormatBool(row.HasSimulated)),
			}[:len(header)])
		}
	}
	return rows
}

// parsePeriod reads the parameters from and to, and uses the defaults for those that are absent.
func (c *console) parsePeriod(req *request) (period ledger.Period, _ error) {
	for name, day := range map[string]*calendar.Day{"from": &period.From, "to": &period.To} {
		if req.httpRequest.URL.Query().Has(name) && day.UnmarshalText([]byte(req.queryValue(name))) != nil {
			return period, i18n.Errorf("each day must be a date such as 2027-01-31")
		}
	}
	return period.Resolve(c.Calendar)
}

// downloadLedger handles the form on the Money page. It rejects a period whose file would be empty or incomplete.
func (c *console) downloadLedger(req *request) error {
	period, err := c.parsePeriod(req)
	if err != nil {
		return c.renderLedgerError(req, err)
	}
	if firstWholeDay := c.CallSource.FirstWholeDay(req.ctx()); period.From < firstWholeDay {
		cause := i18n.Errorf("single calls are kept only from %s on, and the tables have the totals of earlier days", firstWholeDay)
		return c.renderLedgerError(req, cause)
	}
	hasCalls, err := c.hasCalls(req.ctx(), period)
	if err != nil {
		return err
	}
	if !hasCalls {
		return c.renderLedgerError(req, i18n.Errorf("no call was made in that period"))
	}
	return c.sendLedger(req, period, "", req.Lang)
}

func (c *console) hasCalls(ctx context.Context, period ledger.Period) (bool, error) {
	for _, err := range c.CallSource.Calls(ctx, period.From, period.To) {
		return err == nil, err
	}
	return false, nil
}

// renderLedgerError renders the Money page with the rejected period in its form.
func (c *console) renderLedgerError(req *request, cause error) error {
	return c.renderMoney(moneyPage{
		request:     req,
		From:        calendar.Day(req.queryValue("from")),
		To:          calendar.Day(req.queryValue("to")),
		LedgerError: req.Lang.T("Nothing was downloaded: %s.", cause),
	})
}

// serveLedger handles /ledger.csv, which is for programs. It marks an incomplete period in the file's name.
func (c *console) serveLedger(req *request) error {
	period, err := c.parsePeriod(req)
	if err != nil {
		http.Error(req.writer, err.Error(), http.StatusBadRequest)
		return nil
	}
	if firstWholeDay := c.CallSource.FirstWholeDay(req.ctx()); period.From < firstWholeDay {
		return c.sendLedger(req, period, "-incomplete-before-"+string(firstWholeDay), i18n.English)
	}
	return c.sendLedger(req, period, "", i18n.English)
}

func (c *console) sendLedger(req *request, period ledger.Period, nameSuffix string, lang i18n.Lang) error {
	err := req.writeAudit("download ledger", auditSource)
	if err != nil {
		return err
	}
	req.startCSVDownload(fmt.Sprintf("ledger-%s-to-%s%s.csv", period.From, period.To, nameSuffix))
	if err := ledger.WriteCalls(req.writer, c.CallSource.Calls(req.ctx(), period.From, period.To), c.Calendar, lang); err != nil {
		c.Log.Warn("ledger download failed", "error", err)
		panic(http.ErrAbortHandler) // The client must not accept a truncated file as complete.
	}
	return nil
}
