package state_test

import (
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

const (
	defaultSequenceCount = 150
	stepsPerSequence     = 120
)

var (
	sequenceCount = flag.Uint64("model.count", defaultSequenceCount, "number of random sequences that TestModel runs")
	firstSeed     = flag.Uint64("model.seed", 1, "seed of the first sequence; each further sequence adds 1")
)

// TestModel interleaves clients, workers, sweepers and faults on one identity, and checks each commit against an oracle.
// A sequence depends only on its seed.
func TestModel(t *testing.T) {
	t.Parallel()
	coverage := map[scenario]int{}
	for offset := range *sequenceCount {
		seed := *firstSeed + offset
		if err := newSimulation(seed, coverage).run(); err != nil {
			replay := newSimulation(seed, coverage)
			replay.trace = &strings.Builder{}
			t.Fatalf("%v\nrepeat with -model.seed=%d -model.count=1\n%s", replay.run(), seed, replay.trace)
		}
	}
	t.Logf("scenario counts: %v", coverage)
	if *sequenceCount >= defaultSequenceCount {
		for _, expected := range scenarios {
			assert.Positive(t, coverage[expected], "no sequence reached the scenario %q", expected)
		}
	}
}

// scenario is a rare path that the sequences must reach, or else the invariants would hold trivially.
type scenario string

const (
	commitConflict    scenario = "commit conflict"
	reappliedCommit   scenario = "commit reapplied after a lost reply"
	lateVerdict       scenario = "late paid verdict"
	verdictErased     scenario = "late verdict after an erasure"
	callRetracted     scenario = "abandoned call retracted"
	prepaidCall       scenario = "prepaid call"
	payerChanged      scenario = "payer changed"
	vendorNotAllowed  scenario = "no requester allows the vendor"
	payersDenied      scenario = "all payers denied"
	costLimitReached  scenario = "all payers over their cost limit"
	completedByReuse  scenario = "job completed by a stored result"
	resultInvalidated scenario = "stored result invalidated"
	verdictDiscarded  scenario = "paid verdict of a revoked call"
	importRevoked     scenario = "import blocked by an invalidation"
	importErased      scenario = "import blocked by an erasure marker"
)

var scenarios = []scenario{
	commitConflict, reappliedCommit, lateVerdict, verdictErased, callRetracted, prepaidCall, payerChanged, payersDenied, completedByReuse,
	resultInvalidated, verdictDiscarded, importRevoked, importErased, costLimitReached, vendorNotAllowed,
}

// simulation is everything around the state machine in one sequence.
type simulation struct {
	random   *rand.Rand
	coverage map[scenario]int
	trace    *strings.Builder // Nil unless a failed sequence is replayed.

	now        state.Timestamp
	graceUntil state.Timestamp
	draining   bool // No more faults are injected, and budgets have no cap.
	stepIndex  int
	newID      func() state.ID

	store     store
	oracle    oracle
	vendors   []*vendor
	budgets   budgets
	tasks     []state.Task
	processes []*process
}

func newSimulation(seed uint64, coverage map[scenario]int) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), coverage: coverage, now: startTime, newID: newIDSequence()}
	s.store = newStore()
	s.oracle = newOracle(s)
	s.vendors = newVendors(s)
	s.budgets = newBudgets(s)
	return s
}

// violation is the panic value that ends a sequence.
type violation struct{ error }

func checkInvariant(holds bool, invariant, format string, args ...any) {
	if !holds {
		panic(violation{fmt.Errorf("invariant %q is violated: %s", invariant, fmt.Sprintf(format, args...))})
	}
}

func (s *simulation) run() (err error) {
	defer func() {
		for _, p := range s.processes {
			p.stop()
		}
		if value := recover(); value != nil {
			violated, isViolation := value.(violation)
			if !isViolation {
				panic(value)
			}
			err = violated.error
		}
	}()
	for s.stepIndex = range stepsPerSequence {
		s.runStep()
	}
	s.drain()
	s.oracle.checkAllFinished()
	return nil
}

