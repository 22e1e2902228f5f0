package dedupe

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

const inFlightSamplePerShard = 8

// SampleCallsInFlight returns calls that have been sent and have no outcome yet. Its cost does not depend on how many there are.
func (s *Store) SampleCallsInFlight(ctx context.Context) ([]ledger.Call, error) {
	callsByShard, err := shard.ForEach(func(shardID shard.Shard) (calls []ledger.Call, _ error) {
		key := timerKey(shardID, state.Timer{Kind: state.CheckTimer})
		command := redis.NewStringSliceCmd(ctx, "zrange", key, 0, inFlightSamplePerShard-1)
		if err := s.conn.Send(ctx, command); err != nil {
			return nil, err
		}
		var views []view
		for _, fingerprint := range command.Val() {
			views = append(views, newFingerprintView(shardID, keyring.Fingerprint(fingerprint)))
		}
		if err := s.load(ctx, views); err != nil {
			return nil, err
		}
		for _, v := range views {
			if current := v.entries[0].state; current.Job != nil && current.Job.Intent != nil {
				calls = append(calls, toLedgerCall(*current.Job.Intent, current.Check))
			}
		}
		return calls, nil
	})
	return slices.Concat(callsByShard[:]...), err
}
