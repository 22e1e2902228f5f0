// Package upload verifies the files that staff upload. A job and its file are stored encrypted in Redis, so any API can continue it.
package upload

import (
	"time"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/i18n"
	"github.com/verifyonce/verifyonce/internal/tabular/filejob"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
)

// The limits on one upload.
const (
	MaxBytes = 20 << 20
	MaxRows  = 200_000
	TTL      = 24 * time.Hour

	maxCells = 6_000_000 // The number of rows times the width of the widest.
)

// The limits on stored jobs.
const (
	maxJobsPerClient = 10
	maxJobs          = 100
	maxTotalBytes    = 200 << 20
)

// Status is the stage that a job has reached.
type Status string

// The statuses of a job.
const (
	Draft      Status = "draft"
	Running    Status = "running"
	Done       Status = "done"
	Cancelling Status = "cancelling" // It waits for its calls in flight.
	Cancelled  Status = "cancelled"
)

// Job is one uploaded file.
type Job struct {
	ID        string
	Client    string `redis:"client"`
	Size      int    `redis:"size"`
	Status    Status `redis:"status"`
	Done      int    `redis:"done"` // The number of identities with a final result.
	ExpiresAt time.Time

	Details Details
}

// IsActive reports whether an API must run the job.
func (j Job) IsActive() bool { return j.Status == Running || j.Status == Cancelling }

// IsFinished reports whether the job's results can be downloaded.
func (j Job) IsFinished() bool { return j.Status == Done || j.Status == Cancelled }

// CanResume reports whether the job was cancelled with identities left.
func (j Job) CanResume() bool {
	return j.Status == Cancelled && j.Details.Reading.HasMaxCosts && j.Done < j.Details.Reading.IdentityCount
}

// FailedCount returns the number of a finished job's identities that have no verdict because of a failure.
func (j Job) FailedCount() int { return j.Details.Counts[string(client.Failed)] }

// Details are the encrypted part of a job. They are stored as JSON, so the JSON names here and in the types
// that they contain are part of the stored format.
type Details struct {
	Name    string
	Caller  audit.Caller // Who last read, started or resumed the job.
	Options sheet.Options
	Note    filejob.Note
	Reading Reading

	// These describe the identities of a finished job.
	Counts        filejob.Counts `json:"Tally"`
	FailureCounts filejob.Counts
	HasSimulated  bool
}

// Reading is the result of reading the file with the job's options.
type Reading struct {
	ID      string        // A confirmation names it, so that it applies to the reading that the user has seen.
	Preview sheet.Preview `json:"Peek"`

	Cause   map[i18n.Lang]string // Set if the file cannot be read with these options. The fields below NotUTF8 are then empty.
	NotUTF8 bool

	Origin        sheet.Origin
	Sample        map[identity.Field]string // Of the first identity, masked.
	RowCount      int                       `json:"Rows"`
	InvalidCount  int                       `json:"Invalid"`
	HiddenCount   int                       `json:"Hidden"`
	IdentityCount int                       `json:"People"`
	InvalidRows   []filejob.InvalidRows
	Quote         filejob.Quote
	HasMaxCosts   bool // The store has each identity's cost limit. Earlier versions stored none.
}

// DuplicateCount returns the number of rows that repeat an earlier row's identity.
func (r Reading) DuplicateCount() int { return r.RowCount - r.InvalidCount - r.IdentityCount }

// KnownCount returns the number of identities that have a stored result.
func (r Reading) KnownCount() int { return r.IdentityCount - r.Quote.New - r.Quote.InProgress }
