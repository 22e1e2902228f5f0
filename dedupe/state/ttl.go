package state

import (
	"cmp"
	"time"

	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

// ResultTTLs say how long a finished verification is given to later requests.
type ResultTTLs struct {
	Match    time.Duration `yaml:"match"`
	Mismatch time.Duration `yaml:"mismatch"`
	NoRecord time.Duration `yaml:"no_record"`
	Failed   time.Duration `yaml:"failed"`
	InDoubt  time.Duration `yaml:"in_doubt"` // For a failure after a call that may have been billed.

	BilledNoRecord time.Duration // For a no_record or unsupported verdict that was billed. Zero means the same as NoRecord.
}

// TTLClass names one of the ResultTTLs.
type TTLClass string

// The TTL classes. They are stored in Redis.
const (
	matchClass          TTLClass = "match"
	mismatchClass       TTLClass = "mismatch"
	noRecordClass       TTLClass = "no_record"
	billedNoRecordClass TTLClass = "billed_no_record"
	failedClass         TTLClass = "failed"
	inDoubtClass        TTLClass = "in_doubt"
)

// TTLClasses lists them all.
var TTLClasses = [...]TTLClass{matchClass, mismatchClass, noRecordClass, billedNoRecordClass, failedClass, inDoubtClass}

// OfClass returns the TTL of class.
func (t ResultTTLs) OfClass(class TTLClass) time.Duration {
	switch class {
	case matchClass:
		return t.Match
	case mismatchClass:
		return t.Mismatch
	case noRecordClass:
		return t.NoRecord
	case billedNoRecordClass:
		return cmp.Or(t.BilledNoRecord, t.NoRecord)
	case failedClass:
		return t.Failed
	default:
		return t.InDoubt
	}
}

// Of returns the TTL of a verdict, other than a billed no_record.
func (t ResultTTLs) Of(verdict outcome.Verdict) time.Duration { return t.OfClass(classOf(verdict)) }

// Max returns the longest TTL of any verdict.
func (t ResultTTLs) Max() time.Duration {
	return max(t.Match, t.Mismatch, t.NoRecord, t.BilledNoRecord)
}

// PastTTL is a TTL that some process has used. It goes on limiting the records that had been stored by then,
// so that a longer TTL does not bring back a result that has expired.
type PastTTL struct {
	Class     TTLClass
	TTL       time.Duration
	UsedUntil Timestamp
}

func classOf(verdict outcome.Verdict) TTLClass {
	switch verdict {
	case outcome.Match:
		return matchClass
	case outcome.Mismatch:
		return mismatchClass
	}
	return noRecordClass
}

func (r *Record) ttlClass() TTLClass {
	if r.BilledNoRecord {
		return billedNoRecordClass
	}
	return classOf(r.Verdict)
}

// failureClass says how long a job's failure is shared. Without sharing, every duplicate request would retry in turn.
func (s State) failureClass(jobID ID) TTLClass {
	if s.mayHaveBeenBilled(jobID) {
		return inDoubtClass
	}
	return failedClass
}

// hasExpired applies the shortest TTL that has been used since the record was stored.
func (p Policy) hasExpired(record *Record, class TTLClass, now Timestamp) bool {
	ttl := p.TTLs.OfClass(class)
	storedAt := cmp.Or(record.ImportedAt, record.FinishedAt)
	for _, past := range p.PastTTLs {
		if past.Class == class && storedAt <= past.UsedUntil {
			ttl = min(ttl, past.TTL)
		}
	}
	return now >= min(record.ExpiresAt, record.FinishedAt.Add(ttl))
}

// freshResult returns the stored result if it may be reused, or nil.
func (t *Transition) freshResult() *Record { return t.findReusableResult(Request{}) }

// CanReuse reports whether request may receive a stored result, which may be nil.
func (p Policy) CanReuse(stored *Record, request Request, now Timestamp) bool {
	if stored == nil || p.hasExpired(stored, stored.ttlClass(), now) || stored.FinishedAt < request.minVerifiedAt(now) {
		return false
	}
	return stored.LimitedTo.includes(request.Vendors) && (stored.SimulatedFor == "" || stored.SimulatedFor == p.VendorSet)
}
