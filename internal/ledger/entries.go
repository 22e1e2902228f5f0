package ledger

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// The streams of each shard.
const (
	EntriesKey     = "ledger"
	CorrectionsKey = "corrections" // Each replaces the entry that it names.
	inDoubtKey     = "in_doubt"    // Copies of the latest entries in doubt, which any number of other calls may have followed.

	maxInDoubtEntries = 100
)

// AddCall appends a call to the ledger and to the daily totals.
func AddCall(transaction *redisdb.Transaction, shardID shard.Shard, call Call) {
	transaction.Add(append([]any{"XADD", shardID.Prefix() + EntriesKey, "*"}, encodeCall(call)...)...)
	countCall(transaction, shardID, call, 1)
	if call.Billing == outcome.InDoubt {
		AddInDoubt(transaction, shardID, call)
	}
}

// AddInDoubt lists a call for InDoubt.
func AddInDoubt(transaction *redisdb.Transaction, shardID shard.Shard, call Call) {
	transaction.Add(append([]any{"XADD", shardID.Prefix() + inDoubtKey, "MAXLEN", maxInDoubtEntries, "*"}, encodeCall(call)...)...)
}

// Correction replaces a call with what is known about it now.
type Correction struct{ Before, After Call }

// NewCorrection sets the WasInDoubt field of after.
func NewCorrection(before, after Call) Correction {
	after.WasInDoubt = before.WasInDoubt || before.Billing == outcome.InDoubt || before.Kind == outcome.Abandoned
	return Correction{Before: before, After: after}
}

// AddCorrection replaces a call in the ledger and in the daily totals.
func AddCorrection(transaction *redisdb.Transaction, shardID shard.Shard, correction Correction) {
	transaction.Add(append([]any{"XADD", shardID.Prefix() + CorrectionsKey, "*"}, encodeCall(correction.After)...)...)
	countCall(transaction, shardID, correction.Before, -1)
	countCall(transaction, shardID, correction.After, 1)
}

func countCall(transaction *redisdb.Transaction, shardID shard.Shard, call Call, count int) {
	if call.Kind == outcome.NotSent {
		return
	}
	counter := Counter{
		Event: Event(call.Billing), Day: call.Day, Client: call.Client, Check: call.Check, Vendor: call.Vendor, Price: call.Price,
		SimulatedFor: call.SimulatedFor,
	}
	AddCount(transaction, shardID, counter, count)
	countScore(transaction, shardID, call, count)
}

// encodeCall always returns the same field names, which a stream then stores only once.
func encodeCall(call Call) []any {
	return []any{
		"entry", call.Entry,
		"verification", call.Verification,
		"check", string(call.Check),
		"client", call.Client,
		"note", string(call.Note),
		"vendor", call.Vendor,
		"price", int64(call.Price),
		"day", string(call.Day),
		"started", call.StartedAt.UnixMilli(),
		"finished", call.FinishedAt.UnixMilli(),
		"billing", string(call.Billing),
		"kind", string(call.Kind),
		"code", call.Code,
		"request_id", call.RequestID,
		"carrier", call.Carrier,
		"was_in_doubt", call.WasInDoubt,
		"simulated_for", call.SimulatedFor,
	}
}

// DecodeCall reads a stream entry. One that has no entry field is identified by its id in the stream.
func DecodeCall(message redis.XMessage) Call {
	text := func(name string) string {
		value, _ := message.Values[name].(string)
		return value
	}
	number := func(name string) int64 {
		value, _ := strconv.ParseInt(text(name), 10, 64)
		return value
	}
	return Call{
		Entry:        cmp.Or(text("entry"), message.ID),
		Verification: text("verification"),
		Check:        identity.Check(text("check")),
		Client:       text("client"),
		Note:         note.Note(text("note")),
		Vendor:       text("vendor"),
		Price:        money.Amount(number("price")),
		Day:          calendar.Day(text("day")),
		StartedAt:    time.UnixMilli(number("started")).UTC(),
		FinishedAt:   time.UnixMilli(number("finished")).UTC(),
		Billing:      outcome.Billing(text("billing")),
		Kind:         outcome.Kind(text("kind")),
		Code:         text("code"),
		RequestID:    text("request_id"),
		Carrier:      text("carrier"),
		WasInDoubt:   text("was_in_doubt") == "1",
		SimulatedFor: text("simulated_for"),
	}
}

// streamIDAt returns the first stream id at or after t.
func streamIDAt(t time.Time) string { return strconv.FormatInt(max(0, t.UnixMilli()), 10) }

// writtenAt returns a stream entry's time in ms. It has the same number of digits for centuries, so it can be compared as text.
func writtenAt(message redis.XMessage) string {
	millis, _, _ := strings.Cut(message.ID, "-")
	return millis
}
