package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/shard"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func newIdentityForm(subject client.Request, more ...string) []string {
	return append([]string{"phone", subject.Phone, "id_number", subject.IDNumber, "name", subject.Name}, more...)
}

func TestRoles_AreDeniedThePagesOfOtherRoles(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers() + ", metrics_token: the-token"}, 1, 1)
	api := s.APIs[0]
	sessions := map[string]*systemtest.Session{"staff": api.SignIn("ops"), "finance": api.SignIn("books"), "admin": api.SignIn("boss")}
	for page, owner := range map[string]string{
		"GET /person": "staff", "POST /person": "staff", "GET /files": "staff", "POST /files": "staff", "GET /files/x": "staff",
		"POST /files/x/start": "staff", "GET /files/x/results": "staff", "GET /find": "staff", "POST /find": "staff",
		"GET /money": "finance", "GET /money/usage": "finance", "GET /money/ledger": "finance", "GET /ledger.csv": "finance",
		"POST /find/erase": "admin", "GET /asynqmon/": "admin", "GET /asynqmon/api/queues": "admin", "POST /asynqmon/api/queues/x:pause": "admin",
		"GET /debug/pprof/": "admin", "GET /debug/pprof/heap": "admin", "GET /metrics": "admin",
	} {
		method, path, _ := strings.Cut(page, " ")
		for role, session := range sessions {
			require.Equal(t, role != owner && role != "admin", session.Send(method, path, "").Status == http.StatusForbidden, "%s for %s",
				page, role)
		}
		require.Equal(t, "/signin", api.NewSession().Send(method, path, "").Path, page)
		for _, process := range s.Processes() {
			status := systemtest.Fetch(t.Context(), t, method, process.AdminURL+path, "", "Authorization", "Bearer the-token").Status
			expectedStatus := http.StatusForbidden
			if path == "/metrics" {
				expectedStatus = http.StatusOK
			}
			require.Equal(t, expectedStatus, status, page)
		}
	}
	for role, home := range map[string]string{"staff": "/person", "finance": "/money", "admin": "/"} {
		require.Equal(t, home, sessions[role].Get("/").Path)
	}
	require.Equal(t, http.StatusForbidden, sessions["staff"].Send("POST", "/person", "", "Sec-Fetch-Site", "cross-site").Status)
	require.Equal(t, http.StatusOK, api.CallAdmin("GET", "/", "Accept", "text/html").Status, "Basic authentication still works")
}

func TestSession_IsValidAtEveryAPIUntilItEnds(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers() + ", idle_timeout: 1h"}, 2, 0)
	ops := s.APIs[0].SignIn("ops")
	books := s.APIs[0].SignIn("books")
	boss := s.APIs[0].SignIn("boss")
	ops.Base = s.APIs[1].AdminURL
	require.Equal(t, "/person", ops.Get("/person").Path)
	ops.Post("/signout")
	require.Len(t, s.Redis.FindKeys("vo:*:session:*"), 2)
	require.Equal(t, "/signin", ops.Get("/person").Path)

	s.EditConfig("{name: books,", "{name: accounts,")
	s.EditConfig("idle_timeout: 1h", "idle_timeout: 2s")
	s.Reload()
	require.Equal(t, "/signin", books.Get("/money").Path, "a removed user is signed out immediately")
	require.Equal(t, "/", boss.Get("/").Path)
	redistest.WaitUntil(t, "a page that only refreshes itself is signed out", func() bool {
		return boss.Get("/", "X-Refresh", "1").Path == "/signin"
	})
	require.Contains(t, s.APIs[1].Log(), `"action":"sign out","who":"orders"`)
}

func TestSignIn_RepeatedFailuresAreThrottledAtEveryAPI(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 2, 0)
	var checkedCount atomic.Int32
	require.NoError(t, syncutil.InParallel(t.Context(), 20, 20, func(_ context.Context, i int) error {
		if strings.Contains(s.APIs[i%2].NewSession().Post("/signin", "name", "ops", "password", fmt.Sprint("guess ", i)).Body, "is wrong") {
			checkedCount.Add(1)
		}
		return nil
	}))
	require.InDelta(t, 5, checkedCount.Load(), 1)
	s.APIs[0].SignIn("books")
	redistest.WaitUntil(t, "the throttling has ended", func() bool {
		return s.APIs[0].NewSession().Post("/signin", "name", "ops", "password", systemtest.UserPassword).Path == "/person"
	})
	require.NotContains(t, s.APIs[0].Log(), "guess")

	hash, _, _ := s.RunCLI(" a new password\n", "password")
	s.EditConfig("users: [", fmt.Sprintf("users: [{name: new, role: finance, password_hash: %q}, ", strings.TrimSpace(hash)))
	s.Reload()
	require.Equal(t, "/money", s.APIs[0].NewSession().Post("/signin", "name", "new", "password", " a new password").Path)
}

