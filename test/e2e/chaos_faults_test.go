package e2e

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// chaos injects one fault at a time, and then removes it.
type chaos struct {
	*systemtest.System

	t         *testing.T
	redis     chaosRedis
	random    *rand.Rand
	backup    *systemtest.Vendor
	secondary *secondaryRequests

	database *systemtest.Database
}

// secondaryRequests are the requests that faults submit as the client "lending".
type secondaryRequests struct {
	requests        []client.Request
	results         []client.Verification
	cancelled       map[string]bool // By verification id.
	currentIdentity int             // The number of an identity that the main client is requesting now.
}

// newLendingAPI shares the main client's connections, so that requireNoLeaks can close them all.
func (c chaos) newLendingAPI(index int) *systemtest.API {
	api := c.APIs[index].AsLending()
	api.HTTP = c.APIs[index].HTTP
	return api
}

// submitAsLending submits identities as the client "lending", individually or as a batch.
func (c chaos) submitAsLending(identities []client.Request, asBatch bool) {
	var results []client.Verification
	api := c.newLendingAPI(0)
	if asBatch {
		var err error
		results, err = api.SubmitBatch(c.t.Context(), identities)
		require.NoError(c.t, err)
	} else {
		results = api.SubmitAll(identities)
	}
	c.secondary.requests = append(c.secondary.requests, identities...)
	c.secondary.results = append(c.secondary.results, results...)
}

var healthyVendorSettings = simulator.Settings{Delay: 20 * time.Millisecond}

// waitForOutage sleeps for up to 2 s. With -chaos.long, one outage in eight is longer than the TTL of a lock.
func (c chaos) waitForOutage() {
	duration := time.Duration(c.random.IntN(2000)) * time.Millisecond
	if c.random.IntN(8) == 0 && *chaosLong {
		duration += 11 * time.Second
	}
	syncutil.Sleep(c.t.Context(), duration)
}

// newFaults returns the faults of this topology by name. Each function injects its fault and then removes it.
func (c chaos) newFaults() map[string]func() {
	blockLog := (*redistest.Process).BlockLog
	closeLog := (*redistest.Process).CloseLog
	faults := map[string]func(){
		"kill a worker":          c.newRestartFault(c.pickWorker, syscall.SIGKILL),
		"stop a worker":          c.newRestartFault(c.pickWorker, syscall.SIGTERM),
		"freeze a worker":        c.newFreezeFault(c.pickWorker),
		"kill an API":            c.newRestartFault(c.pickAPI, syscall.SIGKILL),
		"stop an API":            c.newRestartFault(c.pickAPI, syscall.SIGTERM),
		"a worker's log blocks":  c.newLogFault(c.pickWorker, blockLog),
		"a worker's log closes":  c.newLogFault(c.pickWorker, closeLog),
		"an API's log blocks":    c.newLogFault(c.pickAPI, blockLog),
		"an API's log closes":    c.newLogFault(c.pickAPI, closeLog),
		"the config is reloaded": c.reloadAll,

		"kill Redis":                  c.newRestartFault(c.pickPrimaryProcess, syscall.SIGKILL),
		"freeze Redis":                c.newFreezeFault(c.pickPrimaryProcess),
		"Redis's clock steps back":    c.stepClockBack,
		"Redis's clock steps forward": func() { c.redis.stepClock(clockStep) },
		"a disk is slow":              c.slowDownDisk,
		"tasks are deleted":           c.deletePendingTasks,

		"vendor allows few calls":            c.newVendorSettingsFault(simulator.Settings{Limit: 10}),
		"vendor is slow":                     c.newVendorSettingsFault(simulator.Settings{Delay: 2 * time.Second}),
		"vendor rejects our key":             c.newVendorSettingsFault(simulator.Settings{Fault: simulator.BadKey}),
		"vendor hangs up":                    c.newVendorScenarioFault(simulator.Disconnect),
		"vendor is silent":                   c.newVendorScenarioFault(simulator.NoResponse),
		"vendor sends malformed responses":   c.newVendorScenarioFault(simulator.UnknownCode),
		"vendor is unavailable":              c.newVendorScenarioFault(simulator.Unavailable),
		"vendor throttles":                   c.newVendorScenarioFault(simulator.Throttled),
		"vendor crashes":                     c.restartVendor,
		"requests wait for a stopped backup": c.restartBackupVendor,

		"requests always fail":                     c.submitFailingIdentities,
		"a second client floods its hung receiver": c.floodHungReceiver,
		"a second client cancels":                  c.submitAndCancel,
	}
	if c.redis.proxy != nil {
		faults["Redis replies are lost"] = c.loseReplies
		faults["Redis connections go silent"] = c.redis.proxy.SilenceConnections
	} else {
		faults["Redis fails over"] = func() { c.redis.failOver(c.pickPrimary()) }
		faults["a frozen primary fails over"] = func() { c.redis.failOverFrozen(c.pickPrimary(), c.waitForOutage) }
		faults["Redis fails over as planned"] = func() { c.redis.failOverAsPlanned(c.pickPrimary(), c.random.IntN(2) == 0) }
		faults["kill a replica"] = c.newRestartFault(c.pickReplica, syscall.SIGKILL)
		faults["freeze a replica"] = c.newFreezeFault(c.pickReplica)
	}
	return faults
}

func (c chaos) pickWorker() *redistest.Process {
	return c.Workers[c.random.IntN(len(c.Workers))].Process
}

func (c chaos) pickAPI() *redistest.Process { return c.APIs[c.random.IntN(len(c.APIs))].Process }

func (c chaos) pickPrimary() *redistest.Redis {
	primaries := c.redis.awaitPrimaries()
	return primaries[c.random.IntN(len(primaries))]
}

