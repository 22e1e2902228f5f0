package registry_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/registry"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/test/redistest"
)

var clientBudget = budget.Budget{Daily: new(money.Amount(3_000_000))}

// fixture is a worker whose config lacks the client "added". Each event advances the clock by 1 ms.
type fixture struct {
	*registry.Registry
	*redistest.Clock

	t              *testing.T
	workerLoadedAt time.Time
	apis           map[string]registry.Process
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	f := &fixture{Registry: registry.New(conn), Clock: redis.SetClock(conn), t: t, apis: map[string]registry.Process{}}
	f.loadWorkerConfig()
	return f
}

func (f *fixture) loadWorkerConfig() {
	f.Advance(time.Millisecond)
	f.workerLoadedAt = f.Now()
}

// loadAPIConfig starts or reloads an API.
func (f *fixture) loadAPIConfig(apiID string, clients ...string) {
	f.Advance(time.Millisecond)
	api := registry.Process{ID: apiID, Role: registry.API, Clients: map[string]budget.Budget{}}
	for _, client := range clients {
		api.Clients[client] = clientBudget
	}
	f.apis[apiID] = api
	require.NoError(f.t, f.RegisterClients(f.t.Context(), api.Clients, f.Now()))
	f.sendHeartbeat(apiID)
}

func (f *fixture) sendHeartbeat(apiID string) {
	f.Advance(time.Millisecond)
	require.NoError(f.t, f.SendHeartbeat(f.t.Context(), f.apis[apiID]))
}

func (f *fixture) stopAPI(apiID string) {
	require.NoError(f.t, f.Remove(f.t.Context(), apiID))
}

func (f *fixture) requireStatus(expected registry.ClientStatus, situation string) {
	f.t.Helper()
	status, foundBudget, err := f.FindClient(f.t.Context(), "added", f.workerLoadedAt)
	require.NoError(f.t, err)
	require.Equal(f.t, expected, status, situation)
	if status == registry.ClientAdded {
		require.Equal(f.t, clientBudget, foundBudget, situation)
	}
}

func TestFindClient_RemovalNeedsEvidence(t *testing.T) {
	f := newFixture(t)
	f.requireStatus(registry.ClientUnknown, "no API has loaded a config")
	f.loadAPIConfig("api", "orders", "added")
	f.requireStatus(registry.ClientAdded, "the API is running")
	f.stopAPI("api")
	f.requireStatus(registry.ClientAdded, "the API is restarting")
	f.loadAPIConfig("restarted", "orders", "added")
	f.requireStatus(registry.ClientAdded, "the API has restarted")
	f.stopAPI("restarted")
	f.loadAPIConfig("killed", "orders", "added")
	f.Advance(2 * time.Hour)
	f.requireStatus(registry.ClientAdded, "the API was killed, and its entry has expired")

	f.loadAPIConfig("replacement", "orders")
	f.requireStatus(registry.ClientRemoved, "the latest config lacks the client")
	f.loadAPIConfig("replacement", "orders", "added")
	f.requireStatus(registry.ClientAdded, "the client has been added again")
	f.loadAPIConfig("replacement", "orders")
	f.requireStatus(registry.ClientRemoved, "a reload has removed the client")
}

func TestFindClient_NewerWorkerConfigIsNoEvidenceOfRemoval(t *testing.T) {
	f := newFixture(t)
	f.loadAPIConfig("api", "orders", "added")
	f.loadWorkerConfig()
	f.requireStatus(registry.ClientAdded, "the API still accepts the client's requests")
	f.stopAPI("api")
	f.requireStatus(registry.ClientUnknown, "the API may restart with either config")
}

func TestFindClient_IsNotRemovedWhileAnyRunningAPIHasIt(t *testing.T) {
	f := newFixture(t)
	f.loadAPIConfig("old", "orders", "added")
	f.loadAPIConfig("new", "orders")
	f.requireStatus(registry.ClientUnknown, "the old API may have been killed")
	f.sendHeartbeat("old")
	f.requireStatus(registry.ClientAdded, "the old API has sent a heartbeat since the newer config was loaded")
	f.Advance(3 * registry.HeartbeatInterval)
	f.requireStatus(registry.ClientRemoved, "the old API's heartbeat has timed out")
}

func TestRegisterClients_OlderConfigDoesNotSupersedeANewerOne(t *testing.T) {
	f := newFixture(t)
	earlier := f.Now()
	f.loadAPIConfig("api", "added")
	f.stopAPI("api")
	for _, client := range []string{"orders", "added"} {
		require.NoError(t, f.RegisterClients(t.Context(), map[string]budget.Budget{client: clientBudget}, earlier))
		f.requireStatus(registry.ClientAdded, "an older config with "+client+" was registered late")
	}
}

func TestRegisterClients_RecordsEveryClientOfALargeConfig(t *testing.T) {
	f := newFixture(t)
	var clients []string
	for index := range 1200 {
		clients = append(clients, strconv.Itoa(index))
	}
	f.loadAPIConfig("api", clients...)
	f.stopAPI("api")
	for _, client := range clients {
		status, _, err := f.FindClient(t.Context(), client, f.workerLoadedAt)
		require.NoError(t, err)
		require.Equal(t, registry.ClientAdded, status, client)
	}
}
