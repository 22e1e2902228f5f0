package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/value/note"
)

// Source says where a request's result comes from.
type Source string

// The sources.
const (
	New    Source = "new"
	Joined Source = "joined"
	Stored Source = "stored"
)

// Request is one client's request for one identity.
type Request struct {
	Identity identity.Identity
	Client   string
	Priority Priority
	MaxAge   time.Duration // Zero accepts any fresh result.
	Deadline time.Duration // After which no call may start for this request. Zero leaves it to the Policy.
	Notify   bool
	Note     note.Note
	Group    Group
	MaxCost  CostLimit
	Vendors  AllowedVendors
}

// AdmitCommand is the input of Admit.
type AdmitCommand struct {
	Request

	ReuseOnly bool                  // Reject the request if it would open a job.
	Seal      func(jobID ID) []byte // Encrypts the identity.

	// Earlier is what Admit returned for this request before a commit conflict.
	// If the reply to that commit was lost, its verification exists already.
	Earlier Admission
}

// Admission is the output of Admit. It is zero if a ReuseOnly request was rejected.
type Admission struct {
	Verification

	Source  Source
	Task    *Task // To enqueue after the commit, if the request needs one.
	created bool  // The request created its verification.

	// These identify the request for Withdraw, if its verification is open.
	client            string
	group             Group
	reactivationCount int
}

// Preview returns the source that Admit would give request.
func (t *Transition) Preview(request Request) Source {
	switch {
	case t.findReusableResult(request) != nil:
		return Stored
	case t.state.Job != nil || t.findSharedFailure(request) != nil:
		return Joined
	}
	return New
}

// Admit gives a request the stored result, or else a share in the open job or in a recent failure, or else a new job.
func (t *Transition) Admit(command AdmitCommand) Admission {
	if command.Earlier.created && t.state.FindRecord(command.Earlier.ID) != nil {
		return command.Earlier
	}
	if stored := t.findReusableResult(command.Request); stored != nil {
		return t.shareFinished(stored, command.Request, Stored)
	}
	if t.state.Job != nil {
		return t.joinJob(command.Request, Joined)
	}
	if failed := t.findSharedFailure(command.Request); failed != nil {
		return t.shareFinished(failed, command.Request, Joined)
	}
	if command.ReuseOnly {
		return Admission{}
	}
	t.openJob(command)
	return t.joinJob(command.Request, New)
}

func (t *Transition) findReusableResult(request Request) *Record {
	if !t.policy.CanReuse(t.state.Stored, request, t.now) {
		return nil
	}
	return t.state.Stored
}

func (r Request) minVerifiedAt(now Timestamp) Timestamp {
	if r.MaxAge == 0 {
		return 0
	}
	return now.Add(-r.MaxAge)
}

func (t *Transition) findSharedFailure(request Request) *Record {
	failed := t.state.Failed
	switch {
	case failed == nil || t.policy.hasExpired(failed, t.state.failureClass(failed.jobID()), t.now):
		return nil
	case failed.FinishedAt.Sub(t.now) > t.policy.TTLs.OfClass(t.state.failureClass(failed.jobID())): // The clock has stepped back since.
		return nil
	case failed.CausedByRequester && failed.FindRequester(request.Client) == nil:
		return nil
	case !failed.LimitedTo.includes(request.Vendors) && !t.state.mayHaveBeenBilled(failed.jobID()):
		return nil
	case request.Priority == Bulk && (failed.Failure.isInteractiveOnly() || failed.Failure == DeadlineExceeded):
		return nil
	}
	return failed
}

// shareFinished lets the request's client read a finished verification.
func (t *Transition) shareFinished(record *Record, request Request, source Source) Admission {
	requester := record.getOrAddRequester(request.Client)
	if request.Notify {
		requester.Notify = true
		t.effects.Webhooks = append(t.effects.Webhooks, Webhook{ID: record.ID, Client: request.Client})
	}
	count := RequestCount{Source: source, Client: request.Client, Vendor: record.Vendor, Price: record.Price}
	t.effects.Requests = append(t.effects.Requests, count)
	return Admission{Verification: t.view(record), Source: source}
}

