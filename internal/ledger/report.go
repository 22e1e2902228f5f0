package ledger

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/verifyonce/verifyonce/internal/excelcsv"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Period is a range of days, both ends included.
type Period struct {
	From calendar.Day `placeholder:"DATE" help:"First day, such as 2027-01-01 (default: the first of the last day's month)."`
	To   calendar.Day `placeholder:"DATE" help:"Last day (default: today)."`
}

// Resolve fills in the ends that were left out.
func (p Period) Resolve(on calendar.Calendar) (Period, error) {
	p.To = cmp.Or(p.To, on.Today())
	p.From = cmp.Or(p.From, p.To.FirstOfMonth())
	if p.From > p.To {
		return p, i18n.Errorf("the first day, %s, is after the last, %s", p.From, p.To)
	}
	return p, nil
}

// column is the translation key of a column's header.
type column string

var (
	callColumns = []column{
		"day", "started_at", "finished_at", "verification_id", "client", "vendor", "vendor_request_id",
		"outcome", "vendor_code", "billing", "price", "charged", "was_in_doubt", "call_id", "check", "reference", "purpose", "simulated",
		"carrier", "other_verification_ids",
	}
	usageColumns = []column{
		"day", "client", "vendor", "requests", "joined", "stored", "invalid", "billed", "in_doubt", "spent", "saved", "check",
	}
)

func translateHeader(lang i18n.Lang, columns []column) (names []string) {
	for _, column := range columns {
		names = append(names, lang.Cell(string(column)))
	}
	return names
}

// callRecord is a call as the reports show it. Its JSON keys are callColumns.
type callRecord struct {
	Day                calendar.Day    `json:"day"`
	StartedAt          string          `json:"started_at"`
	FinishedAt         string          `json:"finished_at"`
	Verification       string          `json:"verification_id"`
	Client             string          `json:"client"`
	Vendor             string          `json:"vendor"`
	RequestID          string          `json:"vendor_request_id"`
	Kind               outcome.Kind    `json:"outcome"`
	Code               string          `json:"vendor_code"`
	Billing            outcome.Billing `json:"billing"`
	Price              money.Amount    `json:"price"`
	Charged            money.Amount    `json:"charged"`
	WasInDoubt         bool            `json:"was_in_doubt"`
	ID                 string          `json:"call_id"`
	Check              string          `json:"check"`
	Reference          string          `json:"reference"`
	Purpose            string          `json:"purpose"`
	IsSimulated        bool            `json:"simulated"`
	Carrier            string          `json:"carrier"`
	OtherVerifications []string        `json:"other_verification_ids"`
}

func newCallRecord(call Call, days calendar.Calendar) callRecord {
	const timeLayout = "2006-01-02T15:04:05.000Z07:00"
	record := callRecord{
		Day:                call.Day,
		StartedAt:          days.In(call.StartedAt).Format(timeLayout),
		FinishedAt:         days.In(call.FinishedAt).Format(timeLayout),
		Verification:       call.Verification,
		Client:             call.Client,
		Vendor:             call.Vendor,
		RequestID:          call.RequestID,
		Kind:               call.Kind,
		Code:               call.Code,
		Billing:            call.Billing,
		Price:              call.Price,
		WasInDoubt:         call.WasInDoubt,
		ID:                 call.ID(),
		Check:              call.Check.String(),
		IsSimulated:        call.SimulatedFor != "",
		Carrier:            call.Carrier,
		OtherVerifications: append([]string{}, call.OtherVerifications...), // An empty array, and not null.
	}
	record.Reference, record.Purpose = call.Note.Split()
	if call.Billing == outcome.Billed {
		record.Charged = call.Price
	}
	return record
}

func (r callRecord) formatCells(lang i18n.Lang) []string {
	return []string{
		string(r.Day), r.StartedAt, r.FinishedAt, r.Verification, r.Client, r.Vendor, r.RequestID,
		lang.Cell(string(r.Kind)), r.Code, lang.Cell(string(r.Billing)), r.Price.String(), r.Charged.String(),
		lang.Cell(strconv.FormatBool(r.WasInDoubt)), r.ID, lang.Cell(r.Check), r.Reference, r.Purpose,
		lang.Cell(strconv.FormatBool(r.IsSimulated)), r.Carrier, strings.Join(r.OtherVerifications, " "),
	}
}

// WriteCalls writes one CSV row for each call.
func WriteCalls(w io.Writer, calls iter.Seq2[Call, error], days calendar.Calendar, lang i18n.Lang) error {
	out := excelcsv.NewWriter(w, ',')
	_ = out.Write(translateHeader(lang, callColumns)...) // Buffered.
	for call, err := range calls {
		if err != nil {
			return err
		}
		if err := out.Write(newCallRecord(call, days).formatCells(lang)...); err != nil {
			return err
		}
	}
	return out.Flush()
}

// WriteCallsAsJSONLines writes one object for each call. Unlike WriteCalls, it adds nothing to a value for the sake of spreadsheets.
func WriteCallsAsJSONLines(w io.Writer, calls iter.Seq2[Call, error], days calendar.Calendar) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for call, err := range calls {
		if err != nil {
			return err
		}
		if err := encoder.Encode(newCallRecord(call, days)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// Rows has a header, and a row for each group. There is a column for the check only if the usage is grouped by that.
func (u Usage) Rows(withTotal bool, lang i18n.Lang) [][]string {
	rows := [][]string{translateHeader(lang, usageColumns)}
	byCheck := false
	for _, group := range u.Groups() {
		rows = append(rows, formatUsageRow(group, u[group], lang))
		byCheck = group.Check != ""
		if group.Month != "" {
			rows[0][0] = lang.Cell("month")
		}
	}
	if withTotal {
		rows = append(rows, formatUsageRow(Group{Day: "total"}, u.Total(), lang))
	}
	for i := 0; i < len(rows) && !byCheck; i++ {
		rows[i] = rows[i][:len(rows[i])-1]
	}
	return rows
}

// CSVRows is Rows with no total. If any amount is simulated, a last column marks the rows that have one.
func (u Usage) CSVRows(lang i18n.Lang) [][]string {
	rows := u.Rows(false, lang)
	if !u.Total().HasSimulated {
		return rows
	}
	rows[0] = append(rows[0], lang.Cell("simulated"))
	for index, group := range u.Groups() {
		rows[index+1] = append(rows[index+1], lang.Cell(strconv.FormatBool(u[group].HasSimulated)))
	}
	return rows
}

func formatUsageRow(group Group, t Totals, lang i18n.Lang) []string {
	row := []string{cmp.Or(string(group.Day), group.Month), group.Client, group.Vendor}
	for _, n := range []int64{t.Requests(), t.Joined, t.Stored, t.Invalid, t.Billed, t.InDoubt} {
		row = append(row, strconv.FormatInt(n, 10))
	}
	return append(row, t.Spent.String(), t.Saved.String(), lang.Cell(group.Check))
}
