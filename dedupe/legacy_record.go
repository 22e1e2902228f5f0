package dedupe

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Formats 1 and 2 have these keys in each shard:
//
//	v:ID           a hash for each verification
//	w:ID           a hash for each open job, under the id of its first verification
//	r:FINGERPRINT  the id of the stored result
//	o:FINGERPRINT  the id of the open job, or of the shared failure
//
// Besides its plain fields, a verification's hash has c:CLIENT (how often the client joined), n:CLIENT (it requested a webhook),
// u:CLIENT (its deadline, or 0 if it cancelled), r:CLIENT (its note), a:TOKEN (a call's ledger entry) and k:TOKEN (the entry's
// correction). A job's calls are listed by its first verification, which a second one names in the field "first".

// legacyHash is a v: or w: hash. Its field names are open-ended, so it cannot be a struct.
type legacyHash map[string]string

func (h legacyHash) number(field string) int64 {
	value, _ := strconv.ParseFloat(h[field], 64) // Lua may have written an exponent.
	return int64(value)
}

func (h legacyHash) timestamp(field string) state.Timestamp { return state.Timestamp(h.number(field)) }

// suffixes returns the rest of each field name that starts with prefix, sorted.
func (h legacyHash) suffixes(prefix string) (found []string) {
	for field := range h {
		if suffix, ok := strings.CutPrefix(field, prefix); ok {
			found = append(found, suffix)
		}
	}
	slices.Sort(found)
	return found
}

// legacyRecord is a verification in format 1 or 2.
type legacyRecord struct {
	id     state.ID
	fields legacyHash // Empty if it does not exist.
	ttl    time.Duration
}

func legacyKey(id state.ID, kind string) string { return id.Shard().Prefix() + kind + ":" + string(id) }

func (r legacyRecord) fingerprint() keyring.Fingerprint { return keyring.Fingerprint(r.fields["fp"]) }

func (r legacyRecord) check() identity.Check { return identity.Check(r.fields["check"]) }

func (r legacyRecord) jobID() state.ID { return cmp.Or(state.ID(r.fields["first"]), r.id) }

func (m *migration) readRecords(ctx context.Context, ids []state.ID) ([]legacyRecord, error) {
	var commands []redis.Cmder
	for _, id := range ids {
		commands = append(commands,
			redis.NewMapStringStringCmd(ctx, "hgetall", legacyKey(id, "v")),
			redis.NewDurationCmd(ctx, time.Millisecond, "pttl", legacyKey(id, "v")))
	}
	if err := m.store.conn.Send(ctx, commands...); err != nil {
		return nil, err
	}
	records := make([]legacyRecord, len(ids))
	for index, id := range ids {
		fields := commands[2*index].(*redis.MapStringStringCmd).Val()
		records[index] = legacyRecord{id: id, fields: fields, ttl: commands[2*index+1].(*redis.DurationCmd).Val()}
	}
	return records, nil
}

// readCalls returns the calls that each record lists, oldest first.
func (m *migration) readCalls(ctx context.Context, records []legacyRecord) ([][]state.Call, error) {
	calls := make([][]state.Call, len(records))
	var queries []redisdb.Query
	for index, record := range records {
		for _, token := range record.fields.suffixes("a:") {
			stream, streamID := ledger.EntriesKey, record.fields["a:"+token]
			if correctionID := record.fields["k:"+token]; correctionID != "" {
				stream, streamID = ledger.CorrectionsKey, correctionID
			}
			command := redis.NewXMessageSliceCmd(ctx, "xrange", record.id.Shard().Prefix()+stream, streamID, streamID)
			queries = append(queries, redisdb.Query{Command: command, Parse: func() error {
				for _, message := range command.Val() {
					if call := ledger.DecodeCall(message); call.Kind != outcome.NotSent {
						calls[index] = append(calls[index], fromLedgerCall(call))
					}
				}
				return nil
			}})
		}
	}
	err := m.store.conn.Query(ctx, queries...)
	for _, list := range calls {
		sortCalls(list)
	}
	return calls, err
}

func sortCalls(calls []state.Call) {
	slices.SortStableFunc(calls, func(a, b state.Call) int { return cmp.Compare(a.StartedAt, b.StartedAt) })
}

