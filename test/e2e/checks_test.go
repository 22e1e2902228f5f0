package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const bothChecks = systemtest.Unlimited + `, checks: {id_name: {price: "0.20"}, phone_name: {price: "0.25"}}`

func newCheckRequest(check identity.Check, scenario simulator.Scenario, n int) client.Request {
	return apitypes.ToAPIRequest(simulator.NewIdentityFor(check, scenario, n))
}

// Each vendor protocol is called through each of the API's three protocols.
func TestChecks_ConcurrentRequestsCauseOneBillForEachCheck(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"generic", "tencent", "alibaba"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			keys := ""
			if kind != "generic" {
				keys = ", key_id: id, key_secret: " + simulator.Secret
			}
			s := systemtest.Start(t, systemtest.Setup{Vendor: bothChecks + ", kind: " + kind + keys, ExtraConfig: "limits: {dropin_wait: 9s}"}, 1, 1)
			api := s.APIs[0]
			verify := func(request client.Request, entryPoint int) string {
				fields := map[string]any{
					"IdCard": request.IDNumber, "IdentifyNum": request.IDNumber,
					"Mobile": request.Phone, "Name": request.Name, "UserName": request.Name,
				}
				actions := map[client.Check][]string{
					client.IDName:    {"IdCardVerification", "Id2MetaVerify"},
					client.PhoneName: {"CheckPhoneAndName", "Mobile2MetaVerify"},
				}[request.Check]
				switch entryPoint {
				case 0:
					return api.SDK().CallTencent(actions[0], fields)
				case 1:
					return api.SDK().CallAlibaba(actions[1], fields)[:1]
				}
				result, err := api.Verify(newTimeoutContext(t), request)
				assert.NoError(t, err)
				assert.Equal(t, request.Check, result.Check)
				return string(result.Verdict)
			}

			for request, expected := range map[client.Request][3]string{
				newCheckRequest(identity.IDName, simulator.Match, 0):        {"0", "1", "match"},
				newCheckRequest(identity.PhoneName, simulator.Match, 0):     {"0", "1", "match"},
				newCheckRequest(identity.IDName, simulator.WrongName, 1):    {"-1", "2", "mismatch"},
				newCheckRequest(identity.PhoneName, simulator.WrongName, 1): {"1", "2", "mismatch"},
				newCheckRequest(identity.IDName, simulator.NoRecord, 2):     {"-5", "3", "no_record"},
				newCheckRequest(identity.PhoneName, simulator.NoRecord, 2):  {"-1", "3", "no_record"},
			} {
				requestCount := 3
				if expected[2] == "match" {
					requestCount = selectSize(34, 100) * 3
				}
				require.NoError(t, syncutil.InParallel(t.Context(), requestCount, requestCount, func(_ context.Context, i int) error {
					assert.Equal(t, expected[i%3], verify(request, i%3), request.Check)
					return nil
				}))
			}
			require.Equal(t, client.SourceNew, api.VerifyAll(systemtest.NewRequest(0))[0].Source, "a result is not reused for another check")

			var billed []string
			for _, call := range s.Vendor.BilledCalls() {
				billed = append(billed, call.Check)
			}
			require.ElementsMatch(t, []string{"id_name", "id_name", "phone_name", "phone_name", "phone_id_name"}, billed)
			usage, _, _ := s.RunCLI("", "usage", "--by", "check", "--csv")
			require.Regexp(t, `,2,0,0\.40,[\d.]+,id_name,true\n.*,1,0,0\.30,0\.00,phone_id_name,true\n.*,2,0,0\.50,[\d.]+,phone_name,true\n`, usage)
		})
	}
}

func TestChecks_AreSupportedAtEveryEntryPoint(t *testing.T) {
	t.Parallel()
	receiver, nextEvent := startReceiver(t, acceptWebhook)
	s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + `, checks: {id_name: {price: "0.20"}}`, Orders: receiver}, 1, 1)
	api := s.APIs[0]
	subject := systemtest.NewRequest(0)
	twoFields := newCheckRequest(identity.IDName, simulator.Match, 0)

	for body, expected := range map[string]string{
		`{"id_number": "%[2]s", "name": "%[3]s"}`:                                       "phone empty",
		`{"check": "id_name", "phone": "%s", "id_number": "%s", "name": "%s"}`:          "phone unused_field",
		`{"check": "phone_name", "phone": "%[1]s", "name": "%[3]s"}`:                    "check not_sold",
		`{"check": "name_id", "phone": "%[1]s", "id_number": "%[2]s", "name": "%[3]s"}`: "check unknown_check",
	} {
		problem := decode[client.Problem](t, api.Call("POST", submitPath, fmt.Sprintf(body, subject.Phone, subject.IDNumber, subject.Name)))
		require.Len(t, problem.Fields, 1)
		require.Equal(t, "422 "+expected, fmt.Sprint(problem.Status, " ", problem.Fields[0].Field, " ", problem.Fields[0].Code))
	}

	estimate, err := api.DryRun(t.Context(), []client.Request{subject, twoFields, twoFields})
	require.NoError(t, err)
	require.Equal(t, []string{"0.50", "1.00"}, []string{estimate.Cost, estimate.MaxCost})
	batchBody := fmt.Sprintf(`{"check": "id_name", "notify": true, "items": [{"id_number": %q, "name": %q}]}`,
		twoFields.IDNumber, twoFields.Name)
	batch := decode[client.Batch](t, api.Call("POST", submitPath+"/batch", batchBody, "Prefer", "wait=60"))
	require.Equal(t, client.Match, batch.Items[0].Verdict)
	require.Equal(t, client.IDName, nextEvent().Data.Check)

	verdict, _, _ := s.RunCLI(twoFields.IDNumber+"\n"+twoFields.Name+"\n", "check", "--check", "id_name")
	require.Equal(t, "match\n", verdict)
	in := filepath.Join(t.TempDir(), "in.csv")
	require.NoError(t, os.WriteFile(in, []byte("姓名,身份证号\n"+twoFields.Name+","+twoFields.IDNumber+"\n"), 0o600))
	summary, log, _ := s.RunCLI("", "file", in, "--out", in+".csv", "--yes", "--check", "id_name")
	require.Contains(t, summary, "1 known already", log)
	entries, _, _ := s.RunCLI("", "ledger")
	require.Regexp(t, `,billed,0\.20,0\.20,.*,id_name,,,true,china_mobile,\n$`, entries)
	usage, _, _ := s.RunCLI("", "usage", "--csv")
	require.Regexp(t, `,main,.*,0\.20,0\.40,id_name,true\n`, usage)
	require.Len(t, s.Vendor.Calls(), 1)

	erased, _, _ := s.RunCLI(toJSON(subject), "forget")
	require.Contains(t, erased, "Erased 1 ", "an erasure with three fields also covers the two-field checks")
}

func TestChecks_ARateLimitedCheckDoesNotBlockOthers(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{
		Vendor: systemtest.Unlimited + ", checks: {id_name: {rate: {limit: 1, window: 24h}}}", ExtraConfig: "worker: {concurrency: 2}",
	}, 1, 1)
	var rateLimited []client.Request
	for n := range 20 {
		rateLimited = append(rateLimited, newCheckRequest(identity.IDName, simulator.Match, n))
	}
	s.APIs[0].SubmitAll(rateLimited)
	s.APIs[0].VerifyAll(systemtest.NewRequests(0, 5)...)
	s.Vendor.Await(6)
	require.Len(t, s.Vendor.Calls(), 6)
}
