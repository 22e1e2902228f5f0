package calllog

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const (
	day          = 24 * time.Hour
	maxClockSkew = time.Minute // The tolerance for the clock of the system that wrote the table.
)

var (
	errNoVerdict    = errors.New("the verdict is empty")
	errFuture       = errors.New("the time is in the future")
	errContradicted = errors.New("another row gives the same identity another verdict at the same time")
)

// Plan is what importing a table would do. Each row is fresh, too old, superseded or rejected.
type Plan struct {
	RowCount, FreshCount, ExpiredCount int
	FreshByVerdict                     map[outcome.Verdict]int
	SupersededCount                    int // The rows for whose identity there is a later or an equal row.
	WithheldCount                      int // Of those, each latest valid row that a rejected row may have overturned.
	Rejected                           Rejections
	FirstIdentity                      identity.Identity

	latest []result // At most one for each identity. With no verdict, it only ends the reuse of older results.
	ttls   state.ResultTTLs
	now    time.Time
}

// result is a row whose identity is valid.
type result struct {
	packedIdentity string
	hash           uint64 // The hash of packedIdentity, so that sorting seldom has to compare the strings.
	verdict        outcome.Verdict
	period         period
	rowNumber      int32
	isRejected     bool
}

// Plan keeps only each identity's latest row, even if it has expired and an earlier one has not.
// It keeps none if a row that may be later, even a rejected one, may have another verdict.
func (l *Log) Plan(ctx context.Context, ttls state.ResultTTLs, now time.Time) (*Plan, error) {
	p := &Plan{ttls: ttls, now: now, FreshByVerdict: map[outcome.Verdict]int{}}
	results := make([]result, 0, l.table.Height())
	partialRows := partialIndex{}
	seed := maphash.MakeSeed()
	var err error
	p.RowCount, err = l.forEachCall(ctx, func(c call) {
		if l.isSimulated(c.Row) { // Unlike other rejected rows, it cannot have contradicted a real verdict.
			p.Rejected.addRow(c.Number, errSimulated)
			return
		}
		rejection := c.validate(now)
		if rejection != nil {
			p.Rejected.addRow(c.Number, rejection)
		}
		r := c.toResult(now, rejection != nil)
		if c.Err != nil {
			partialRows.addRow(l.getPartialIdentity(c, now), r)
			return
		}
		r.packedIdentity = c.Identity.Pack()
		r.hash = maphash.String(seed, r.packedIdentity)
		results = append(results, r)
		p.FirstIdentity = cmp.Or(p.FirstIdentity, c.Identity)
	})
	if err != nil {
		return nil, err
	}

	slices.SortFunc(results, compareResults)
	p.latest = results[:0] // Filtering in place is safe, because each identity appends at most one result.
	for len(results) > 0 {
		rowCount := 1
		for rowCount < len(results) && results[rowCount].packedIdentity == results[0].packedIdentity {
			rowCount++
		}
		p.addIdentity(results[:rowCount], partialRows)
		results = results[rowCount:]
	}
	return p, nil
}

// validate returns why a row cannot be imported, or nil.
func (c call) validate(now time.Time) error {
	err := c.getReadError()
	switch {
	case err != nil:
		return err
	case c.Err != nil:
		return c.Err
	case c.verdict == "":
		return errNoVerdict
	case c.period.start > now.Add(maxClockSkew).UnixMilli():
		return errFuture
	}
	return nil
}

// toResult keeps what is known of a row. A time that is unknown may be any up to now.
func (c call) toResult(now time.Time, isRejected bool) result {
	r := result{verdict: c.verdict, period: c.period, rowNumber: int32(c.Number), isRejected: isRejected} //nolint:gosec // Rows are limited.
	if c.isMalformed() {
		r.verdict = ""
	}
	if c.isMalformed() || c.period == (period{}) {
		r.period = period{end: now.Add(maxClockSkew).UnixMilli()}
	}
	return r
}

// compareResults groups rows by identity, the latest first.
func compareResults(a, b result) int {
	if a.hash != b.hash {
		return cmp.Compare(a.hash, b.hash)
	}
	return cmp.Or(strings.Compare(a.packedIdentity, b.packedIdentity), cmp.Compare(b.period.start, a.period.start),
		cmp.Compare(a.rowNumber, b.rowNumber))
}

