package redisdb

import (
	"context"
	"crypto/rand"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Version identifies the commit that wrote a value. It is empty for a key that does not exist.
type Version string

const versionLength = 12 // 60 random bits, among the few writes to one key.

// NewVersion returns a random version. A key that holds nothing but a version, such as a lock, can be guarded too.
func NewVersion() Version { return Version(rand.Text()[:versionLength]) }

// Value is a string value that Transaction.Put has stored. The zero Value stands for a missing key.
type Value struct {
	Version Version
	Write   int64 // See Keyspace.ConfirmedWrite.
	Body    string
}

// ParseValue splits what GET has returned.
func ParseValue(raw string) Value {
	if len(raw) <= versionLength {
		return Value{Version: Version(raw)}
	}
	digits, body, _ := strings.Cut(raw[versionLength:], ":")
	write, _ := strconv.ParseInt(digits, 10, 64)
	return Value{Version: Version(raw[:versionLength]), Write: write, Body: body}
}

// Transaction is a list of commands that run atomically, provided that each guarded key has its expected version.
// All of its keys must be in one keyspace.
type Transaction struct {
	// AllowWhenFull lets it commit even if Redis is at maxmemory.
	AllowWhenFull bool

	version  Version
	guards   []any
	commands []any
}

// NewTransaction returns an empty transaction.
func NewTransaction() *Transaction { return &Transaction{version: NewVersion()} }

// Version returns the version that Put gives its keys.
func (t *Transaction) Version() Version { return t.version }

// Expect makes the commit conditional on the version of key.
func (t *Transaction) Expect(key string, version Version) {
	t.guards = append(t.guards, key, string(version))
}

// Add appends a Redis command, as its name and arguments.
func (t *Transaction) Add(words ...any) {
	t.commands = append(t.commands, len(words))
	t.commands = append(t.commands, words...)
}

// Put stores body as a Value. A ttl of 0 means that the key does not expire.
func (t *Transaction) Put(key, body string, ttl time.Duration) {
	t.Add("PUT", key, body, ttl.Milliseconds())
}

// CommitResult is Redis's reply to a transaction.
type CommitResult struct {
	// Conflict is nil if the transaction is committed. Otherwise it has each guarded key's value, in the order of Expect.
	Conflict []Value

	Confirm Confirm
}

var (
	//go:embed lua/commit.lua
	commitSource string
	commitScript = NewScript(commitSource)
)

// StartCommit sends a transaction and returns as soon as Redis has replied.
func (k *Keyspace) StartCommit(ctx context.Context, transaction *Transaction, mode Mode) (CommitResult, error) {
	reply, confirm, err := k.Start(ctx, commitScript, mode, transaction.listArguments()...)
	if err != nil {
		return CommitResult{}, err
	}
	return parseCommitReply(reply, confirm), nil
}

// listArguments returns the arguments of lua/commit.lua.
func (t *Transaction) listArguments() []any {
	header := []any{string(t.version), t.AllowWhenFull, len(t.guards) / 2}
	return slices.Concat(header, t.guards, t.commands)
}

func parseCommitReply(reply Reply, confirm Confirm) CommitResult {
	result := CommitResult{Confirm: confirm}
	for _, raw := range reply[1:].Texts() {
		result.Conflict = append(result.Conflict, ParseValue(raw))
	}
	return result
}

// Commit sends a transaction and waits as mode says. It reports whether the guards held.
func (k *Keyspace) Commit(ctx context.Context, transaction *Transaction, mode Mode) (committed bool, _ error) {
	result, err := k.StartCommit(ctx, transaction, mode)
	if err != nil {
		return false, err
	}
	return result.Conflict == nil, result.Confirm()
}
