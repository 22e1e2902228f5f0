package state_test

import (
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// These have a distinct value in every field, so that swapping two field numbers changes the encoding.
var (
	fullCall = state.Call{
		ID: "token", JobID: formatID(1), Client: "payer", Note: note.New("order-1", "signup"), Vendor: "main", Price: callPrice,
		Day: "2027-01-15", Prepaid: true, StartedAt: 101, FinishedAt: 102, Kind: outcome.Abandoned, Billing: outcome.InDoubt,
		Code: "code", RequestID: "request", Carrier: "china_mobile", Erased: true,
	}
	fullRequester = state.Requester{
		Client: "requester", Note: note.New("order-2", "login"), Notify: true, RequestCount: 2, Deadline: 201, Cancelled: true, EnqueuedAt: 202,
	}
	fullRecord = state.Record{
		Result: state.Result{
			Verdict: outcome.Mismatch, Detail: "name", Carrier: "china_unicom", Vendor: "backup", Failure: state.InDoubt, SimulatedFor: "set",
		},
		ID: formatID(2), JobID: formatID(3), Requesters: []state.Requester{fullRequester}, CreatedAt: 301, Priority: state.Bulk, Deadline: 302,
		FinishedAt: 303, ExpiresAt: 304, RetryAt: 305, CausedByRequester: true, Price: importPrice, CallID: "call", ImportID: "import",
		InvalidatedAt: 306,
	}
	fullJob = state.Job{
		ID: formatID(4), Sealed: []byte{0xff, 0}, Records: []state.Record{{ID: formatID(5), CreatedAt: 401}}, Intent: &fullCall,
		Fallback: noRecord, NotBefore: 402, CheckAt: 403, RejectedID: formatID(6), MinVerifiedAt: 404,
	}
	fullState = state.State{
		Check: identity.PhoneName, Job: &fullJob, Stored: &fullRecord, Failed: &state.Record{ID: formatID(7)}, Calls: []state.Call{fullCall},
	}
)

// assertGoldenEncoding compares value with a file in testdata. Stores contain such bytes, so an existing file must never be edited.
func assertGoldenEncoding[T any](t *testing.T, name string, value T) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".hex")
	require.NoError(t, err)
	golden, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	require.NoError(t, err)

	var decoded T
	require.NoError(t, decoder.Unmarshal(golden, &decoded))
	assert.Equal(t, value, decoded)
	encoded := mustEncode(value)
	diagnosis, _ := cbor.Diagnose(encoded)
	assert.Equal(t, golden, encoded, diagnosis)
}

func TestEncoding_MatchesGoldenFiles(t *testing.T) {
	f := newFixture(t)
	f.storeMatch()
	assertGoldenEncoding(t, "stored_result", f.state)
	assertGoldenEncoding(t, "full_state", fullState)
	assertGoldenEncoding(t, "snapshot", state.Snapshot{Record: fullRecord, Check: identity.PhoneName, Calls: []state.Call{fullCall}})
}

func TestEncoding_EveryFieldHasIntegerKey(t *testing.T) {
	t.Parallel()
	for _, value := range []any{state.State{}, state.Snapshot{}, fullJob, fullRecord, fullRecord.Result, fullRequester, fullCall} {
		for field := range reflect.TypeOf(value).Fields() {
			if field.IsExported() && !field.Anonymous {
				assert.Regexp(t, `^\d+,keyasint`, field.Tag.Get("cbor"), "%T.%s", value, field.Name)
			}
		}
	}
}

func TestNewID_EncodesShard(t *testing.T) {
	t.Parallel()
	for expected := range shard.Shard(shard.Count) {
		id := state.NewID(expected)
		assert.Equal(t, expected, id.Shard())
		assert.Equal(t, []state.ID{id}, state.ParseIDs([]string{"not-a-uuid", strings.ToUpper(string(id))}))
	}
}

func TestNewID_RisesWithinShard(t *testing.T) {
	t.Parallel()
	previous := state.NewID(shard.Count - 1)
	for range 10_000 {
		next := state.NewID(shard.Count - 1)
		require.Greater(t, next, previous)
		previous = next
	}
}

func TestQueue_StringIsPartOfKeyNames(t *testing.T) {
	t.Parallel()
	for expected, queue := range map[string]state.Queue{
		"bulk:orders":                 {Priority: state.Bulk, Client: "orders"},
		"interactive:a:b\tphone_name": {Priority: state.Interactive, Client: "a:b", Check: identity.PhoneName},
	} {
		assert.Equal(t, expected, queue.String())
		assert.Equal(t, queue, state.ParseQueue(expected))
	}
}
