package dedupe_test

import (
	"cmp"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

const (
	day       = 24 * time.Hour
	callPrice = 3
)

var (
	clients = []string{"orders", "lending"}

	defaultPolicy = state.Policy{
		TTLs:      state.ResultTTLs{Match: 7 * day, Mismatch: day, NoRecord: time.Hour, Failed: time.Minute, InDoubt: 30 * time.Minute},
		Deadlines: state.Deadlines{Interactive: 10 * time.Minute, Bulk: 2 * time.Hour},
		VendorSet: "original",
	}

	// withDefaults completes these.
	defaultRequest = state.Request{}
	bulkRequest    = state.Request{Priority: state.Bulk}
	lendingRequest = state.Request{Client: "lending"}
	maxAgeRequest  = state.Request{MaxAge: time.Minute}
)

// fixture is one process's store, on a Redis whose clock the test advances.
type fixture struct {
	*dedupe.Store
	*redistest.Clock

	t        *testing.T
	redis    *redistest.Redis
	conn     *redisdb.Conn
	ledger   *ledger.Ledger
	settings *dedupe.Settings
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	return newFixtureOn(t, redistest.StartRedis(t))
}

func newFixtureOn(t *testing.T, server *redistest.Redis) fixture {
	t.Helper()
	f := fixture{Clock: server.SetClock(), t: t, redis: server}
	return f.startProcess(server.Address, keyring.Secret{1}, keyring.Secret{})
}

// startProcess returns another store on the same Redis and clock. address may be that of a proxy.
func (f fixture) startProcess(address string, secret, previousSecret keyring.Secret) fixture {
	f.t.Helper()
	f.conn = redistest.Dial(f.t, address)
	f.conn.SetClock(f.Now)
	ring, err := dedupe.OpenKeyring(f.t.Context(), f.conn, secret, previousSecret)
	require.NoError(f.t, err)
	f.settings = &dedupe.Settings{Keyring: ring, Policy: defaultPolicy, Calendar: calendar.Default()}
	f.ledger = ledger.New(f.conn)
	getSettings := func() *dedupe.Settings { return f.settings }
	f.Store = dedupe.New(dedupe.Options{Conn: f.conn, Ledger: f.ledger, Settings: getSettings, MaxLockWaiters: 1})
	require.NoError(f.t, f.conn.Preflight(f.t.Context()))
	require.NoError(f.t, f.RecordSecretUse(f.t.Context()))
	return f
}

// newRequest returns a request for the made-up identity with index.
func newRequest(index int) state.Request {
	return state.Request{Identity: simulator.NewIdentity(index)}
}

func withDefaults(request state.Request) state.Request {
	request.Identity = cmp.Or(request.Identity, simulator.NewIdentity(0))
	request.Client = cmp.Or(request.Client, "orders")
	request.Priority = cmp.Or(request.Priority, state.Interactive)
	return request
}

func (f fixture) admit(request state.Request) state.Admission {
	f.t.Helper()
	admission, err := f.Admit(f.t.Context(), withDefaults(request), dedupe.AdmitOptions{})
	require.NoError(f.t, err)
	return admission
}

func (f fixture) previewSource(request state.Request) state.Source {
	f.t.Helper()
	source, err := f.Preview(f.t.Context(), withDefaults(request))
	require.NoError(f.t, err)
	return source
}

// acquireLock returns a lock that is not renewed.
func (f fixture) acquireLock(id state.ID) *dedupe.Lock {
	f.t.Helper()
	lock, decision, err := f.TryLock(f.t.Context(), id)
	require.NoError(f.t, err)
	require.Equal(f.t, state.Proceed, decision.Action)
	return lock
}

func (f fixture) newQuote() state.Quote {
	return state.Quote{Vendor: "main", Price: callPrice, Day: f.today()}
}

// tryIntent records an intent for the first requester that was active when lock last saw the state.
func (f fixture) tryIntent(lock *dedupe.Lock) (state.Call, state.IntentDecision) {
	f.t.Helper()
	payer := append(lock.State().ActiveRequesters(f.timestamp()), state.Payer{})[0]
	call, decision, err := lock.RecordIntent(f.t.Context(), payer, f.newQuote())
	require.NoError(f.t, err)
	return call, decision
}

// startCall records an intent, and returns the function that commits its verdict.
func (f fixture) startCall(lock *dedupe.Lock) (commitVerdict func(outcome.Verdict)) {
	f.t.Helper()
	call, decision := f.tryIntent(lock)
	require.Equal(f.t, state.IntentRecorded, decision)
	return func(verdict outcome.Verdict) { f.commit(lock, f.newBilledAttempt(call, verdict)) }
}

func (f fixture) newBilledAttempt(call state.Call, verdict outcome.Verdict) state.Attempt {
	call.Kind = outcome.Kind(verdict)
	call.Billing = outcome.Billed
	call.FinishedAt = f.timestamp()
	return state.Attempt{Call: &call, Result: state.Result{Verdict: verdict, Vendor: call.Vendor}}
}

func (f fixture) commit(lock *dedupe.Lock, attempt state.Attempt) {
	f.t.Helper()
	_, err := lock.Commit(f.t.Context(), attempt)
	require.NoError(f.t, err)
}

func (f fixture) completeJob(id state.ID, verdict outcome.Verdict) {
	f.t.Helper()
	f.startCall(f.acquireLock(id))(verdict)
}

func (f fixture) failJob(id state.ID, failure state.Failure) {
	f.t.Helper()
	f.commit(f.acquireLock(id), state.Attempt{Result: state.Result{Failure: failure}})
}

func (f fixture) verify(request state.Request, verdict outcome.Verdict) state.ID {
	f.t.Helper()
	id := f.admit(request).ID
	f.completeJob(id, verdict)
	return id
}

// failInDoubt fails a verification whose worker has stalled during its call. That worker can still commit a verdict.
func (f fixture) failInDoubt(id state.ID) (commitLateVerdict func(outcome.Verdict)) {
	f.t.Helper()
	commitLateVerdict = f.startCall(f.acquireLock(id))
	f.sweepPastLockTTL()
	successor := f.acquireLock(id)
	require.Equal(f.t, outcome.InDoubt, successor.Calls[0].Billing)
	f.commit(successor, state.Attempt{Result: state.Result{Failure: state.InDoubt}})
	return commitLateVerdict
}

func (f fixture) cancel(client string, id state.ID) {
	f.t.Helper()
	require.NoError(f.t, f.Cancel(f.t.Context(), client, id))
}

func (f fixture) erase(identityIndex int) []state.ID {
	f.t.Helper()
	erased, err := f.Erase(f.t.Context(), simulator.NewIdentity(identityIndex))
	require.NoError(f.t, err)
	return erased.IDs
}

// importResult imports a verdict of the default request's identity.
func (f fixture) importResult(verdict outcome.Verdict, age time.Duration) (storedCount int) {
	f.t.Helper()
	return f.importResults(dedupe.PastResult{Identity: simulator.NewIdentity(0), Verdict: verdict, VerifiedAt: f.Now().Add(-age)})
}

func (f fixture) importResults(results ...dedupe.PastResult) (storedCount int) {
	f.t.Helper()
	importer := f.newImporter()
	require.NoError(f.t, importer.Import(f.t.Context(), results))
	return importer.Count(state.ImportStored)
}

func (f fixture) newImporter() *dedupe.Importer {
	f.t.Helper()
	importer, err := f.NewImporter(f.t.Context(), dedupe.ImportOptions{ID: rand.Text(), Price: callPrice})
	require.NoError(f.t, err)
	return importer
}

// sweep reports every queue as empty, as if all tasks had been lost.
func (f fixture) sweep() dedupe.SweepResult {
	f.t.Helper()
	heads := map[state.Queue]dedupe.QueueHead{}
	for _, client := range clients {
		for _, priority := range state.Priorities {
			heads[state.Queue{Priority: priority, Client: client}] = dedupe.QueueHead{Empty: true}
		}
	}
	return f.sweepWithHeads(heads)
}

func (f fixture) sweepWithHeads(heads map[state.Queue]dedupe.QueueHead) dedupe.SweepResult {
	f.t.Helper()
	result, err := f.Sweep(f.t.Context(), heads)
	require.NoError(f.t, err)
	return result
}

// sweepPastLockTTL lets every lock expire, and sweeps often enough for that not to look like an outage.
func (f fixture) sweepPastLockTTL() {
	f.t.Helper()
	const step = 2 * time.Second
	f.sweep()
	for range state.LockTTL / step {
		f.Advance(step)
		f.sweep()
	}
}

func (f fixture) timestamp() state.Timestamp { return state.TimestampOf(f.Now()) }

func (f fixture) today() calendar.Day { return f.settings.Calendar.DayOf(f.Now()) }

func (f fixture) newTask(id state.ID, priority state.Priority, client string) state.Task {
	return state.Task{ID: id, Queue: state.Queue{Priority: priority, Client: client}, EnqueuedAt: f.timestamp()}
}

func (f fixture) getVerification(id state.ID) state.Verification {
	f.t.Helper()
	return f.getVerificationAs("orders", id)
}

func (f fixture) getVerificationAs(client string, id state.ID) state.Verification {
	f.t.Helper()
	verifications, err := f.Get(f.t.Context(), client, id)
	require.NoError(f.t, err)
	return verifications[0]
}

func (f fixture) listCalls() (calls []ledger.Call) {
	f.t.Helper()
	for call, err := range f.ledger.Calls(f.t.Context(), f.settings.Calendar.Today().Add(-1), f.today()) {
		require.NoError(f.t, err)
		calls = append(calls, call)
	}
	return calls
}

// getUsage covers every day since the test started.
func (f fixture) getUsage() ledger.Usage {
	f.t.Helper()
	usage, err := f.ledger.Usage(f.t.Context(), f.settings.Calendar.Today().Add(-1), f.today())
	require.NoError(f.t, err)
	return usage
}

// listKeys returns the keys of all shards whose names, without the shard's prefix, match any of patterns.
func (f fixture) listKeys(patterns ...string) (keys []string) {
	f.t.Helper()
	for _, pattern := range patterns {
		matches, err := f.redis.Client.Keys(f.t.Context(), "vo:{*}:"+pattern).Result()
		require.NoError(f.t, err)
		keys = append(keys, matches...)
	}
	return keys
}

// loadStates returns every state by its key.
func (f fixture) loadStates() map[string]state.State {
	f.t.Helper()
	states := map[string]state.State{}
	for _, key := range f.listKeys("state:*") {
		decoded, err := dedupe.DecodeState(f.redis.Client.Get(f.t.Context(), key).Val())
		require.NoError(f.t, err)
		states[key] = decoded
	}
	return states
}

// requireNoJobKeys checks that no lock or timer is left, and that every state and id key will expire.
func (f fixture) requireNoJobKeys() {
	f.t.Helper()
	require.Empty(f.t, f.listKeys("lock:*", "deadline:*", "tasks:*", "checks"))
	for _, key := range f.listKeys("state:*", "id:*") {
		require.NotEqualValues(f.t, -1, f.redis.Do("pttl", key).Val(), "%s has no TTL", key)
	}
}

func (f fixture) appendOnlyFileContains(text string) bool {
	return strings.Contains(f.redis.AppendOnlyFile(), text)
}
