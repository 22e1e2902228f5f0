package state_test

import (
	"bytes"
	"reflect"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

// commitTimeout is the age at which a change is made again instead of being sent.
const commitTimeout = time.Minute

// view is the identity's key and its lock, as a process has read them.
type view struct {
	state         state.State
	encoded       []byte
	version       int // Zero if the key does not exist.
	lockHolder    string
	lockExpiresAt state.Timestamp
	erasedAt      state.Timestamp // The identity's erasure marker.
}

// store simulates Redis: a versioned value with a TTL, a lock with a TTL, and the archived verifications.
type store struct {
	view

	lastVersion int
	archive     map[state.ID]state.Snapshot
	usedIDs     map[state.ID]bool
}

func newStore() store {
	return store{archive: map[state.ID]state.Snapshot{}, usedIDs: map[state.ID]bool{}}
}

func (s *store) expireKeys(now state.Timestamp) {
	if now >= s.lockExpiresAt {
		s.releaseLock()
	}
	if expiresAt := s.state.ExpiresAt(); expiresAt != 0 && now >= expiresAt {
		s.deleteState()
	}
}

func (s *store) setLock(token string, now state.Timestamp) {
	s.lockHolder = token
	s.lockExpiresAt = now.Add(state.LockTTL)
}

func (s *store) releaseLock() {
	s.lockHolder = ""
	s.lockExpiresAt = 0
}

func (s *store) deleteState() {
	s.view = view{lockHolder: s.lockHolder, lockExpiresAt: s.lockExpiresAt, erasedAt: s.erasedAt}
}

func (s *store) findSnapshot(id state.ID) (state.Snapshot, bool) {
	if record := s.state.FindRecord(id); record != nil {
		return s.state.Snapshot(record), true
	}
	snapshot, found := s.archive[id]
	return snapshot, found
}

func (s *store) hasConflict(c *change, guardsLock bool) bool {
	if s.version != c.view.version || s.erasedAt != c.view.erasedAt || (guardsLock && s.lockHolder != c.view.lockHolder) {
		return true
	}
	// A key that was created and deleted has version zero again, so the id of its first verification is guarded too.
	return s.version == 0 && slices.ContainsFunc(c.next.Records(), func(record *state.Record) bool { return s.usedIDs[record.ID] })
}

func (s *store) write(c *change) {
	if c.effects.ReleaseLock {
		checkInvariant(s.lockHolder == c.token, "only the holder releases the lock", "%q releases the lock of %q", c.token, s.lockHolder)
		s.releaseLock()
	}
	if !c.effects.StateChanged {
		return
	}
	for _, id := range c.effects.Erased {
		delete(s.archive, id)
	}
	for _, snapshot := range c.effects.Archived {
		_, s.archive[snapshot.Record.ID] = roundTrip(snapshot)
	}
	for _, record := range c.next.Records() {
		s.usedIDs[record.ID] = true
	}
	if c.next.IsEmpty() {
		s.deleteState()
		return
	}
	s.version = c.version
	s.encoded, s.state = roundTrip(c.next)
	if len(c.next.Calls) == 0 {
		c.next.Calls = nil
	}
	checkInvariant(reflect.DeepEqual(c.next, s.state), "a state survives encoding", "%+v became %+v", c.next, s.state)
}

func roundTrip[T any](value T) (encoded []byte, decoded T) {
	encoded = mustEncode(value)
	err := decoder.Unmarshal(encoded, &decoded)
	checkInvariant(err == nil, "a state survives encoding", "%v", err)
	return encoded, decoded
}

// change is one application of a command to a view.
type change struct {
	*state.Transition

	view    view
	token   string
	now     state.Timestamp
	version int
	resent  bool // An earlier change of the same transaction has been committed.
	next    state.State
	effects state.Effects
}

func (c *change) holdsLock() bool { return c.view.lockHolder == c.token }

// transaction is a command with the oracle's check of it.
type transaction struct {
	command    any // For the trace.
	guardsLock bool
	apply      func(*change)
	onCommit   func(*change) // Optional. It runs for every change that the store accepts, even if the reply is lost.
}

// update is the store's compare-and-set loop. Other processes may run before each commit, and do after a lost reply.
func (s *simulation) update(p *process, v view, tx transaction) view {
	c := s.newChange(p, v, tx)
	committed := false
	for {
		s.advanceClock(time.Millisecond)
		if s.injectFault(20) {
			p.yield()
		}
		switch current := s.store.view; {
		case s.now.Sub(c.now) > commitTimeout:
			c = s.newChange(p, current, tx)
			continue
		case current.version == c.version: // The store recognises a commit that is sent twice.
			return current
		case s.store.hasConflict(c, tx.guardsLock):
			s.coverage[commitConflict]++
			c = s.newChange(p, current, tx)
			continue
		}

		c.resent = committed
		committed = true
		s.commitChange(p, c, tx)
		if !s.injectFault(12) {
			return s.store.view
		}
		s.logf("%s loses the reply", p.name)
		p.stalledUntil = s.stepIndex + s.random.IntN(10)
		p.yield()
	}
}

func (s *simulation) newChange(p *process, v view, tx transaction) *change {
	s.store.lastVersion++
	c := &change{view: v, token: p.token, now: s.now, version: s.store.lastVersion}
	c.Transition = state.NewTransition(v.state, testPolicy, s.now, s.newID)
	tx.apply(c)
	c.next, c.effects = c.Finish()
	if v.version != 0 {
		checkInvariant(bytes.Equal(v.encoded, mustEncode(v.state)), "a transition never modifies its input", "%+v", tx.command)
	}
	return c
}

func (s *simulation) commitChange(p *process, c *change, tx transaction) {
	s.logf("%s commits %+v\n\t\t%+v", p.name, tx.command, c.effects)
	if c.resent {
		s.coverage[reappliedCommit]++
	}
	s.store.write(c)
	s.oracle.applyLedgerEntries(c)
	if tx.onCommit != nil {
		tx.onCommit(c)
	}
	s.oracle.checkCommit(c)
}
