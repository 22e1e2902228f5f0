package history_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// `make test-tools` runs these on MySQL too.

var now = time.UnixMilli(1_800_000_000_000).UTC()

type fixture struct {
	*history.DB

	t *testing.T
}

// newFixture migrates the database from several goroutines, as processes that start together do.
func newFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	db, err := history.Open(history.Config{URL: systemtest.StartDatabase(t).URL})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	var migrations errgroup.Group
	for range 3 {
		migrations.Go(func() error { return db.Migrate(t.Context()) })
	}
	require.NoError(t, migrations.Wait())
	return fixture{DB: db, t: t}
}

func (f fixture) apply(events ...event.Event) {
	f.t.Helper()
	require.NoError(f.t, f.Update(f.t.Context(), func(tx *history.Tx) error { return tx.Apply(f.t.Context(), events) }))
}

func (f fixture) countRows(from string) (count int) {
	f.t.Helper()
	require.NoError(f.t, f.SQL().QueryRowContext(f.t.Context(), "SELECT COUNT(*) FROM "+from).Scan(&count))
	return count
}

func (f fixture) listCalls() (calls []ledger.Call) {
	f.t.Helper()
	for call, err := range f.Calls(f.t.Context(), "2000-01-01", "2100-01-01") {
		require.NoError(f.t, err)
		calls = append(calls, call)
	}
	return calls
}

func newCall(id string, at time.Time) ledger.Call {
	return ledger.Call{
		Entry: "TOKEN-" + id, Verification: id, Check: "id_name", Client: "订单", Note: "order-1 signup", Vendor: "main", Price: 300_001,
		Day: calendar.Default().DayOf(at), StartedAt: at, FinishedAt: at.Add(time.Second), Billing: outcome.InDoubt, Kind: outcome.Abandoned,
	}
}

func newVerification(id string, at time.Time, tags keyring.FieldTags) event.Event {
	millis := at.UnixMilli()
	return event.Event{Verification: &event.Verification{
		ID: id, CreatedAt: millis, FinishedAt: millis, ExpiresAt: millis, Verdict: "match", Tags: &tags,
		Snapshot: &event.Snapshot{Fingerprint: "fingerprint", Body: []byte{1}, DeleteAfter: now.Add(time.Hour).UnixMilli()},
	}}
}

func TestHistory_ACorrectionReplacesItsCallAndARepeatedEventChangesNothing(t *testing.T) {
	f := newFixture(t)
	before := newCall("a1", now)
	after := before
	after.Billing, after.Kind, after.RequestID, after.Carrier, after.WasInDoubt = outcome.Billed, "match", "0012", "china_mobile", true
	correction := event.Event{Correction: &event.Correction{ID: event.NewID(now), Cause: event.ByWorker, Before: before, After: after}}
	link := event.Event{Link: new(before.LinkTo("a2"))}
	f.apply(event.Event{Call: &before}, correction, link)
	f.apply(correction, event.Event{Call: &before}, link)
	f.apply(event.Event{Call: &before})

	callsByID, err := f.ReadCallsOf(t.Context(), []string{"a1", "a2", "a3"})
	require.NoError(t, err)
	require.Equal(t, map[string][]ledger.Call{"a1": {after}, "a2": {after}}, callsByID)
	after.OtherVerifications = []string{"a2"}
	require.Equal(t, []ledger.Call{after}, f.listCalls())
	require.Equal(t, 1, f.countRows("corrections WHERE billing_before = 'in_doubt' AND billing_after = 'billed'"))
}

func TestHistory_ARejectionOverridesAnAdmissionInEitherOrder(t *testing.T) {
	f := newFixture(t)
	for _, order := range [][]bool{{false, true}, {true, false}} {
		id := event.NewID(now)
		for _, isRejection := range order {
			f.apply(event.Event{Action: &event.Action{ID: id, Name: "submit", Source: fmt.Sprint(isRejection), IsRejection: isRejection}})
		}
	}
	require.Equal(t, 2, f.countRows("actions"))
	require.Equal(t, 2, f.countRows("actions WHERE source = 'true'"))
}