// addIdentity takes all rows of one identity, the latest first.
func (p *Plan) addIdentity(rows []result, partialRows partialIndex) {
	latestIndex := slices.IndexFunc(rows, func(r result) bool { return !r.isRejected })
	if latestIndex < 0 {
		p.addRejectedIdentity(rows)
		return
	}

	latest := rows[latestIndex]
	conflictEnd := partialRows.findConflictEnd(latest) // The latest time at which the identity may have had another verdict.
	isContradicted := false
	for index, r := range rows {
		if !r.isRejected && index != latestIndex {
			p.SupersededCount++
		}
		if r.verdict != latest.verdict && r.period.end >= latest.period.start {
			conflictEnd = max(conflictEnd, r.period.end)
			isContradicted = isContradicted || !r.isRejected
		}
	}

	switch {
	case isContradicted:
		p.Rejected.addRow(int(latest.rowNumber), errContradicted)
		p.endReuse(latest.packedIdentity, conflictEnd)
	case conflictEnd >= latest.period.start:
		p.SupersededCount++
		p.WithheldCount++
		p.endReuse(latest.packedIdentity, conflictEnd)
	case p.isFresh(latest):
		p.FreshCount++
		p.FreshByVerdict[latest.verdict]++
		p.latest = append(p.latest, latest)
	default:
		p.ExpiredCount++
		p.latest = append(p.latest, latest)
	}
}

// addRejectedIdentity handles the rows of an identity that has no valid row. One of them may overturn a match that an earlier import has
// stored.
func (p *Plan) addRejectedIdentity(rows []result) {
	var conflictEnd int64
	for _, r := range rows {
		if r.verdict != outcome.Match {
			conflictEnd = max(conflictEnd, r.period.end)
		}
	}
	if conflictEnd > 0 {
		p.endReuse(rows[0].packedIdentity, conflictEnd)
	}
}

func (p *Plan) endReuse(packedIdentity string, unixMilli int64) {
	p.latest = append(p.latest, result{packedIdentity: packedIdentity, period: period{unixMilli, unixMilli}})
}

func (p *Plan) isFresh(r result) bool { return r.verdict != "" && p.getAge(r) < p.ttls.Of(r.verdict) }

func (p *Plan) getAge(r result) time.Duration { return p.now.Sub(time.UnixMilli(r.period.start)) }

// TTLSuggestion is how many more results a longer TTL would keep.
type TTLSuggestion struct {
	Setting     string
	Days        int
	ResultCount int
}

// SuggestTTLs lists the usual TTLs that would each keep more results than the next shorter one.
func (p *Plan) SuggestTTLs() (suggestions []TTLSuggestion) {
	for _, verdict := range []outcome.Verdict{outcome.Match, outcome.Mismatch, outcome.NoRecord} {
		previousCount := 0
		for _, days := range []int{1, 7, 30, 90, 180, 365, 730} {
			resultCount := 0
			for _, r := range p.latest {
				if r.verdict == verdict && !p.isFresh(r) && p.getAge(r) < time.Duration(days)*day {
					resultCount++
				}
			}
			if resultCount > previousCount {
				suggestions = append(suggestions, TTLSuggestion{"results." + string(verdict), days, resultCount})
			}
			previousCount = resultCount
		}
	}
	return suggestions
}

// Batches yields the results for the store, with the number of fresh ones in each batch. It includes those that are expired
// or have no verdict, if they are recent enough to overturn a stored result.
func (p *Plan) Batches(size int) iter.Seq2[[]dedupe.PastResult, int] {
	maxTTL := p.ttls.Max()
	return func(yield func([]dedupe.PastResult, int) bool) {
		batch := make([]dedupe.PastResult, 0, size)
		freshCount := 0
		for _, r := range p.latest {
			if p.getAge(r) < maxTTL {
				verifiedAt := time.UnixMilli(min(r.period.start, p.now.UnixMilli()))
				batch = append(batch, dedupe.PastResult{Identity: identity.Unpack(r.packedIdentity), Verdict: r.verdict, VerifiedAt: verifiedAt})
			}
			if p.isFresh(r) {
				freshCount++
			}
			if len(batch) == size {
				if !yield(batch, freshCount) {
					return
				}
				batch = make([]dedupe.PastResult, 0, size)
				freshCount = 0
			}
		}
		if len(batch) > 0 {
			yield(batch, freshCount)
		}
	}
}
