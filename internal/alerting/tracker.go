package alerting

import (
	"crypto/rand"
	"slices"
	"time"
)

const (
	defaultStartDelay = 3 * time.Second

	// A condition's end is announced once it has been absent for its end delay. Each time that it recurs within
	// flapWindow of an end, the delay is multiplied, so a flapping condition causes a few messages and then stays open.
	minEndDelay        = 8 * time.Second
	maxEndDelay        = 10 * time.Minute
	endDelayMultiplier = 4
	flapWindow         = 15 * time.Minute
)

// startDelays are longer for conditions that a restart or a failover causes briefly.
var startDelays = map[Name]time.Duration{RedisUnavailable: 8 * time.Second, NoWorkers: 15 * time.Second}

// instant is one moment on both of Redis's clocks.
type instant struct {
	wall      time.Time
	monotonic time.Time
}

// tracker turns successive lists of conditions into events. It is a pure value, and all of its times are monotonic.
type tracker []record

type record struct {
	Condition Condition `json:"condition"`

	StartedAt   time.Time     `json:"started_at,omitzero"`   // Zero once it has ended and is kept only to detect flapping.
	AbsentSince time.Time     `json:"absent_since,omitzero"` // Zero while it is active.
	EndedAt     time.Time     `json:"ended_at,omitzero"`     // When its last end was announced.
	EndDelay    time.Duration `json:"end_delay"`
	IsAnnounced bool          `json:"is_announced"`
}

// advance takes the conditions that are active now, and returns the starts and ends that are due.
func (t *tracker) advance(now instant, active []Condition) (events []event) {
	announcedByKey := map[Key]bool{} // Has an entry for each record.
	for _, r := range *t {
		announcedByKey[r.Condition.Key] = r.IsAnnounced
	}
	activeByKey := map[Key]Condition{}
	for _, condition := range active {
		activeByKey[condition.Key] = condition
		if _, hasRecord := announcedByKey[condition.Key]; !hasRecord {
			announcedByKey[condition.Key] = false
			*t = append(*t, record{Condition: condition})
		}
	}
	isAnnounced := func(key Key) bool { return announcedByKey[key] }
	isActive := func(key Key) bool { return activeByKey[key].Name != "" }
	for index := range *t {
		r := &(*t)[index]
		switch key := r.Condition.Key; {
		case slices.ContainsFunc(key.listLaterStages(), isAnnounced):
			r.reset()
		case isActive(key):
			events = append(events, r.markActive(now, activeByKey[key])...)
		case !slices.ContainsFunc(key.listLaterStages(), isActive):
			events = append(events, r.markAbsent(now)...)
		}
	}
	*t = slices.DeleteFunc(*t, func(r record) bool { return r.StartedAt.IsZero() && now.monotonic.Sub(r.EndedAt) > flapWindow })
	return events
}

func (k Key) listLaterStages() (keys []Key) {
	for _, name := range definitions[k.Name].supersededBy {
		keys = append(keys, Key{Name: name, Subject: k.Subject, Check: k.Check})
	}
	return keys
}

func (r *record) reset() {
	r.StartedAt = time.Time{}
	r.IsAnnounced = false
}

func (r *record) markActive(now instant, condition Condition) []event {
	r.Condition = condition
	r.AbsentSince = time.Time{}
	if r.StartedAt.IsZero() {
		r.StartedAt = now.monotonic
	}
	if r.IsAnnounced || now.monotonic.Sub(r.StartedAt) < max(defaultStartDelay, startDelays[condition.Name]) {
		return nil
	}
	r.IsAnnounced = true
	r.EndDelay = min(max(minEndDelay, r.EndDelay*endDelayMultiplier), maxEndDelay)
	return []event{r.newStartEvent(now)}
}

func (r *record) markAbsent(now instant) (events []event) {
	if r.StartedAt.IsZero() {
		return nil
	}
	if r.AbsentSince.IsZero() {
		r.AbsentSince = now.monotonic
	}
	delay := minEndDelay
	if r.IsAnnounced {
		delay = r.EndDelay
	}
	if now.monotonic.Sub(r.AbsentSince) < delay {
		return nil
	}
	if r.IsAnnounced {
		end := event{ID: rand.Text(), Type: conditionEnded, At: now.toWall(r.AbsentSince), Condition: r.Condition}
		end.Duration = r.AbsentSince.Sub(r.StartedAt)
		events = append(events, end)
		r.EndedAt = now.monotonic
	}
	r.reset()
	return events
}

func (r *record) newStartEvent(now instant) event {
	return event{ID: rand.Text(), Type: conditionStarted, At: now.toWall(r.StartedAt), Condition: r.Condition}
}

func (i instant) toWall(monotonic time.Time) time.Time { return i.wall.Add(monotonic.Sub(i.monotonic)) }

// listAnnounced returns a start event for each condition whose end has not been announced.
func (t tracker) listAnnounced(now instant) (events []event) {
	for _, r := range t {
		if r.IsAnnounced {
			events = append(events, r.newStartEvent(now))
		}
	}
	return events
}

// restartDelays is for after a period without evaluations, which shows neither that a condition lasted nor that it was absent.
func (t tracker) restartDelays() {
	for index := range t {
		t[index].AbsentSince = time.Time{}
		if !t[index].IsAnnounced {
			t[index].StartedAt = time.Time{}
		}
	}
}
