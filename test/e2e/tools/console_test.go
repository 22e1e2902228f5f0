//go:build tools

package tools

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const markup = `<img src=x onerror=alert(1)>`

func TestPages_MainFlowsWorkInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{
			Admin: systemtest.FormatUsers(), Vendor: systemtest.Unlimited + `, checks: {id_name: {price: "0.20"}}`,
		}, 1, 1)
		b.signIn(s.APIs[0].AdminURL, "<i>loans</i>", "wrong")
		b.waitForText("#problem", "The name or the password is wrong.")
		b.checkPage("signin")
		b.signIn(s.APIs[0].AdminURL, "<i>loans</i>", systemtest.UserPassword)
		checkIdentities(t, s, b)
		verifyFile(t, s, b)

		b.open("/find")
		b.fill("subject", systemtest.NewRequest(4).IDNumber)
		b.click("#submit")
		b.waitForText("#found", "200/mismatch")
		require.Empty(t, systemtest.FindPersonalData(b.evaluate("location.href + document.body.dataset.refresh")))
		b.click("#signout")

		b.signIn(b.base, "books", systemtest.UserPassword)
		checkMoneyPage(t, s, b)
		b.click("#signout")

		b.signIn(b.base, "boss", systemtest.UserPassword)
		invalidateMismatches(b)
		b.open("/find")
		b.fill("subject", systemtest.NewRequest(4).Phone)
		b.click("#submit")
		b.waitForText("#found", "Invalidated")
		b.checkPage("find")
		b.click("#erase")
		b.waitForText("#notice", "Verifications erased: %d. Today's guesses are reset. The ledger and the totals stay; they name no person.", 2)

		b.switchLanguage()
		b.open("/")
		b.waitForText("nav", "Overview")
	})
}

func invalidateMismatches(b *browser) {
	b.open("/invalidate")
	b.fill("vendor", "main", "verdict", "mismatch")
	b.click("#submit")
	b.waitForText("#report", "Results to invalidate: %s", "8")
	b.waitForText("#cost", "2.40")
	b.checkPage("invalidate")
	b.click("#confirm")
	b.waitForText("#report", "Results invalidated: %s", "8")
	require.Equal(b.t, 9, strings.Count(b.download("#download"), "\n"))
}

func checkIdentities(t *testing.T, s *systemtest.System, b *browser) {
	subject := systemtest.NewRequest(4)
	b.fill("phone", "138", "id_number", subject.IDNumber, "name", `">`+markup)
	b.click("#submit")
	b.waitForText("[data-field=phone] small", "must have 11 digits")
	require.Equal(t, `">`+markup, b.evaluate(`document.querySelector("[name=name]").value`))
	b.checkPage("person-errors")

	importer, err := s.Service().Store.NewImporter(t.Context(), dedupe.ImportOptions{ID: "import"})
	require.NoError(t, err)
	err = importer.Import(t.Context(),
		[]dedupe.PastResult{{Identity: simulator.NewIdentity(4), Verdict: "mismatch", VerifiedAt: time.Now().Add(-3 * time.Hour)}})
	require.NoError(t, err)
	b.fill("phone", subject.Phone, "name", subject.Name)
	b.click("#submit")
	b.waitForText("#result", "%d hours", 3)
	b.waitForText("#again", "Check again for %s", "0.30")
	require.Empty(t, s.Vendor.Calls())
	b.checkPage("person")

	release := s.Vendor.BlockResponses()
	b.click("#again")
	b.waitForText("#result", b.lang.Code("running"))
	release()
	b.waitForText("#result", b.lang.Detail("name"))

	b.fill("check", "id_name", "id_number", systemtest.NewRequest(0).IDNumber)
	require.Equal(t, "true", b.evaluate(`document.querySelector("[data-field=phone]").hidden`))
	b.click("#submit")
	b.waitForText("#result", "These details belong together. You can go on.")
	require.Len(t, s.Vendor.BilledCalls(), 2)
}

func verifyFile(t *testing.T, s *systemtest.System, b *browser) {
	path := filepath.Join(t.TempDir(), "in.csv")
	systemtest.WriteCustomers(t, path, 60, 40)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	content, err = simplifiedchinese.GB18030.NewEncoder().Bytes([]byte(strings.Replace(string(content), "姓名", markup, 1)))
	require.NoError(t, err)

	b.upload("客户"+markup+".csv", content)
	b.checkPage("file-encoding")
	b.click("#gbk")
	b.waitForText("#cause", "has no %s column: give one the header %s, or choose it with %s and its letter", i18n.Text("name"), "", "")
	b.fill("name", "B")
	b.click("#reread")
	b.waitForText("#cost", "11.70")
	b.waitForText("#options", markup)
	b.waitForText("#file-name", markup)
	require.Empty(t, systemtest.FindPersonalData(b.text("body")))
	b.checkPage("file")

	release := s.Vendor.BlockResponses()
	b.click("#start")
	b.waitForText("#progress", "%s of %s people are done.", "1", "40")
	b.checkPage("file-running")
	release()
	b.waitForText("#progress", "%s of %s people are done.", "40", "40")
	b.waitForText("#download", "Download the results")
	b.checkPage("file-done")
	results := b.download("#download")
	require.Contains(t, results, b.lang.T("verdict"))
	require.Equal(t, 60, strings.Count(results, ","+b.lang.Cell("completed")+","))
	require.Len(t, s.Vendor.BilledCalls(), 41)

	b.open("/files")
	b.checkPage("files")
	b.click("#jobs a")
	b.click("#erase")
	b.waitForText("#jobs", "Nothing yet")
}

