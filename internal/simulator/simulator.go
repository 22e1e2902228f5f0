// Package simulator is a fake vendor: an HTTP server that implements each supported protocol and
// records what it would bill. It shares no protocol code with the client that it tests.
package simulator

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// Secret is the key secret, API key or app code that the simulator accepts.
const Secret = "simulated-secret"

// Settings control the simulator's behaviour.
type Settings struct {
	Delay  time.Duration
	Limit  int // The maximum number of calls in any Window. Zero is no limit.
	Window time.Duration
	Script []Scenario // The scenarios of the next calls, one for each.
	Fault  Scenario   // The scenario of every call after Script.

	ScenarioByPhone map[string]Scenario // Overrides GetScenario.

	ThrottledShare float64       // The probability that a call within the limit is throttled anyway.
	RetryAfter     time.Duration // Sent, in whole seconds, with every Throttled or Unavailable response. Zero sends no header.
}

// Call is the simulator's record of one call.
type Call struct {
	RequestID string            `json:"request_id"`
	At        time.Time         `json:"at"`
	Scenario  Scenario          `json:"scenario"`
	Check     string            `json:"check"`
	Billed    bool              `json:"billed"`
	Identity  identity.Identity `json:"-"`
}

// Simulator is an http.Handler.
type Simulator struct {
	mu          sync.Mutex
	settings    Settings
	calls       []Call
	admitted    []time.Time     // The arrival times within the rate limit's window.
	billedByKey map[string]Call // Billed calls, by idempotency key.
	arrival     chan struct{}   // Closed by the next call.
	resume      chan struct{}   // Responses block until it is closed, unless it is nil.
	random      *rand.Rand      // Seeded, so that a run can be repeated.
}

// New returns a simulator with an empty bill.
func New(settings Settings) *Simulator {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It only injects faults.
	return &Simulator{settings: settings, billedByKey: map[string]Call{}, random: random}
}

// Set replaces the settings.
func (s *Simulator) Set(settings Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings = settings
}

// BlockResponses blocks the responses to new calls, which are billed on arrival, until release is called.
func (s *Simulator) BlockResponses() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resume := make(chan struct{})
	s.resume = resume
	return sync.OnceFunc(func() { close(resume) })
}

// Calls returns every call so far, in order of arrival.
func (s *Simulator) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// BilledCalls returns the calls that were charged for.
func (s *Simulator) BilledCalls() []Call {
	return slices.DeleteFunc(s.Calls(), func(call Call) bool { return !call.Billed })
}

// AwaitCalls returns when n calls have arrived.
func (s *Simulator) AwaitCalls(ctx context.Context, n int) error {
	for {
		s.mu.Lock()
		if s.arrival == nil {
			s.arrival = make(chan struct{})
		}
		callCount := len(s.calls)
		next := s.arrival
		s.mu.Unlock()
		if callCount >= n {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// ServeHTTP responds to a call as a vendor does, and to GET /bill with the billed calls. Every response has a header that marks it
// as simulated. Workers probe for that header with "OPTIONS *", so the server must set DisableGeneralOptionsHandler.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Simulated-Vendor", "true")
	if r.Method == http.MethodPost || r.URL.Path != "/bill" {
		s.serveCall(w, r)
		return
	}
	bill := s.BilledCalls()
	writeJSON(w, http.StatusOK, jsonObject{"calls": len(s.Calls()), "billed": len(bill), "bill": bill})
}

func (s *Simulator) serveCall(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<16))
	if err != nil {
		return
	}
	protocol, isKnown := findProtocol(r, body)
	if !isKnown {
		http.NotFound(w, r)
		return
	}
	req := protocol.parseRequest(r, body)
	call, delay, resume := s.recordCall(protocol, req, r.Header.Get("Idempotency-Key"))

	if resume != nil {
		select {
		case <-resume:
		case <-r.Context().Done():
		}
	}
	if delay > 0 {
		syncutil.Sleep(r.Context(), delay)
	}
	switch call.Scenario {
	case NoResponse:
		<-r.Context().Done()
	case Disconnect:
		panic(http.ErrAbortHandler)
	case Redirect:
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	default:
		s.setRetryAfter(w.Header(), call.Scenario)
		protocol.writeResponse(w, req, protocol.getCode(call.Scenario), call.RequestID)
	}
}

func (s *Simulator) setRetryAfter(header http.Header, scenario Scenario) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings.RetryAfter > 0 && (scenario == Throttled || scenario == Unavailable) {
		header.Set("Retry-After", strconv.Itoa(int(s.settings.RetryAfter.Seconds())))
	}
}

// recordCall bills a call on arrival, as a vendor does whether or not its response is delivered.
func (s *Simulator) recordCall(
	protocol protocol, req request, idempotencyKey string,
) (call Call, delay time.Duration, resume <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call = Call{RequestID: uuid.NewString(), At: time.Now(), Check: req.subject.Check.String(), Identity: req.subject}

	switch {
	case !req.isAuthenticated:
		call.Scenario = BadKey
	case !hasExactFields(req.subject):
		call.Scenario = Rejected
	case s.isOverLimit(call.At) || s.random.Float64() < s.settings.ThrottledShare:
		call.Scenario = Throttled
	case len(s.settings.Script) > 0:
		call.Scenario = s.settings.Script[0]
		s.settings.Script = s.settings.Script[1:]
	default:
		call.Scenario = cmp.Or(s.settings.Fault, s.settings.ScenarioByPhone[req.subject.Phone], GetScenario(req.subject))
	}

	call.Billed = call.Scenario.IsInDoubt() || protocol.isBilled(protocol.getCode(call.Scenario))
	if first, isRepeat := s.billedByKey[idempotencyKey]; isRepeat {
		call.Billed = false
		call.RequestID = first.RequestID
	} else if call.Billed && idempotencyKey != "" {
		s.billedByKey[idempotencyKey] = call
	}

	s.calls = append(s.calls, call)
	if s.arrival != nil {
		close(s.arrival)
		s.arrival = nil
	}
	if call.Scenario == Throttled || call.Scenario == BadKey { // A gateway rejects these without a delay.
		return call, 0, nil
	}
	return call, s.settings.Delay, s.resume
}

// hasExactFields reports whether subject has every field of its check, and no other.
func hasExactFields(subject identity.Identity) bool {
	return !slices.ContainsFunc(identity.Fields(), func(field identity.Field) bool {
		return subject.Check.Uses(field) == (subject.Get(field) == "")
	})
}

// isOverLimit applies a sliding window, the strictest kind of rate limit. It counts the call if it is within the limit.
func (s *Simulator) isOverLimit(now time.Time) bool {
	if s.settings.Limit == 0 {
		return false
	}
	for len(s.admitted) > 0 && now.Sub(s.admitted[0]) >= cmp.Or(s.settings.Window, time.Second) {
		s.admitted = s.admitted[1:]
	}
	if len(s.admitted) >= s.settings.Limit {
		return true
	}
	s.admitted = append(s.admitted, now)
	return false
}

// jsonObject is a JSON object in a vendor's reply.
type jsonObject = map[string]any

func writeJSON(w http.ResponseWriter, status int, body jsonObject) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller may have disconnected.
}
