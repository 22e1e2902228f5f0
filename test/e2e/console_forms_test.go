package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestConsole_ReplacedResultIsNeitherCurrentNorCheckedAgain(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	api := s.APIs[0]
	request := systemtest.NewRequest(0)
	importResult := func(verdict outcome.Verdict, age time.Duration) {
		importer, err := s.Service().Store.NewImporter(t.Context(), dedupe.ImportOptions{ID: string(verdict)})
		require.NoError(t, err)
		past := dedupe.PastResult{Identity: simulator.NewIdentity(0), Verdict: verdict, VerifiedAt: time.Now().Add(-age)}
		require.NoError(t, importer.Import(t.Context(), []dedupe.PastResult{past}))
	}
	importResult(outcome.Match, time.Hour)
	replaced, err := api.Verify(t.Context(), request)
	require.NoError(t, err)
	importResult(outcome.Mismatch, 10*time.Minute)
	current, err := api.AsLending().Verify(t.Context(), request)
	require.NoError(t, err)

	staff := api.SignIn("ops")
	page := staff.Get("/find?id=" + replaced.ID).Body
	require.Contains(t, page, "There is a newer result.")
	require.NotContains(t, page, "You can go on")
	require.NotContains(t, page, current.ID, "only another client has requested it")
	require.Contains(t, api.SignIn("boss").Get("/find?id="+replaced.ID).Body, current.ID)

	require.Contains(t, staff.Post("/person", newIdentityForm(request, "again", replaced.ID)...).Body, current.ID)
	require.Empty(t, s.Vendor.Calls(), "a repeated Check again costs nothing")
	require.Equal(t, "/find", staff.Get("/person?id="+current.ID).Path, "One person shows no verdict without its masked identity")
	staff.Post("/person", newIdentityForm(request, "again", current.ID)...)
	s.Vendor.Await(1)
}

func TestConsole_RejectsUnknownChoicesAndQueues(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	admin := s.APIs[0].SignIn("boss")
	request := systemtest.NewRequest(0)
	for _, choice := range [][]string{{"client", "removed"}, {"check", "id_name"}, {"check", "unknown"}} {
		require.Contains(t, admin.Post("/person", newIdentityForm(request, choice...)...).Body, "no longer available", choice)
	}
	require.Empty(t, s.Vendor.Calls())

	require.Equal(t, http.StatusNotFound, admin.Post("/queues/pause", "queue", "default").Status)
	require.Equal(t, http.StatusForbidden, s.APIs[0].SignIn("ops").Post("/queues/pause", "queue", systemtest.InteractiveQueue).Status)
	require.Empty(t, s.Redis.FindKeys("asynq:*:paused"))
	for range 2 {
		require.Contains(t, admin.Post("/queues/pause", "queue", systemtest.InteractiveQueue).Body, "/queues/resume")
	}
}

func TestConsole_ResultLimitedToSomeVendorsIsCurrent(t *testing.T) {
	t.Parallel()
	first := systemtest.StartVendor(t)
	second := systemtest.StartVendor(t)
	s := systemtest.Start(t, systemtest.Setup{
		Vendors: []string{first.FormatEntry("first", systemtest.Unlimited), second.FormatEntry("second", systemtest.Unlimited)},
		Orders:  "vendors: [first]",
	}, 1, 1)
	result, err := s.APIs[0].Verify(t.Context(), apitypes.ToAPIRequest(simulator.NewIdentityWith(simulator.NoRecord, 0)))
	require.NoError(t, err)
	history, err := s.Service().Store.Inspect(t.Context(), state.ID(result.ID))
	require.NoError(t, err)
	require.NotEmpty(t, history.LimitedTo)

	reuse, err := s.Service().Store.InspectReuse(t.Context(), history.ID)
	require.NoError(t, err)
	require.Zero(t, reuse)
}
