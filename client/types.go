package client

import (
	"fmt"
	"time"
)

// Check selects which fields must belong together.
type Check string

// The checks. A request with none is for PhoneIDName.
const (
	PhoneIDName Check = "phone_id_name"
	IDName      Check = "id_name"
	PhoneName   Check = "phone_name"
)

// Request is an identity with its options. It must have exactly the fields of its check, in any common spelling.
type Request struct {
	Phone    string `json:"phone,omitempty"`
	IDNumber string `json:"id_number,omitempty"`
	Name     string `json:"name"`
	Check    Check  `json:"check,omitempty"`

	// MaxAge is the age in seconds above which a stored result is not reused. It is 0 for no limit, or at least 60.
	MaxAge int `json:"max_age,omitempty"`
	// Notify requests this client's webhook when the verification finishes.
	Notify bool `json:"notify,omitempty"`
	// Deadline is the number of seconds after which no vendor call may start for this request.
	Deadline int `json:"deadline,omitempty"`

	// Reference is the caller's order or consent number, and Purpose is the reason for the request. They are written to the
	// audit log and the ledger. Each has up to 64 ASCII characters, and no space.
	Reference string `json:"reference,omitempty"`
	Purpose   string `json:"purpose,omitempty"`

	// Group names requests that CancelGroup withdraws without this client's others. It has the same format as Reference.
	Group string `json:"group,omitempty"`
	// MaxCost is the maximum that this request pays for the identity's vendor calls, as a decimal. Empty is no limit.
	MaxCost string `json:"max_cost,omitempty"`
}

// Status is the state of a verification.
type Status string

// The statuses.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Completed Status = "completed"
	Failed    Status = "failed"
)

// Verdict is the result of a completed verification.
type Verdict string

// The verdicts.
const (
	Match       Verdict = "match"
	Mismatch    Verdict = "mismatch"
	NoRecord    Verdict = "no_record"
	Unsupported Verdict = "unsupported"
)

// Source is the origin of a submission's result.
type Source string

// The sources.
const (
	SourceNew    Source = "new"
	SourceJoined Source = "joined"
	SourceStored Source = "stored"
)

// Verification is the state that all requests for one identity share. In a batch, an item
// that was rejected has no Status, only an Error.
type Verification struct {
	ID         string    `json:"id,omitempty"`
	Check      Check     `json:"check,omitempty"`
	Status     Status    `json:"status,omitempty"`
	Verdict    Verdict   `json:"verdict,omitempty"`
	Detail     string    `json:"detail,omitempty"`
	Carrier    string    `json:"carrier,omitempty"`
	Vendor     string    `json:"vendor,omitempty"`
	Source     Source    `json:"source,omitempty"`
	CreatedAt  time.Time `json:"created_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Error      *Failure  `json:"error,omitempty"`

	// InvalidatedAt is set if an operator has revoked the verdict. Submit the identity again for a new one.
	InvalidatedAt time.Time `json:"invalidated_at,omitzero"`

	// Simulated means that the simulator gave the verdict, which then says nothing about the identity.
	Simulated bool `json:"simulated,omitempty"`

	// MaxCost is set in a dry run, on an item that may cost money: the most that it can cost, as a decimal.
	MaxCost string `json:"max_cost,omitempty"`
}

// Pending reports whether the verification has not finished.
func (v Verification) Pending() bool { return v.Status == Queued || v.Status == Running }

// Failure is why a verification failed, or why an item of a batch was rejected.
type Failure struct {
	Code      string       `json:"code"`
	Message   string       `json:"message"`
	Retryable bool         `json:"retryable"`
	RetryAt   time.Time    `json:"retry_at,omitzero"` // If it is retryable: the time from which a submission starts a new verification.
	Fields    []FieldError `json:"errors,omitempty"`
}

func (f *Failure) Error() string { return f.Code + ": " + f.Message }

// FieldError describes one invalid field of a request.
type FieldError struct {
	Field   string `json:"field"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Problem is an error response of the API, as in RFC 9457.
type Problem struct {
	Type   string       `json:"type"`
	Title  string       `json:"title"`
	Status int          `json:"status"`
	Code   string       `json:"code"`
	Detail string       `json:"detail"`
	Fields []FieldError `json:"errors,omitempty"`

	// These are set on a dry run that exceeds the quota for dry runs.
	Estimate *Estimate      `json:"estimate,omitempty"`
	Items    []Verification `json:"items,omitempty"`

	RetryAfter time.Duration `json:"-"`
}

func (p *Problem) Error() string { return fmt.Sprintf("%d %s: %s", p.Status, p.Title, p.Detail) }

// Batch is the response to a batch or a lookup, with one item for each that was sent, in order.
type Batch struct {
	Items    []Verification `json:"items"`
	Estimate *Estimate      `json:"estimate,omitempty"`
}

// Estimate is the expected cost and duration of a batch. Amounts are decimals.
type Estimate struct {
	New       int `json:"new"`
	Duplicate int `json:"duplicate"` // Repeated in the batch, or being verified already.
	Stored    int `json:"stored"`
	Invalid   int `json:"invalid"`
	Unchecked int `json:"unchecked,omitempty"` // Counted as new, because they exceeded the quota for dry runs.

	Cost       string `json:"cost"`                  // If each new identity is billed once by the first vendor of its route.
	MaxCost    string `json:"max_cost"`              // At the highest price, with every retry of an in-doubt call billed.
	BudgetLeft string `json:"budget_left,omitempty"` // For bulk requests, today. Empty unless the client or every vendor has a budget.

	Seconds        float64 `json:"seconds"`         // At the rate limits of the routes' first vendors.
	BacklogSeconds float64 `json:"backlog_seconds"` // The part of Seconds spent behind earlier bulk requests.
}
