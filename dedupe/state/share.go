package state

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

// maxShares bounds the size of a state. Further groups of one client are counted as ungrouped.
const maxShares = 32

// Group identifies those of a client's requests that are cancelled together, such as the rows of one file. Zero is no group.
type Group uint64

// NewGroup returns the group that a client calls name, or zero if name is empty.
func NewGroup(name string) Group {
	if name == "" {
		return 0
	}
	digest := sha256.Sum256([]byte(name))
	return Group(binary.BigEndian.Uint64(digest[:]))
}

// CostLimit is the most that the calls for one identity may cost a group. The zero CostLimit is unlimited.
type CostLimit struct {
	IsSet  bool         `cbor:"1,keyasint,omitempty"`
	Amount money.Amount `cbor:"2,keyasint,omitempty"`
}

// LimitCost returns a limit of amount.
func LimitCost(amount money.Amount) CostLimit { return CostLimit{IsSet: true, Amount: amount} }

// Allows reports whether cost is within the limit.
func (l CostLimit) Allows(cost money.Amount) bool { return !l.IsSet || cost <= l.Amount }

// includes reports whether l allows every cost that other does.
func (l CostLimit) includes(other CostLimit) bool {
	return !l.IsSet || (other.IsSet && other.Amount <= l.Amount)
}

// Share has one group's requests for a verification. A finished verification keeps only the Group.
type Share struct {
	Group   Group     `cbor:"1,keyasint,omitempty"`
	Note    note.Note `cbor:"2,keyasint,omitempty"`
	MaxCost CostLimit `cbor:"3,keyasint,omitzero"`

	// These have the same meaning as in Requester.
	RequestCount      int       `cbor:"4,keyasint,omitempty"`
	Deadline          Timestamp `cbor:"5,keyasint,omitempty"`
	Cancelled         bool      `cbor:"6,keyasint,omitempty"`
	ReactivationCount int       `cbor:"7,keyasint,omitempty"`
}

func (s *Share) isActive(now Timestamp) bool { return !s.Cancelled && s.isWithinDeadline(now) }

func (s *Share) isWithinDeadline(at Timestamp) bool { return s.Deadline == 0 || at < s.Deadline }

// addRequest adds a request with a deadline. Of an active share's deadlines and cost limits, the most permissive apply.
func (s *Share) addRequest(request Request, deadline, now Timestamp) {
	if s.Note == "" {
		s.Note = request.Note
	}
	if !s.isActive(now) {
		s.ReactivationCount++
		s.RequestCount = 0
		s.Cancelled = false
	}
	if s.RequestCount == 0 {
		s.Deadline = deadline
		s.MaxCost = request.MaxCost
	}
	s.RequestCount++
	s.Deadline = selectLaterDeadline(s.Deadline, deadline)
	if !s.MaxCost.includes(request.MaxCost) {
		s.MaxCost = request.MaxCost
	}
}

func (s *Share) cancel(now Timestamp) {
	if s.isWithinDeadline(now) {
		s.Deadline = now
	}
	s.Cancelled = true
}

// selectLaterDeadline treats zero as no deadline.
func selectLaterDeadline(first, second Timestamp) Timestamp {
	if first == 0 || second == 0 {
		return 0
	}
	return max(first, second)
}

// listShares returns a copy of the shares of an open verification's requester. Pass it to setShares after a change.
func (r *Requester) listShares() []Share {
	switch {
	case r.Shares != nil:
		return slices.Clone(r.Shares)
	case r.RequestCount == 0 && !r.Cancelled: // It has just been added.
		return nil
	}
	return []Share{{
		Note: r.Note, RequestCount: r.RequestCount, Deadline: r.Deadline, Cancelled: r.Cancelled, ReactivationCount: r.ReactivationCount,
	}}
}

// setShares stores shares, which must not be empty, and makes the requester's own fields their summary.
func (r *Requester) setShares(shares []Share) {
	first := shares[0]
	r.RequestCount = first.RequestCount
	r.Deadline = first.Deadline
	r.Cancelled = first.Cancelled
	r.ReactivationCount = first.ReactivationCount
	for _, share := range shares[1:] {
		r.RequestCount += share.RequestCount
		r.Deadline = selectLaterDeadline(r.Deadline, share.Deadline)
		r.Cancelled = r.Cancelled && share.Cancelled
	}
	r.Shares = shares
	if len(shares) == 1 && first.Group == 0 && !first.MaxCost.IsSet {
		r.Shares = nil // The summary says everything.
	}
}

// listGroups returns the shares as a finished verification keeps them.
func (r *Requester) listGroups() (shares []Share) {
	for _, share := range r.Shares {
		if share.Group != 0 {
			shares = append(shares, Share{Group: share.Group})
		}
	}
	return shares
}

// indexOfShare returns -1 if group has no share.
func indexOfShare(shares []Share, group Group) int {
	return slices.IndexFunc(shares, func(share Share) bool { return share.Group == group })
}

// getOrAddShare returns shares with one for group, and its index.
func getOrAddShare(shares []Share, group Group, now Timestamp) (_ []Share, index int) {
	index = indexOfShare(shares, group)
	if index >= 0 {
		return shares, index
	}
	if len(shares) >= maxShares {
		shares = slices.DeleteFunc(shares, func(share Share) bool { return !share.isActive(now) })
	}
	if len(shares) >= maxShares && group != 0 {
		return getOrAddShare(shares, 0, now)
	}
	return append(shares, Share{Group: group}), len(shares)
}

// FindGroupRecord returns the verification in the state that a client's group has opened or joined, or nil. An open one comes first.
func (s State) FindGroupRecord(client string, group Group) *Record {
	for _, record := range s.Records() {
		if requester := record.FindRequester(client); requester != nil && indexOfShare(requester.Shares, group) >= 0 {
			return record
		}
	}
	return nil
}
