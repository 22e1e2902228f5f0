package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// readDropinHeader calls the drop-in endpoint with an official SDK, and returns a header of the response.
func readDropinHeader(t *testing.T, api *systemtest.API, request client.Request, name string) string {
	t.Helper()
	target, err := url.Parse(api.URL)
	require.NoError(t, err)
	values := make(chan string, 1)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		values <- response.Header.Get(name)
		return nil
	}
	server := httptest.NewServer(proxy)
	defer server.Close()
	sdk := api.SDK()
	sdk.URL = server.URL
	require.Regexp(t, "^0", sdk.CallTencent("PhoneVerification", systemtest.NewTencentFields(request)))
	return <-values
}

func TestSimulated_EveryOutputMarksOnlySimulatedVerdicts(t *testing.T) {
	t.Parallel()
	for simulated, startVendor := range map[bool]func(testing.TB) *systemtest.Vendor{
		true: systemtest.StartVendor, false: systemtest.StartRealVendor,
	} {
		t.Run(fmt.Sprint(simulated), func(t *testing.T) {
			t.Parallel()
			receiver, nextEvent := startReceiver(t, acceptWebhook)
			vendors := []string{startVendor(t).FormatEntry("main", systemtest.Unlimited)}
			s := systemtest.Start(t, systemtest.Setup{Vendors: vendors, Orders: receiver, Admin: systemtest.FormatUsers()}, 1, 1)
			api := s.APIs[0]
			request := systemtest.NewRequest(0)
			session := s.APIs[0].SignIn("boss")
			requireMark := func(text, mark string) {
				t.Helper()
				require.Equal(t, simulated, strings.Contains(text, mark), text)
			}

			result := api.VerifyAll(withNotify([]client.Request{request})...)[0]
			require.Equal(t, simulated, result.Simulated)
			require.Equal(t, simulated, nextEvent().Data.Simulated)
			requireMark(postRequest(api, request).Body, `"simulated":true`)
			requireMark(readDropinHeader(t, api, request, "X-Verifyonce-Simulated"), "true")
			_, stderr, _ := s.RunCLI(toJSON(request), "check")
			requireMark(stderr, "is simulated")

			input := filepath.Join(t.TempDir(), "in.csv")
			output := filepath.Join(t.TempDir(), "out.csv")
			table := fmt.Appendf(nil, "name,phone,id_number,simulated\n%s,%s,%s,own\nA,1,1,own\n", request.Name, request.Phone, request.IDNumber)
			require.NoError(t, os.WriteFile(input, table, 0o600))
			_, stderr, exitCode := s.RunCLI("", "file", input, "--out", output, "--yes")
			require.Zero(t, exitCode, stderr)
			written, err := os.ReadFile(output)
			require.NoError(t, err)
			draft := session.Upload("in.csv", table)
			session.StartJob(draft)
			for _, text := range []string{string(written), session.AwaitResults(draft).Body} {
				rows := systemtest.ParseCSV(t, text)
				requireMark(text, "simulated_2")
				requireMark(rows[0]["simulated_2"], "true")
				require.Empty(t, rows[1]["simulated_2"])
				require.Equal(t, "own", rows[0]["simulated"])
			}

			requireMark(session.Get(draft.Path).Body, `id="simulated"`)

			calls, _, _ := s.RunCLI("", "ledger")
			require.Equal(t, fmt.Sprint(simulated), systemtest.ParseCSV(t, calls)[0]["simulated"])
			totals, _, _ := s.RunCLI("", "usage", "--csv", "--by", "client")
			requireMark(systemtest.ParseCSV(t, totals)[0]["simulated"], "true")
			_, stderr, _ = s.RunCLI("", "usage")
			requireMark(stderr, "simulated calls (0.30)")
			requireMark(session.Get("/").Body, `id="simulated"`)
			requireMark(session.Get("/money").Body, `id="simulated"`)
			requireMark(session.Get("/find?id="+result.ID).Body, "This verdict is simulated.")
		})
	}
}

func TestSimulated_BillsCountOnlyUntilARealVendorIsConfigured(t *testing.T) {
	t.Parallel()
	const twoCalls = `budget: {daily: "0.60"}`
	for owner, setup := range map[string]systemtest.Setup{
		"client": {Orders: twoCalls}, "vendor": {Vendor: systemtest.Unlimited + ", " + twoCalls},
	} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, setup, 1, 1)
			realVendor := systemtest.StartRealVendor(t)
			requireBudgetSpent := func(index int) {
				requireFailed(t, "budget_exhausted", verifyConcurrently(t, s, systemtest.NewRequest(index), 1)...)
			}
			readTotals := func() string {
				totals, _, _ := s.RunCLI("", "usage", "--csv", "--by", "client")
				row := systemtest.ParseCSV(t, totals)[0]
				return fmt.Sprintf("billed %s, spent %s, saved %s, simulated %s", row["billed"], row["spent"], row["saved"], row["simulated"])
			}

			for _, index := range []int{0, 1, 1} { // Only the first response shows that the vendor is the simulator.
				s.APIs[0].VerifyAll(systemtest.NewRequest(index))
			}
			s.Restart()
			requireBudgetSpent(2)
			require.Len(t, s.Vendor.BilledCalls(), 2)
			require.Equal(t, "billed 2, spent 0.60, saved 0.30, simulated true", readTotals())

			s.EditConfig(s.Vendor.URL, realVendor.URL)
			s.Restart()
			require.Equal(t, "billed 0, spent 0.00, saved 0.00, simulated ", readTotals())
			s.APIs[0].VerifyAll(systemtest.NewRequests(0, 2)...)
			requireBudgetSpent(3)
			require.Len(t, realVendor.BilledCalls(), 2)
			require.Equal(t, "billed 2, spent 0.60, saved 0.00, simulated ", readTotals())
			require.Len(t, s.ReadLedger(), 4)
		})
	}
}
