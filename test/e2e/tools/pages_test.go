//go:build tools

package tools

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/excelcsv"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const outageBanner = "Redis cannot be reached, so nothing can be verified."

var otherLanguage = map[i18n.Lang]i18n.Lang{i18n.English: i18n.Chinese, i18n.Chinese: i18n.English}

func (b *browser) switchLanguage() {
	b.t.Helper()
	b.click("#lang")
	b.lang = otherLanguage[b.lang]
}

func (b *browser) waitForValue(name, expected string) {
	b.t.Helper()
	redistest.WaitUntil(b.t, name+" has the value "+expected, func() bool { return b.getValue(name) == expected })
}

func endSessions(t *testing.T, s *systemtest.System) {
	t.Helper()
	require.NoError(t, s.Redis.Client.Del(t.Context(), s.Redis.FindKeys("vo:*:session:*")...).Err())
}

func TestForm_SurvivesALanguageSwitchAndASignInInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
		request := systemtest.NewRequest(1)
		b.signIn(s.APIs[0].AdminURL, "boss", systemtest.UserPassword)
		b.open("/person")
		b.fillIdentity(request)
		b.fill("client", "orders", "reference", "A-17")
		b.switchLanguage()
		b.waitForText("h2", "Check one person")
		require.Equal(t, request.Name, b.getValue("name"))
		b.click("#submit")
		b.waitForText("#result", matchAdvice)
		b.switchLanguage()
		b.waitForText("#result", matchAdvice)
		require.Equal(t, "orders", b.getValue("client"))

		signInAgain := func(name string) {
			endSessions(t, s)
			b.waitForText("h2", "Sign in")
			require.Equal(t, "1", b.evaluate("sessionStorage.length"))
			stored := b.evaluate("JSON.stringify([sessionStorage, localStorage, history.state, location.href])")
			require.Empty(t, systemtest.FindPersonalData(stored))
			b.fill("name", name, "password", systemtest.UserPassword)
			b.click("#submit")
		}
		signInAgain("boss")
		b.waitForValue("reference", "A-17")
		require.Equal(t, request.IDNumber, b.getValue("id_number"))
		b.waitForText("#result", matchAdvice)
		b.checkPage("person-restored")

		signInAgain("ops")
		b.waitForText("h2", "Check one person")
		b.waitForRefresh()
		require.Empty(t, b.getValue("id_number"), "another user does not get the draft")
		require.Equal(t, "0", b.evaluate("sessionStorage.length"))
		require.Empty(t, b.takeErrors())
	})
}

func TestPages_RecoverFromARedisOutageInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
		request := systemtest.NewRequest(1)
		b.signIn(s.APIs[0].AdminURL, "boss", systemtest.UserPassword)
		b.open("/person")
		b.fillIdentity(request)

		s.Redis.Kill()
		b.click("#submit")
		b.waitForText("#problem", "The request did not complete. What you entered is kept, so you can try again.")
		b.waitForText("#banners", outageBanner)
		b.checkPage("person-outage")
		b.evaluate(`document.querySelector("#lang").click()`)
		b.lang = otherLanguage[b.lang]
		b.waitForText("#banners", outageBanner)
		s.Redis.Start()
		b.waitForText("h2", "Check one person")
		redistest.WaitUntil(t, "the banner is gone", func() bool { return !strings.Contains(b.text("#banners"), "Redis") })
		require.Equal(t, request.Name, b.getValue("name"))
		b.click("#submit")
		b.waitForText("#result", matchAdvice)

		for path, heading := range map[string]string{"/find": "Find by verification id, phone number or ID number", "/money/usage": "By month"} {
			s.Redis.Kill()
			b.open(path)
			b.waitForText("#banners", outageBanner)
			for _, message := range b.takeErrors() {
				require.Contains(t, message, "status of 503", "only the document's own status is logged")
			}
			s.Redis.Start()
			b.waitForText("h2", heading)
			b.waitForText("nav", "Overview")
			require.Empty(t, b.takeErrors())
		}
	})
}

func TestForm_RejectsARemovedClientOrCheckInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		const secondCheck = `, checks: {id_name: {price: "0.20"}}`
		s := systemtest.Start(t, systemtest.Setup{
			Admin: systemtest.FormatUsers(), Vendor: systemtest.Unlimited + secondCheck, ExtraClients: 1,
		}, 1, 1)
		b.signIn(s.APIs[0].AdminURL, "boss", systemtest.UserPassword)
		b.open("/person")
		b.fillIdentity(systemtest.NewRequest(1))
		b.fill("check", "id_name", "client", "client-0")
		s.EditConfig(secondCheck, "")
		s.EditConfig("name: client-0", "name: renamed")
		s.Reload()

		b.switchLanguage()
		b.click("#submit")
		b.waitForText("#problem", "The chosen check is no longer available, so nothing was done. Choose another.")
		require.Empty(t, b.getValue("check")+b.getValue("client"))
		require.Empty(t, s.Vendor.Calls())
		b.checkPage("person-removed")

		b.fill("check", "phone_id_name", "client", "renamed")
		s.EditConfig("name: renamed", "name: client-0")
		s.Reload()
		b.click("#submit")
		b.waitForText("#problem", "The chosen client is no longer available, so nothing was done. Choose another.")
		require.Empty(t, s.Vendor.Calls())
		b.fill("client", "orders")
		b.click("#submit")
		b.waitForText("#result", matchAdvice)
	})
}

func TestMoney_MatchesItsFileAndKeepsTheSelectionInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
		s.APIs[0].VerifyAll(systemtest.NewRequests(0, 2)...)
		b.signIn(s.APIs[0].AdminURL, "books", systemtest.UserPassword)
		today := s.Service().Config().Calendar.Today()
		b.fill("from", string(today.Add(-2)), "to", string(today.Add(-1)))
		b.click("#submit")
		require.NotEmpty(t, b.text("#ledger-problem"))
		b.fill("to", string(today))
		require.Equal(t, 3, strings.Count(b.download("#submit"), "\n"))
		require.Empty(t, b.text("#ledger-problem"))

		b.evaluate(`getSelection().selectAllChildren(document.querySelector("#by-client td"))`)
		s.APIs[0].AsLending().VerifyAll(systemtest.NewRequest(0), systemtest.NewRequest(2))
		b.waitForText("#by-month", "0.90")
		b.waitForText("#by-client td", "<b>lending</b>")
		require.Equal(t, "orders", strings.TrimSpace(b.evaluate("getSelection()")))

		records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(b.download("#usage"), excelcsv.BOM))).ReadAll()
		require.NoError(t, err)
		var fileRows []string
		for _, record := range records[1:] {
			fileRows = append(fileRows, strings.Join(record[2:8], ","))
		}
		pageRows := b.evaluate(`[...document.querySelectorAll("table[id^=by-] tr:has(td)")]
			.map(row => [...row.cells].map(cell => cell.textContent.trim())).join("\n")`)
		require.Equal(t, pageRows, strings.Join(fileRows, "\n"))
		b.checkPage("money-totals")
	})
}

func TestMoney_ScorecardFitsADesktopWindowInChromium(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 2)...)
	b := startBrowser(t, viewport{i18n.English, 1200})
	b.signIn(s.APIs[0].AdminURL, "books", systemtest.UserPassword)
	for range i18n.Langs {
		b.waitForText("#scorecard", "95th percentile")
		b.checkPage("money-scorecard")
		overflowPixels := b.evaluate(`(e => e.scrollWidth - e.clientWidth)(document.querySelector("#scorecard .scroll"))`)
		require.Equal(t, "0", overflowPixels, b.lang)
		b.switchLanguage()
	}
}

func TestQueues_PauseAndResumeInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
		row := fmt.Sprintf("[data-key=%q]", systemtest.InteractiveQueue)
		b.signIn(s.APIs[0].AdminURL, "boss", systemtest.UserPassword)
		b.click("nav [href='/queues']")
		b.click(row + " button")
		b.waitForText(row, "paused")
		waiting := s.APIs[0].SubmitAll(systemtest.NewRequests(0, 3))
		b.waitForText(row+" .n", "3")
		require.Empty(t, s.Vendor.Calls())
		b.checkPage("queues")

		b.click(row + " button")
		b.waitForText(row, "Pause")
		s.APIs[0].AwaitAll(waiting)
		require.Len(t, s.Vendor.BilledCalls(), 3)
		require.Contains(t, s.APIs[0].Log(), `"action":"resume queue `+systemtest.InteractiveQueue)

		b.evaluate(`location.assign("/asynqmon/?phone")`)
		if b.width < 760 {
			redistest.WaitUntil(t, "a phone is sent back", func() bool { return b.evaluate("document.referrer") == b.base+"/asynqmon/?phone" })
			b.waitForText(row, "Pause")
			return
		}
		b.waitForText("#root", systemtest.InteractiveQueue)
		endSessions(t, s)
		b.waitForText("h2", "Sign in")
	})
}
