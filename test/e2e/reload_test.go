package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const newSecret = "ICEiIyQlJicoKSorLC0uLzAxMjM0NTY3ODk6Ozw9Pj8="

func changeSecret(s *systemtest.System) {
	s.EditConfig("secret: ", fmt.Sprintf("secret: %q\nprevious_secret: ", newSecret))
}

// steadyLoad requests each new identity through every API at once, and also an earlier one. No request is retried.
type steadyLoad struct {
	t             *testing.T
	identityCount atomic.Int64
	stop          func() error
}

func startLoad(t *testing.T, s *systemtest.System) *steadyLoad {
	load := &steadyLoad{t: t}
	running, stop := context.WithCancel(t.Context())
	group, running := errgroup.WithContext(running)
	var clients []*client.Client
	for _, api := range s.APIs {
		clients = append(clients, newClientWithoutRetries(api))
	}
	for range 4 {
		group.Go(func() (err error) {
			for err == nil && running.Err() == nil {
				n := int(load.identityCount.Add(1)) - 1
				err = syncutil.InParallel(newTimeoutContext(t), 4, 4, func(ctx context.Context, i int) error {
					subject := systemtest.NewRequest(n / (1 + i/2))
					result, err := clients[i%len(clients)].Verify(ctx, subject)
					return errors.Join(err, systemtest.CheckVerdict(subject, result))
				})
			}
			return err
		})
	}
	load.stop = func() error {
		stop()
		return group.Wait()
	}
	return load
}

func (l *steadyLoad) awaitMore(additionalCount int64) {
	l.t.Helper()
	targetCount := l.identityCount.Load() + additionalCount
	redistest.WaitUntil(l.t, "more identities are requested", func() bool { return l.identityCount.Load() >= targetCount })
}

func TestReloads_AndANewSecretUnderLoadCostNothing(t *testing.T) {
	t.Parallel()
	for name, order := range map[string][]int{"workers first": {0, 1, 2, 3}, "an API first": {2, 0, 3, 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "results: {match: 100d}"}, 2, 2)
			s.Vendor.Set(simulator.Settings{Delay: 40 * time.Millisecond})
			load := startLoad(t, s)
			for round := range selectSize(4, 20) {
				s.EditConfig(fmt.Sprint("match: ", 100+round), fmt.Sprint("match: ", 101+round))
				s.Reload()
				load.awaitMore(4)
			}
			changeSecret(s)
			for _, processIndex := range order {
				require.Contains(t, s.Processes()[processIndex].Reload(), "was reloaded")
				if processIndex != 2 || order[0] == 0 { // If an API is reloaded first, no worker can decrypt its new jobs yet.
					load.awaitMore(12)
				}
			}
			require.NoError(t, load.stop())

			s.Restart()
			s.APIs[0].VerifyAll(systemtest.NewRequests(0, int(load.identityCount.Load()))...)
			require.Len(t, s.Vendor.BilledCalls(), int(load.identityCount.Load()))
		})
	}
}

func TestReload_AppliesReloadableKeysAndRejectsOthers(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "worker: {concurrency: 8}"}, 1, 1)
	api := s.APIs[0]
	expensive := systemtest.StartVendor(t)
	release := s.Vendor.BlockResponses()
	inFlight := api.SubmitAll(systemtest.NewRequests(0, 5))
	s.Vendor.Await(5)
	require.Contains(t, runDoctor(s), "2 of 2 run this config")

	for _, invalid := range [][3]string{
		{"concurrency: 8", "concurrency: 9", "worker.concurrency needs a restart"},
		{"concurrency: 8", "concurency: 8", "worker.concurency: unknown key"},
		{systemtest.Secret, newSecret, "another secret"},
	} {
		s.EditConfig(invalid[0], invalid[1])
		for _, process := range s.Processes() {
			require.Contains(t, process.Reload(), invalid[2])
			require.Equal(t, 1.0, process.ReadMetric("verifyonce_reload_failed"))
		}
		s.EditConfig(invalid[1], invalid[0])
	}
	redistest.WaitUntil(t, "doctor reports the failed reload", func() bool {
		return strings.Contains(runDoctor(s), "last config reload failed")
	})

	s.EditConfig("vendors:", "vendors:\n  - "+strings.Replace(expensive.FormatEntry("expensive", systemtest.Unlimited), "0.30", "0.45", 1))
	s.EditConfig(systemtest.LendingKey, "the-new-lending-key")
	api.Reload()
	require.Regexp(t, fmt.Sprintf(`warn  worker %d on .*: its config differs from this one in clients, vendors`, s.Workers[0].PID()),
		runDoctor(s))
	s.Reload()
	release()
	api.RequireVerdicts(systemtest.NewRequests(0, 5), inFlight)
	require.Equal(t, "expensive", api.VerifyAll(systemtest.NewRequest(5))[0].Vendor)
	require.Equal(t, "0.45", s.ReadLedger()[5].Price.String())
	require.Len(t, s.Vendor.Calls(), 5)
	for key, status := range map[string]int{systemtest.LendingKey: 401, "the-new-lending-key": 404} {
		require.Equal(t, status, api.Call("GET", submitPath+"/x", "", "Authorization", "Bearer "+key).Status)
	}
	require.Zero(t, api.ReadMetric("verifyonce_reload_failed"))
}