func (t *Transition) openJob(command AdmitCommand) {
	job := &Job{ID: t.newID(), MonotonicOffset: t.monotonicOffset}
	job.Sealed = command.Seal(job.ID)
	if t.state.Stored != nil {
		job.RejectedID = t.state.Stored.ID
	}
	t.state.Check = command.Identity.Check
	t.state.Job = job
	t.replaceRecord(&t.state.Failed, nil)
}

// joinJob adds a request to the job's verification of its priority, which it creates if necessary.
func (t *Transition) joinJob(request Request, source Source) Admission {
	job := t.state.Job
	job.MinVerifiedAt = max(job.MinVerifiedAt, request.minVerifiedAt(t.now))
	if job.Intent == nil && job.NotBefore > t.now && request.mayAddVendors(t.state.ActiveRequesters(t.now)) {
		job.NotBefore = 0 // The backoff was for other vendors.
		job.CheckAt = t.now
	}
	record := job.findRecord(request.Priority)
	created := record == nil
	if created {
		record = t.addRecord(request.Priority)
	}
	t.effects.Requests = append(t.effects.Requests, RequestCount{Source: source, Client: request.Client})

	admission := Admission{Verification: t.view(record), Source: source, created: created, client: request.Client}
	requester := record.getOrAddRequester(request.Client)
	wasActive := requester.RequestCount > 0 && requester.isActive(t.now)
	hadShares := requester.Shares != nil
	share := t.addRequest(requester, request)
	admission.group = share.Group
	admission.reactivationCount = share.ReactivationCount
	if source == Joined && (!wasActive || hadShares) {
		t.wakeTasks() // The lock's holder may be waiting for a payer.
	}
	if !wasActive && job.Intent == nil && record.Priority == job.Priority() {
		admission.Task = new(t.scheduleTask(record, requester))
		admission.Task.First = created
	}
	return admission
}

// mayAddVendors reports whether the request allows a vendor, or a price, that all of requesters exclude.
func (r Request) mayAddVendors(requesters []Payer) bool {
	coversMaxCost := func(requester Payer) bool { return requester.MaxCost.includes(r.MaxCost) }
	raisesMaxCost := len(requesters) > 0 && !slices.ContainsFunc(requesters, coversMaxCost)
	return raisesMaxCost || !CombineAllowedVendors(requesters).includes(r.Vendors)
}

func (t *Transition) addRecord(priority Priority) *Record {
	job := t.state.Job
	record := Record{ID: job.ID, Priority: priority, CreatedAt: t.now, Deadline: t.now.Add(t.policy.Deadlines.Of(priority))}
	if len(job.Records) > 0 {
		record.ID = t.newID()
		record.JobID = job.ID
	}
	if priority == Interactive && job.Intent == nil { // A promoted job does not wait out its bulk backoff.
		job.NotBefore = 0
		job.CheckAt = 0
	}
	job.Records = append(job.Records, record)
	return &job.Records[len(job.Records)-1]
}

// addRequest returns the share that has the request.
func (t *Transition) addRequest(requester *Requester, request Request) Share {
	requester.Vendors = request.Vendors
	var deadline Timestamp
	if request.Deadline > 0 {
		deadline = t.now.Add(request.Deadline)
	}
	shares, index := getOrAddShare(requester.listShares(), request.Group, t.now)
	shares[index].addRequest(request, deadline, t.now)
	requester.setShares(shares)
	requester.Note = cmp.Or(requester.Note, request.Note)
	requester.Notify = requester.Notify || request.Notify
	return shares[index]
}

func (t *Transition) view(record *Record) Verification {
	return Snapshot{Record: *record, Check: t.state.Check, callInFlight: t.state.hasIntent()}.Verification()
}
