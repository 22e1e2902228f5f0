package calllog

import (
	"slices"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// partialIndex holds the rows whose identity is only partly readable. Such a row may belong to any identity that has its readable fields.
type partialIndex map[fieldMask]map[identity.Identity][]verdictEnd

// fieldMask has a bit for each readable field, by its index in identity.Fields.
type fieldMask uint8

// verdictEnd is the latest time, in Unix milliseconds, at which a verdict may have been given. An unreadable verdict is empty.
type verdictEnd struct {
	verdict outcome.Verdict
	end     int64
}

// addRow takes an identity whose unreadable fields are empty.
func (p partialIndex) addRow(partial identity.Identity, r result) {
	var mask fieldMask
	for index, field := range identity.Fields() {
		if partial.Get(field) != "" {
			mask |= 1 << index
		}
	}
	if mask == 0 {
		return
	}
	if p[mask] == nil {
		p[mask] = map[identity.Identity][]verdictEnd{}
	}
	ends := p[mask][partial]
	index := slices.IndexFunc(ends, func(known verdictEnd) bool { return known.verdict == r.verdict })
	if index < 0 {
		p[mask][partial] = append(ends, verdictEnd{r.verdict, r.period.end})
	} else {
		ends[index].end = max(ends[index].end, r.period.end)
	}
}

// findConflictEnd returns the latest time at which a row that may be of r's identity may have given another verdict, or 0.
func (p partialIndex) findConflictEnd(r result) (conflictEnd int64) {
	for mask, endsByIdentity := range p {
		partial := identity.Unpack(r.packedIdentity)
		for index, field := range identity.Fields() {
			if mask&(1<<index) == 0 {
				partial = partial.With(field, "")
			}
		}
		for _, known := range endsByIdentity[partial] {
			if known.verdict != r.verdict {
				conflictEnd = max(conflictEnd, known.end)
			}
		}
	}
	return conflictEnd
}
