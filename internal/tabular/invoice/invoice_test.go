package invoice

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/reconcile"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const firstID, secondID = "202701101200001234567", "b7e1-42"

func readInvoice(t *testing.T, name, content string, options Options) (*reconcile.Invoice, error) {
	t.Helper()
	table, err := Open(sheet.File{Name: name, Data: []byte(content)}, options)
	if err != nil {
		return nil, err
	}
	return table.Read(t.Context(), "main", calendar.Default())
}

func formatCharges(invoice *reconcile.Invoice) (charges []string) {
	for _, row := range invoice.Rows {
		charges = append(charges, row.RequestID+" "+row.Amount.String())
	}
	return charges
}

func newWorkbook(t *testing.T, sheets ...[][]any) string {
	t.Helper()
	book := excelize.NewFile()
	for index, rows := range sheets {
		name := "Sheet" + string(rune('1'+index))
		_, err := book.NewSheet(name)
		require.NoError(t, err)
		for rowIndex, row := range rows {
			cell, _ := excelize.CoordinatesToCellName(1, rowIndex+1)
			require.NoError(t, book.SetSheetRow(name, cell, &row))
		}
	}
	content, err := book.WriteToBuffer()
	require.NoError(t, err)
	return content.String()
}

func writeLedger(t *testing.T, lang i18n.Lang) (csv, jsonLines string) {
	t.Helper()
	calls := func(yield func(ledger.Call, error) bool) {
		for _, call := range []ledger.Call{
			{Vendor: "main", RequestID: firstID, Price: 300_000, Billing: outcome.Billed},
			{Vendor: "other", RequestID: "other", Price: 300_000, Billing: outcome.Billed},
			{Vendor: "main", Price: 300_000, Billing: outcome.InDoubt},
			{Vendor: "main", RequestID: secondID, Price: 1_234_500_000, Billing: outcome.Billed},
		} {
			call.Verification = "a1"
			call.Day = "2027-01-10"
			call.StartedAt = time.Date(2027, time.January, 10, 4, 0, 0, 0, time.UTC)
			if !yield(call, nil) {
				return
			}
		}
	}
	var table, lines strings.Builder
	require.NoError(t, ledger.WriteCalls(&table, calls, calendar.Default(), lang))
	require.NoError(t, ledger.WriteCallsAsJSONLines(&lines, calls, calendar.Default()))
	return table.String(), lines.String()
}

func TestRead_EveryFormatGivesTheSameCharges(t *testing.T) {
	t.Parallel()
	englishLedger, jsonLedger := writeLedger(t, i18n.English)
	chineseLedger, _ := writeLedger(t, i18n.Chinese)
	chinese := "某某公司对账单\n账期：2027-01\n序号,流水号,单价,金额（元）\n1,`{1},0.3,￥0.30\n2,`{2},1,\"￥1,234.50\"\n合 计,,,\"1,234.80\"\n,制表人：测甲,,审核：\n"
	inGBK, err := simplifiedchinese.GBK.NewEncoder().String(chinese)
	require.NoError(t, err)

	for name, content := range map[string]string{
		"clean.csv":          "request_id,amount\n{1},0.30\n{2},1234.5\n",
		"ledger.csv":         englishLedger,
		"chinese-ledger.csv": "\ufeff" + chineseLedger,
		"ledger.jsonl":       jsonLedger,
		"chinese.csv":        chinese,
		"gbk.csv":            inGBK,
		"wrapped.csv":        "Request ID,Amount (CNY)\r\n=\"{1}\",CNY 0.3\r\n' {2}\u200b,１２３４．５元\r\nTotal,1234.80\r\n",
		"european.csv":       "sep=;\nRequestId;Amount\n{1};0,30\n{2};1.234,50\n;1.234,80\n",
		"cents.tsv":          "订单号\t费用(分)\n{1}\t30\n{2}\t123450\n",
		"pages.csv":          "request_id,amount\n{1}.0,0.30000000000000004\nSubtotal,0.30\nrequest_id,amount\n{2},1234.5\nSubtotal,1234.5\n,0\n",
		"numbers.jsonl":      `{"request_id":{1},"amount":3e-1}` + "\n" + `{"amount":"1234.50","request_id":"{2}"}`,
		"web-page.xls":       "<table><tr><td>请求ID<td>实付金额<tr><td>{1}<td>¥0.30<tr><td>{2}<td>¥1,234.50</table>",
		"summary-first.xlsx": newWorkbook(t, [][]any{{"日期", "金额"}, {"2027-01-10", 1234.8}},
			[][]any{{"明细"}, {"请求编号", "金额"}, {firstID, 0.3}, {secondID, 1234.5}, {"总计", 1234.8}}),
	} {
		if !strings.HasSuffix(name, ".xlsx") {
			content = strings.NewReplacer("{1}", firstID, "{2}", secondID).Replace(content)
		}
		invoice, err := readInvoice(t, name, content, Options{})
		require.NoError(t, err, name)
		require.Equal(t, []string{firstID + " 0.30", secondID + " 1234.50"}, formatCharges(invoice), name)
		require.Nil(t, invoice.StatedTotal, name)
		require.False(t, invoice.IsDaily, name)
	}
}