func TestStaff_SpendAsTheirClientAndSeeOnlyItsData(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	ops := s.APIs[0].SignIn("ops")
	loans := s.APIs[0].SignIn("<i>loans</i>")
	boss := s.APIs[0].SignIn("boss")
	subject := systemtest.NewRequest(0)
	ops.Post("/person", newIdentityForm(subject, "client", lendingName, "purpose", "complaint")...)
	id := s.APIs[0].VerifyAll(subject)[0].ID
	require.Equal(t, "orders", s.ReadLedger()[0].Client)
	require.Regexp(t, `"action":"submit","who":"orders".*"user":"ops".*"purpose":"complaint"`, s.APIs[0].Log())

	require.Contains(t, ops.Post("/find", "subject", systemtest.ReformatRequest(subject, 1).Phone).Body, id)
	for _, reply := range []systemtest.Reply{
		loans.Post("/find", "subject", subject.IDNumber), loans.Get("/find?id=" + id), loans.Get("/person?client=orders&id=" + id),
	} {
		require.NotContains(t, reply.Body, "belong together")
	}
	loans.Post("/person", newIdentityForm(subject)...)
	shared := loans.Get("/find?id=" + id).Body
	require.Contains(t, shared, "another client")
	require.NotRegexp(t, "orders|complaint", shared)

	draft := ops.Upload("list.csv", []byte("name,phone,id_number\n"))
	for _, reply := range []systemtest.Reply{loans.Get(draft.Path), loans.Post(draft.Path + "/erase"), loans.Get(draft.Path + "/results")} {
		require.Equal(t, http.StatusNotFound, reply.Status)
	}
	require.NotContains(t, loans.Get("/files").Body, "list.csv")
	require.Contains(t, boss.Get("/files").Body, "list.csv")

	require.Contains(t, boss.Post("/find/erase", "subject", id).Body, "Verifications erased: 1.")
	require.Contains(t, ops.Post("/find", "subject", subject.Phone).Body, "Nothing was found")
	require.Contains(t, s.APIs[0].Log(), `"action":"forget","who":"boss"`)
}

func TestLedger_PeriodBeyondRetentionIsMarkedIncomplete(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	out, log, exitCode := s.RunCLI("", "ledger", "--from", "2020-01-01")
	require.Zero(t, exitCode)
	require.Len(t, systemtest.ParseCSV(t, out), 1)
	require.Contains(t, log, "This list is incomplete")
	require.Contains(t, s.APIs[0].CallAdmin("GET", "/ledger.csv?from=2020-01-01").Header.Get("Content-Disposition"), "incomplete")

	_, log, _ = s.RunCLI("", "ledger")
	require.Empty(t, log)
	require.NotContains(t, s.APIs[0].CallAdmin("GET", "/ledger.csv").Header.Get("Content-Disposition"), "incomplete")
	require.Equal(t, http.StatusBadRequest, s.APIs[0].CallAdmin("GET", "/ledger.csv?from=&to=").Status)
}

func TestMoneyPage_RefreshesOnlyTheLatestDays(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 1)
	books := s.APIs[0].SignIn("books")
	today := s.Service().Config().Calendar.Today()
	addBills := func(day calendar.Day, callCount int) {
		s.Redis.Do("hincrby", shard.Shard(0).Prefix()+"usage:"+string(day), "billed\torders\tmain\t300000", callCount)
	}
	addBills(today.Add(-100), 11)
	addBills(today.Add(-500), 17)
	require.Contains(t, books.Get("/money").Body, "3.30")

	addBills(today.Add(-100), 2)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	refreshed := books.Get("/money", "X-Refresh", "1").Body
	require.Contains(t, refreshed, "3.30")
	require.Contains(t, refreshed, "0.30")
	require.Contains(t, books.Get("/money").Body, "3.90")
	require.Contains(t, books.Get("/money?month="+today.Add(-500).Month()).Body, "5.10")
}

func TestConsole_RefreshesPagesButNotDownloadsDuringARedisOutage(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 0)
	boss := s.APIs[0].SignIn("boss")
	s.Redis.Kill()
	for path, refreshesFrom := range map[string]string{
		"/money": "/money", "/files/usage": "/files/usage",
		"/money/usage": "/banners", "/money/ledger": "/banners", "/ledger.csv": "/banners", "/files/any/results": "/banners",
	} {
		reply := boss.Get(path)
		require.Equal(t, http.StatusServiceUnavailable, reply.Status, path)
		require.Contains(t, reply.Body, `data-refresh="`+refreshesFrom+`"`, path)
	}
}
