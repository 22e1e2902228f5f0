package dedupe

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// maxIDsPerRead bounds the time for which one read blocks Redis.
const maxIDsPerRead = 1000

var (
	//go:embed lua/read.lua
	readSource string
	readScript = redisdb.NewScript(readSource)
)

// lookup is what a verification id leads to.
type lookup struct {
	snapshot    *state.Snapshot     // Nil if there is no such verification.
	fingerprint keyring.Fingerprint // Empty if there is none, or its identity was erased.
	view        view                // Of its state, unless it is archived.

	archiveVersion redisdb.Version // Empty unless it is archived.
}

// Get returns the verifications with ids, in the same order. One that is unknown, or that client never requested, has no Status.
// A finished verification is returned only once it is durable.
func (s *Store) Get(ctx context.Context, client string, ids ...state.ID) ([]state.Verification, error) {
	lookups, err := s.lookUp(ctx, ids...)
	if err != nil {
		return nil, err
	}
	verifications := make([]state.Verification, len(ids))
	for index, found := range lookups {
		verifications[index].ID = ids[index]
		if found.snapshot != nil && found.snapshot.Record.FindRequester(client) != nil {
			verifications[index] = found.snapshot.Verification()
		}
	}
	return verifications, nil
}

func (s *Store) lookUp(ctx context.Context, ids ...state.ID) ([]lookup, error) {
	lookups := make([]lookup, len(ids))
	err := shard.ForEachGroup(ids, state.ID.Shard, func(shardID shard.Shard, indexes []int) error {
		for chunk := range slices.Chunk(indexes, maxIDsPerRead) {
			args := make([]any, len(chunk))
			for position, index := range chunk {
				args[position] = string(ids[index])
			}
			reply, err := s.keyspaces[shardID].Run(ctx, readScript, redisdb.Durable, args...)
			if err != nil {
				return err
			}
			for position, index := range chunk {
				if lookups[index], err = parseLookup(ids[index], reply.Text(2*position), reply.Text(2*position+1)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return lookups, err
}

func parseLookup(id state.ID, idValue, stateValue string) (lookup, error) {
	if idValue == "" {
		return lookup{}, nil
	}
	fingerprint, isPointer := strings.CutPrefix(idValue, pointerPrefix)
	if !isPointer {
		value := redisdb.ParseValue(idValue)
		archived, err := decode[archive](value.Body)
		return lookup{snapshot: &archived.Snapshot, fingerprint: archived.Fingerprint, archiveVersion: value.Version}, err
	}

	v, err := newFingerprintView(id.Shard(), keyring.Fingerprint(fingerprint)).withValues(redisdb.ParseValue(stateValue))
	found := lookup{fingerprint: keyring.Fingerprint(fingerprint), view: v}
	current := v.entries[0].state
	if record := current.FindRecord(id); record != nil {
		found.snapshot = new(current.Snapshot(record))
	}
	return found, err
}
