package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// countAdmitted submits one batch, and returns how many of its items are admitted. It retries only if Redis has timed out.
func countAdmitted(t *testing.T, api *systemtest.API, key string, requests []client.Request) (admittedCount int) {
	t.Helper()
	var reply systemtest.Reply
	body := toJSON(map[string][]client.Request{"items": requests})
	redistest.WaitUntil(t, "Redis replies in time", func() bool {
		reply = systemtest.Fetch(t.Context(), t, http.MethodPost, api.URL+submitPath+"/batch", body, "Authorization", "Bearer "+key)
		return !strings.Contains(reply.Body, `"code":"unavailable"`)
	})
	if reply.Status == http.StatusServiceUnavailable {
		return 0
	}
	for _, item := range decode[client.Batch](t, reply).Items {
		if item.ID != "" {
			admittedCount++
		}
	}
	return admittedCount
}

// fillBacklog submits new identities, numbered from first, until a whole batch is rejected. It returns how many were admitted.
func fillBacklog(t *testing.T, api *systemtest.API, key string, first, batchSize int) (admittedCount int) {
	t.Helper()
	for ; ; first += batchSize {
		count := countAdmitted(t, api, key, systemtest.NewRequests(first, batchSize))
		if count == 0 {
			return admittedCount
		}
		admittedCount += count
		require.Less(t, admittedCount, 50_000, "the backlog is bounded")
	}
}

func TestIsolation_AFullBacklogRejectsNoClientBelowItsShare(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "limits: {backlog: 20}", ExtraClients: 1000}, 1, 1)
	s.Vendor.Set(simulator.Settings{Fault: simulator.Unavailable}) // Jobs that back off count too.
	require.InDelta(t, 20, fillBacklog(t, s.APIs[0], systemtest.OrdersKey, 0, 1), 1, "one client alone may use the whole limit")

	api := s.StartAPI() // The new API can learn the backlog only from Redis.
	require.InDelta(t, 10, fillBacklog(t, api, systemtest.LendingKey, 1000, 1), 1, "idle clients take no share")
	require.Zero(t, countAdmitted(t, api, systemtest.OrdersKey, systemtest.NewRequests(2000, 1)))
}

func TestIsolation_AClientThatFillsRedisRejectsNoOtherClient(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 0)
	api := s.APIs[0]
	require.Equal(t, 200, countAdmitted(t, api, systemtest.OrdersKey, systemtest.NewRequests(0, 200)))
	s.Redis.Do("set", "ballast", strings.Repeat("x", 30<<20))
	redistest.WaitUntil(t, "Redis has flushed the ballast to its append-only file", func() bool {
		return s.Redis.InfoInt("used_memory") < 45<<20
	})
	nextIndex := 1000
	redistest.WaitUntil(t, "the client that holds the backlog is rejected", func() bool {
		s.Redis.Do("config", "set", "maxmemory", s.Redis.InfoInt("used_memory")*100/84)
		nextIndex++
		return countAdmitted(t, api, systemtest.OrdersKey, systemtest.NewRequests(nextIndex, 1)) == 0
	})

	require.Equal(t, 10, countAdmitted(t, api, systemtest.LendingKey, systemtest.NewRequests(10_000, 10)))
	require.Equal(t, client.Queued, api.AsLending().SubmitAll(systemtest.NewRequests(20_000, 1))[0].Status)
	require.Less(t, fillBacklog(t, api, systemtest.LendingKey, 30_000, 10), 200)
}
