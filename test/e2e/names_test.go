package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func newNamedRequest(index int, name string) client.Request {
	request := systemtest.NewRequest(index)
	request.Name = name
	return request
}

func TestNames_EveryEntryPointFoldsAndRejectsAlike(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	api := s.APIs[0]
	session := s.APIs[0].SignIn("boss")
	submitInConsole := func(request client.Request) string {
		return session.Post("/person", "phone", request.Phone, "id_number", request.IDNumber, "name", request.Name).Body
	}

	api.VerifyAll(newNamedRequest(0, "测\u2fa6\u318d文\ufe0f"))
	require.Regexp(t, "^0", api.SDK().CallTencent("PhoneVerification", systemtest.NewTencentFields(newNamedRequest(0, "测金\u119e\u2f42"))))
	require.Contains(t, submitInConsole(newNamedRequest(0, "测\u2fa6·文")), "This result was stored")

	for _, name := range []string{"ÕÅÊÔÑé", "Ǯʵ", "寮犺瘯", "测某某", "测XX", "用户已注销", "测甲●乙丙", "测\u2e81"} {
		request := newNamedRequest(1, name)
		require.Equal(t, http.StatusUnprocessableEntity, postRequest(api, request).Status, name)
		require.Equal(t, "-8", api.SDK().CallTencent("PhoneVerification", systemtest.NewTencentFields(request)), name)
		require.Contains(t, submitInConsole(request), `aria-invalid="true"`, name)
	}
	require.Len(t, s.Vendor.Calls(), 1)
	require.Equal(t, "测金·文", s.Vendor.Calls()[0].Identity.Name)
}

func TestAPI_OptionsInTheQueryAreRejected(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	api := s.APIs[0]
	item := toJSON(systemtest.NewRequest(1))
	id := api.SubmitAll(systemtest.NewRequests(0, 1))[0].ID
	for _, call := range [][3]string{
		{"POST", "/batch?dry_run=true", `{"items":[` + item + `]}`},
		{"POST", "/batch?dryRun", `{"items":[` + item + `]}`},
		{"POST", "?check=id_name;max_age=60", item},
		{"POST", "/cancel?dry_run=true", `{"ids":["` + id + `"]}`},
		{"DELETE", "/" + id + "?dry_run=true", ""},
		{"GET", "/" + id + "?wait=10", ""},
	} {
		reply := api.Call(call[0], submitPath+call[1], call[2])
		require.Equal(t, http.StatusUnprocessableEntity, reply.Status, call[1])
		require.Equal(t, "query", decode[client.Problem](t, reply).Fields[0].Field)
	}
	require.Equal(t, client.Queued, decode[client.Verification](t, api.Call("GET", submitPath+"/"+id+"?_=1700000000", "")).Status)
	require.Equal(t, client.SourceNew, api.SubmitAll(systemtest.NewRequests(1, 1))[0].Source)
}

func TestNames_StoredByAnEarlierReleaseFinishAndStayErasable(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Bin: systemtest.BuildRelease(t, systemtest.Format1)}, 1, 1)
	var requests []client.Request
	for index, name := range []string{"测\u2fa6", "o’testa", "测某某", "'测甲", "测甲(离职)", "ÕÅÊÔÑé", "测甲\u318d乙", "测xx"} {
		requests = append(requests, newNamedRequest(index, name))
	}
	const storedCount = 6
	results := s.APIs[0].VerifyAll(requests[:storedCount]...)
	s.Workers[0].Kill()
	results = append(results, s.APIs[0].SubmitAll(requests[storedCount:])...)
	s.APIs[0].Kill()

	s.Upgrade()
	s.StartWorker()
	api := s.StartAPI()
	api.RequireVerdicts(requests, results)
	require.Len(t, s.Vendor.BilledCalls(), len(requests))
	requests = append(requests, requests[0])
	results = append(results, api.VerifyAll(requests[0])...) // Under its folded name.
	for _, result := range results {
		require.Equal(t, http.StatusOK, api.Call("GET", submitPath+"/"+result.ID, "").Status)
	}
	for _, request := range requests[:len(requests)-1] {
		_, stderr, exitCode := s.RunCLI(toJSON(request), "forget")
		require.Zero(t, exitCode, stderr)
	}
	for index, result := range results {
		require.Equal(t, http.StatusNotFound, api.Call("GET", submitPath+"/"+result.ID, "").Status, requests[index].Name)
	}
}