func (s *simulation) runStep() {
	switch roll := s.random.IntN(100); {
	case roll < 38:
		s.resumeRandomProcess()
	case roll < 56:
		s.startTask()
	case roll < 70:
		s.startSweep()
	case roll < 82:
		s.startProcess("admit", s.admitRequest)
	case roll < 86:
		s.startProcess("cancel", s.cancelRequests)
	case roll < 90:
		s.startProcess("operator", pickOne(s, s.importResult, s.importResult, s.eraseIdentity, s.invalidateResults, s.invalidateResults))
	case roll < 94:
		s.advanceClock(pickOne(s, 300*time.Millisecond, time.Second, 4*time.Second, 11*time.Second))
	case roll < 95:
		s.advanceClock(pickOne(s, 40*time.Second, 2*time.Minute, 15*time.Minute, 3*time.Hour, 25*time.Hour))
	case roll < 96:
		s.graceUntil = s.now.Add(pickOne(s, 0, state.LockTTL))
	case len(s.processes) == 0:
	case roll < 99:
		s.renewLock(pickOne(s, s.processes...))
	default:
		s.crashProcess(pickOne(s, s.processes...))
	}
}

// drain lets the open job finish. It never advances the clock to a deadline, so a job that has lost its tasks stays open.
func (s *simulation) drain() {
	const maxRounds = 20
	s.draining = true
	for range maxRounds {
		for len(s.tasks) > 0 {
			s.startTask()
		}
		for len(s.processes) > 0 {
			s.resumeProcess(s.processes[0])
		}
		if s.store.state.Job == nil {
			return
		}
		s.advanceClock(4 * time.Second)
		s.startSweep()
	}
}

func (s *simulation) advanceClock(duration time.Duration) {
	s.now = s.now.Add(duration)
	s.store.expireKeys(s.now)
}

// injectFault reports true with a probability of percent, unless the simulation is draining.
func (s *simulation) injectFault(percent int) bool {
	return !s.draining && s.random.IntN(100) < percent
}

func pickOne[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *simulation) logf(format string, args ...any) {
	if s.trace != nil {
		fmt.Fprintf(s.trace, "%12s  %s\n", s.now.Sub(startTime), fmt.Sprintf(format, args...))
	}
}

// process is a coroutine. Other processes run only while it is in yield.
type process struct {
	name         string
	yield        func()
	resume       func() (struct{}, bool)
	stop         func()
	stalledUntil int // A step index.

	// These are set while it makes an attempt.
	jobID state.ID
	token string
}

// crashSignal unwinds the stack of a process that is stopped.
type crashSignal struct{}

func (s *simulation) startProcess(name string, body func(*process)) {
	p := &process{name: fmt.Sprint(name, "-", s.stepIndex)}
	p.resume, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if value := recover(); value != nil && value != (crashSignal{}) {
				panic(value)
			}
		}()
		p.yield = func() {
			if !yield(struct{}{}) {
				panic(crashSignal{})
			}
		}
		body(p)
	})
	s.processes = append(s.processes, p)
	s.resumeProcess(p)
}

func (s *simulation) resumeRandomProcess() {
	runnable := slices.DeleteFunc(slices.Clone(s.processes), func(p *process) bool { return s.stepIndex < p.stalledUntil })
	if len(runnable) > 0 {
		s.resumeProcess(pickOne(s, runnable...))
	}
}

func (s *simulation) resumeProcess(p *process) {
	s.advanceClock(time.Millisecond)
	if _, running := p.resume(); !running {
		s.removeProcess(p)
	}
}

// yieldOrStall sometimes suspends a process for longer than its lock lasts.
func (s *simulation) yieldOrStall(p *process, percent int) {
	if s.injectFault(percent) {
		s.logf("%s stalls", p.name)
		p.stalledUntil = s.stepIndex + s.random.IntN(50)
		s.advanceClock(state.LockTTL)
	}
	p.yield()
}

func (s *simulation) crashProcess(p *process) {
	s.logf("%s crashes", p.name)
	p.stop()
	s.removeProcess(p)
}

func (s *simulation) removeProcess(p *process) {
	s.processes = slices.DeleteFunc(s.processes, func(other *process) bool { return other == p })
}
