package registry

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/limiter/budget"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// anyConfig is the member of clientLoadsKey that every load updates. No client has an empty name.
const anyConfig = ""

// RegisterClients durably records the clients of a config that an API loaded at loadedAt, before it accepts their requests.
func (r *Registry) RegisterClients(ctx context.Context, clients map[string]budget.Budget, loadedAt time.Time) error {
	const maxClientsPerCommit = 500
	// anyConfig goes last, or the clients of a later commit would look removed meanwhile.
	names := append(slices.Collect(maps.Keys(clients)), anyConfig)
	for chunk := range slices.Chunk(names, maxClientsPerCommit) {
		transaction := redisdb.NewTransaction()
		transaction.AllowWhenFull = true
		for _, name := range chunk {
			encoded, err := json.Marshal(clients[name])
			if err != nil {
				return err
			}
			transaction.Add("ZADD", r.keyspace.Key(clientLoadsKey), "GT", loadedAt.UnixMilli(), name)
			transaction.Add("HSET", r.keyspace.Key(clientBudgetsKey), name, string(encoded))
		}
		if _, err := r.keyspace.Commit(ctx, transaction, redisdb.Durable); err != nil {
			return err
		}
	}
	return nil
}

// ClientStatus is the status of a client that a worker's own config lacks.
type ClientStatus int

// The client statuses.
const (
	ClientUnknown ClientStatus = iota // The worker must neither call a vendor for the client nor cancel its requests yet.
	ClientAdded                       // The worker's config is outdated.
	ClientRemoved
)

// clientEvidence is what the registry has about one client.
type clientEvidence struct {
	lastLoadedWith time.Time // The Unix epoch if no API has had the client.
	lastLoaded     time.Time // Of any API's config.
	budget         budget.Budget
	api            *Process // Of the APIs that have the client, the one with the latest heartbeat.
}

// getStatus returns ClientRemoved only if the latest config that an API has loaded lacks the client, and no running API has it.
// A stopped API alone is no evidence of removal, because it may be restarting.
func (e clientEvidence) getStatus(workerLoadedAt time.Time) ClientStatus {
	isServed := e.api != nil && e.api.IsRunning()
	isSuperseded := e.lastLoaded.After(e.lastLoadedWith)
	switch {
	case isSuperseded && !isServed:
		return ClientRemoved
	case isSuperseded && !e.api.HeartbeatAt.After(e.lastLoaded):
		return ClientUnknown // That API may have been killed just before the newer config was loaded.
	case isServed || workerLoadedAt.Before(e.lastLoadedWith):
		return ClientAdded
	}
	return ClientUnknown
}

type clientLookup struct {
	evidence clientEvidence
	err      error
}

// FindClient returns the status of a client that a worker's config, loaded at workerLoadedAt, lacks, and an added client's budget.
func (r *Registry) FindClient(ctx context.Context, name string, workerLoadedAt time.Time) (ClientStatus, budget.Budget, error) {
	found := r.lookups.Do(name, struct{}{}, func(_ []struct{}, results []clientLookup) {
		evidence, err := r.readEvidence(context.WithoutCancel(ctx), name)
		syncutil.Fill(results, clientLookup{evidence: evidence, err: err})
	})
	if found.err != nil {
		return ClientUnknown, budget.Budget{}, found.err
	}
	return found.evidence.getStatus(workerLoadedAt), found.evidence.budget, nil
}

func (r *Registry) readEvidence(ctx context.Context, name string) (evidence clientEvidence, _ error) {
	// In this order, a concurrent RegisterClients cannot make the client look superseded.
	loadedAny := redis.NewFloatCmd(ctx, "zscore", r.keyspace.Key(clientLoadsKey), anyConfig)
	if err := r.conn.Send(ctx, loadedAny); err != nil {
		return evidence, err
	}
	loadedWith := redis.NewFloatCmd(ctx, "zscore", r.keyspace.Key(clientLoadsKey), name)
	storedBudget := redis.NewStringCmd(ctx, "hget", r.keyspace.Key(clientBudgetsKey), name)
	if err := r.conn.Send(ctx, loadedWith, storedBudget); err != nil {
		return evidence, err
	}
	evidence.lastLoaded = time.UnixMilli(int64(loadedAny.Val()))
	evidence.lastLoadedWith = time.UnixMilli(int64(loadedWith.Val()))
	if storedBudget.Val() != "" {
		if err := json.Unmarshal([]byte(storedBudget.Val()), &evidence.budget); err != nil {
			return evidence, err
		}
	}

	processes, err := r.List(ctx)
	for _, process := range processes {
		clientBudget, hasClient := process.Clients[name]
		if hasClient && (evidence.api == nil || process.HeartbeatAge < evidence.api.HeartbeatAge) {
			evidence.api = &process
			if process.IsRunning() {
				evidence.budget = clientBudget
			}
		}
	}
	return evidence, err
}