func (c chaos) pickPrimaryProcess() *redistest.Process { return c.pickPrimary().Process }

func (c chaos) pickReplica() *redistest.Process {
	return c.redis.findReplicas(c.pickPrimary())[0].Process
}

// newRestartFault stops a process with signal and restarts it. A Redis node stays down for an outage first.
func (c chaos) newRestartFault(pickProcess func() *redistest.Process, signal syscall.Signal) func() {
	return func() {
		process := pickProcess()
		process.Signal(signal)
		process.AwaitExit()
		if slices.ContainsFunc(c.redis.nodes, func(node *redistest.Redis) bool { return node.Process == process }) {
			c.waitForOutage()
		}
		redistest.WaitUntil(c.t, "the process has restarted", process.TryStart)
	}
}

func (c chaos) newFreezeFault(pickProcess func() *redistest.Process) func() {
	return func() {
		process := pickProcess()
		process.Signal(syscall.SIGSTOP)
		c.waitForOutage()
		process.Signal(syscall.SIGCONT)
	}
}

func (c chaos) newLogFault(pickProcess func() *redistest.Process, breakPipe func(*redistest.Process)) func() {
	return func() {
		process := pickProcess()
		breakPipe(process)
		c.waitForOutage()
		require.True(c.t, process.Running(), "the process outlives its log's reader")
		process.ResumeLog()
	}
}

func (c chaos) newVendorSettingsFault(settings simulator.Settings) func() {
	return func() { c.applyVendorSettingsForOutage(settings) }
}

// newVendorScenarioFault makes the vendor respond to its next one to six calls with scenario.
func (c chaos) newVendorScenarioFault(scenario simulator.Scenario) func() {
	return func() {
		settings := healthyVendorSettings
		settings.Script = slices.Repeat([]simulator.Scenario{scenario}, 1+c.random.IntN(6))
		c.applyVendorSettingsForOutage(settings)
	}
}

func (c chaos) applyVendorSettingsForOutage(settings simulator.Settings) {
	c.Vendor.Set(settings)
	c.waitForOutage()
	c.Vendor.Set(healthyVendorSettings)
}

func (c chaos) restartVendor() {
	c.Vendor.Stop()
	c.waitForOutage()
	c.Vendor.Start()
}

// restartBackupVendor submits identities that need the backup vendor while it is down.
func (c chaos) restartBackupVendor() {
	c.backup.Stop()
	c.submitNewIdentities(simulator.Unsupported)
	c.submitNewIdentities(simulator.NoRecord)
	c.waitForOutage()
	c.backup.Start()
}

// submitNewIdentities submits 20 identities that no other request has, to which every vendor responds with scenario.
func (c chaos) submitNewIdentities(scenario simulator.Scenario) {
	c.submitAsLending(newRequestsWith(scenario, 5_000_000+len(c.secondary.requests), 20), c.random.IntN(2) == 0)
}

func (c chaos) submitFailingIdentities() {
	c.submitNewIdentities(simulator.Unavailable)
	c.submitNewIdentities(simulator.UnknownCode)
}

func (c chaos) floodHungReceiver() {
	c.submitAsLending(withNotify(systemtest.NewRequests(c.secondary.currentIdentity, 200)), c.random.IntN(2) == 0)
}

func (c chaos) slowDownDisk() {
	restore := c.pickPrimary().SlowDown()
	defer restore()
	c.waitForOutage()
	c.waitForOutage()
}

func (c chaos) reloadAll() {
	for _, process := range c.Processes() {
		process.Reload()
	}
}

func (c chaos) deletePendingTasks() {
	_, _ = c.Service().Queues.Inspector().DeleteAllPendingTasks(systemtest.InteractiveQueue)
}

const clockStep = 2 * time.Minute

// stepClockBack requires that bulk jobs end while the clock is behind. It then undoes the step,
// because a cluster's own failure detection stops until the clock has caught up.
func (c chaos) stepClockBack() {
	c.redis.stepClock(-clockStep)
	before := len(c.secondary.results)
	c.submitAsLending(systemtest.NewRequests(6_000_000+before, 20), true)
	c.newLendingAPI(0).AwaitAll(c.secondary.results[before:])
	c.redis.stepClock(clockStep)
}

func (c chaos) loseReplies() {
	remainingCount := 5 + c.random.IntN(30)
	c.redis.proxy.SetFilter(func([]byte) redistest.ProxyAction {
		remainingCount--
		if remainingCount >= 0 && remainingCount%2 == 0 {
			return redistest.LoseReply
		}
		return redistest.Pass
	})
}

// submitAndCancel submits and cancels identities that the main client has just requested, or is about to.
func (c chaos) submitAndCancel() {
	before := len(c.secondary.results)
	c.submitAsLending(systemtest.NewRequests(c.secondary.currentIdentity, 200), c.random.IntN(2) == 0)
	requested := slices.Clone(c.secondary.results[before:])
	require.NoError(c.t, c.newLendingAPI(1).Cancel(c.t.Context(), requested))
	for _, result := range requested {
		c.secondary.cancelled[result.ID] = true
	}
}

// maxLostResponsesByFault is how many responses a fault can lose without the vendor's knowledge: one for each call slot that it affects.
// There are two workers, and two vendors.
var maxLostResponsesByFault = map[string]int{
	"kill a worker":                       2 * chaosSlots,
	"freeze a worker":                     2 * chaosSlots,
	"vendor crashes":                      2 * chaosSlots,
	"requests wait for a stopped backup":  2 * chaosSlots,
	"archivers are killed with a backlog": 2 * chaosSlots,
}

const chaosSlots = 32
