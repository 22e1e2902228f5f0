package ledger_test

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func yieldSampleCalls(yield func(ledger.Call, error) bool) {
	startedAt := time.Date(2027, time.January, 9, 16, 0, 0, 0, time.UTC)
	call := ledger.Call{
		Entry: "e", Verification: "a1", Client: "=orders", Vendor: "main", Price: 285_500, Day: "2027-01-10", StartedAt: startedAt,
		FinishedAt: startedAt, Billing: outcome.Billed, Kind: outcome.Kind(outcome.Match), Code: "01", RequestID: "202701101200001234567",
		Carrier: "china_mobile", OtherVerifications: []string{"a2", "a3"},
	}
	if yield(call, nil) {
		call.Billing, call.OtherVerifications = outcome.InDoubt, nil
		yield(call, nil)
	}
}

func TestWriteCalls_ProtectsCellsWhileJSONLinesAreExact(t *testing.T) {
	t.Parallel()
	var table, lines strings.Builder
	require.NoError(t, ledger.WriteCalls(&table, yieldSampleCalls, calendar.Default(), i18n.English))
	require.NoError(t, ledger.WriteCallsAsJSONLines(&lines, yieldSampleCalls, calendar.Default()))

	rows, err := csv.NewReader(strings.NewReader(table.String())).ReadAll()
	require.NoError(t, err)
	require.Equal(t, []string{
		"2027-01-10", "2027-01-10T00:00:00.000+08:00", "2027-01-10T00:00:00.000+08:00", "a1", "'=orders", "main", "202701101200001234567\t",
		"match", "01\t", "billed", "0.2855", "0.2855", "false", "a-e", "phone_id_name", "", "", "false", "china_mobile", "a2 a3",
	}, rows[1])

	billed, inDoubt, _ := strings.Cut(lines.String(), "\n")
	require.Contains(t, billed, `"client":"=orders","vendor":"main","vendor_request_id":"202701101200001234567"`)
	require.Contains(t, billed, `"vendor_code":"01","billing":"billed","price":"0.2855","charged":"0.2855","was_in_doubt":false`)
	var object map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(inDoubt), &object))
	require.ElementsMatch(t, rows[0], slices.Collect(maps.Keys(object)))
	require.Equal(t, []string{`"0.00"`, `[]`}, []string{string(object["charged"]), string(object["other_verification_ids"])})
}

func TestWriteCalls_ReturnsAReadError(t *testing.T) {
	t.Parallel()
	calls := func(yield func(ledger.Call, error) bool) { yield(ledger.Call{}, io.ErrUnexpectedEOF) }
	require.ErrorIs(t, ledger.WriteCalls(io.Discard, calls, calendar.Default(), i18n.English), io.ErrUnexpectedEOF)
	require.ErrorIs(t, ledger.WriteCallsAsJSONLines(io.Discard, calls, calendar.Default()), io.ErrUnexpectedEOF)
}

func TestUsageRows_AddColumnsOnlyWhereTheyApply(t *testing.T) {
	t.Parallel()
	usage := ledger.Usage{
		{Day: "2027-01-10", Client: "orders", Vendor: "main", Check: "id_name"}: {New: 2, Stored: 1, Billed: 2, Spent: 600_000, Saved: 300_000},
		{Day: "2027-01-11", Client: "orders", Vendor: "main", Check: "id_name"}: {InDoubt: 1, HasSimulated: true},
	}
	require.Equal(t, [][]string{
		{"month", "client", "vendor", "requests", "joined", "stored", "invalid", "billed", "in_doubt", "spent", "saved"},
		{"2027-01", "", "", "3", "0", "1", "0", "2", "1", "0.60", "0.30"},
		{"total", "", "", "3", "0", "1", "0", "2", "1", "0.60", "0.30"},
	}, usage.ByNames("month").Rows(true, i18n.English))

	var lastColumns []string
	for _, row := range usage.CSVRows(i18n.English) {
		lastColumns = append(lastColumns, strings.Join(row[len(row)-2:], ","))
	}
	require.Equal(t, []string{"check,simulated", "id_name,false", "id_name,true"}, lastColumns)
}

func TestPeriodResolve_DefaultsToTheMonthOfTheLastDay(t *testing.T) {
	t.Parallel()
	period, err := ledger.Period{To: "2027-01-20"}.Resolve(calendar.Default())
	require.NoError(t, err)
	require.Equal(t, ledger.Period{From: "2027-01-01", To: "2027-01-20"}, period)
	_, err = ledger.Period{From: "2027-01-21", To: "2027-01-20"}.Resolve(calendar.Default())
	require.ErrorContains(t, err, "is after the last")
}