func checkMoneyPage(t *testing.T, s *systemtest.System, b *browser) {
	b.waitForText("#by-client", "<b>lending</b>")
	b.waitForText("#by-month", "12.20")
	b.checkPage("money")
	usage := b.download("#usage")
	require.Contains(t, usage, b.lang.Code("id_name"))
	calls := b.download("#submit")
	require.Equal(t, 42, strings.Count(calls, "\n"))

	today := s.Service().Config().Calendar.Today()
	b.fill("from", "")
	require.Equal(t, "false", b.evaluate(`document.querySelector("#ledger form").checkValidity()`))
	for _, test := range []struct {
		from, to calendar.Day
		problem  error
	}{
		{today.Add(-2), today.Add(-1), i18n.Errorf("no call was made in that period")},
		{today, today.Add(-1), i18n.Errorf("the first day, %s, is after the last, %s", today, today.Add(-1))},
		{today.Add(-400), today, i18n.Errorf("single calls are kept only from %s on, and the tables have the totals of earlier days",
			today.Add(-129))},
	} {
		b.fill("from", string(test.from), "to", string(test.to))
		b.click("#submit")
		b.waitForText("#ledger-problem", "Nothing was downloaded: %s.", test.problem)
	}

	b.open("/money")
	// As if it had been opened yesterday.
	b.evaluate(fmt.Sprintf(`document.querySelector("[name=to]").setAttribute("value", %q)`, today.Add(-1)))
	redistest.WaitUntil(t, "the form has today", func() bool {
		return b.evaluate(`document.querySelector("[name=to]").value`) == string(today)
	})
}

func TestOverview_FollowsTheSystemStateInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		receiver := httptest.NewServer(http.NotFoundHandler())
		defer receiver.Close()
		vendor := systemtest.StartVendor(t)
		s := systemtest.Start(t, systemtest.Setup{
			Admin: systemtest.FormatUsers(), Vendors: []string{vendor.FormatEntry(markup, systemtest.Unlimited+`, budget: {daily: "240.00"}`)},
			Orders: fmt.Sprintf(`webhook: {url: %q, secret: "whsec_%s"}`, receiver.URL, systemtest.Secret),
		}, 1, 1)
		api := s.APIs[0]
		b.signIn(api.AdminURL, "admin", systemtest.AdminPassword)
		b.waitForText("#vendors", "no recent call")

		notified := systemtest.NewRequest(0)
		notified.Notify = true
		api.VerifyAll(notified, systemtest.NewRequest(0))
		for range 8 {
			api.Call("POST", "/v1/verifications", "{}")
		}
		_, err := api.Verify(t.Context(), apitypes.ToAPIRequest(simulator.NewIdentityWith(simulator.Disconnect, 0)))
		require.ErrorContains(t, err, "in_doubt")
		b.waitForText("#duplicates", "%s of %s valid requests", "1", "3")
		b.waitForText("#failures", b.lang.Code("in_doubt"))
		b.waitForText("#webhooks", "1")
		require.Regexp(t, `\d UTC\+08:00`, b.text("#doubtful"))

		vendor.Stop()
		waiting := api.SubmitAll(systemtest.NewRequests(1, 2))
		b.waitForText("#banners", b.lang.Code("unavailable"))
		b.waitForText("#vendors", "last call failed")
		b.checkPage("overview-down")
		b.open("/find?id=" + waiting[0].ID)
		b.waitForText(".verdict", "…")
		vendor.Start()
		b.waitForText(".verdict", b.lang.Code("match"))

		b.open("/")
		const position = `[getSelection().toString(), document.activeElement.tagName, document.querySelector("#doubtful .scroll").scrollLeft]`
		b.evaluate(`(document.querySelector("#doubtful .scroll").scrollLeft = 50,
			document.querySelector("#doubtful a").focus({preventScroll: true}),
			getSelection().selectAllChildren(document.querySelector("h3 span")))`)
		before := b.evaluate(position)
		expectedPosition := `>,A,`
		if b.width < 400 { // Only a narrow table scrolls.
			expectedPosition = `>,A,50$`
		}
		require.Regexp(t, expectedPosition, before)
		s.Redis.Do("del", s.Redis.FindKeys("vo:*:failures:*")[0]) // This removes a section above the selection, as happens at midnight.
		_, err = api.AsLending().SubmitBatch(t.Context(), systemtest.NewRequests(100, 800))
		require.NoError(t, err)
		b.waitForText("#banners", "The budget of %s is spent, so it is not being called.", markup)
		b.waitForText("#vendors", "%s billed, and %s in doubt or in flight", "239.40", "0.60")
		b.waitForText("#doubtful", "no answer: connection failed")
		require.Equal(t, before, b.evaluate(position))
		require.Equal(t, "true", b.evaluate(`document.querySelector("#banners").getBoundingClientRect().bottom + scrollY < 400`))

		require.NoError(t, s.Service().Queues.Inspector().PauseQueue(systemtest.InteractiveQueue))
		b.waitForText("#banners", systemtest.InteractiveQueue)
		b.checkPage("overview")

		api.Signal(syscall.SIGSTOP)
		redistest.WaitUntil(t, "the page warns", func() bool { return b.evaluate(`document.querySelector("#stale").hidden`) == "false" })
		require.Regexp(t, `\d\d:\d\d UTC`, b.text("#stale"))
		b.saveScreenshot("stale")
		api.Signal(syscall.SIGCONT)
		redistest.WaitUntil(t, "the warning is gone", func() bool { return b.evaluate(`document.querySelector("#stale").hidden`) == "true" })

		s.Redis.Kill()
		b.waitForText("#banners", "Redis cannot be reached, so nothing can be verified.")
		s.Redis.Start()
		b.waitForText("#spent", "239.40")
	})
}