func TestHistory_NoTextBlocksTheEventsBehindIt(t *testing.T) {
	f := newFixture(t)
	for index, text := range []string{strings.Repeat("长", 5000), "\xff\xfe", "a\x00b", "'); DROP TABLE calls; --", `\'?`, "😀"} {
		call := newCall(fmt.Sprint("a", index), now)
		call.RequestID = text
		f.apply(event.Event{Call: &call}, event.Event{Action: &event.Action{ID: event.NewID(now), Name: "find", User: text}})
	}
	require.Len(t, f.listCalls(), 6)
	require.Equal(t, 1, f.countRows("calls WHERE vendor_request_id = '😀'"))
}

func TestHistory_ErasureMatches(t *testing.T) {
	f := newFixture(t)
	phone, idNumber, name, other := keyring.Tag{1}, keyring.Tag{2}, keyring.Tag{3}, keyring.Tag{0xff}
	whole := keyring.FieldTags{Phone: phone, IDNumber: idNumber, Name: name}
	past := now.Add(-time.Hour)
	f.apply(
		newVerification("erased: the identity", past, whole),
		newVerification("erased: its phone and name", past, keyring.FieldTags{Phone: phone, Name: name}),
		newVerification("erased: with no name tag", past, keyring.FieldTags{Phone: phone, IDNumber: idNumber}),
		newVerification("another name", past, keyring.FieldTags{Phone: phone, IDNumber: idNumber, Name: other}),
		newVerification("another phone", past, keyring.FieldTags{Phone: other, IDNumber: idNumber, Name: name}),
		newVerification("after the erasure", now.Add(time.Second), whole),
		event.Event{At: now.UnixMilli(), Erasure: &event.Erasure{StartedAt: now.UnixMilli(), Identities: []keyring.FieldTags{whole}}},
	)
	require.Equal(t, 3, f.countRows("verifications WHERE erased_at IS NOT NULL"))
	require.Equal(t, 3, f.countRows("verifications WHERE id LIKE 'erased%' AND COALESCE(phone_tag, id_number_tag, name_tag) IS NULL"))
	require.Equal(t, 3, f.countRows("recovery_snapshots"))

	f.apply(event.Event{At: 1, Erasure: &event.Erasure{StartedAt: now.UnixMilli(), Numbers: []keyring.FieldTags{{Phone: phone}}}})
	ids, err := f.FindVerificationIDs(t.Context(), []keyring.FieldTags{whole})
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"another phone", "after the erasure"}, ids)
}

func TestHistory_RetentionDeletesOnlyOlderRows(t *testing.T) {
	const retention, oldCount = 30 * 24 * time.Hour, 2100 // More than one deletion takes.
	f := newFixture(t)
	var events []event.Event
	for index := range oldCount + 1 {
		at := now.Add(-retention - 25*time.Hour)
		if index == oldCount {
			at = now.Add(-retention + time.Second)
		}
		call := newCall(fmt.Sprint("a", index), at)
		events = append(events,
			newVerification(call.Verification, at, keyring.FieldTags{}),
			event.Event{Call: &call},
			event.Event{Link: new(call.LinkTo("b"))},
			event.Event{Action: &event.Action{ID: event.NewID(at), Name: "submit"}},
			event.Event{Correction: &event.Correction{ID: event.NewID(at), Before: call, After: call}})
	}
	f.apply(events...)
	for hasMore := true; hasMore; {
		require.NoError(t, f.Update(t.Context(), func(tx *history.Tx) (err error) {
			hasMore, err = tx.DeleteExpired(t.Context(), now, retention, calendar.Default())
			return err
		}))
	}
	for _, table := range []string{"actions", "verifications", "calls", "call_links", "corrections", "recovery_snapshots"} {
		require.Equal(t, 1, f.countRows(table), table)
	}
	require.Equal(t, fmt.Sprint("a", oldCount), f.listCalls()[0].Verification)
}

func TestConfig_NeverShowsItsPassword(t *testing.T) {
	t.Parallel()
	for url, isValid := range map[string]bool{
		"sqlite:a.db": true, "mysql://user:hunter2@db/name?tls=true": true,
		"sqlite:": false, "mysql://user:hunter2@db": false, "mysql://user:hunter2#@db/name": false, "postgres://user:hunter2@db/name": false,
		"mysql://user:hunter2@db/name?timeout=soon": false, "mysql://user:12/hunter2@db/name": false,
	} {
		config := history.Config{URL: url}
		err := config.ValidateURL()
		require.Equal(t, isValid, err == nil, url)
		require.NotContains(t, fmt.Sprint(err), "hunter2")
		if isValid {
			require.NotContains(t, config.String(), "hunter2")
		}
	}
}
