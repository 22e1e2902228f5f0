package dedupe_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// TestStore_RandomOperationsKeepInvariants runs requests, workers and outages in random order, and checks Redis after each step.
func TestStore_RandomOperationsKeepInvariants(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{
				fixture:    newFixture(t),
				random:     rand.New(rand.NewPCG(seed, 0)),
				idempotent: seed%2 == 0,
				accepted:   map[state.ID]*trackedVerification{},
				webhooks:   map[state.Webhook]bool{},
			}
			operations := []func(){
				m.admitRequest, m.admitRequest, m.startWorker, m.startWorker, m.stepWorker, m.stepWorker, m.stepWorker, m.stepWorker,
				m.cancelRequest, m.retryCommit, m.advanceTime, m.injectFault,
			}
			for range 200 {
				pickElement(m, operations)()
				m.checkInvariants()
			}
			m.drain()
		})
	}
}

const modelIdentityCount = 2

type model struct {
	fixture

	random     *rand.Rand
	idempotent bool
	ids        []state.ID
	accepted   map[state.ID]*trackedVerification
	webhooks   map[state.Webhook]bool // Requested, and not yet returned by a sweep.
	workers    []*modelWorker         // Running.
	intents    []*modelWorker         // Every worker that has recorded an intent.

	// results has each identity's last paid verdict.
	results [modelIdentityCount]state.Verification
}

type trackedVerification struct {
	state.Verification // As it was last read.

	identityIndex int
	priority      state.Priority
	client        string          // Its latest requester.
	activeClients map[string]bool // Those that have requested it and not cancelled since.
	erased        bool
}

type modelWorker struct {
	lock         *dedupe.Lock
	verification *trackedVerification
	startedAt    time.Time
	call         *state.Call    // Set by the intent.
	attempt      *state.Attempt // Set by the commit.
	wasInDoubt   bool           // Its ledger entry has been seen in doubt.
}

func pickElement[T any](m *model, elements []T) T { return elements[m.random.IntN(len(elements))] }

func (m *model) pickRecentID() state.ID { return pickElement(m, m.ids[max(0, len(m.ids)-3):]) }

func (m *model) getFreshResult(identityIndex int) (_ state.Verification, fresh bool) {
	result := m.results[identityIndex]
	return result, m.Now().Before(result.FinishedAt.Add(defaultPolicy.TTLs.Of(result.Verdict)))
}

func (m *model) admitRequest() {
	identityIndex := m.random.IntN(modelIdentityCount)
	request := state.Request{
		Identity: simulator.NewIdentity(identityIndex),
		Client:   pickElement(m, clients),
		Priority: pickElement(m, state.Priorities[:]),
		MaxAge:   pickElement(m, []time.Duration{0, time.Second}),
		Notify:   m.random.IntN(2) == 0,
	}
	admission := m.admit(request)
	result, fresh := m.getFreshResult(identityIndex)
	if fresh && (request.MaxAge == 0 || m.Now().Sub(result.FinishedAt) <= request.MaxAge) {
		require.Equal(m.t, state.Stored, admission.Source)
		require.Equal(m.t, result.Verdict, admission.Verdict)
		require.Equal(m.t, result.FinishedAt, admission.FinishedAt)
	} else {
		require.NotEqual(m.t, state.Stored, admission.Source)
		for _, open := range m.listOpen(identityIndex) {
			require.Equal(m.t, state.Joined, admission.Source)
			require.Equal(m.t, open.priority == request.Priority, open.ID == admission.ID, "each priority has one id")
		}
	}

	if m.accepted[admission.ID] == nil {
		m.ids = append(m.ids, admission.ID)
		m.accepted[admission.ID] = &trackedVerification{
			Verification: admission.Verification, identityIndex: identityIndex, priority: request.Priority, activeClients: map[string]bool{},
		}
	}
	m.accepted[admission.ID].client = request.Client
	m.accepted[admission.ID].activeClients[request.Client] = true
	if request.Notify {
		m.webhooks[state.Webhook{ID: admission.ID, Client: request.Client}] = true
	}
}

func (m *model) listOpen(identityIndex int) (open []*trackedVerification) {
	for _, verification := range m.accepted {
		if verification.identityIndex == identityIndex && verification.IsOpen() {
			open = append(open, verification)
		}
	}
	return open
}

func (m *model) cancelRequest() {
	if len(m.ids) > 0 {
		client, id := pickElement(m, clients), m.pickRecentID()
		m.cancel(client, id)
		delete(m.accepted[id].activeClients, client)
	}
}

func (m *model) startWorker() {
	if len(m.ids) > 0 {
		m.runTask(m.pickRecentID())
	}
}

// runTask returns nil if the task does not get the lock.
func (m *model) runTask(id state.ID) *modelWorker {
	lock, _, err := m.TryLock(m.t.Context(), id)
	require.NoError(m.t, err)
	if lock == nil {
		return nil
	}
	worker := &modelWorker{lock: lock, verification: m.accepted[id], startedAt: m.Now()}
	require.Equal(m.t, simulator.NewIdentity(worker.verification.identityIndex), lock.Identity)
	earlier := slices.DeleteFunc(slices.Clone(m.intents), func(other *modelWorker) bool {
		return other.lock.JobID != lock.JobID || other.isRetracted()
	})
	require.Len(m.t, lock.Calls, len(earlier), "the holder knows every call that the job may have made")
	m.workers = append(m.workers, worker)
	return worker
}

