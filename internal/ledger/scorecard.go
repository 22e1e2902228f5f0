package ledger

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/carrier"
	"github.com/verifyonce/verifyonce/internal/value/money"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// scorecardKey is followed by a day, and names a hash of counters. A field has these parts, separated by tabs: the vendor, the check,
// the carrier and Call.SimulatedFor, and then either a latency bucket's bound in ms, or a call's kind, billing and price.
const scorecardKey = "scorecard:"

const (
	groupPartCount   = 4
	outcomePartCount = 3
)

// latencyBoundsMillis are the upper bounds of the latency buckets. The last is the longest timeout that a vendor can have.
var latencyBoundsMillis = [...]int64{100, 200, 300, 500, 750, 1000, 1500, 2000, 3000, 5000, 10_000, 15_000, 30_000, 60_000, 300_000}

func findLatencyBucket(millis int64) int {
	index, _ := slices.BinarySearch(latencyBoundsMillis[:], millis)
	return min(index, len(latencyBoundsMillis)-1)
}

// countScore adds count to the scorecard's counters for call.
func countScore(transaction *redisdb.Transaction, shardID shard.Shard, call Call, count int) {
	key := shardID.Prefix() + scorecardKey + string(call.Day)
	increment := func(parts ...string) {
		group := []string{call.Vendor, call.Check.String(), string(carrier.Parse(call.Carrier)), call.SimulatedFor}
		transaction.Add("HINCRBY", key, strings.Join(append(group, parts...), "\t"), count)
	}
	increment(string(call.Kind), string(call.Billing), strconv.FormatInt(int64(call.Price), 10))
	if isTimed(call) {
		bucket := findLatencyBucket(call.FinishedAt.Sub(call.StartedAt).Milliseconds())
		increment(strconv.FormatInt(latencyBoundsMillis[bucket], 10))
	}
}

// isTimed excludes an abandoned call, whose duration is unknown, and a free fault, which would make an outage look fast.
func isTimed(call Call) bool {
	return call.Kind != outcome.Abandoned && (!call.Kind.IsFault() || call.Kind == outcome.Unknown || call.Billing != outcome.Free)
}

// Score sums up calls.
type Score struct {
	Calls                                  int64
	Match, Mismatch, NoRecord, Unsupported int64
	InDoubt                                int64
	Spent                                  money.Amount
	HasSimulated                           bool

	latencyCounts [len(latencyBoundsMillis)]int64
}

// Verdicts counts the calls that gave any verdict.
func (s Score) Verdicts() int64 { return s.Usable() + s.NoRecord + s.Unsupported }

// Usable counts the verdicts that say whether the fields belong together.
func (s Score) Usable() int64 { return s.Match + s.Mismatch }

// CostPerUsable returns what was spent for each usable verdict, rounded to four decimals. It reports false if there is none.
func (s Score) CostPerUsable() (_ money.Amount, defined bool) {
	const unit = 100
	usable := money.Amount(s.Usable())
	if usable <= 0 {
		return 0, false
	}
	return (s.Spent/usable + unit/2) / unit * unit, true
}

// Latency returns the bound of the bucket that contains a quantile of the calls' durations, or zero if no call was timed.
func (s Score) Latency(quantile float64) time.Duration {
	var total int64
	for _, count := range s.latencyCounts {
		total += count
	}
	remaining := int64(math.Ceil(quantile * float64(total)))
	for bucket, count := range s.latencyCounts {
		remaining -= count
		if remaining <= 0 && total > 0 {
			return time.Duration(latencyBoundsMillis[bucket]) * time.Millisecond
		}
	}
	return 0
}

// Plus returns the sum.
func (s Score) Plus(other Score) Score {
	s.Calls += other.Calls
	s.Match += other.Match
	s.Mismatch += other.Mismatch
	s.NoRecord += other.NoRecord
	s.Unsupported += other.Unsupported
	s.InDoubt += other.InDoubt
	s.Spent += other.Spent
	s.HasSimulated = s.HasSimulated || other.HasSimulated
	for bucket, count := range other.latencyCounts {
		s.latencyCounts[bucket] += count
	}
	return s
}

// parseScore reads the parts of a field that follow its group.
func parseScore(parts []string, count int64) (score Score) {
	number, _ := strconv.ParseInt(parts[len(parts)-1], 10, 64)
	if len(parts) != outcomePartCount {
		score.latencyCounts[findLatencyBucket(number)] = count
		return score
	}
	score.Calls = count
	switch outcome.Verdict(parts[0]) {
	case outcome.Match:
		score.Match = count
	case outcome.Mismatch:
		score.Mismatch = count
	case outcome.NoRecord:
		score.NoRecord = count
	case outcome.Unsupported:
		score.Unsupported = count
	}
	totals := totalsOf(Event(parts[1]), count, money.Amount(number).Times(count))
	score.InDoubt = totals.InDoubt
	score.Spent = totals.Spent
	return score
}

// ScoreGroup names what a Score covers. Carrier is empty if it is unknown.
type ScoreGroup struct{ Vendor, Check, Carrier string }

// Scorecard maps groups to their scores.
type Scorecard map[ScoreGroup]Score

// Add adds the scores of other.
func (s Scorecard) Add(other Scorecard) {
	for group, score := range other {
		s[group] = s[group].Plus(score)
	}
}

// ByVendor merges the carriers of each vendor and check.
func (s Scorecard) ByVendor() Scorecard {
	merged := Scorecard{}
	for group, score := range s {
		group.Carrier = ""
		merged[group] = merged[group].Plus(score)
	}
	return merged
}

// Groups lists the groups by vendor, check and carrier.
func (s Scorecard) Groups() []ScoreGroup {
	return slices.SortedFunc(maps.Keys(s), func(a, b ScoreGroup) int {
		return cmp.Or(cmp.Compare(a.Vendor, b.Vendor), cmp.Compare(a.Check, b.Check), cmp.Compare(a.Carrier, b.Carrier))
	})
}

// Scorecard reads the daily counters of the days from first to last. It omits what was simulated under a retired vendor set.
func (l *Ledger) Scorecard(ctx context.Context, first, last calendar.Day) (Scorecard, error) {
	scorecard := Scorecard{}
	err := l.forEachDailySum(ctx, scorecardKey, first, last, func(_ calendar.Day, field string, count int64) {
		parts := strings.Split(field, "\t")
		// A count is negative after the correction of a call that a release without the scorecard has made.
		if count <= 0 || len(parts) <= groupPartCount || l.isRetired(parts[3]) {
			return
		}
		group := ScoreGroup{Vendor: parts[0], Check: parts[1], Carrier: parts[2]}
		score := parseScore(parts[groupPartCount:], count)
		score.HasSimulated = parts[3] != ""
		scorecard[group] = scorecard[group].Plus(score)
	})
	return scorecard, err
}
