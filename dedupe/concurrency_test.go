package dedupe_test

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func (f fixture) startProcessAt(address string) fixture {
	f.t.Helper()
	return f.startProcess(address, keyring.Secret{1}, keyring.Secret{})
}

// proxiedFixture is a process whose commits a test can intercept.
type proxiedFixture struct {
	fixture

	proxy *redistest.Proxy
}

func (f fixture) startProxiedProcess() proxiedFixture {
	f.t.Helper()
	proxy := redistest.StartProxy(f.t, f.redis.Address, 0)
	return proxiedFixture{fixture: f.startProcessAt(proxy.Address), proxy: proxy}
}

// interceptor runs before a commit reaches Redis, and says what the proxy does with it.
type interceptor func() redistest.ProxyAction

func loseReply() redistest.ProxyAction { return redistest.LoseReply }

// runFirst lets another process's operation reach Redis before the commit.
func runFirst(operation func()) interceptor {
	return func() redistest.ProxyAction {
		operation()
		return redistest.Pass
	}
}

// interceptCommits applies one interceptor to each of the next commits that are guarded by a state key.
func (f proxiedFixture) interceptCommits(interceptors ...interceptor) {
	var commitCount atomic.Int64
	f.proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if !bytes.Contains(sent, []byte("evalsha")) || !bytes.Contains(sent, []byte(":state:")) {
			return redistest.Pass
		}
		if index := int(commitCount.Add(1)) - 1; index < len(interceptors) {
			return interceptors[index]()
		}
		return redistest.Pass
	})
	f.t.Cleanup(func() { assert.GreaterOrEqual(f.t, int(commitCount.Load()), len(interceptors), "intercepted commits") })
}

func TestAdmit_ConcurrentRequestsFromSeveralStoresShareOneJob(t *testing.T) {
	f := newFixture(t)
	processes := []fixture{f, f.startProcessAt(f.redis.Address), f.startProcessAt(f.redis.Address), f.startProcessWithSecrets(2, 1)}
	const requestCount, clientCount = 400, 200
	admitAll := func() (sourceCounts map[state.Source]int, id state.ID, taskCount int) {
		admissions := make([]state.Admission, requestCount)
		require.NoError(t, syncutil.InParallel(t.Context(), requestCount, requestCount, func(ctx context.Context, index int) (err error) {
			request := withDefaults(state.Request{Client: fmt.Sprint("client", index/2%clientCount)})
			admissions[index], err = processes[index%len(processes)].Admit(ctx, request, dedupe.AdmitOptions{})
			return err
		}))
		sourceCounts = map[state.Source]int{}
		for _, admission := range admissions {
			require.Equal(t, admissions[0].ID, admission.ID)
			sourceCounts[admission.Source]++
			if admission.Task != nil {
				taskCount++
			}
		}
		return sourceCounts, admissions[0].ID, taskCount
	}

	sourceCounts, id, taskCount := admitAll()
	require.Equal(t, map[state.Source]int{state.New: 1, state.Joined: requestCount - 1}, sourceCounts)
	require.Equal(t, clientCount, taskCount)
	require.Len(t, f.listKeys("id:*"), 1)
	f.completeJob(id, outcome.Match)
	sourceCounts, _, taskCount = admitAll()
	require.Equal(t, map[state.Source]int{state.Stored: requestCount}, sourceCounts)
	require.Zero(t, taskCount)

	require.Equal(t, ledger.Totals{
		New: 1, Joined: requestCount - 1, Stored: requestCount, Billed: 1, Spent: callPrice, Saved: (2*requestCount - 1) * callPrice,
	}, f.getUsage().Total())
	f.requireNoJobKeys()
}

func TestAdmit_ConcurrentRequestsGetNoErasedResultAndAreEachCounted(t *testing.T) {
	f := newFixture(t)
	const identityCount, erasedCount, repeatCount = 10, 3, 20
	ids := make([]state.ID, identityCount)
	for index := range ids {
		ids[index] = f.verify(newRequest(index), outcome.Match)
		require.Equal(t, state.Stored, f.admit(newRequest(index)).Source)
	}
	otherProcess := f.startProcessAt(f.redis.Address)
	for index := range erasedCount {
		otherProcess.erase(index)
	}

	const requestCount = identityCount * repeatCount
	require.NoError(t, syncutil.InParallel(t.Context(), requestCount, requestCount, func(ctx context.Context, requestIndex int) error {
		index := requestIndex % identityCount
		admission, err := f.Admit(ctx, withDefaults(newRequest(index)), dedupe.AdmitOptions{})
		assert.Equal(t, index >= erasedCount, admission.ID == ids[index], "identity %d is %s", index, admission.Source)
		return err
	}))
	totals := f.getUsage().Total()
	require.EqualValues(t, identityCount+(identityCount-erasedCount)*repeatCount, totals.Stored)
	require.EqualValues(t, totals.Stored*callPrice, totals.Saved)
}

func TestConflict_AdmitJoinsJobThatAnotherProcessOpened(t *testing.T) {
	f := newFixture(t)
	proxied := f.startProxiedProcess()
	proxied.interceptCommits(runFirst(func() { f.admit(lendingRequest) }))
	admission := proxied.admit(defaultRequest)

	require.Equal(t, state.Joined, admission.Source)
	require.True(t, f.getVerificationAs("lending", admission.ID).IsOpen())
	require.Len(t, f.listKeys("id:*"), 1)
	require.Equal(t, ledger.Totals{New: 1, Joined: 1}, f.getUsage().Total())
}