func fromLedgerCall(call ledger.Call) state.Call {
	return state.Call{
		ID:         call.Entry,
		JobID:      state.ID(call.Verification),
		Client:     call.Client,
		Note:       call.Note,
		Vendor:     call.Vendor,
		Price:      call.Price,
		Day:        call.Day,
		StartedAt:  state.TimestampOf(call.StartedAt),
		FinishedAt: state.TimestampOf(call.FinishedAt),
		Kind:       call.Kind,
		Billing:    call.Billing,
		Code:       call.Code,
		RequestID:  call.RequestID,
	}
}

// toRecord converts the fields that open and finished verifications have in common.
func (r legacyRecord) toRecord() state.Record {
	record := state.Record{ID: r.id, JobID: state.ID(r.fields["first"]), CreatedAt: r.fields.timestamp("created")}
	for _, client := range r.fields.suffixes("c:") {
		requester := state.Requester{Client: client, Note: note.Note(r.fields["r:"+client]), Notify: r.fields["n:"+client] != ""}
		record.Requesters = append(record.Requesters, requester)
	}
	return record
}

func (m *migration) toFinishedRecord(legacy legacyRecord, calls []state.Call) state.Record {
	fields := legacy.fields
	record := legacy.toRecord()
	record.Result = state.Result{
		Verdict:      outcome.Verdict(fields["verdict"]),
		Detail:       fields["detail"],
		Carrier:      fields["carrier"],
		Vendor:       fields["vendor"],
		Failure:      state.Failure(fields["failure"]),
		SimulatedFor: fields["sim"],
	}
	if slices.Contains(m.options.SimulatorNames, record.Vendor) {
		record.SimulatedFor = m.options.SimulatedFor
	}
	record.FinishedAt = fields.timestamp("finished")
	record.RetryAt = fields.timestamp("retry_at")
	record.CausedByRequester = fields["own"] != ""
	record.Price = money.Amount(fields.number("price"))
	record.ExpiresAt = m.store.now()
	if legacy.ttl > 0 { // Otherwise it was kept for the calls of its open job.
		record.ExpiresAt = record.ExpiresAt.Add(legacy.ttl - state.ReadableFor)
	}
	for _, call := range calls {
		if call.Vendor == record.Vendor && call.Kind == outcome.Kind(record.Verdict) {
			record.CallID = call.ID
		}
	}
	return record
}

// toOpenRecord puts the job's payer first among the requesters.
func (r legacyRecord) toOpenRecord(priority state.Priority, deadline state.Timestamp, payer string) state.Record {
	record := r.toRecord()
	record.Priority = priority
	record.Deadline = deadline
	for index := range record.Requesters {
		requester := &record.Requesters[index]
		requester.RequestCount = int(r.fields.number("c:" + requester.Client))
		if requester.RequestCount == 0 || (requester.Client == payer && record.JobID == "") {
			requester.RequestCount++ // The request that opened the job was not counted as a join.
		}
		requester.Deadline = r.fields.timestamp("u:" + requester.Client)
		if r.fields["u:"+requester.Client] == "0" {
			requester.Cancelled = true
			requester.Deadline = record.CreatedAt
		}
	}
	if index := slices.IndexFunc(record.Requesters, func(requester state.Requester) bool { return requester.Client == payer }); index > 0 {
		record.Requesters[0], record.Requesters[index] = record.Requesters[index], record.Requesters[0]
	}
	return record
}

// toJob converts a w: hash. The job's check timer is due, so the sweeper enqueues its tasks and abandons its intent.
func toJob(id state.ID, work legacyHash, records []state.Record, createdAt state.Timestamp) *state.Job {
	job := &state.Job{
		ID:            id,
		Sealed:        []byte(work["sealed"]),
		Records:       records,
		NotBefore:     work.timestamp("not_before"),
		CheckAt:       createdAt,
		MinVerifiedAt: createdAt,
	}
	if vendor := work["fallback"]; vendor != "" {
		job.Fallback = state.Result{Verdict: outcome.NoRecord, Vendor: vendor, SimulatedFor: work["sim"]}
	}
	if token := work["intent"]; token != "" {
		job.Intent = &state.Call{
			ID:        token,
			JobID:     id,
			Client:    cmp.Or(work["charged"], work["payer"]),
			Note:      note.Note(work["note"]),
			Vendor:    work["vendor"],
			Price:     money.Amount(work.number("price")),
			Day:       calendar.Day(work["day"]),
			StartedAt: work.timestamp("started"),
		}
	}
	return job
}
