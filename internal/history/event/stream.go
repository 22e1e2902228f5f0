package event

import (
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// BodyField is the one field of a stream entry.
const BodyField = "event"

var (
	encoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.EncMode()
	decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 30}.DecMode()
)

// StreamKey returns the stream in which a shard's events wait.
func StreamKey(shardID shard.Shard) string { return shardID.Prefix() + "history" }

// Add appends an event to a transaction on shardID.
func Add(transaction *redisdb.Transaction, shardID shard.Shard, event Event) {
	body, _ := encoder.Marshal(&event) // Every field has a type that can be encoded.
	transaction.Add("XADD", StreamKey(shardID), "*", BodyField, body)
}

// AddCorrection appends the replacement of a call.
func AddCorrection(transaction *redisdb.Transaction, shardID shard.Shard, correction ledger.Correction, cause Cause, now time.Time) {
	recorded := &Correction{ID: NewID(now), Cause: cause, Before: correction.Before, After: correction.After}
	Add(transaction, shardID, Event{At: now.UnixMilli(), Correction: recorded})
}

// Decode reads a stream entry.
func Decode(message redis.XMessage) (Event, error) {
	var event Event
	body, _ := message.Values[BodyField].(string)
	if err := decoder.Unmarshal([]byte(body), &event); err != nil {
		return event, fmt.Errorf("decode history event %s: %w", message.ID, err)
	}
	return event, nil
}
