//go:build tools

package tools

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const (
	matchAdvice  = "These details belong together. You can go on."
	budgetAdvice = "Try again after an admin has raised the budget, or after it renews: a daily one at midnight, a monthly one on the 1st."

	nothingFoundForClient = "Nothing was found among the current records of your client, %s. Only an admin can search those of other clients."
)

func (b *browser) fillIdentity(request client.Request) {
	b.t.Helper()
	b.fill("phone", request.Phone, "id_number", request.IDNumber, "name", request.Name)
}

func (b *browser) getValue(name string) string {
	return b.evaluate(fmt.Sprintf(`document.querySelector("main [name=%s]").value`, name))
}

// waitForRefresh returns once a refresh that started after the call has been applied.
func (b *browser) waitForRefresh() {
	b.t.Helper()
	for range 2 {
		before := b.text("#footer")
		redistest.WaitUntil(b.t, "the page has refreshed", func() bool { return b.text("#footer") != before })
	}
}

// navigateHistory runs a script such as history.back(), and waits for the page that it loads.
func (b *browser) navigateHistory(script string) {
	b.t.Helper()
	b.evaluate("(document.body.isOld = true, " + script + ")")
	redistest.WaitUntil(b.t, script+" loads a page", func() bool {
		return b.evaluate(`document.readyState === "complete" && !document.body.isOld`) == "true"
	})
}

func TestPerson_VerdictIsOnlyShownForItsOwnIdentityInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
		b.signIn(s.APIs[0].AdminURL, "ops", systemtest.UserPassword)
		b.fillIdentity(systemtest.NewRequest(1))
		b.click("#submit")
		b.waitForText("#result", matchAdvice)
		b.checkPage("person-match")
		maskedSubject := b.text("#subject")
		require.Empty(t, systemtest.FindPersonalData(b.evaluate("decodeURIComponent(location.href)")+b.text("#result")))

		b.do(chromedp.SendKeys(chromedp.CSS("[name=name]"), "x"))
		require.Empty(t, b.text("#result"), "one keystroke removes the verdict")
		require.Contains(t, maskedSubject, simulator.NewIdentity(1).Masked(identity.FieldPhone))

		// The next customer's details are typed while the request is in flight, and then while the page polls for its result.
		release := s.Vendor.BlockResponses()
		b.fillIdentity(systemtest.NewRequest(2))
		b.do(chromedp.Click(chromedp.CSS("#submit")))
		s.Vendor.Await(2)
		b.fillIdentity(systemtest.NewRequest(3))
		b.click("#submit")
		b.waitForText("#subject", simulator.NewIdentity(3).Masked(identity.FieldPhone))
		b.fillIdentity(systemtest.NewRequest(4))
		release()
		s.APIs[0].VerifyAll(systemtest.NewRequests(2, 2)...)
		b.waitForRefresh()
		require.Empty(t, b.text("#result"))
		require.Equal(t, systemtest.NewRequest(4).Phone, b.getValue("phone"))
		b.checkPage("person-cleared")
	})
}

func TestCheckAgain_BillsOnceAndFindMarksTheReplacedVerdictInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Orders: `budget: {daily: "0.30"}`}, 1, 1)
		importer, err := s.Service().Store.NewImporter(t.Context(), dedupe.ImportOptions{ID: "import"})
		require.NoError(t, err)
		past := dedupe.PastResult{Identity: simulator.NewIdentity(4), Verdict: "match", VerifiedAt: time.Now().Add(-time.Hour)}
		require.NoError(t, importer.Import(t.Context(), []dedupe.PastResult{past}))

		b.signIn(s.APIs[0].AdminURL, "ops", systemtest.UserPassword)
		b.fillIdentity(systemtest.NewRequest(4))
		b.click("#submit")
		b.waitForText("#result", matchAdvice)
		replacedID := b.text("#result code")
		b.click("#again")
		b.waitForText("#result", b.lang.Detail("name"))
		b.navigateHistory("location.reload()")
		b.waitForText("#result", b.lang.Detail("name"))
		b.navigateHistory("history.back()")
		b.waitForText("#result", "Replaced")
		b.waitForText("#subject", past.Identity.Masked(identity.FieldPhone))
		b.checkPage("person-replaced")
		storedCount := s.APIs[0].ReadMetric(`verifyonce_submissions_total{client="orders",source="stored"}`)
		require.EqualValues(t, 1, storedCount, "no POST was repeated")
		require.Len(t, s.Vendor.BilledCalls(), 1)

		b.fillIdentity(systemtest.NewRequest(5))
		b.click("#submit")
		b.waitForText("#result", budgetAdvice)
		b.checkPage("person-budget")

		b.open("/find?id=" + replacedID)
		b.waitForText(".verdict", "Replaced")
		require.NotContains(t, b.text("#found"), b.lang.T(matchAdvice))
		b.checkPage("find-replaced")
		b.click(".replacement")
		b.waitForText(".verdict", b.lang.Code("mismatch"))

		b.fill("subject", s.APIs[0].AsLending().VerifyAll(systemtest.NewRequest(6))[0].ID)
		require.Empty(t, b.text("#found"), "the last search's verdict goes when the form changes")
		b.click("#submit")
		b.waitForText("#found", nothingFoundForClient, "orders")
		b.switchLanguage()
		b.waitForText("#found", nothingFoundForClient, "orders")
		b.fill("subject", replacedID[1:])
		b.click("#submit")
		b.waitForText("#problem", "That is not a valid verification id. One has 36 characters: 0-9 and a-f, in five groups with hyphens.")
		b.checkPage("find-mistyped")
	})
}
