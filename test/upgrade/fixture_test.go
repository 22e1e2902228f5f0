// Package upgrade tests that the current programs open the stores of earlier releases, from the recordings in testdata.
//
// To record them again, which needs the git history:
//
//	go test ./test/upgrade -run TestRecord -record
package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/apitypes"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// release is an earlier release, and the stored format that it wrote.
type release struct {
	format int
	commit string
}

var releases = []release{{format: 1, commit: systemtest.Format1}, {format: 2, commit: "538c9a0"}}

func (r release) path(extension string) string {
	return fmt.Sprintf("testdata/format%d.%s", r.format, extension)
}

func forEachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Helper()
	for _, old := range releases {
		t.Run(fmt.Sprint("format", old.format), func(t *testing.T) {
			t.Parallel()
			test(t, old)
		})
	}
}

// recording is what an earlier release reported about the store that it left.
type recording struct {
	RecordedAt time.Time    `json:"recorded_at"`
	Day        calendar.Day `json:"day"`

	Reusable []submission `json:"reusable"` // Results and failures that a repeated request must get.
	Archived []submission `json:"archived"` // Finished verifications that only their ids lead to.

	Open    []submission `json:"open"`    // They finish once a worker runs.
	Paused  []submission `json:"paused"`  // They are in a paused queue.
	Blocked []submission `json:"blocked"` // Their client's budget is spent.

	PendingWebhooks []string `json:"pending_webhooks"` // Verification ids.
	Uploads         *uploads `json:"uploads,omitempty"`

	BillCount int    `json:"bill_count"` // By the vendor's count.
	LedgerCSV string `json:"ledger_csv"`
	UsageCSV  string `json:"usage_csv"`

	dump string
}

// submission is a request and its verification.
type submission struct {
	ByLending    bool                `json:"by_lending,omitempty"`
	Request      client.Request      `json:"request"`
	Verification client.Verification `json:"verification"`
}

func (s submission) selectClient(api *systemtest.API) *systemtest.API {
	if s.ByLending {
		return api.AsLending()
	}
	return api
}

// uploads has the console's paths of three files, each with uploadRowCount identities of its own.
type uploads struct {
	DraftPath   string `json:"draft_path"`
	RunningPath string `json:"running_path"`
	DonePath    string `json:"done_path"`
	DoneCSV     string `json:"done_csv"`
}

const (
	uploadRowCount = 2
	guessLimit     = 3
	idleClient     = "client-0" // It has made no request.

	lendingBudget = `budget: {daily: "0.60"}`
	vendorBudget  = `budget: {daily: "100.00"}`

	initialSecrets = `secret: "` + systemtest.Secret + `"`
	rotatedSecrets = `secret: "ISIjJCUmJygpKissLS4vMDEyMzQ1Njc4OTo7PD0+P0A="` + "\nprevious_" + initialSecrets

	// downtime is how long ago the old processes seem to have stopped when a recording is loaded. Their locks have expired.
	downtime = 15 * time.Second
)

// newSetup returns the config of both the old and the current programs.
func newSetup(old release, vendor *systemtest.Vendor, receiver *webhookReceiver) systemtest.Setup {
	setup := systemtest.Setup{
		ExtraClients: 1,
		Orders:       fmt.Sprintf(`webhook: {url: %q, secret: "whsec_%s"}`, receiver.url, systemtest.Secret),
		ExtraConfig:  "results: {no_record: 1h, failed: 1h, in_doubt: 1h}\ndeadlines: {interactive: 1h}\n",
	}
	vendorKeys := systemtest.Unlimited + ", " + vendorBudget
	if old.format == 2 {
		vendorKeys += `, checks: {id_name: {price: "0.30"}, phone_name: {price: "0.30"}}`
		setup.Lending = lendingBudget
		setup.Admin = systemtest.FormatUsers()
		setup.ExtraConfig += fmt.Sprintf("limits: {guesses: %d}\n", guessLimit)
	}
	setup.Vendors = []string{vendor.FormatEntry("main", vendorKeys)}
	return setup
}

// testSystem is a system with the servers that it calls.
type testSystem struct {
	*systemtest.System

	t        *testing.T
	receiver *webhookReceiver
}

