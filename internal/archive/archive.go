// Package archive connects Redis and the history database. It copies events from the first to the second, exactly once,
// checks that the two belong together, and restores Redis from the database after a loss. No request waits for it.
package archive

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/internal/history"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/registry"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// ErrNoDatabase is for a feature that needs the history database.
var ErrNoDatabase = errors.New(`this needs a history database: add database: {url: "sqlite:verifyonce.db"} to the config`)

// Options are the dependencies of an Archive.
type Options struct {
	DB       *history.DB
	Conn     *redisdb.Conn
	Store    *dedupe.Store
	Ledger   *ledger.Ledger
	Registry *registry.Registry
	Recorder *event.Recorder
	Config   func() history.Config // Returns the active one.
	Calendar calendar.Calendar
	Log      *slog.Logger

	LedgerRetention func() time.Duration

	AcceptsDataLoss bool // An empty Redis is attached like a new one.
}

// Archive is safe for concurrent use.
type Archive struct {
	Options

	attachment  *redisdb.Cell[attachment]
	isConnected atomic.Bool
	holdsLease  atomic.Bool
	isFailing   atomic.Bool
	backlog     atomic.Pointer[Backlog]

	limitingBacklog sync.Mutex // Concurrent drains would only compete for the database's write lock.
}

// New makes no connection.
func New(options Options) *Archive {
	archive := &Archive{Options: options, attachment: newAttachmentCell(options.Conn)}
	archive.backlog.Store(&Backlog{})
	return archive
}

// Error is a failure to use the history database.
type Error struct {
	database string
	cause    error
}

func (e *Error) Error() string {
	return fmt.Sprintf("the history database %s: %v", e.database, e.cause)
}

func (e *Error) Unwrap() error { return e.cause }

func (a *Archive) wrapError(cause error) error {
	_, isWrapped := errors.AsType[*Error](cause)
	_, isRedisError := errors.AsType[redisdb.UnavailableError](cause)
	if cause == nil || isWrapped || isRedisError {
		return cause
	}
	return &Error{database: a.DB.String(), cause: cause}
}

// wrapRedisError marks the error of a Redis operation, because its timeouts and connection errors have the same types as MySQL's.
func wrapRedisError(cause error) error {
	if reason, isUnavailable := redisdb.Diagnose(cause); isUnavailable && !errors.Is(cause, reason) {
		return fmt.Errorf("%w: %w", reason, cause)
	}
	return cause
}

// Complete returns once the database has everything that Redis had when it was called.
func (a *Archive) Complete(ctx context.Context) error {
	if err := a.Drain(ctx); err != nil {
		return err
	}
	return a.wrapError(a.takeOver(ctx))
}

// Calls yields every call on the days from first to last, with its corrections applied.
func (a *Archive) Calls(ctx context.Context, first, last calendar.Day) iter.Seq2[ledger.Call, error] {
	return func(yield func(ledger.Call, error) bool) {
		if err := a.Complete(ctx); err != nil {
			yield(ledger.Call{}, err)
			return
		}
		a.DB.Calls(ctx, first, last)(yield)
	}
}

// RecordKeys must be called when a process starts, and whenever its keyring may have changed.
func (a *Archive) RecordKeys() { a.Recorder.Append(a.newKeyLinkEvent()) }

func (a *Archive) newKeyLinkEvent() event.Event {
	return event.Event{At: a.Conn.Now().UnixMilli(), KeyLink: new(a.Store.Keyring().NewLink())}
}

// OpenKeys returns the keys of every secret that the database has received. After an error, it still returns those of the keyring.
func (a *Archive) OpenKeys(ctx context.Context) (keyring.Chain, error) {
	var links []keyring.Link
	err := a.Connect(ctx)
	if err == nil {
		links, err = a.DB.ReadKeyLinks(ctx)
	}
	return a.Store.Keyring().OpenChain(links), a.wrapError(err)
}
