package upgrade

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// upgradedSystem is the current programs on a recorded store. Its vendor starts with an empty bill.
type upgradedSystem struct {
	testSystem
	recording

	old  release
	node *redistest.Redis
	api  *systemtest.API
}

func loadRecording(t *testing.T, old release) *upgradedSystem {
	t.Helper()
	s := &upgradedSystem{old: old, node: redistest.StartRedis(t)}
	s.testSystem = prepareUpgrade(t, old, redistest.FormatSingleNode(s.node.Address))
	s.recording = s.readRecording(old)
	loadDump(t, s.node.Client, s.dump)
	return s
}

func getVerification(t *testing.T, api *systemtest.API, submitted submission) client.Verification {
	t.Helper()
	verification, err := submitted.selectClient(api).Get(t.Context(), submitted.Verification.ID)
	require.NoError(t, err)
	return verification
}

func awaitVerification(t *testing.T, api *systemtest.API, submitted submission) client.Verification {
	t.Helper()
	submitted.selectClient(api).AwaitAll([]client.Verification{submitted.Verification})
	return getVerification(t, api, submitted)
}

// expectedVerification adds the field that format 1's API lacked, and words a failure's message as this release does.
func (s submission) expectedVerification() client.Verification {
	expected := s.Verification
	expected.Check = cmp.Or(expected.Check, client.PhoneIDName)
	if expected.Error != nil {
		failure := *expected.Error
		failure.Message, _ = state.Failure(failure.Code).Explain()
		expected.Error = &failure
	}
	return expected
}

func TestUpgrade_KeepsVerificationsAndReports(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) {
		s := loadRecording(t, old)
		oldKeys := readKeys(t, s.node.Client)
		require.Equal(t, s.UsageCSV, s.runCLI("", "usage", "--csv"), "reports need no migration")
		require.Equal(t, strconv.Itoa(old.format), s.node.Client.HGet(t.Context(), "vo:meta", "format").Val())

		s.api = s.StartAPI()
		s.requireKeysConverted(oldKeys)
		s.requireSameReports()
		for _, submitted := range slices.Concat(s.Reusable, s.Archived, s.Open, s.Paused, s.Blocked) {
			require.Equal(t, submitted.expectedVerification(), getVerification(t, s.api, submitted))
			s.requireCallsLinked(submitted.Verification)
		}
		_, err := s.api.AsLending().Get(t.Context(), s.Reusable[1].Verification.ID)
		require.ErrorContains(t, err, "404", "a client reads only what it has requested")

		for _, submitted := range s.Reusable {
			expected := submitted.expectedVerification()
			expected.Source = client.SourceStored
			if expected.Status == client.Failed {
				expected.Source = client.SourceJoined
			}
			require.Equal(t, expected, submitted.selectClient(s.api).SubmitAll([]client.Request{submitted.Request})[0])
		}
		for _, submitted := range s.Open {
			require.Equal(t, client.SourceJoined, s.api.SubmitAll([]client.Request{submitted.Request})[0].Source)
		}
		require.Empty(t, s.Vendor.Calls())
	})
}

func (s *upgradedSystem) requireKeysConverted(oldKeys map[string]storedKey) {
	t := s.t
	keys := readKeys(t, s.node.Client)
	verificationCount := 0
	for name, oldKey := range oldKeys {
		if !strings.Contains(name, "}:v:") || !slices.Contains(oldKey.commands[0], "status") {
			continue
		}
		verificationCount++
		key, found := keys[strings.Replace(name, "}:v:", "}:id:", 1)]
		require.True(t, found, name)
		if !oldKey.expiresAt.IsZero() {
			require.WithinDuration(t, oldKey.expiresAt, key.expiresAt, expiryTolerance, name)
		}
	}

	indexEntryCount := 0
	for name, key := range keys {
		require.NotRegexp(t, `^vo:\{(fleet\}|..\}:([vwro]:|queued|deadlines|held|lapsing|lines|pulse|doubts|migration))`, name)
		if strings.HasSuffix(name, "}:index") {
			indexEntryCount += len(slices.DeleteFunc(key.commands[0][2:], func(entry string) bool { return entry == "" }))
		}
	}
	require.Equal(t, verificationCount, indexEntryCount, "each verification is indexed once")
	require.Equal(t, []string{"asynq:{bulk}:t:" + foreignTaskID}, s.node.FindKeys("asynq:*:t:*"))
}

