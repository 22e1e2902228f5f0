package invoice

import (
	"regexp"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/tabular/workbook"
)

// The labels of the columns.
const (
	RequestIDLabel i18n.Text = "request id"
	AmountLabel    i18n.Text = "amount"
	TimeLabel      i18n.Text = "date or time"
	CountLabel     i18n.Text = "number of calls"
	FilterLabel    i18n.Text = "filter"
)

// These match headers as sheet.NormalizeHeader returns them, in order of preference.
var (
	requestIDHeaders = compileHeaders(`(vendor)?(request|req)id|(供应商)?请求(id|编号|号|流水号?)|供应商流水号`)
	orderIDHeaders   = compileHeaders(`(调用|交易|查询)?流水号|(serial|trace|task|verify|seq)(id|no|number)`,
		`(交易|订单)(号|编号|id)|(order|transaction)(id|no|number)`, `id`)
	amountHeaders = compileHeaders(
		`(charged|实收|(实际|实付|实收|应付|结算|扣费|计费|消费)(金额|费用)|优惠后总价|(pretax|payable|billed|net)amount|realcost|totalcost)`+currency,
		`(amount|金额|金額|费用|費用|fee|cost|charge)`+currency, `(总价|总金额|合计金额|originalcost|total(amount)?)`+currency)
	priceHeaders = compileHeaders(`((unit)?price|单价|單價|价格)` + currency)
	timeHeaders  = compileHeaders(`startedat|(调用|请求|查询|核验|认证)时间|(call|request)time|(called|requested)at`,
		`账单(日期|归属日)|bill(ing)?(date|day)`, `时间|time|datetime|timestamp|at|(交易|消费|创建)时间|createdat`,
		`(调用|消费|交易|使用)?日期|date|day`, `开始(使用)?时间|(usage)?starttime|feebegintime`)
	countHeaders = compileHeaders(`(计费|收费)(次数|量|条数)|bill(ed)?(count|calls)|原始用量(时长)?|realtotalmeasure`,
		`(调用)?(次数|量)|数量|条数|(组件|使)?用量|calls|(call)?count|quantity|(component)?usage|usedamount`)

	// A file with both of these was written by our own ledger, and may have the calls of several vendors.
	callIDHeaders = compileHeaders(`callid|调用编号`)
	vendorHeaders = compileHeaders(`vendor|供应商`)
)

const currency = `(cny|rmb|yuan|元|分|fen)?`

func compileHeaders(patterns ...string) (compiled []*regexp.Regexp) {
	for _, pattern := range patterns {
		compiled = append(compiled, regexp.MustCompile(`^(`+pattern+`)$`))
	}
	return compiled
}

// absent is the index of a column that the table does not have.
const absent = -1

// layout has the index of each column.
type layout struct {
	requestID, amount, time, count, filter, vendor int

	isUnitPrice  bool  // The amount is that of one call, and the row has a count.
	unitExponent int32 // The power of ten that converts the amounts to yuan for each call.
}

// ColumnError means that the user must choose a column.
type ColumnError struct{ error }

func (e ColumnError) Unwrap() error { return e.error }

// columnFinder collects the errors of several searches in one header.
type columnFinder struct {
	header     sheet.GridHeader
	normalized []string
	errors     []error
}

func newColumnFinder(header sheet.GridHeader) *columnFinder {
	finder := &columnFinder{header: header}
	for _, name := range header.Names {
		finder.normalized = append(finder.normalized, sheet.NormalizeHeader(name))
	}
	return finder
}

func (f *columnFinder) match(patterns []*regexp.Regexp) (columns []int) {
	for _, pattern := range patterns {
		for index, name := range f.normalized {
			if pattern.MatchString(name) {
				columns = append(columns, index)
			}
		}
		if columns != nil {
			break
		}
	}
	return columns
}

// find returns the chosen column, or else the one that patterns match.
func (f *columnFinder) find(label i18n.Text, choice string, patterns []*regexp.Regexp) int {
	columns := f.match(patterns)
	if choice != "" {
		columns = f.header.Select(choice)
	}
	switch {
	case len(columns) > 1:
		f.errors = append(f.errors, i18n.Errorf("has more than one column for the %s, such as %s and %s: choose one", label,
			workbook.ColumnName(columns[0]), workbook.ColumnName(columns[1])))
	case columns == nil && choice != "":
		f.errors = append(f.errors, i18n.Errorf("has no column %q for the %s", choice, label))
	}
	return getFirstColumn(columns)
}

// getFirstColumn returns absent if columns is empty.
func getFirstColumn(columns []int) int {
	if len(columns) == 0 {
		return absent
	}
	return columns[0]
}

// findLayout finds the columns in header. With an error, it still returns the columns that it found.
func findLayout(header sheet.GridHeader, options Options) (layout, error) {
	finder := newColumnFinder(header)
	found := layout{requestID: absent, count: absent, vendor: absent}
	found.filter = finder.find(FilterLabel, options.FilterColumn, nil)
	found.time = finder.find(TimeLabel, options.TimeColumn, timeHeaders)
	if finder.match(callIDHeaders) != nil {
		found.vendor = getFirstColumn(finder.match(vendorHeaders))
	}

	// The order numbers in a cloud's bill identify a day's usage, and not a call.
	idHeaders := requestIDHeaders
	hasCounts := options.CountColumn != "" || finder.match(countHeaders) != nil
	if !hasCounts || found.time == absent {
		idHeaders = slices.Concat(requestIDHeaders, orderIDHeaders)
	}
	if !options.Daily {
		found.requestID = finder.find(RequestIDLabel, options.RequestIDColumn, idHeaders)
	}
	found.amount = finder.find(AmountLabel, options.AmountColumn, slices.Concat(amountHeaders, priceHeaders))
	isPrice := slices.Contains(finder.match(priceHeaders), found.amount)
	if found.requestID == absent || isPrice {
		found.count = finder.find(CountLabel, options.CountColumn, countHeaders)
	}
	found.isUnitPrice = isPrice && found.count != absent
	if found.amount != absent {
		found.unitExponent = findUnitExponent(header.Names[found.amount])
	}

	switch {
	case finder.errors != nil:
	case found.amount == absent:
		finder.errors = append(finder.errors, i18n.Errorf("has no column for the amount: choose one"))
	case found.requestID == absent && found.time == absent:
		finder.errors = append(finder.errors, i18n.Errorf("has no column for the request id, and none for the date: choose one"))
	case slices.Contains([]int{found.requestID, found.time, found.count}, found.amount):
		finder.errors = append(finder.errors, i18n.Errorf("has one column chosen for two fields"))
	}
	if finder.errors != nil {
		return found, ColumnError{i18n.Join(finder.errors...)}
	}
	return found, nil
}

// scoreHeader prefers a list of calls to a summary by day, and either to a title or a row of data.
func scoreHeader(header sheet.GridHeader, options Options) (score int) {
	const requestIDWeight, amountWeight, otherWeight = 3, 4, 1
	found, _ := findLayout(header, options)
	if len(header.Names) < 2 || (found.amount != absent && isNumber(header.Names[found.amount])) {
		return 0
	}
	weights := map[int]int{found.time: otherWeight, found.count: otherWeight, found.requestID: requestIDWeight, found.amount: amountWeight}
	for column, weight := range weights {
		if column != absent && (header.Number == 0 || strings.TrimSpace(header.Names[column]) != "") {
			score += weight
		}
	}
	return score
}
