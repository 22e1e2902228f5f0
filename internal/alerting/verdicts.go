package alerting

import (
	"math"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

const (
	// The recent sample has a vendor's last recentSampleSize verdicts or so, and the usual sample those before them.
	recentSampleSize   = 60
	minUsualSampleSize = 100
	maxUsualSampleSize = 5000

	// A shift starts when a verdict's share differs by minShift and by minZScore standard errors. It ends below maxSettledShift.
	minShift        = 0.25
	minZScore       = 5
	maxSettledShift = 0.15

	// maxShiftDuration is when the recent shares become the usual ones.
	maxShiftDuration = 24 * time.Hour
)

// ShareChange describes the verdict whose share has changed most.
type ShareChange struct {
	Verdict       outcome.Verdict `json:"verdict"`
	UsualPercent  int             `json:"usual_percent"`
	RecentPercent int             `json:"recent_percent"`
}

// sample counts verdicts. The counts are fractional, because old verdicts fade in proportion.
type sample map[outcome.Verdict]float64

// In this order, a tie between match and another verdict is reported as the other.
var allVerdicts = []outcome.Verdict{outcome.Mismatch, outcome.NoRecord, outcome.Unsupported, outcome.Match}

func (s sample) size() (total float64) {
	for _, verdict := range allVerdicts {
		total += s[verdict]
	}
	return total
}

func (s sample) share(verdict outcome.Verdict) float64 { return s[verdict] / max(1, s.size()) }

// add returns the sum of s and factor times other.
func (s sample) add(other sample, factor float64) sample {
	sum := sample{}
	for _, verdict := range allVerdicts {
		sum[verdict] = max(0, s[verdict]+factor*other[verdict])
	}
	return sum
}

// split returns a part of s with at most maxSize verdicts, and the remainder.
func (s sample) split(maxSize float64) (part, remainder sample) {
	part = sample{}.add(s, min(1, max(0, maxSize)/max(1e-9, s.size())))
	return part, s.add(part, -1)
}

// verdictShares compares one vendor's recent verdicts with its usual ones. It is a pure value.
type verdictShares struct {
	Usual     sample    `json:"usual,omitempty"`
	Recent    sample    `json:"recent,omitempty"`
	ShiftedAt time.Time `json:"shifted_at,omitzero"` // Zero unless the shares have shifted.
}

// record adds the verdicts that have been given since the last call.
func (v *verdictShares) record(added sample, now time.Time) {
	isShifted := !v.ShiftedAt.IsZero()
	if isShifted && now.Sub(v.ShiftedAt) >= maxShiftDuration {
		*v = verdictShares{Usual: v.Recent}
		isShifted = false
	}
	if added.size() == 0 {
		return
	}
	if v.Usual.size() < minUsualSampleSize {
		v.Usual = v.Usual.add(added, 1)
		return
	}

	kept, evicted := v.Recent.split(recentSampleSize - added.size())
	v.Recent = kept.add(added, 1)
	if isShifted {
		if _, shift := v.findLargestShift(); shift < maxSettledShift {
			v.ShiftedAt = time.Time{}
		}
		return
	}
	if v.hasSignificantShift() {
		v.ShiftedAt = now
		return
	}
	v.Usual, _ = v.Usual.add(evicted, 1).split(maxUsualSampleSize)
}

func (v *verdictShares) findLargestShift() (largest outcome.Verdict, shift float64) {
	for _, verdict := range allVerdicts {
		if difference := math.Abs(v.Recent.share(verdict) - v.Usual.share(verdict)); difference > shift+1e-9 {
			largest, shift = verdict, difference
		}
	}
	return largest, shift
}

// hasSignificantShift applies a two-proportion z-test, so that chance in a small sample raises no alarm.
func (v *verdictShares) hasSignificantShift() bool {
	verdict, shift := v.findLargestShift()
	pooled := v.Usual.add(v.Recent, 1).share(verdict)
	standardError := math.Sqrt(pooled * (1 - pooled) * (1/v.Usual.size() + 1/v.Recent.size()))
	return v.Recent.size() >= recentSampleSize/2 && shift >= minShift && shift >= minZScore*standardError
}

// verdictState follows the ledger's daily counters of verdicts. It is a pure value, and the keys of its maps are offer ids.
type verdictState struct {
	Day     calendar.Day              `json:"day,omitempty"`
	Counted map[string]sample         `json:"counted,omitempty"` // The counters of Day that Shares includes.
	Shares  map[string]*verdictShares `json:"shares,omitempty"`
}

// record takes the current counters of day. It leaves other offers alone, since another process's config may have them.
func (s *verdictState) record(day calendar.Day, counters map[string]sample, now time.Time) {
	if day.Add(1) == s.Day {
		return // This process's estimate of the time has yet to pass midnight.
	}
	if day != s.Day || s.Counted == nil {
		s.Day = day
		s.Counted = map[string]sample{}
	}
	if s.Shares == nil {
		s.Shares = map[string]*verdictShares{}
	}
	for offerID, counter := range counters {
		if s.Shares[offerID] == nil {
			s.Shares[offerID] = &verdictShares{}
		}
		s.Shares[offerID].record(counter.add(s.Counted[offerID], -1), now)
		s.Counted[offerID] = counter
	}
}

func (o *observation) listVerdictConditions() (conditions []Condition) {
	for _, configured := range o.config.Offers {
		shares := o.verdicts.Shares[formatOfferID(configured)]
		if shares == nil || shares.ShiftedAt.IsZero() {
			continue
		}
		verdict, _ := shares.findLargestShift()
		toPercent := func(s sample) int { return int(math.Round(100 * s.share(verdict))) }
		conditions = append(conditions, Condition{
			Key:   Key{Name: VerdictShift, Subject: configured.Vendor, Check: configured.Check.String()},
			Shift: ShareChange{Verdict: verdict, UsualPercent: toPercent(shares.Usual), RecentPercent: toPercent(shares.Recent)},
		})
	}
	return conditions
}