func (s *upgradedSystem) requireSameReports() {
	t := s.t
	require.Equal(t, s.UsageCSV, s.runCLI("", "usage", "--csv"))
	expectedRows := systemtest.ParseCSV(t, s.LedgerCSV)
	rows := systemtest.ParseCSV(t, s.runCLI("", "ledger"))
	for _, row := range rows {
		require.Equal(t, "false", row["simulated"], "earlier formats did not mark calls")
		for _, addedColumn := range []string{"simulated", "carrier", "other_verification_ids"} {
			delete(row, addedColumn)
		}
		if s.old.format == 1 {
			require.Equal(t, "phone_id_name", row["check"])
			require.Empty(t, row["reference"]+row["purpose"])
			for _, addedColumn := range []string{"call_id", "check", "reference", "purpose"} {
				delete(row, addedColumn)
			}
		}
	}
	require.Equal(t, expectedRows, rows)

	if s.old.format == 2 { // Format 1 had no such list.
		inDoubt, err := s.Service().Ledger.InDoubt(t.Context(), 100)
		require.NoError(t, err)
		require.ElementsMatch(t, slices.DeleteFunc(s.ReadLedger(), func(call ledger.Call) bool {
			return call.Billing != outcome.InDoubt
		}), inDoubt)
	}
}

// requireCallsLinked checks that a verification lists each ledger entry of its job once.
func (s *upgradedSystem) requireCallsLinked(verification client.Verification) {
	t := s.t
	history, err := s.Service().Store.Inspect(t.Context(), state.ID(verification.ID))
	require.NoError(t, err)
	if verification.Vendor == "main" {
		require.NotEmpty(t, history.Calls)
	}
	jobID := verification.ID
	if len(history.Calls) > 0 {
		jobID = history.Calls[0].Verification
	}
	require.ElementsMatch(t, slices.DeleteFunc(s.ReadLedger(), func(call ledger.Call) bool {
		return call.Verification != jobID
	}), history.Calls)
}

func TestUpgrade_FinishesOpenJobsWithinTheBudgets(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) {
		const spareCallCount = 3
		s := loadRecording(t, old)
		openCount := countIdentities(s.Open)
		totalCount := openCount + len(s.Paused)
		if s.Uploads != nil {
			totalCount += 2 * uploadRowCount
		}
		limitedBudget := fmt.Sprintf(`budget: {daily: "%.2f"}`, 0.30*float64(s.BillCount+totalCount+spareCallCount))
		s.EditConfig(vendorBudget, limitedBudget)
		s.receiver.available.Store(true)
		s.StartWorker()
		s.api = s.StartAPI()

		for _, id := range s.PendingWebhooks {
			require.Equal(t, client.Match, s.receiver.awaitDelivery(t, id).Verdict)
		}
		s.requireCompleted(s.Open)
		require.Len(t, s.Vendor.BilledCalls(), openCount, "the bulk queue is still paused")
		s.requireAbandonedCallInDoubt(s.Open[0].Verification.ID)

		resumed := s.api.CallAdmin(http.MethodPost, "/asynqmon/api/queues/verifyonce-bulk-orders:resume")
		require.Equal(t, http.StatusNoContent, resumed.Status)
		s.requireCompleted(s.Paused)
		if old.format == 2 {
			s.requireUploadsIntact()
			s.requireGuessesCounted()
		}
		require.Len(t, s.Vendor.BilledCalls(), totalCount, "each open identity is billed once")

		newVerifications := s.api.SubmitAll(systemtest.NewRequests(2000, spareCallCount+3))
		s.api.AwaitAll(newVerifications)
		require.Len(t, s.Vendor.BilledCalls(), totalCount+spareCallCount, "the spending before the upgrade still counts")
		for _, verification := range newVerifications {
			if verification.Status != client.Completed {
				require.Equal(t, "budget_exhausted", verification.Error.Code)
			}
		}

		if old.format == 2 {
			s.EditConfig(limitedBudget, vendorBudget)
			s.requireBlockedUntilBudgetIsRaised()
		}
	})
}

func countIdentities(submissions []submission) int {
	requests := map[client.Request]bool{}
	for _, submitted := range submissions {
		requests[submitted.Request] = true
	}
	return len(requests)
}

