package state

// ExpireCommand is the input of Expire.
type ExpireCommand struct {
	LockExpiresAt Timestamp // Zero if no task holds the lock.

	// GraceUntil is in the future just after an outage, when an expired lock does not prove that its worker is dead.
	GraceUntil Timestamp

	// LostUntil says, for some queues, that every task enqueued up to a monotonic time has left the queue.
	LostUntil map[Queue]Timestamp
}

// Expire is the sweeper's transition. It abandons the call of a dead worker, enforces the deadlines,
// and returns new tasks for a job that no task is working on.
func (t *Transition) Expire(command ExpireCommand) []Task {
	job := t.state.Job
	if job == nil {
		return nil
	}
	if job.Intent != nil {
		if aliveUntil := max(command.LockExpiresAt, command.GraceUntil); t.now < aliveUntil {
			if job.CheckAt <= t.now {
				job.CheckAt = aliveUntil
			}
			return nil
		}
		t.abandonIntent()
		job.CheckAt = t.now
	}
	t.advance()
	if t.state.Job == nil {
		return nil
	}

	lost := t.clearLostTasks(command.LostUntil)
	checkIsDue := job.CheckAt != 0 && job.CheckAt <= t.now
	if !checkIsDue && len(lost) == 0 {
		return nil
	}
	if busyUntil := max(command.LockExpiresAt, job.NotBefore); t.now < busyUntil {
		job.CheckAt = busyUntil
		return nil
	}
	if checkIsDue {
		job.CheckAt = 0
	}

	var tasks []Task
	record := job.findRecord(job.Priority())
	for index := range record.Requesters {
		requester := &record.Requesters[index]
		if requester.isActive(t.now) && (checkIsDue || lost[requester]) {
			tasks = append(tasks, t.scheduleTask(record, requester))
		}
	}
	return tasks
}

// clearLostTasks returns the requesters whose tasks have left their queues.
func (t *Transition) clearLostTasks(lostUntil map[Queue]Timestamp) map[*Requester]bool {
	lost := map[*Requester]bool{}
	for _, record := range t.state.Job.Records {
		for index := range record.Requesters {
			requester := &record.Requesters[index]
			queue := t.state.queueOf(&record, requester.Client)
			if requester.EnqueuedAt != 0 && t.state.Job.toMonotonic(requester.EnqueuedAt) <= lostUntil[queue] {
				requester.EnqueuedAt = 0
				lost[requester] = true
			}
		}
	}
	return lost
}
