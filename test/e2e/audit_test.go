package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestTrace_FindsRequestersAndPurposes(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + ", checks: {id_name: {}}"}, 1, 1)
	api := s.APIs[0]
	subject := systemtest.NewRequest(0)
	signUp := systemtest.ReformatRequest(subject, 2)
	mistyped := subject
	signUp.Reference = "=SO-2027/001"
	signUp.Purpose = "sign-up"
	mistyped.Phone = systemtest.NewRequest(1).Phone
	api.VerifyAll(signUp, systemtest.NewRequest(2))
	_, err := api.AsLending().DryRun(t.Context(), []client.Request{mistyped})
	require.NoError(t, err)
	changeSecret(s)
	s.Reload()
	api.Call("POST", submitPath+"/batch",
		`{"purpose": "payout", "items": [`+toJSON(client.Request{Check: client.IDName, IDNumber: subject.IDNumber, Name: subject.Name})+`]}`,
		"X-Forwarded-For", "spoofed, 203.0.113.9", "Prefer", "wait=30")

	path := filepath.Join(t.TempDir(), "api.log")
	require.NoError(t, os.WriteFile(path, []byte(api.Log()), 0o600))
	out, log, exitCode := s.RunCLI(subject.IDNumber+"\n", "trace", path, "--csv")
	require.Zero(t, exitCode, log)
	var found []string
	for _, row := range systemtest.ParseCSV(t, out) {
		found = append(found, strings.Join([]string{
			row["action"], row["who"], row["address"], row["forwarded_for"], row["check"], row["reference"], row["purpose"],
		}, "|"))
	}
	require.Equal(t, []string{
		"submit|orders|127.0.0.1||phone_id_name|'=SO-2027/001|sign-up",
		"preview|<b>lending</b>|127.0.0.1||phone_id_name||",
		"submit|orders|127.0.0.1|203.0.113.9|id_name||payout",
	}, found)

	out, _, _ = s.RunCLI("", "ledger")
	require.Contains(t, out, "phone_id_name,'=SO-2027/001,sign-up")
	s.EditConfig("previous_secret:", "#")
	out, log, exitCode = s.RunCLI("", "trace", path, "--id-number", subject.IDNumber)
	require.Contains(t, out, "payout")
	require.Contains(t, log, "3 more were written under another secret")
	require.NotZero(t, exitCode)
}

func TestReference_WithPersonalDataIsRejected(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	subject := systemtest.NewRequest(0)
	call := newContractCaller(t, s.APIs[0])
	for reference, code := range map[string]string{
		"order 1": "not_a_token", subject.Name: "not_a_token", strings.Repeat("x", 65): "not_a_token",
		"u" + subject.Phone: "personal_data", "138-0000-0000": "personal_data", subject.IDNumber[:17]: "personal_data",
	} {
		subject.Reference = reference
		problem := decode[client.Problem](t, call(422, "POST", "", toJSON(subject)))
		require.Equal(t, code, problem.Fields[0].Code)
	}
	call(422, "POST", "", toJSON(client.Request{Phone: subject.Phone, Reference: subject.Phone}))
	call(422, "POST", "/batch", `{"purpose": "`+subject.Phone+`", "items": `+toJSON(systemtest.NewRequests(0, 2))+`}`)
	call(202, "POST", "/batch", `{"reference": "20270104000000001", "deadline": 60, "items": `+toJSON(systemtest.NewRequests(0, 2))+`}`)
}

func TestDryRun_HasASeparateQuota(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Orders: "quota: {limit: 5, window: 24h}"}, 1, 1)
	api := s.APIs[0]
	identities := systemtest.NewRequests(0, 8)
	api.AsLending().VerifyAll(identities...)
	call := newContractCaller(t, api)
	dryRun := `{"dry_run": true, "items": ` + toJSON(identities) + `}`

	first := decode[client.Batch](t, call(200, "POST", "/batch", dryRun))
	require.Equal(t, []int{5, 3, 3}, []int{first.Estimate.Stored, first.Estimate.New, first.Estimate.Unchecked})
	require.Empty(t, first.Items[5].Source)
	require.Equal(t, "quota_exceeded", first.Items[5].Error.Code)
	require.NotContains(t, call(429, "POST", "/batch", dryRun).Body, `"source"`)
	estimate, err := api.DryRun(t.Context(), identities)
	require.NoError(t, err)
	require.Equal(t, "2.40", estimate.Cost)

	api.VerifyAll(identities[:5]...)
	require.Equal(t, 24, strings.Count(api.Log(), `"action":"preview"`))
}

func TestAudit_RejectedKeysAreLoggedAtALimitedRate(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	for range 200 {
		s.APIs[0].Call("POST", submitPath, "{}", "Authorization", "Bearer a-guessed-key")
	}
	require.Equal(t, 1, strings.Count(s.APIs[0].Log(), `"action":"refuse"`))
	s.Restart()
	require.Regexp(t, `"action":"refuse".*"count":199,"source":"unknown_key".*"address":"127.0.0.1"`, s.APIs[0].Log())
	require.NotContains(t, s.APIs[0].Log(), "a-guessed-key")
}

func TestForget_ByOneNumberCoversEveryCheckImportAndSecret(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: systemtest.Unlimited + ", checks: {phone_name: {}}"}, 1, 1)
	api := s.APIs[0]
	attempts := systemtest.NewRequests(0, 4)
	for i := range attempts {
		attempts[i].Phone = attempts[0].Phone
	}
	attempts[1].Check = client.PhoneName
	attempts[1].IDNumber = ""
	api.VerifyAll(attempts[0], attempts[1], systemtest.NewRequest(7))
	path := filepath.Join(t.TempDir(), "paid.csv")
	require.NoError(t, os.WriteFile(path, []byte("phone,id_number,name,verdict,verified_at\n"+
		strings.Join([]string{attempts[2].Phone, attempts[2].IDNumber, attempts[2].Name, "match", time.Now().Format(time.RFC3339)}, ",")), 0o600))
	out, log, _ := s.RunCLI("", "import", path, "--yes")
	require.Contains(t, out, "Stored 1 ", log)
	changeSecret(s)
	s.Reload()
	api.VerifyAll(attempts...)

	out, log, exitCode := s.RunCLI(systemtest.ReformatRequest(attempts[0], 1).Phone+"\n", "forget", "--by", "phone")
	require.Zero(t, exitCode, log)
	require.Equal(t, "Erased 4 verification(s). The ledger and the totals are kept; they contain no personal data.\n", out)
	require.Empty(t, systemtest.FindPersonalData(log))
	estimate, err := api.DryRun(t.Context(), append(attempts, systemtest.NewRequest(7)))
	require.NoError(t, err)
	require.Equal(t, []int{4, 1}, []int{estimate.New, estimate.Stored})
	require.Len(t, s.Redis.FindKeys("vo:*:state:*"), 1)
	require.Len(t, s.Redis.FindKeys("vo:*:id:*"), 1)
}
