//go:build tools

package tools

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestReconcile_OnTheMoneyPageInChromium(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers(), Database: systemtest.SQLite}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 10)...)
	require.Equal(t, http.StatusForbidden, s.APIs[0].SignIn("ops").Post("/money/reconcile").Status)
	rows := append(s.Vendor.InvoiceRows("0.25"), markup+",0.25")
	path := writeFile(t, filepath.Join(t.TempDir(), "账单.csv"), "流水号,"+markup+"\n"+strings.Join(rows, "\n"))

	b := startBrowser(t, viewport{i18n.Chinese, 375})
	press := func(selector string) { b.do(chromedp.Click(chromedp.CSS(selector))) }
	b.signIn(s.APIs[0].AdminURL, "books", systemtest.UserPassword)
	b.do(chromedp.SetUploadFiles(chromedp.CSS("#invoice input[type=file]"), []string{path}))
	press("#compare")
	b.waitForText("#invoice-problem", "has no column for the amount: choose one")
	b.fill("amount_column", "B")

	// A choice changes while the comparison is in flight.
	b.evaluate(`(document.querySelector("#compare").click(),
		document.querySelector("#invoice [name=to]").dispatchEvent(new Event("change", {bubbles: true})))`)
	redistest.WaitUntil(t, "the comparison has ended", func() bool { return b.evaluate(`!document.querySelector("[aria-busy]")`) == "true" })
	require.Empty(t, b.text("#invoice-problem"))
	require.Empty(t, b.text("#invoice-report"))

	press("#compare")
	b.waitForText("#corrected-total", "2.50")
	b.checkPage("reconcile")
	require.Equal(t, 10, strings.Count(b.download("#differences"), "金额不符"))

	// The corrections change after the user has seen them.
	rows[0] = strings.Replace(rows[0], ",0.25", ",0.40", 1)
	_, stderr, exitCode := s.RunCLI("", "reconcile", s.WriteInvoice(rows[:1]), "--vendor", "main", "--apply")
	require.Zero(t, exitCode, stderr)
	_, stderr, exitCode = s.RunCLI("", "reconcile", s.WriteInvoice(rows[1:2]), "--vendor", "main", "--apply")
	require.Zero(t, exitCode, stderr)
	press("#apply")
	b.waitForText("#invoice-problem", "Nothing was applied, because the corrections have changed since you saw them. Review them again.")

	press("#apply")
	b.waitForText("#applied", "Corrections applied: %s. The totals and budgets include them.", "9")
	b.waitForText("#by-vendor", "2.50")
	b.checkPage("reconciled")
	require.Contains(t, s.APIs[0].Log(), `"action":"reconcile","who":"books"`)
}
