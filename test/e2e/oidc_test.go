package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/users"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const oidcLinkPattern = `id="oidc"[^>]* href="([^"]+)"`

// signInWithOIDC opens path in a new browser, and follows the sign-in page's link to the provider.
func signInWithOIDC(t *testing.T, api *systemtest.API, path string) (*systemtest.Session, systemtest.Reply) {
	t.Helper()
	session := api.NewSession()
	return session, session.Get(findTarget(t, session.Get(path), oidcLinkPattern))
}

func TestOIDC_GroupsGiveRolesAndAReloadAppliesToSessions(t *testing.T) {
	t.Parallel()
	provider := systemtest.StartOIDCProvider(t)
	s := systemtest.Start(t, systemtest.Setup{Admin: provider.FormatConfig()}, 2, 1)
	api := s.APIs[0]

	groups := []string{"accounts", "support"} // The order of the config decides, and these would not fit in a cookie.
	for index := range 300 {
		groups = append(groups, fmt.Sprint("cn=group-", index, ",ou=groups,dc=corp,dc=example"))
	}
	provider.SetUser("<i>clerk</i>", groups...)
	clerk, page := signInWithOIDC(t, api, "/files")
	require.Equal(t, "/files", page.Path)
	require.Contains(t, page.Body, "&lt;i&gt;clerk&lt;/i&gt;")
	require.Equal(t, http.StatusForbidden, clerk.Get("/money").Status)
	clerk.Post("/person", newIdentityForm(systemtest.NewRequest(0), "client", lendingName)...)
	require.Regexp(t, `"action":"sign in".*"subject":"subject-1","method":"oidc".*"user":"<i>clerk</i>"`, api.Log())
	require.Regexp(t, `"action":"submit","who":"orders".*"user":"<i>clerk</i>"`, api.Log())

	// This user's claims are only in UserInfo, and its name is that of the built-in admin.
	provider.SetAccount(systemtest.OIDCAccount{UserInfo: systemtest.Claims{"preferred_username": "admin", "groups": "accounts"}})
	accountant, page := signInWithOIDC(t, api, "/")
	require.Equal(t, "/money", page.Path)
	require.Contains(t, api.Log(), `"user":"oidc:admin"`)

	// Two tabs sign in at once, after many abandoned attempts, and another API completes one of them.
	provider.SetUser("operator", "it")
	operator := api.NewSession()
	for range 20 {
		operator.GetUntil("/signin/oidc?next=/find%3Fid%3D"+strings.Repeat("x", 900), "/authorize")
	}
	first := operator.GetUntil("/signin/oidc?next=/money", users.OIDCCallbackPath)
	second := operator.GetUntil("/signin/oidc?next=//"+api.URL[len("http://"):], users.OIDCCallbackPath)
	require.Equal(t, "/", operator.Get(second.RequestURI()).Path)
	operator.Base = s.APIs[1].AdminURL
	require.Equal(t, "/money", operator.Get(first.RequestURI()).Path)
	operator.Base = s.Workers[0].AdminURL
	require.Equal(t, http.StatusOK, operator.Get("/metrics").Status)
	operator.Base = api.AdminURL

	s.EditConfig("{name: support, role: staff, client: orders}", "{name: support, role: finance}")
	s.EditConfig("{name: accounts,", "{name: audit,")
	s.Reload()
	require.Equal(t, "/money", clerk.Get("/").Path)
	require.Equal(t, http.StatusForbidden, clerk.Get("/person").Status)
	require.Equal(t, "/signin", accountant.Get("/money").Path)
	clerk.Post("/signout")
	require.Equal(t, "/signin", clerk.Get("/money").Path)

	require.Equal(t, "/", operator.Get("/").Path)
	s.EditConfig(provider.URL, provider.URL+"/another")
	s.Reload()
	require.Equal(t, "/signin", operator.Get("/").Path, "the same group at another issuer is a different group")
}

func TestOIDC_AFailedSignInStartsNoSession(t *testing.T) {
	t.Parallel()
	provider := systemtest.StartOIDCProvider(t)
	s := systemtest.Start(t, systemtest.Setup{Admin: provider.FormatConfig()}, 1, 0)
	api := s.APIs[0]
	requireRejected := func(session *systemtest.Session, page systemtest.Reply, expected, name string) {
		t.Helper()
		require.Equal(t, "/signin", page.Path, name)
		require.Contains(t, page.Body, expected, name)
		require.Equal(t, "/signin", session.Get("/money").Path, name)
	}

	const invalidToken, noGroup, wrongState = "is invalid or has expired", "is in no group", "was started in another browser"
	type claims = systemtest.Claims
	for name, test := range map[string]struct {
		account  systemtest.OIDCAccount
		expected string
	}{
		"expired":        {systemtest.OIDCAccount{IDToken: claims{"groups": "it", "exp": time.Now().Add(-time.Minute).Unix()}}, invalidToken},
		"wrong nonce":    {systemtest.OIDCAccount{IDToken: claims{"groups": "it", "nonce": "another"}}, invalidToken},
		"wrong audience": {systemtest.OIDCAccount{IDToken: claims{"groups": "it", "aud": "another"}}, invalidToken},
		"wrong issuer":   {systemtest.OIDCAccount{IDToken: claims{"groups": "it", "iss": provider.URL + "/another"}}, invalidToken},
		"wrong key":      {systemtest.OIDCAccount{IDToken: claims{"groups": "it"}, WrongKey: true}, invalidToken},
		"wrong subject":  {systemtest.OIDCAccount{UserInfo: claims{"groups": "it", "sub": "another"}}, invalidToken},
		"no group":       {systemtest.OIDCAccount{IDToken: claims{"preferred_username": "visitor"}}, noGroup},
		"unmapped group": {systemtest.OIDCAccount{IDToken: claims{"groups": []string{"IT", "admin", "it support"}}}, noGroup},
		"denied":         {systemtest.OIDCAccount{Denied: true}, "rejected this sign-in"},
	} {
		provider.SetAccount(test.account)
		session, page := signInWithOIDC(t, api, "/money")
		requireRejected(session, page, test.expected, name)
		require.Contains(t, findTarget(t, page, oidcLinkPattern), "money", "the link is retained for the next attempt")
	}

	provider.SetUser("operator", "it")
	owner := api.NewSession()
	other := api.NewSession()
	callback := owner.GetUntil("/signin/oidc", users.OIDCCallbackPath)
	requireRejected(other, other.Get(callback.RequestURI()), wrongState, "another browser")
	withCode := callback.Path + "?code=" + callback.Query().Get("code")
	requireRejected(owner, owner.Get(withCode+"&state=wrong"), wrongState, "wrong state")
	requireRejected(owner, owner.Get(withCode), wrongState, "no state")
	otherState := other.GetUntil("/signin/oidc", users.OIDCCallbackPath).Query().Get("state")
	requireRejected(other, other.Get(withCode+"&state="+otherState), "rejected this sign-in", "another sign-in's PKCE verifier")

	require.Empty(t, s.Redis.FindKeys("vo:*:session:*"))
	redistest.WaitUntil(t, "the rejections are audited", func() bool { return strings.Contains(api.Log(), `"source":"wrong_state"`) })
	require.Regexp(t, `"source":"no_role".*"user":"visitor"`, api.Log())
	require.Contains(t, api.Log(), "token is expired")
	require.NotContains(t, api.Log(), systemtest.OIDCClientSecret)

	callback = owner.GetUntil("/signin/oidc", users.OIDCCallbackPath)
	require.Equal(t, "/", owner.Get(callback.RequestURI()).Path)
	owner.Post("/signout")
	requireRejected(owner, owner.Get(callback.RequestURI()), wrongState, "a replay")

	callback = owner.GetUntil("/signin/oidc?next=/money", users.OIDCCallbackPath)
	s.Redis.Kill()
	page := owner.Get(callback.RequestURI())
	requireRejected(owner, page, "A session cannot be started", "a Redis outage")
	require.Contains(t, findTarget(t, page, oidcLinkPattern), "money")
}

func TestOIDC_AProviderOutageAffectsOnlySignInAndPasswordsCanBeDisabled(t *testing.T) {
	t.Parallel()
	provider := systemtest.StartOIDCProvider(t)
	provider.SetUser("operator", "it")
	provider.Unavailable.Store(true)
	s := systemtest.Start(t, systemtest.Setup{
		Admin: systemtest.FormatUsers() + ", metrics_token: the-token, " + provider.FormatConfig(),
	}, 1, 1)
	api := s.APIs[0]
	api.VerifyAll(systemtest.NewRequest(0))
	boss := api.SignIn("boss")
	operator, page := signInWithOIDC(t, api, "/money")
	require.Contains(t, page.Body, "The single sign-on service is unavailable.")
	findings := runDoctor(s)
	require.Contains(t, findings, "FAIL  admin.oidc: ")
	provider.Unavailable.Store(false)
	findings = runDoctor(s)
	require.Contains(t, findings, "ok    admin.oidc: ")
	require.Equal(t, "/money", operator.Get(findTarget(t, page, oidcLinkPattern)).Path)
	provider.Unavailable.Store(true)

	s.EditConfig("metrics_token:", "disable_passwords: true, metrics_token:")
	s.Reload()
	require.Equal(t, "/money", operator.Get("/money").Path)
	page = boss.Get("/")
	require.Equal(t, "/signin", page.Path, "a password session has ended")
	require.NotContains(t, page.Body, `type="password"`)
	for name, password := range map[string]string{"boss": systemtest.UserPassword, "admin": systemtest.AdminPassword} {
		require.Contains(t, boss.Post("/signin", "name", name, "password", password).Body, "with a password is disabled")
	}
	for _, process := range s.Processes() {
		basic := process.CallAdmin("GET", "/metrics")
		require.Equal(t, http.StatusUnauthorized, basic.Status)
		require.NotContains(t, basic.Header.Get("WWW-Authenticate"), "Basic")
		scrape := systemtest.Fetch(t.Context(), t, "GET", process.AdminURL+"/metrics", "", "Authorization", "Bearer the-token")
		require.Equal(t, http.StatusOK, scrape.Status)
	}
}

func TestWorker_LinksNoPagesAndNoOIDCClient(t *testing.T) {
	t.Parallel()
	command := redistest.Command("go", "list", "-deps", "./cmd/worker")
	command.Dir = redistest.Root()
	packages, err := command.Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "internal/server/admin")
	require.NotRegexp(t, "server/console|asynqmon|go-oidc", string(packages))
}
