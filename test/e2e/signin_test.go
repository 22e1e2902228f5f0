package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/verifyonce/verifyonce/test/systemtest"
)

const trustLoopback = "trusted_proxies: [127.0.0.1, 10.0.0.0/8]"

type signInResult string

const (
	signInAccepted  signInResult = "accepted"
	signInWrong     signInResult = "wrong"
	signInThrottled signInResult = "throttled"
)

func postSignIn(api *systemtest.API, name, password string, headers ...string) signInResult {
	form := url.Values{"name": {name}, "password": {password}}
	reply := api.NewSession().Send("POST", "/signin", form.Encode(), append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
	switch {
	case reply.Path != "/signin":
		return signInAccepted
	case strings.Contains(reply.Body, "is wrong"):
		return signInWrong
	case strings.Contains(reply.Body, "Too many attempts"):
		return signInThrottled
	}
	return signInResult(reply.Body)
}

// countSignInResults makes count attempts at once.
func countSignInResults(count int, attempt func(index int) signInResult) map[signInResult]int {
	results := make([]signInResult, count)
	runConcurrently(count, func(index int) { results[index] = attempt(index) })
	counts := map[signInResult]int{}
	for _, result := range results {
		counts[result]++
	}
	return counts
}

// startWithStaff starts an API whose users are staff-0 to staff-59.
func startWithStaff(t *testing.T, moreConfig string) (*systemtest.System, *systemtest.API) {
	t.Helper()
	t.Parallel()
	hash, err := bcrypt.GenerateFromPassword([]byte(systemtest.UserPassword), bcrypt.MinCost)
	require.NoError(t, err)
	var entries []string
	for index := range 60 {
		entries = append(entries, fmt.Sprintf("{name: staff-%d, password_hash: %q, role: staff, client: orders}", index, hash))
	}
	s := systemtest.Start(t, systemtest.Setup{Admin: "users: [" + strings.Join(entries, ", ") + "]", ExtraConfig: moreConfig}, 1, 0)
	return s, s.APIs[0]
}

func TestSignIn_OtherUsersFailuresDoNotRejectCorrectPasswords(t *testing.T) {
	s, api := startWithStaff(t, "")
	signInAll := func(index int) signInResult {
		return postSignIn(api, fmt.Sprint("staff-", index), systemtest.UserPassword)
	}
	assert.Equal(t, map[signInResult]int{signInAccepted: 60}, countSignInResults(60, signInAll))

	typos := countSignInResults(60, func(index int) signInResult {
		return postSignIn(api, fmt.Sprint("staff-", index), fmt.Sprint("typo ", index))
	})
	require.Zero(t, typos[signInAccepted])
	assert.Equal(t, map[signInResult]int{signInAccepted: 60}, countSignInResults(60, signInAll))
	assert.Equal(t, http.StatusOK, api.CallAdmin("GET", "/metrics").Status)

	// Past the limit for an address, invented names store nothing and get the same response as a user.
	keys := s.Redis.FindKeys("vo:{console}:failures:*")
	require.Len(t, keys, 1)
	fieldCount := s.Redis.Client.HLen(t.Context(), keys[0]).Val()
	invented := countSignInResults(20, func(index int) signInResult {
		return postSignIn(api, fmt.Sprint("invented-", index), fmt.Sprint("guess ", index))
	})
	require.Equal(t, map[signInResult]int{signInThrottled: 20}, invented)
	require.Equal(t, fieldCount, s.Redis.Client.HLen(t.Context(), keys[0]).Val())
	require.Equal(t, signInThrottled, postSignIn(api, "staff-0", "another typo"))
	require.Positive(t, s.Redis.Client.PTTL(t.Context(), keys[0]).Val())
}

func TestSignIn_OnePasswordAcrossManyNamesIsThrottled(t *testing.T) {
	_, api := startWithStaff(t, "")
	started := time.Now()
	counts := countSignInResults(25, func(index int) signInResult { return postSignIn(api, fmt.Sprint("staff-", index), "a common password") })
	require.Positive(t, counts[signInThrottled])
	require.GreaterOrEqual(t, time.Since(started), time.Duration(counts[signInWrong])*time.Second, "at most one guess each second")
	require.Equal(t, signInAccepted, postSignIn(api, "staff-0", systemtest.UserPassword))
}

func TestSignIn_ARepeatedWrongPasswordIsThrottledAndDoesNotLockItsUserOut(t *testing.T) {
	_, api := startWithStaff(t, "")
	for _, name := range []string{"staff-0", "admin", "unknown"} {
		counts := countSignInResults(20, func(int) signInResult { return postSignIn(api, name, "an old password") })
		require.Zero(t, counts[signInAccepted], name)
		require.GreaterOrEqual(t, counts[signInWrong], 5, name)
		require.Greater(t, counts[signInThrottled], 10, name)
	}
	require.Equal(t, signInAccepted, postSignIn(api, "staff-0", systemtest.UserPassword))
	require.Equal(t, http.StatusOK, api.CallAdmin("GET", "/metrics").Status)
}

func TestTrustedProxies_SeparateTheFailuresOfClients(t *testing.T) {
	_, api := startWithStaff(t, trustLoopback)
	counts := countSignInResults(12, func(index int) signInResult {
		forged := fmt.Sprintf("198.51.100.%d, 192.0.2.1, 10.0.0.7", index)
		return postSignIn(api, "staff-0", fmt.Sprint("guess ", index), "X-Forwarded-For", forged)
	})
	require.Greater(t, counts[signInThrottled], 4)
	require.Equal(t, signInAccepted, postSignIn(api, "staff-0", systemtest.UserPassword, "X-Forwarded-For", "192.0.2.2"))
	require.Regexp(t, `"source":"wrong_password".*"address":"192.0.2.1"`, api.Log())
	require.Regexp(t, `"action":"sign in".*"address":"192.0.2.2"`, api.Log())
	require.NotContains(t, api.Log(), "198.51.100.")
}

func TestTrustedProxies_ApplyToEveryListenerAndAreReloaded(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "trusted_proxies: [10.0.0.0/8]"}, 1, 1)
	api := s.APIs[0]
	worker := s.Workers[0]
	const hops = "198.51.100.1, 192.0.2.1, 10.0.0.7"
	api.Call("POST", submitPath, toJSON(systemtest.NewRequest(0)), "X-Forwarded-For", hops)
	api.AwaitLog(`"address":"127.0.0.1"`)
	require.NotContains(t, api.Log(), "forwarded_for", "the peer is not trusted")

	s.EditConfig("trusted_proxies: [10.0.0.0/8]", trustLoopback)
	s.Reload()
	const expected = `"address":"192.0.2.1","forwarded_for":"192.0.2.1"`
	api.Call("POST", submitPath, toJSON(systemtest.NewRequest(0)), "X-Forwarded-For", hops)
	api.AwaitLog(expected)
	systemtest.Fetch(t.Context(), t, "GET", worker.AdminURL+"/metrics", "", "Authorization", "Bearer wrong", "X-Forwarded-For", hops)
	worker.AwaitLog(expected)
	systemtest.Fetch(t.Context(), t, "POST", api.URL+"/", "{}", "X-Tc-Action", "PhoneVerification", "X-Forwarded-For", "192.0.2.3")
	api.AwaitLog(`"address":"192.0.2.3"`)

	s.EditConfig("10.0.0.0/8", "proxy.example")
	require.Contains(t, api.Reload(), "trusted_proxies[1]: must be an IP address")
}
