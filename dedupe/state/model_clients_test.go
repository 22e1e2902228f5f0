package state_test

import (
	"slices"
	"time"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

var (
	clients    = []string{"a", "b", "c"}
	groups     = []state.Group{0, 0, 0, 1, 2}
	costLimits = []state.CostLimit{{}, {}, {}, {}, {}, state.LimitCost(0), state.LimitCost(callPrice), state.LimitCost(2 * callPrice)}
)

// getAllowedVendors restricts the last client to the last vendor.
func (s *simulation) getAllowedVendors(client string) state.AllowedVendors {
	if client != clients[len(clients)-1] {
		return ""
	}
	return state.NewAllowedVendors(s.vendors[len(s.vendors)-1].name)
}

func (s *simulation) admitRequest(p *process) {
	command := newAdmitCommand(state.Request{
		Client:   pickOne(s, clients...),
		Priority: pickOne(s, state.Interactive, state.Bulk, state.Bulk),
		MaxAge:   pickOne(s, 0, 0, time.Millisecond, time.Millisecond, time.Minute),
		Deadline: pickOne(s, 0, 0, 0, 2*time.Second, 20*time.Second),
		Notify:   pickOne(s, false, false, true),
		Group:    pickOne(s, groups...),
		MaxCost:  pickOne(s, costLimits...),
	})
	command.Vendors = s.getAllowedVendors(command.Client)
	command.ReuseOnly = s.injectFault(5)

	var admission state.Admission
	var createdID state.ID
	s.update(p, s.store.view, transaction{
		command: command.Request,
		apply: func(c *change) {
			command.Earlier = admission
			admission = c.Admit(command)
		},
		onCommit: func(c *change) {
			if c.view.state.FindRecord(createdID) != nil {
				isRecognised := admission.ID == createdID && c.effects.Requests == nil
				checkInvariant(isRecognised, "a resent request creates one verification", "%s and %s", createdID, admission.ID)
				return
			}
			if c.view.state.FindRecord(admission.ID) == nil {
				createdID = admission.ID
			}
			s.oracle.recordAdmission(c, command, admission)
		},
	})
	if admission.Task != nil {
		s.enqueueTasks(*admission.Task)
	}
}

func (s *simulation) cancelRequests(p *process) {
	client := pickOne(s, clients...)
	var id state.ID
	if job := s.store.state.Job; job != nil {
		record := pickOne(s, job.Records...)
		client = pickOne(s, record.Requesters...).Client
		id = pickOne(s, record.ID, "")
	}
	group := pickOne(s, groups...)
	s.update(p, s.store.view, transaction{
		command: []any{client, group, id},
		apply: func(c *change) {
			if group == 0 {
				c.Cancel(client, id)
			} else {
				c.CancelGroup(client, group, id)
			}
		},
		onCommit: func(c *change) { s.oracle.recordCancellation(c, client, group, id) },
	})
}

func (s *simulation) importResult(p *process) {
	command := state.ImportCommand{
		ImportID:   p.name,
		Verdict:    pickOne(s, outcome.Match, outcome.Mismatch, outcome.NoRecord),
		VerifiedAt: s.now.Add(-pickOne(s, 0, 0, 30*time.Second, 20*time.Minute, 90*time.Minute)),
		Price:      importPrice,
	}
	s.update(p, s.store.view, transaction{
		command: command,
		apply: func(c *change) {
			command.ErasedAt = c.view.erasedAt
			c.Import(command)
		},
		onCommit: func(c *change) { s.oracle.recordImport(c, command) },
	})
}

func (s *simulation) eraseIdentity(p *process) {
	s.store.erasedAt = s.now
	s.update(p, s.store.view, transaction{command: "erase", apply: func(c *change) { c.Erase() }, onCommit: s.oracle.recordErasure})
}

func (s *simulation) enqueueTasks(tasks ...state.Task) {
	for _, task := range tasks {
		if !s.injectFault(10) {
			s.tasks = append(s.tasks, task)
		}
	}
}

// startSweep applies Expire only if a timer is due, as the sweeper does.
func (s *simulation) startSweep() {
	const enqueueGracePeriod = 3 * time.Second
	command := state.ExpireCommand{GraceUntil: s.graceUntil, LostUntil: map[state.Queue]state.Timestamp{}}
	isDue := false
	for timer, at := range s.store.state.Timers() {
		dueUntil := s.now
		if timer.Kind == state.TaskTimer {
			if head := slices.IndexFunc(s.tasks, func(task state.Task) bool { return task.Queue == timer.Queue }); head >= 0 {
				dueUntil = s.tasks[head].EnqueuedAt
			}
			dueUntil = dueUntil.Add(-enqueueGracePeriod)
			command.LostUntil[timer.Queue] = dueUntil
		}
		isDue = isDue || at <= dueUntil
	}
	if !isDue {
		return
	}

	s.startProcess("sweeper", func(p *process) {
		var tasks []state.Task
		s.update(p, s.store.view, transaction{
			command:    command,
			guardsLock: true,
			apply: func(c *change) {
				command.LockExpiresAt = c.view.lockExpiresAt
				tasks = c.Expire(command)
			},
			onCommit: func(c *change) { s.oracle.checkExpiry(c, command) },
		})
		s.enqueueTasks(tasks...)
	})
}