func (w *modelWorker) isRetracted() bool { return w.attempt != nil && w.attempt.Call == nil }

func (m *model) stepWorker() {
	if len(m.workers) == 0 {
		return
	}
	worker := pickElement(m, m.workers)
	switch choice := m.random.IntN(10); {
	case choice == 0:
		_, err := worker.lock.Renew(m.t.Context())
		require.NoError(m.t, err)
	case choice == 1:
		m.commitAttempt(worker, state.Attempt{Result: state.Result{Failure: pickElement(m, []state.Failure{"", state.BudgetExhausted})}})
	case worker.call == nil:
		m.recordIntent(worker)
	case choice < 6:
		call := *worker.call
		call.Kind = outcome.Unknown
		call.Billing = pickElement(m, []outcome.Billing{outcome.Free, outcome.InDoubt})
		m.commitAttempt(worker, state.Attempt{Call: &call, Backoff: time.Second})
	default:
		m.commitVerdict(worker, pickElement(m, []outcome.Verdict{outcome.Match, outcome.Mismatch, outcome.NoRecord}))
	}
}

func (m *model) recordIntent(worker *modelWorker) {
	call, decision := m.tryIntent(worker.lock)
	if decision != state.IntentRecorded {
		m.commitAttempt(worker, state.Attempt{})
		return
	}
	m.checkIntent(worker, call)
	worker.call = &call
	m.intents = append(m.intents, worker)
}

func (m *model) isJobOpen(jobID state.ID) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.loadStates())), func(current state.State) bool {
		return current.Job != nil && current.Job.ID == jobID
	})
}

func (m *model) commitVerdict(worker *modelWorker, verdict outcome.Verdict) {
	identityIndex := worker.verification.identityIndex
	result, fresh := m.getFreshResult(identityIndex)
	isSuperseded := fresh && !result.FinishedAt.Before(worker.call.StartedAt.Time()) && !m.isJobOpen(worker.lock.JobID)
	if !worker.verification.erased && !isSuperseded {
		m.results[identityIndex] = state.Verification{Result: state.Result{Verdict: verdict}, FinishedAt: m.Now()}
	}
	m.commitAttempt(worker, m.newBilledAttempt(*worker.call, verdict))
}

func (m *model) commitAttempt(worker *modelWorker, attempt state.Attempt) {
	attempt.Idempotent = m.idempotent
	worker.attempt = &attempt
	m.commit(worker.lock, attempt)
	m.workers = slices.DeleteFunc(m.workers, func(other *modelWorker) bool { return other == worker })
}

func (m *model) retryCommit() {
	if len(m.intents) == 0 {
		return
	}
	if worker := pickElement(m, m.intents[max(0, len(m.intents)-3):]); worker.attempt != nil {
		require.NoError(m.t, worker.lock.RetryCommit(m.t.Context(), *worker.attempt))
	}
}

// advanceTime does not sweep, as in an outage. A worker stops before its report would be too late to be accepted.
func (m *model) advanceTime() {
	m.Advance(pickElement(m, []time.Duration{2 * time.Second, 11 * time.Second, 2 * time.Minute, 31 * time.Minute, 25 * time.Hour}))
	m.workers = slices.DeleteFunc(m.workers, func(worker *modelWorker) bool { return m.Now().Sub(worker.startedAt) > 23*time.Hour })
}

func (m *model) injectFault() {
	switch m.random.IntN(5) {
	case 0:
		m.workers = m.workers[min(1, len(m.workers)):]
	case 1:
		identityIndex := m.random.IntN(modelIdentityCount)
		m.erase(identityIndex)
		m.results[identityIndex] = state.Verification{}
		for _, verification := range m.accepted {
			verification.erased = verification.erased || verification.identityIndex == identityIndex
		}
	default:
		m.sweepPastLockTTL()
		require.NoError(m.t, m.TrimIndex(m.t.Context()))
	}
}

// drain loses every task and worker. The sweeper alone must then finish every verification and deliver every webhook.
func (m *model) drain() {
	m.workers = nil
	m.Advance(10 * time.Minute) // The longest postponement of an outbox entry.
	for range 8 {
		result := m.sweep()
		for _, webhook := range result.Webhooks {
			delete(m.webhooks, webhook)
			require.NoError(m.t, m.AcknowledgeWebhook(m.t.Context(), webhook))
		}
		for _, task := range result.Tasks {
			if worker := m.runTask(task.ID); worker != nil {
				m.checkInvariants()
				m.recordIntent(worker)
				m.commitVerdict(worker, outcome.Match)
			}
		}
		m.Advance(3 * time.Second)
		m.checkInvariants()
	}
	for identityIndex := range modelIdentityCount {
		require.Empty(m.t, m.listOpen(identityIndex))
	}
	for webhook := range m.webhooks {
		require.Empty(m.t, m.accepted[webhook.ID].Status, "the webhook of a readable verification was lost")
	}
	m.requireNoJobKeys()
	m.checkTotals()
}
