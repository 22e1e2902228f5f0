package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// BenchmarkWideReconcile applies an invoice in which one row in a thousand each is missing, extra, duplicated and mispriced.
func BenchmarkWideReconcile(b *testing.B) {
	const plantedOneIn = 1000
	runAtSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, callCount int) {
		s := systemtest.Prepare(b, systemtest.Setup{Database: systemtest.StartDatabase(b).URL})
		s.RecordCalls(callCount)
		var rows []string
		for index := range callCount {
			requestID := systemtest.RecordedRequestID(index)
			switch index % plantedOneIn {
			case 100:
			case 200:
				rows = append(rows, requestID+",0.30", systemtest.RecordedRequestID(callCount+index)+",0.30")
			case 300:
				rows = append(rows, requestID+",0.30", requestID+",0.30")
			case 400:
				rows = append(rows, requestID+",0.45")
			default:
				rows = append(rows, requestID+",0.30")
			}
		}

		plantedCount := callCount / plantedOneIn
		expected := fmt.Sprintf(`"matched":%d,"missing_from_invoice":%[2]d,"missing_from_ledger":%[2]d,"duplicated":%[2]d,`+
			`"price_differs":%[2]d,`, callCount-2*plantedCount, plantedCount)
		reportCommandCost(b, s, expected, "reconcile", s.WriteInvoice(rows), "--vendor", "main", "--json", "--apply", "--config", s.ConfigPath)

		today := s.Service().Config().Calendar.Today()
		usage, err := s.Service().Ledger.Usage(b.Context(), today.Add(-1), today)
		require.NoError(b, err)
		require.Equal(b, money.Amount(300_000*(callCount-2*plantedCount)+450_000*plantedCount), usage.Total().Spent)
	})
}
