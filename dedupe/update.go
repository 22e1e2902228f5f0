package dedupe

import (
	"context"
	"slices"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/history/event"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
)

// change is one application of commands to a view. After a conflict, a new change is made from the newer view.
type change struct {
	*state.Transition

	view  view
	home  int   // The index of the entry that the transition starts from.
	moved []int // The indexes of the entries that are merged into it, and deleted.
	now   state.Timestamp
	today calendar.Day

	policy         state.Policy
	recordsHistory bool

	// A command function may set these.
	renewLock      redisdb.Version // The token to store in the lock, with a full TTL.
	staleTimers    []state.Timer   // Timers to delete unless the next state has them.
	rejectWhenFull bool            // The commit must fail if Redis is at maxmemory.
	requestEvents  []event.Event
	restored       *restoredVerification // Set by a recovery.

	// These are set once the commands have been applied.
	next    state.State
	effects state.Effects
}

// applyFunc applies commands to a change. It runs again after each conflict, so it must only overwrite its results.
type applyFunc func(*change)

func (s *Store) newChange(v view, apply applyFunc) *change {
	settings := s.settings()
	now, monotonicOffset := s.conn.ReadClock()
	c := &change{view: v, home: v.homeIndex(s.writeKeys(settings.Keyring)), now: state.TimestampOf(now), today: settings.Calendar.DayOf(now)}
	c.policy = s.withPastTTLs(settings.Policy)
	c.recordsHistory = s.recordsHistory
	c.Transition = state.NewTransition(c.homeEntry().state, c.policy, c.now, func() state.ID { return state.NewID(v.shard) })
	c.SetMonotonicOffset(monotonicOffset)
	for index, other := range v.entries {
		if index != c.home && other.state.Job == nil && !other.state.IsEmpty() {
			c.Merge(other.state)
			c.moved = append(c.moved, index)
		}
	}
	apply(c)
	c.next, c.effects = c.Finish()
	return c
}

func (c *change) homeEntry() entry { return c.view.entries[c.home] }

// committedView returns the view as it is after the change has been committed with version.
func (c *change) committedView(version redisdb.Version) view {
	v := c.view
	if c.effects.StateChanged {
		v.entries = slices.Clone(v.entries)
		for _, index := range c.moved {
			v.entries[index].state = state.State{}
			v.entries[index].version = ""
		}
		v.entries[c.home].state = c.next
		v.entries[c.home].version = version
		if c.next.IsEmpty() {
			v.entries[c.home].version = ""
		}
	}
	switch {
	case c.effects.ReleaseLock:
		v.lockHolder = ""
	case c.renewLock != "":
		v.lockHolder = c.renewLock
	}
	return v
}

// committed is a change that Redis has accepted.
type committed struct {
	*change

	after   view
	confirm redisdb.Confirm
}

// update applies commands to a view and commits the change, until there is no conflict.
// It commits even a change with no effects, which proves that the view was current and lets the caller wait until it is durable.
func (s *Store) update(ctx context.Context, v view, mode redisdb.Mode, apply applyFunc) (committed, error) {
	return s.commit(ctx, s.newChange(v, apply), mode, apply)
}

// commit is update for a caller that has made the first change itself.
func (s *Store) commit(ctx context.Context, c *change, mode redisdb.Mode, apply applyFunc) (committed, error) {
	for {
		transaction := redisdb.NewTransaction()
		if err := c.addTo(transaction); err != nil {
			return committed{}, err
		}
		result, err := s.keyspaces[c.view.shard].StartCommit(ctx, transaction, mode)
		if err != nil {
			return committed{}, err
		}
		if result.Conflict == nil {
			return committed{change: c, after: c.committedView(transaction.Version()), confirm: result.Confirm}, nil
		}
		current, err := c.view.withValues(result.Conflict...)
		if err != nil {
			return committed{}, err
		}
		c = s.newChange(current, apply)
	}
}

// updateDurably is update for a caller that only needs to know that the change is durable.
func (s *Store) updateDurably(ctx context.Context, v view, apply applyFunc) error {
	result, err := s.update(ctx, v, redisdb.Durable, apply)
	if err != nil {
		return err
	}
	return result.confirm()
}
