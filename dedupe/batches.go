package dedupe

import (
	"context"
	"slices"

	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// maxRowsPerCommit keeps each transaction to about a millisecond of Redis's time.
const maxRowsPerCommit = 100

// commitInBatches changes many identities. tryCommit receives rows of one shard, each of another identity, and must be idempotent.
func commitInBatches[Row any](ctx context.Context, rows []Row, viewOf func(Row) view, tryCommit func([]Row) (bool, error)) error {
	commitWithRetries := func(batch []Row) (committed bool, _ error) {
		err := redisdb.RetryBulkStep(ctx, func() (err error) {
			committed, err = tryCommit(batch)
			return err
		})
		return committed, err
	}
	shardOf := func(row Row) shard.Shard { return viewOf(row).shard }
	return shard.ForEachGroup(rows, shardOf, func(_ shard.Shard, indexes []int) error {
		for chunk := range slices.Chunk(indexes, maxRowsPerCommit) {
			batch := make([]Row, len(chunk))
			for position, index := range chunk {
				batch[position] = rows[index]
			}
			if err := commitInHalves(batch, viewOf, commitWithRetries); err != nil {
				return err
			}
		}
		return nil
	})
}

// commitInHalves commits rows in one transaction. After a conflict, or if an identity recurs, it commits each half separately.
func commitInHalves[Row any](rows []Row, viewOf func(Row) view, tryCommit func([]Row) (committed bool, _ error)) error {
	fingerprints := map[keyring.Fingerprint]bool{}
	for _, row := range rows {
		fingerprints[viewOf(row).entries[0].fingerprint] = true
	}
	if len(fingerprints) == len(rows) {
		if committed, err := tryCommit(rows); committed || err != nil {
			return err
		}
	}
	for half := range slices.Chunk(rows, (len(rows)+1)/2) {
		if err := commitInHalves(half, viewOf, tryCommit); err != nil {
			return err
		}
	}
	return nil
}
