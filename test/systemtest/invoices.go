package systemtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// InvoiceRows returns the vendor's own bill as CSV rows of a request id and an amount.
func (v *Vendor) InvoiceRows(amount string) (rows []string) {
	for _, call := range v.BilledCalls() {
		rows = append(rows, call.RequestID+","+amount)
	}
	return rows
}

// WriteInvoice returns the path of a new CSV file with the columns request_id and amount.
func (s *System) WriteInvoice(rows []string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "invoice.csv")
	require.NoError(s.t, os.WriteFile(path, []byte("request_id,amount\n"+strings.Join(rows, "\n")+"\n"), 0o600))
	return path
}

// RecordedRequestID returns the request id of a call that RecordCalls has added.
func RecordedRequestID(index int) string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012d", uint32(index)*2654435761, index)
}

// RecordCalls adds calls that "orders" has paid "main" 0.30 for, just before now, to the ledger and the history database.
// It is much faster than making them, but no vendor bills them and they reserve no budget.
func (s *System) RecordCalls(count int) {
	s.t.Helper()
	const callsPerCommit, commitsPerDrain = 100, 500
	service := s.Service()
	s.DrainHistory()
	now := service.Conn.Now()
	for batch := 0; batch*callsPerCommit < count; batch++ {
		shardID := shard.Shard(batch % shard.Count)
		transaction := redisdb.NewTransaction()
		for index := batch * callsPerCommit; index < min(count, (batch+1)*callsPerCommit); index++ {
			startedAt := now.Add(time.Duration(index-count) * time.Millisecond)
			call := ledger.Call{
				Entry: string(redisdb.NewVersion()), Verification: string(state.NewID(shardID)), Client: "orders", Vendor: "main", Price: 300_000,
				Day: service.Config().Calendar.DayOf(now), StartedAt: startedAt, FinishedAt: startedAt,
				Billing: outcome.Billed, Kind: outcome.Kind(outcome.Match), Code: "200/match", RequestID: RecordedRequestID(index),
			}
			ledger.AddCall(transaction, shardID, call)
			event.Add(transaction, shardID, event.Event{At: now.UnixMilli(), Call: &call})
		}
		_, err := service.Conn.Keyspace(shardID.Prefix()).Commit(s.t.Context(), transaction, redisdb.Volatile)
		require.NoError(s.t, err)
		if batch%commitsPerDrain == 0 {
			s.DrainHistory()
		}
	}
	s.DrainHistory()
}