// prepareSystem takes a config's redis section, and the directory of old programs or "" for the current ones.
func prepareSystem(t *testing.T, old release, redisSection, binDirectory string) testSystem {
	t.Helper()
	vendor := systemtest.StartRealVendor(t) // A simulated verdict is not reused once the vendor's address changes.
	receiver := startWebhookReceiver(t)
	setup := newSetup(old, vendor, receiver)
	setup.Redis = redisSection
	setup.Bin = binDirectory
	s := testSystem{System: systemtest.Prepare(t, setup), t: t, receiver: receiver}
	s.Vendor = vendor
	return s
}

// prepareUpgrade returns the current programs, with the config that the old ones had last.
func prepareUpgrade(t *testing.T, old release, redisSection string) testSystem {
	t.Helper()
	s := prepareSystem(t, old, redisSection, "")
	if old.format == 2 {
		s.EditConfig(initialSecrets, rotatedSecrets)
	}
	s.Binary("api") // Building may take minutes, which must pass before a recording is read.
	return s
}

func (s testSystem) loadCalendar() calendar.Calendar {
	s.t.Helper()
	cfg, err := config.Load(s.ConfigPath)
	require.NoError(s.t, err)
	return cfg.Calendar
}

// readRecording returns a recording as if it had been made today, and had ended downtime ago.
func (s testSystem) readRecording(old release) (recorded recording) {
	s.t.Helper()
	encoded, err := os.ReadFile(old.path("json"))
	require.NoError(s.t, err)
	dump, err := os.ReadFile(old.path("dump"))
	require.NoError(s.t, err)
	require.NoError(s.t, json.Unmarshal(encoded, &recorded))

	days := s.loadCalendar()
	offset := (time.Since(recorded.RecordedAt) - downtime).Truncate(time.Second)
	shift := timeShift{offset: offset, recordedDay: recorded.Day, today: days.Today(), zone: days.Zone()}
	// An escaped line break would hide the word boundary before a time.
	shifted := shift.apply(strings.ReplaceAll(string(encoded), `\n`, `\n `))
	require.NoError(s.t, json.Unmarshal([]byte(strings.ReplaceAll(shifted, `\n `, `\n`)), &recorded))
	recorded.dump = shift.apply(string(dump))
	return recorded
}

// runCLI returns the output of a command that must succeed.
func (s testSystem) runCLI(stdin string, args ...string) string {
	s.t.Helper()
	stdout, stderr, exitCode := s.RunCLI(stdin, args...)
	require.Zero(s.t, exitCode, stderr)
	return stdout
}

// webhookReceiver responds with 502 until it is made available.
type webhookReceiver struct {
	url          string
	available    atomic.Bool
	attemptCount atomic.Int64
	delivered    sync.Map // From a verification's id to the client.Verification.
}

func startWebhookReceiver(t *testing.T) *webhookReceiver {
	t.Helper()
	receiver := &webhookReceiver{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer receiver.attemptCount.Add(1)
		if !receiver.available.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		var event struct{ Data client.Verification }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&event))
		receiver.delivered.Store(event.Data.ID, event.Data)
	}))
	t.Cleanup(server.Close)
	receiver.url = server.URL
	return receiver
}

func (r *webhookReceiver) awaitDelivery(t *testing.T, id string) client.Verification {
	t.Helper()
	var delivered any
	redistest.WaitUntil(t, "the webhook of "+id+" is delivered", func() (found bool) {
		delivered, found = r.delivered.Load(id)
		return found
	})
	return delivered.(client.Verification)
}

func newRequest(check identity.Check, scenario simulator.Scenario, number int) client.Request {
	return apitypes.ToAPIRequest(simulator.NewIdentityFor(check, scenario, number))
}

// newGuess returns one of several identities that have the same phone number.
func newGuess(index int) client.Request {
	request := systemtest.NewRequest(900 + index)
	request.Phone = systemtest.NewRequest(900).Phone
	return request
}

func encodeJSON(t *testing.T, value any) string {
	t.Helper()
	encoded, err := json.MarshalIndent(value, "", " ")
	require.NoError(t, err)
	return string(encoded) + "\n"
}