func TestRead_TakesChosenColumns(t *testing.T) {
	t.Parallel()
	options := Options{RequestIDColumn: "2", AmountColumn: "a"}
	invoice, err := readInvoice(t, "a.csv", "what,which\n(0.30),x\n0.50,y\n", options)
	require.NoError(t, err)
	require.Equal(t, []string{"x -0.30", "y 0.50"}, formatCharges(invoice))

	_, err = readInvoice(t, "a.csv", "0.30,x\n0.50,y\n", options)
	require.ErrorContains(t, err, "--no-header")
	options.NoHeader = true
	invoice, err = readInvoice(t, "a.csv", "0.30,x\n0.50,y\n", options)
	require.NoError(t, err)
	require.Equal(t, []string{"x 0.30", "y 0.50"}, formatCharges(invoice))
}

func TestRead_CloudBillHasDailyTotals(t *testing.T) {
	t.Parallel()
	const bill = "账期,账单日期,订单号,产品,用量,原价,应付金额\n2027-01,2027/1/10,77,信息核验,\"1,000\",400,300.00000000\n" +
		"2027-01,2027/1/10,78,云服务器,1.5,9,9\n2027-01,20270111,79,信息核验,10,4,-3\n合计,,,,,,306\n"
	_, err := readInvoice(t, "bill.csv", bill, Options{})
	require.ErrorContains(t, err, "in row 3, the number of calls is not a whole number")

	invoice, err := readInvoice(t, "bill.csv", bill, Options{FilterColumn: "产品", FilterText: "核验"})
	require.NoError(t, err)
	midnight := time.Date(2027, time.January, 10, 0, 0, 0, 0, calendar.Default().Zone())
	require.Equal(t, &reconcile.Invoice{IsDaily: true, HasCallCounts: true, HasDays: true, Rows: []reconcile.Row{
		{Amount: 300_000_000, Time: midnight.UnixMilli(), Number: 2, CallCount: 1000},
		{Amount: -3_000_000, Time: midnight.AddDate(0, 0, 1).UnixMilli(), Number: 4, CallCount: -10},
	}}, invoice)

	book := newWorkbook(t, [][]any{{"Date", "Calls", "Unit price"}, {midnight.Add(8 * time.Hour), 10, 0.3}})
	invoice, err = readInvoice(t, "bill.xlsx", book, Options{})
	require.NoError(t, err)
	require.Equal(t, money.Amount(3_000_000), invoice.Total())
}