func TestReload_SimulatedResponseInFlightIsNotReusedForARealVendor(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	paid := systemtest.StartRealVendor(t)
	release := s.Vendor.BlockResponses()
	simulated := s.APIs[0].SubmitAll(systemtest.NewRequests(0, 1))
	s.Vendor.Await(1)
	s.EditConfig(s.Vendor.URL, paid.URL)
	s.Reload()
	release()
	s.APIs[0].AwaitAll(simulated)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	require.Len(t, paid.BilledCalls(), 1)
}

func TestRotation_DoctorReportsWhenThePreviousSecretCanBeRemoved(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{ExtraConfig: "results: {match: 1h, mismatch: 1s, no_record: 1s}"}, 1, 1)
	api := s.APIs[0]
	api.VerifyAll(systemtest.NewRequests(0, 2)...)
	s.Workers[0].Terminate()
	open := api.SubmitAll(systemtest.NewRequests(2, 1))

	changeSecret(s)
	require.Contains(t, runDoctor(s), "previous_secret: keep it: some process")
	api.Reload()
	require.Contains(t, runDoctor(s), "previous_secret: keep it: jobs")
	s.Workers[0].Start()
	api.RequireVerdicts(systemtest.NewRequests(2, 1), open)
	api.VerifyAll(systemtest.NewRequests(0, 4)...)
	require.Len(t, s.Vendor.BilledCalls(), 4)
	require.Contains(t, runDoctor(s), "previous_secret: keep it until 20")

	out, _, _ := s.RunCLI(systemtest.NewRequest(1).IDNumber, "forget", "--by", "id_number")
	require.Contains(t, out, "Erased 1 ")
	s.EditConfig("match: 1h", "match: 1s")
	redistest.WaitUntil(t, "the previous secret can be removed", func() bool {
		return strings.Contains(runDoctor(s), "previous_secret: can be removed")
	})
	s.EditConfig("{match: 1s", "{match: 1h")
	s.EditConfig("previous_secret:", "#")
	s.Restart()
	require.Equal(t, client.SourceStored, api.VerifyAll(systemtest.NewRequest(3))[0].Source, "the result was written under the new secret")
	require.Len(t, s.ReadLedger(), 4)

	s.EditConfig(newSecret, systemtest.Secret)
	require.Contains(t, runDoctor(s), "written with another secret")
}

func TestRotation_ProcessThatMissedItPaysForNothing(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	frozen := s.Processes()
	for _, process := range frozen {
		process.Signal(syscall.SIGSTOP)
	}
	frozenAt := time.Now()
	s.Redis.Do("del", "vo:{registry}:processes") // Otherwise the new processes would wait 30 s for their heartbeats.
	changeSecret(s)
	s.StartWorker()
	request := systemtest.NewRequest(0)
	stored := s.StartAPI().VerifyAll(request)[0]
	redistest.WaitUntil(t, "their last check of the secret is out of date", func() bool { return time.Since(frozenAt) > time.Second })

	for _, process := range frozen {
		process.Signal(syscall.SIGCONT)
	}
	require.Equal(t, http.StatusServiceUnavailable, postRequest(s.APIs[0], request).Status)
	for _, process := range frozen {
		redistest.WaitUntil(t, "it is unready", func() bool {
			return strings.Contains(process.CallAdmin(http.MethodGet, "/readyz").Body, "new secret")
		})
	}
	s.Reload()
	require.Equal(t, stored.ID, s.APIs[0].VerifyAll(request)[0].ID)
	require.Len(t, s.Vendor.BilledCalls(), 1)
}