func (s *upgradedSystem) requireCompleted(submissions []submission) {
	for _, submitted := range submissions {
		verification := awaitVerification(s.t, s.api, submitted)
		require.NoError(s.t, systemtest.CheckVerdict(submitted.Request, verification))
		if submitted.Request.Notify {
			require.Equal(s.t, verification, s.receiver.awaitDelivery(s.t, verification.ID))
		}
	}
}

func (s *upgradedSystem) requireAbandonedCallInDoubt(id string) {
	var billings []outcome.Billing
	for _, call := range s.ReadLedger() {
		if call.Verification == id {
			require.Equal(s.t, "orders", call.Client)
			billings = append(billings, call.Billing)
		}
	}
	require.Equal(s.t, []outcome.Billing{outcome.InDoubt, outcome.Billed}, billings)
}

func (s *upgradedSystem) requireUploadsIntact() {
	session := s.api.SignIn("ops")
	require.Equal(s.t, s.Uploads.DoneCSV, session.AwaitResults(systemtest.Reply{Path: s.Uploads.DonePath}).Body)
	draft := session.Get(s.Uploads.DraftPath)
	require.Contains(s.t, draft.Body, "customers.csv")
	session.StartJob(draft)
	for _, path := range []string{s.Uploads.RunningPath, s.Uploads.DraftPath} {
		rows := systemtest.ParseCSV(s.t, session.AwaitResults(systemtest.Reply{Path: path}).Body)
		require.Len(s.t, rows, uploadRowCount)
		for _, row := range rows {
			require.Equal(s.t, "match", row["verdict"])
		}
	}
}

func (s *upgradedSystem) requireGuessesCounted() {
	verifications := s.api.SubmitAll([]client.Request{newGuess(guessLimit + 1)})
	s.api.AwaitAll(verifications)
	require.Equal(s.t, client.Failed, verifications[0].Status)
	require.Equal(s.t, "too_many_attempts", verifications[0].Error.Code)
}

func (s *upgradedSystem) requireBlockedUntilBudgetIsRaised() {
	billCount := len(s.Vendor.BilledCalls())
	for _, submitted := range s.Blocked {
		require.True(s.t, getVerification(s.t, s.api, submitted).Pending())
	}
	s.EditConfig(lendingBudget, `budget: {daily: "9.00"}`)
	s.Reload()
	s.requireCompleted(s.Blocked)
	require.Len(s.t, s.Vendor.BilledCalls(), billCount+len(s.Blocked))
	for _, call := range s.ReadLedger()[len(s.ReadLedger())-len(s.Blocked):] {
		require.Equal(s.t, "<b>lending</b>", call.Client, "a client that has cancelled does not pay")
	}
}

func TestUpgrade_FindsAndErasesOldVerifications(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) {
		s := loadRecording(t, old)
		s.api = s.StartAPI()
		requireErased := func(submitted submission) {
			_, err := submitted.selectClient(s.api).Get(t.Context(), submitted.Verification.ID)
			require.ErrorContains(t, err, "404")
		}

		require.Contains(t, s.runCLI(encodeJSON(t, s.Reusable[1].Request), "forget"), "Erased 1 ")
		requireErased(s.Reusable[1])
		superseded := s.Archived[1] // Only the index leads from its identity to it.
		require.Contains(t, s.runCLI(encodeJSON(t, superseded.Request), "forget"), "Erased 2 ")
		requireErased(superseded)
		require.Contains(t, s.runCLI(encodeJSON(t, s.Paused[0].Request), "forget"), "Erased 1 ")
		require.Equal(t, "forgotten", getVerification(t, s.api, s.Paused[0]).Error.Code)

		byPhone := s.Reusable[2]
		if old.format == 1 {
			require.Contains(t, s.runCLI(byPhone.Request.Phone+"\n", "forget", "--by", "phone"), "cannot be found by one number")
			return
		}
		for _, submitted := range slices.Concat(s.Reusable[2:], s.Open) {
			if submitted.Request.Phone != "" && submitted.Request != superseded.Request {
				ids, err := s.Service().Store.FindByNumber(t.Context(), identity.FieldPhone, submitted.Request.Phone)
				require.NoError(t, err)
				require.Contains(t, ids, state.ID(submitted.Verification.ID))
			}
		}
		require.Contains(t, s.runCLI(byPhone.Request.Phone+"\n", "forget", "--by", "phone"), "Erased 1 ")
		requireErased(byPhone)
	})
}
