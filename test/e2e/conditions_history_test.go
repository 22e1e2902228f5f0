package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestConditions_ALaggingHistoryDatabaseIsReported(t *testing.T) {
	t.Parallel()
	database := systemtest.StartDatabase(t)
	s := startAlertingSystem(t, systemtest.Setup{Database: database.URL})
	const text = "events are waiting in Redis"
	s.DrainHistory()
	endOutage := database.StartOutage()
	s.api.VerifyAll(systemtest.NewRequests(0, 3)...)
	s.requireStarted("history_lagging", text)
	endOutage()
	s.requireEnded("history_lagging", text)
}

func TestConditions_AFullHistoryBacklogIsReported(t *testing.T) {
	t.Parallel()
	database := systemtest.StartDatabase(t)
	s := startAlertingSystem(t, systemtest.Setup{Database: database.URL})
	const text = "events are waiting for the history database"
	s.EditConfig("database: {", "database: {backlog: 100, ")
	s.Reload()
	endOutage := database.StartOutage()
	redistest.WaitUntil(t, "the API rejects requests", func() bool {
		return postRequest(s.api, systemtest.NewRequest(0)).Status == http.StatusServiceUnavailable
	})
	s.requireStarted("history_backlog_full", text)
	require.Contains(t, s.robot.FindParagraphs(text)[0], "ALERT")
	endOutage()
	s.requireEnded("history_backlog_full", text)
}
