package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestImport_WaitsForALockedDatabaseInsteadOfFillingTheBacklog(t *testing.T) {
	t.Parallel()
	const rowCount, maxBacklog = 7500, 7000
	database := systemtest.StartDatabase(t)
	s := systemtest.Prepare(t, systemtest.Setup{Database: database.URL})
	s.EditConfig("database: {", "database: {backlog: 7000, ")
	var rows strings.Builder
	for _, request := range systemtest.NewRequests(0, rowCount) {
		rows.WriteString(formatCallLogRow(request, "match", time.Hour))
	}
	path := writeCallLog(t, rows.String())
	countWaitingEvents := func() int64 {
		readBacklog := func() (archive.Backlog, error) { return archive.ReadBacklog(t.Context(), s.Service().Conn) }
		return redistest.RetryOnTimeout(t, readBacklog).EventCount
	}
	s.DrainHistory()

	endOutage := database.StartOutage()
	output := make(chan string, 1)
	go func() {
		stdout, stderr, _ := s.RunCLI("", "import", path, "--yes")
		output <- stdout + stderr
	}()
	redistest.WaitUntil(t, "the import has reached its limit", func() bool { return countWaitingEvents() >= maxBacklog/2 })
	<-time.After(15 * time.Second) // The outage is longer than other commands wait.
	require.Less(t, countWaitingEvents(), int64(maxBacklog))
	endOutage()

	require.Contains(t, <-output, "Stored 7500 results")
	require.Less(t, countWaitingEvents(), int64(maxBacklog))
	s.DrainHistory()
	require.Equal(t, rowCount, s.CountRows("SELECT COUNT(*) FROM verifications"))
}
