package e2e

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/systemtest"
)

// findTarget returns the link or the form's action that pattern captures in a page.
func findTarget(t *testing.T, page systemtest.Reply, pattern string) string {
	t.Helper()
	require.Regexp(t, pattern, page.Body)
	return html.UnescapeString(regexp.MustCompile(pattern).FindStringSubmatch(page.Body)[1])
}

const passwordFormActionPattern = `action="(/signin[^"]*)"`

func TestSignIn_ReturnsToTheRequestedPageAndOnlyToOurOwn(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 0)
	api := s.APIs[0]
	submit := func(session *systemtest.Session, page systemtest.Reply, password string) systemtest.Reply {
		return session.Post(findTarget(t, page, passwordFormActionPattern), "name", "boss", "password", password)
	}

	id := api.SubmitAll(systemtest.NewRequests(0, 1))[0].ID
	session := api.NewSession()
	page := session.Get("/find?lang=en&id=" + id)
	page = session.Get(findTarget(t, page, `id="lang"[^>]* href="([^"]+)"`))
	page = submit(session, submit(session, page, "a typo"), systemtest.UserPassword)
	require.Equal(t, "/find", page.Path)
	require.Contains(t, page.Body, id)
	require.Contains(t, page.Body, `<html lang="zh-Hans">`, "the language that was chosen last applies")

	for expected, send := range map[string]func(*systemtest.Session) systemtest.Reply{
		"/files": func(s *systemtest.Session) systemtest.Reply {
			return s.Get("/banners", "X-Refresh", "1", "Referer", api.AdminURL+"/files")
		},
		"/person": func(s *systemtest.Session) systemtest.Reply {
			return s.Send("POST", "/person", "", "Referer", api.AdminURL+"/person")
		},
		"/find": func(s *systemtest.Session) systemtest.Reply { // The result of a POST has no page of its own.
			return s.Get("/banners", "X-Refresh", "1", "Referer", api.AdminURL+"/find/erase")
		},
	} {
		session := api.NewSession()
		require.Equal(t, expected, submit(session, send(session), systemtest.UserPassword).Path)
	}

	// Each of these names the API's other listener, or is not a page.
	other := api.URL[len("http://"):] + "/person"
	for _, next := range []string{
		"http://" + other, "//" + other, "///" + other, `/\` + other, "/\t/" + other, "/%2F" + other, "/asynqmon/../..//" + other,
		"/%2F", "javascript:void(0)", "person", "/unknown", "/signin", "/signout", "/banners", "/assets/console.js",
	} {
		page := api.NewSession().Post("/signin?next="+url.QueryEscape(next), "name", "boss", "password", systemtest.UserPassword)
		require.Equal(t, "/", page.Path, next)
		require.Equal(t, http.StatusOK, page.Status, next)
	}

	s.Redis.Kill()
	session = api.NewSession()
	page = submit(session, session.Get("/money"), systemtest.UserPassword)
	require.Equal(t, http.StatusServiceUnavailable, page.Status)
	require.Equal(t, "/signin?next=%2Fmoney", findTarget(t, page, passwordFormActionPattern), "an outage retains the form and the link")
}

func TestSession_BackgroundPollingDoesNotDefeatTheIdleTimeout(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: systemtest.FormatUsers()}, 1, 0)
	boss := s.APIs[0].SignIn("boss")
	key := s.Redis.FindKeys("vo:*:session:*")[0]
	const shortTTL = 10 * time.Minute
	require.NoError(t, s.Redis.Client.Expire(t.Context(), key, shortTTL).Err())
	for path, headers := range map[string][]string{
		"/asynqmon/api/queues": nil, "/banners": {"X-Refresh", "1"}, "/money": {"Sec-Fetch-Dest", "empty"},
	} {
		require.Equal(t, http.StatusOK, boss.Get(path, headers...).Status)
		require.LessOrEqual(t, s.Redis.Client.TTL(t.Context(), key).Val(), shortTTL, path)
	}
	boss.Post("/asynqmon/api/queues/" + systemtest.InteractiveQueue + ":pause")
	require.Greater(t, s.Redis.Client.TTL(t.Context(), key).Val(), shortTTL, "a change is a user's action")

	require.NoError(t, s.Redis.Client.Del(t.Context(), key).Err())
	ended := boss.Get("/asynqmon/api/queues", "Accept", "application/json", "Referer", boss.Base+"/asynqmon/")
	require.Equal(t, http.StatusUnauthorized, ended.Status)
	require.NotContains(t, ended.Header.Get("WWW-Authenticate"), "Basic", "a browser would prompt for a password")
}

func TestMetricsToken_WrongGuessesAreThrottledLikePasswords(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Admin: "metrics_token: the-token", ExtraConfig: trustLoopback}, 1, 1)
	scrape := func(process *systemtest.Worker, token, address string) int {
		return systemtest.Fetch(t.Context(), t, "GET", process.AdminURL+"/metrics", "",
			"Authorization", "Bearer "+token, "X-Forwarded-For", address).Status
	}
	scrapeConcurrently := func(count int, scrapeOne func(index int) int) map[int]int {
		statuses := make([]int, count)
		counts := map[int]int{}
		runConcurrently(count, func(index int) { statuses[index] = scrapeOne(index) })
		for _, status := range statuses {
			counts[status]++
		}
		return counts
	}
	counts := scrapeConcurrently(20, func(index int) int { return scrape(s.Processes()[index%2], fmt.Sprint("guess-", index), "192.0.2.1") })
	require.GreaterOrEqual(t, counts[http.StatusUnauthorized], 5)
	require.Greater(t, counts[http.StatusTooManyRequests], 10)
	require.Equal(t, http.StatusOK, scrape(s.Workers[0], "the-token", "192.0.2.2"))
	require.Equal(t, http.StatusOK, s.Workers[0].CallAdmin("GET", "/metrics", "X-Forwarded-For", "192.0.2.1").Status)

	// A scraper with an old token does not lock out another at its address.
	counts = scrapeConcurrently(12, func(int) int { return scrape(s.Workers[0], "an-old-token", "192.0.2.3") })
	require.Positive(t, counts[http.StatusTooManyRequests])
	require.Equal(t, map[int]int{http.StatusOK: 12},
		scrapeConcurrently(12, func(int) int { return scrape(s.Workers[0], "the-token", "192.0.2.3") }))
	require.Contains(t, s.Workers[0].Log(), `"source":"wrong_token"`)
}
