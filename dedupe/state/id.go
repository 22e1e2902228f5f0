package state

import (
	"strconv"

	"github.com/google/uuid"

	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// ID is a verification's UUID in lower case. Its first hex digit is its shard.
type ID string

// NewID returns a new ID in a shard. A shard's IDs rise with time, so the history database appends to its indexes of them.
// The shard replaces the first hex digit of the timestamp, which is 0 for five centuries.
func NewID(shardID shard.Shard) ID {
	id := uuid.Must(uuid.NewV7())
	id[0] = byte(shardID)<<4 | id[0]&0x0f //nolint:gosec // A shard is below 16.
	return ID(id.String())
}

// ParseID reports whether text is a UUID, and returns it in canonical form.
func ParseID(text string) (ID, bool) {
	parsed, err := uuid.Parse(text)
	return ID(parsed.String()), err == nil
}

// ParseIDs returns the texts that are UUIDs, and skips the others.
func ParseIDs(texts []string) (ids []ID) {
	for _, text := range texts {
		if id, ok := ParseID(text); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// Shard returns the shard that holds the verification.
func (id ID) Shard() shard.Shard {
	digit, _ := strconv.ParseUint(string(id[:1]), 16, 4)
	return shard.Shard(digit)
}

// MarshalBinary returns the UUID's 16 bytes.
func (id ID) MarshalBinary() ([]byte, error) {
	parsed, err := uuid.Parse(string(id))
	return parsed[:], err
}

// UnmarshalBinary is the inverse of MarshalBinary.
func (id *ID) UnmarshalBinary(data []byte) error {
	parsed, err := uuid.FromBytes(data)
	*id = ID(parsed.String())
	return err
}
