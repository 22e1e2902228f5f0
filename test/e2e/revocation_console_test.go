package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

var previewedEndPattern = regexp.MustCompile(`type="hidden" name="to" value="([^"]+)"`)

func TestConsole_InvalidatesExactlyWhatItHasPreviewed(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	api := s.APIs[0]
	staff := api.SignIn("ops")
	admin := api.SignIn("boss")
	request := systemtest.NewRequest(0)
	draft := staff.Upload("customers.csv", []byte("phone,id_number,name\n"+request.Phone+","+request.IDNumber+","+request.Name+"\n"))
	staff.StartJob(draft)
	require.Contains(t, staff.AwaitResults(draft).Body, ",match,")
	wrong := api.VerifyAll(request)[0]

	require.Equal(t, http.StatusForbidden, staff.Post("/invalidate", "vendor", "main", "action", "invalidate").Status)
	require.Contains(t, admin.Post("/invalidate", "from", "<b>today").Body, "the start of the period must be a time")
	preview := admin.Post("/invalidate", "vendor", "main", "action", "preview").Body
	require.Contains(t, preview, "Results to invalidate: 1")
	end := previewedEndPattern.FindStringSubmatch(preview)[1]
	newer := api.VerifyAll(systemtest.NewRequest(1))[0]

	require.Contains(t, admin.Post("/invalidate", "vendor", "main", "to", end, "action", "invalidate").Body, "Results invalidated: 1")
	require.Contains(t, admin.Post("/invalidate", "vendor", "main", "to", end, "action", "download").Body, "\norders,"+wrong.ID)
	api.AwaitLog(`"action":"invalidate","who":"boss"`)
	require.Contains(t, staff.Get("/find?id="+wrong.ID).Body, "An operator has revoked this verdict")
	require.NotContains(t, staff.AwaitResults(draft).Body, ",match,")
	require.Equal(t, newer.ID, api.VerifyAll(systemtest.NewRequest(1))[0].ID)
	require.NotEqual(t, wrong.ID, api.VerifyAll(request)[0].ID)
}

func TestConsole_InvalidationPreviewFailsUntilTheDatabaseHasTheChange(t *testing.T) {
	t.Parallel()
	database := systemtest.StartDatabase(t)
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Database: database.URL}, 1, 1)
	admin := s.APIs[0].SignIn("boss")
	stored := s.APIs[0].VerifyAll(systemtest.NewRequest(0))[0]
	s.DrainHistory()
	postAction := func(action string) string { return admin.Post("/invalidate", "vendor", "main", "action", action).Body }
	const cause = "The history database cannot be used"

	endOutage := database.StartOutage()
	require.Contains(t, postAction("preview"), "Results to invalidate: 1")
	require.Contains(t, postAction("invalidate"), cause)
	require.Contains(t, postAction("preview"), cause, "nothing is left to change in Redis")
	require.Contains(t, postAction("download"), stored.ID)

	endOutage()
	require.Contains(t, postAction("preview"), "Invalidated before")
	require.Equal(t, 1, s.CountRows("SELECT COUNT(*) FROM verifications WHERE invalidated_at IS NOT NULL"))
}

// newGuess returns a request with the numbers of the first identity, and the name of another.
func newGuess(nameIndex int) client.Request {
	request := systemtest.NewRequest(0)
	request.Name += strings.Repeat("甲", nameIndex)
	return request
}

func TestConsole_EraseButtonDoesWhatForgetDoes(t *testing.T) {
	t.Parallel()
	setup := systemtest.Setup{Admin: systemtest.FormatUsers(), Vendor: bothChecks, ExtraConfig: "limits: {guesses: 2}"}
	s := systemtest.Start(t, setup, 1, 1)
	api := s.APIs[0]
	subject := systemtest.NewRequest(0)
	requests := []client.Request{
		subject,
		{Check: "id_name", IDNumber: subject.IDNumber, Name: subject.Name},
		{Check: "phone_name", Phone: subject.Phone, Name: subject.Name},
	}
	results := verifyBatch(t, api, requests)

	require.Contains(t, api.SignIn("boss").Post("/find/erase", "subject", results[0].ID).Body, "Verifications erased: 3.")
	for _, result := range results {
		require.Equal(t, http.StatusNotFound, api.Call(http.MethodGet, submitPath+"/"+result.ID, "").Status)
	}
	for _, result := range verifyBatch(t, api, []client.Request{newGuess(1), newGuess(2)}) {
		require.Equal(t, client.Completed, result.Status, "the guesses were reset")
	}
}

func TestUnblock_LiftsTheGuessLimitAndKeepsResults(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{
		Admin: systemtest.FormatUsers(), ExtraConfig: "limits: {guesses: 1}\nresults: {failed: 1h}",
	}, 1, 1)
	api := s.APIs[0]
	subject := newGuess(0)
	stored := api.VerifyAll(subject)[0]
	verifyGuess := func(nameIndex int) client.Verification {
		return verifyBatch(t, api, []client.Request{newGuess(nameIndex)})[0]
	}

	requireFailed(t, "too_many_attempts", verifyGuess(1))
	requireCLI(t, s, "unblock", "--phone", subject.Phone, "--id-number", subject.IDNumber)
	require.Equal(t, client.Completed, verifyGuess(1).Status)

	requireFailed(t, "too_many_attempts", verifyGuess(2))
	admin := api.SignIn("boss")
	for _, number := range []string{subject.Phone, subject.IDNumber} {
		require.Contains(t, admin.Post("/find/unblock", "subject", number).Body, "No result was erased")
	}
	require.Equal(t, client.Completed, verifyGuess(2).Status)
	require.Equal(t, stored.ID, api.VerifyAll(subject)[0].ID)
	require.Len(t, s.Vendor.BilledCalls(), 3)
}

func TestConsole_RejectsAMobileNumberAsTheReference(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Vendor: bothChecks}, 1, 1)
	staff := s.APIs[0].SignIn("ops")
	subject := systemtest.NewRequest(0)
	const cause = "must not be or contain anyone"

	page := staff.Post("/person", "check", "id_name", "id_number", subject.IDNumber, "name", subject.Name, "reference", subject.Phone)
	require.Contains(t, page.Body, cause)
	draft := staff.Upload("customers.csv", []byte("id_number,name\n"+subject.IDNumber+","+subject.Name+"\n"))
	require.Contains(t, staff.Post(draft.Path+"/read", "check", "id_name", "purpose", subject.Phone).Body, cause)
	require.Empty(t, s.Vendor.Calls())
}