func TestRead_MultipliesTheUnitPriceOfARequestByItsCount(t *testing.T) {
	t.Parallel()
	for content, options := range map[string]Options{
		"请求ID,单价,计费次数\na,0.30,1\nb,0.30,0\nc,0.30,-1\n合计,0.90,0\n":                   {},
		"request_id,price,units\na,0.30,1\nb,0.30,0\nc,-0.30,1\n":                    {CountColumn: "units"},
		"request_id,price,count,amount\na,0.30,1,0.30\nb,0.30,,0\nc,0.30,-1,-0.30\n": {},
	} {
		invoice, err := readInvoice(t, "a.csv", content, options)
		require.NoError(t, err, content)
		require.Equal(t, []string{"a 0.30", "b 0.00", "c -0.30"}, formatCharges(invoice), content)
		require.False(t, invoice.IsDaily, content)
		require.Nil(t, invoice.StatedTotal, content)
	}

	invoice, err := readInvoice(t, "a.csv", "request_id,count,price\na,1,0.30\nTotal,3,0.90\n", Options{})
	require.NoError(t, err)
	require.Equal(t, new(money.Amount(900_000)), invoice.StatedTotal, "the totals row shows that rows are missing")
}

func TestRead_ConvertsTheUnitOfAPrice(t *testing.T) {
	t.Parallel()
	for header, price := range map[string]string{
		"单价（元/次）": "0.30", "单价（分/次）": "30", "单价(分/条)": "30", "Price (cents/call)": "30", "Price (cents / call)": "30",
		"单价(元/百次)": "30", "单价（元/千次）": "300", "单价(每万次)": "3000", "单价(元/1000次)": "300", "单价(分/千次)": "30000",
		"Price (per 1000 calls)": "300", "Price (cents per 100 calls)": "3000",
	} {
		invoice, err := readInvoice(t, "a.csv", "request_id,"+header+"\na,"+price+"\n", Options{})
		require.NoError(t, err, header)
		require.Equal(t, []string{"a 0.30"}, formatCharges(invoice), header)
	}
}

func TestRead_KeepsATotalThatIsNotTheSum(t *testing.T) {
	t.Parallel()
	invoice, err := readInvoice(t, "a.csv", "request_id,amount\nsum-1,0.30\ntotal-2,0.30\nTotal:,0.90\n", Options{})
	require.NoError(t, err)
	require.Len(t, invoice.Rows, 2)
	require.Equal(t, "0.90", invoice.StatedTotal.String())
}

func TestRead_NamesTheCauseOfAnError(t *testing.T) {
	t.Parallel()
	rows := [][]any{{"request_id", "amount"}, {"a", 0.3}}
	for _, test := range []struct{ name, content, expected string }{
		{"a.csv", "request_id,amount\na,0.30\n2.02701E+20,0.30\n", "in row 3, a spreadsheet has rounded the request id"},
		{"a.csv", "request_id,amount\n202701101200001000000,0.30\n", "a spreadsheet has rounded the request id"},
		{"a.xlsx", newWorkbook(t, append(rows, []any{2.027011012000012e17, 0.3})), "in row 3, a spreadsheet has rounded the request id"},
		{"a.xlsx", newWorkbook(t, rows, rows), `sheets "Sheet1" and "Sheet2" both have the columns`},
		{"a.csv", "request_id,amount\na,\n", "in row 2, the amount is empty or is not a number"},
		{"a.csv", "request_id,amount\na,#REF!\n", "in row 2, the amount is empty or is not a number"},
		{"a.csv", "request_id,amount\na,1e99\n", "in row 2, the amount is empty or is not a number"},
		{"a.csv", "request_id,amount\na,1,234.50\n", "in row 2, the row has more cells than the header"},
		{"a.csv", "request_id,amount\n\"a,0.30\nb,0.30\nc\",0.30\n", "opens with a quote"},
		{"a.csv", "request_id,amount\na,-0.30\n", "only negative amounts"},
		{"a.csv", "request_id,amount\n", "has no rows"},
		{"a.csv", "request_id,note\na,b\n", "has no column for the amount"},
		{"a.csv", "request_id,amount,金额\na,1,1\n", "more than one column for the amount, such as B and C"},
		{"a.csv", "product,amount\na,1\n", "has no column for the request id, and none for the date"},
		{"a.csv", "date,amount\n1/2/2027,1\n", "in row 2, the date is empty, ambiguous or not a single day"},
		{"a.pdf", "%PDF-1.7", "is a PDF"},
	} {
		_, err := readInvoice(t, test.name, test.content, Options{})
		require.ErrorContains(t, err, test.expected)
	}
}
