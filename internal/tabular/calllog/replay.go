package calllog

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// Replay is what a log of calls would have cost behind verifyonce.
type Replay struct {
	CallCount      int        // The rows that could be read.
	NoVerdictCount int        // The calls that have no verdict. They count as matches.
	BilledCount    int        // The calls that were billed. "No record" is assumed to be free.
	InvalidCalls   Rejections // The billed calls whose identity is invalid. The service rejects those at no cost.
	Rejected       Rejections // The rows that are unreadable or were damaged by the export. They count as neither cost nor saving.
	Span           time.Duration
	Estimates      []Estimate // Empty if no call has a valid identity.
}

// Estimate is the outcome with one value of results.match.
type Estimate struct {
	Days                 int
	BilledCount          int
	SpellingVariantCount int // The saved calls that a cache keyed by the exact text would have missed.
	OutdatedCount        int // Reused verdicts that differ from what the vendor said at the time.
}

var replayedDays = []int{1, 7, 30, 90, 365}

// event is one call. It has keyed 64-bit hashes instead of the identity, so that millions fit in little memory and none has personal
// data.
type event struct {
	identityHash, spellingHash uint64
	unixMilli                  int64
	verdictIndex               uint8 // The index in outcome.Verdicts.
}

func (e event) getVerdict() outcome.Verdict { return outcome.Verdicts[e.verdictIndex] }

func isBilled(verdict outcome.Verdict) bool {
	return verdict == outcome.Match || verdict == outcome.Mismatch
}

// Replay estimates the billed calls for each match TTL in replayedDays. The other verdicts keep their TTLs from ttls, unless that of a
// match is shorter. A call with no verdict counts as a match.
func (l *Log) Replay(ctx context.Context, ttls state.ResultTTLs) (*Replay, error) {
	r := &Replay{}
	events, err := l.readEvents(ctx, r)
	if err != nil || len(events) == 0 {
		return r, err
	}
	compareTimes := func(a, b event) int { return cmp.Compare(a.unixMilli, b.unixMilli) }
	r.Span = time.Duration(slices.MaxFunc(events, compareTimes).unixMilli-slices.MinFunc(events, compareTimes).unixMilli) * time.Millisecond

	settings := make([]state.ResultTTLs, len(replayedDays))
	byIdentity := func(e event) uint64 { return e.identityHash }
	bySpelling := func(e event) uint64 { return e.spellingHash }
	sortEvents(events, byIdentity)
	for index, days := range replayedDays {
		ttl := time.Duration(days) * day
		settings[index] = state.ResultTTLs{Match: ttl, Mismatch: min(ttl, ttls.Mismatch), NoRecord: min(ttl, ttls.NoRecord)}
		billed, outdated := countBilledCalls(events, byIdentity, settings[index])
		r.Estimates = append(r.Estimates, Estimate{Days: days, BilledCount: billed, OutdatedCount: outdated})
	}
	sortEvents(events, bySpelling)
	for index := range r.Estimates {
		billed, _ := countBilledCalls(events, bySpelling, settings[index])
		r.Estimates[index].SpellingVariantCount = max(0, billed-r.Estimates[index].BilledCount)
	}
	return r, nil
}

// readEvents returns the calls that have a valid identity, and counts all rows in r.
func (l *Log) readEvents(ctx context.Context, r *Replay) ([]event, error) {
	var spelling maphash.Hash
	events := make([]event, 0, l.table.Height())
	_, err := l.forEachCall(ctx, func(c call) {
		rejection := c.getReadError()
		if rejection == nil && c.Err != nil {
			rejection = l.findDamage(c)
		}
		if rejection != nil {
			r.Rejected.addRow(c.Number, rejection)
			return
		}
		verdict := cmp.Or(c.verdict, outcome.Match)
		r.countCall(c, verdict)
		if c.Err != nil {
			return
		}
		spelling.Reset()
		for _, column := range l.Origin.Columns {
			if column.Field != "" {
				_, _ = spelling.WriteString(c.Text(column) + "\x00")
			}
		}
		verdictIndex := uint8(slices.Index(outcome.Verdicts[:], verdict)) //nolint:gosec // There are four verdicts.
		events = append(events, event{maphash.String(spelling.Seed(), c.Identity.Pack()), spelling.Sum64(), c.period.start, verdictIndex})
	})
	return events, err
}

func (r *Replay) countCall(c call, verdict outcome.Verdict) {
	r.CallCount++
	if c.verdict == "" {
		r.NoVerdictCount++
	}
	if isBilled(verdict) {
		r.BilledCount++
		if c.Err != nil {
			r.InvalidCalls.addRow(c.Number, c.Err)
		}
	}
}

func sortEvents(events []event, key func(event) uint64) {
	slices.SortFunc(events, func(a, b event) int {
		return cmp.Or(cmp.Compare(key(a), key(b)), cmp.Compare(a.unixMilli, b.unixMilli), cmp.Compare(a.verdictIndex, b.verdictIndex))
	})
}

// countBilledCalls counts the billed calls and the reuses of an outdated verdict. events must be sorted by key and time. As in the service,
// reusing a result does not extend its TTL.
func countBilledCalls(events []event, key func(event) uint64, ttls state.ResultTTLs) (billed, outdated int) {
	var stored event
	for index, e := range events {
		isReused := index > 0 && key(e) == key(stored) && e.unixMilli-stored.unixMilli < ttls.Of(stored.getVerdict()).Milliseconds()
		if isReused {
			if e.verdictIndex != stored.verdictIndex {
				outdated++
			}
			continue
		}
		stored = e
		if isBilled(e.getVerdict()) {
			billed++
		}
	}
	return billed, outdated
}