func TestConflict_AdmitReusesResultOfJobThatCompleted(t *testing.T) {
	f := newFixture(t)
	commitVerdict := f.startCall(f.acquireLock(f.admit(lendingRequest).ID))
	proxied := f.startProxiedProcess()
	proxied.interceptCommits(runFirst(func() { commitVerdict(outcome.Match) }))

	require.Equal(t, state.Stored, proxied.admit(defaultRequest).Source)
	require.Equal(t, ledger.Totals{New: 1, Stored: 1, Billed: 1, Spent: callPrice, Saved: callPrice}, f.getUsage().Total())
	f.requireNoJobKeys()
}

func TestConflict_SweepKeepsCallWhoseLockWasRenewed(t *testing.T) {
	f := newFixture(t)
	lock := f.acquireLock(f.admit(defaultRequest).ID)
	f.startCall(lock)
	proxied := f.startProxiedProcess()
	for range state.LockTTL / time.Second {
		proxied.sweep()
		f.Advance(time.Second)
	}
	proxied.interceptCommits(runFirst(func() {
		_, err := lock.Renew(t.Context())
		assert.NoError(t, err)
	}))
	require.Empty(t, proxied.sweep().Tasks)
	require.Empty(t, f.listCalls())
}

func TestConflict_ImportCompletesJobThatWasJustOpened(t *testing.T) {
	f := newFixture(t)
	proxied := f.startProxiedProcess()
	ids := make(chan state.ID, 1)
	proxied.interceptCommits(runFirst(func() { ids <- f.admit(defaultRequest).ID }))

	require.Equal(t, 1, proxied.importResult(outcome.Match, 0))
	require.Equal(t, outcome.Match, f.getVerification(<-ids).Verdict)
}

// runWithLostReply runs test twice. In the second run, another client's request changes the state before the commit is resent.
func runWithLostReply(t *testing.T, test func(t *testing.T, f proxiedFixture, loseNextReply func())) {
	t.Helper()
	t.Parallel()
	for _, stateChanges := range []bool{false, true} {
		t.Run(fmt.Sprint("stateChanges=", stateChanges), func(t *testing.T) {
			direct := newFixture(t)
			proxied := direct.startProxiedProcess()
			test(t, proxied, func() {
				proxied.interceptCommits(loseReply, runFirst(func() {
					if stateChanges {
						direct.admit(lendingRequest)
					}
				}))
			})
		})
	}
}

func TestLostReply_AdmitOpensOneJob(t *testing.T) {
	runWithLostReply(t, func(t *testing.T, f proxiedFixture, loseNextReply func()) {
		loseNextReply()
		admission := f.admit(defaultRequest)
		require.Equal(t, state.New, admission.Source)
		require.NotNil(t, admission.Task)
		require.True(t, f.getVerification(admission.ID).IsOpen())
		require.Len(t, f.listKeys("id:*"), 1)
		require.EqualValues(t, 1, f.redis.Do("llen", f.listKeys("index")[0]).Val())
		require.Equal(t, ledger.Totals{New: 1}, f.getUsage().ByNames("client")[ledger.Group{Client: "orders"}])
	})
}

func TestLostReply_CallIsRecordedOnce(t *testing.T) {
	t.Parallel()
	for _, lostStep := range []string{"intent", "attempt"} {
		t.Run(lostStep, func(t *testing.T) {
			runWithLostReply(t, func(t *testing.T, f proxiedFixture, loseNextReply func()) {
				id := f.admit(defaultRequest).ID
				lock := f.acquireLock(id)
				if lostStep == "intent" {
					loseNextReply()
				}
				commitVerdict := f.startCall(lock)
				if lostStep == "attempt" {
					loseNextReply()
				}
				commitVerdict(outcome.Match)

				require.Equal(t, outcome.Match, f.getVerification(id).Verdict)
				require.Len(t, f.listCalls(), 1)
				require.EqualValues(t, callPrice, f.getUsage().Total().MaxSpent())
				f.requireNoJobKeys()
			})
		})
	}
}

func TestLostReply_ImportCountsResultOnce(t *testing.T) {
	runWithLostReply(t, func(t *testing.T, f proxiedFixture, loseNextReply func()) {
		loseNextReply()
		require.Equal(t, 1, f.importResult(outcome.Match, 0))
		require.Len(t, f.listKeys("id:*"), 1)
	})
}

func TestLostReply_EraseReturnsErasedIDs(t *testing.T) {
	f := newFixture(t).startProxiedProcess()
	id := f.verify(defaultRequest, outcome.Match)
	f.interceptCommits(runFirst(func() {}), loseReply) // The first commit is a conflict that reads the state.
	erased, err := f.EraseByID(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, []state.ID{id}, erased.IDs)
	f.requireErased()
}

func TestLostReply_AdmitDoesNotReopenVerificationThatFinishedMeanwhile(t *testing.T) {
	f := newFixture(t)
	proxied := f.startProxiedProcess()
	erasedIDs := make(chan []state.ID, 1)
	proxied.interceptCommits(loseReply, runFirst(func() { erasedIDs <- f.erase(0) })) // The state key is missing again.
	admission := proxied.admit(defaultRequest)

	require.Equal(t, state.Forgotten, f.getVerification((<-erasedIDs)[0]).Failure)
	require.True(t, f.getVerification(admission.ID).IsOpen())
}