func TestBasicAuth_KeepsAPageCurrentInChromium(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	b := startBrowser(t, viewports[0])
	b.base = strings.Replace(s.APIs[0].AdminURL, "//", "//admin:"+systemtest.AdminPassword+"@", 1)
	b.open("/")
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	b.waitForText("#spent", "0.30")

	defer s.Vendor.BlockResponses()()
	running := s.APIs[0].SubmitAll(systemtest.NewRequests(1, 1))
	b.base = s.APIs[0].AdminURL
	b.open("/asynqmon/queues/" + systemtest.InteractiveQueue + "?status=active")
	b.waitForText("body", running[0].ID)
}

func TestOverview_ShowsCallsThatTimeOutInChromium(t *testing.T) {
	runInEachViewport(t, func(t *testing.T, b *browser) {
		s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Vendor: systemtest.Unlimited + ", timeout: 1s"}, 1, 1)
		b.signIn(s.APIs[0].AdminURL, "admin", systemtest.AdminPassword)
		b.waitForText("#vendors", "no recent call")
		s.Vendor.Set(simulator.Settings{Fault: simulator.NoResponse})
		s.APIs[0].SubmitAll(systemtest.NewRequests(0, 3))
		b.waitForText("#vendors", "last call failed")
	})
}

func TestDemo_OpensEveryPageInChromium(t *testing.T) { runInEachViewport(t, openDemoPages) }

func openDemoPages(t *testing.T, b *browser) {
	t.Helper()
	address := redistest.FindFreeAddress()
	demo := redistest.StartProcess(t, "Serving until", systemtest.Binary(t, "verifyonce"), "demo", "--listen", redistest.FindFreeAddress(),
		"--admin-listen", address)
	require.Contains(t, demo.Log(), "Synthetic requests continue")
	b.signIn("http://"+address, "admin", regexp.MustCompile(`with password (\w+)`).FindStringSubmatch(demo.Log())[1])
	b.waitForText("#banners", "This is a demo. The vendor and the people are made up, and so is any traffic that goes on by itself.")

	subject := systemtest.NewRequest(9000)
	b.upload("in.csv", []byte("name,phone,id_number\n"+strings.Join([]string{subject.Name, subject.Phone, subject.IDNumber}, ",")))
	b.click("#start")
	b.waitForText("#tally", b.lang.Code("match"))
	b.open("/find")
	b.fill("subject", subject.Phone)
	b.click("#submit")
	b.waitForText("#found", b.lang.Code("match"))
	for _, path := range []string{"person", "money", ""} {
		b.open("/" + path)
		require.Empty(t, b.text("#problem"))
		b.checkPage("demo-" + path)
	}

	b.open("/queues")
	b.waitForText("#queues", "verifyonce-interactive-orders")
	b.checkPage("demo-queues")
	if b.width < 760 {
		return // Phones have no asynqmon.
	}
	b.click("#asynqmon")
	b.waitForText("body", "verifyonce-interactive-orders")
	b.saveScreenshot("asynqmon-queues")
	b.open("/asynqmon/redis")
	b.waitForText("body", "embedded")
	require.NotRegexp(t, "NaN|undefined", b.text("body"))
	require.Empty(t, b.takeErrors())
	b.saveScreenshot("asynqmon")
	b.click("#back")
	b.waitForText("nav", "Overview")
}
