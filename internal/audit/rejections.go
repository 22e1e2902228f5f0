package audit

import (
	"log/slog"
	"sync"
	"time"
)

const (
	rejectionWindow    = time.Minute
	maxRejectedCallers = 20 // In one window. The rest are counted together.
)

type rejection struct {
	Caller // With no request id.

	cause string
}

// rejections counts the repeated rejections of the current window that have not been written yet.
type rejections struct {
	mu      sync.Mutex
	repeats map[rejection]int
}

// RecordRejection audits a rejected key or password. caller must have a name only if that name is in the config.
// A caller's first rejection in a rejectionWindow is written at once, and its repeats are written as one line when the window ends.
func (l *Log) RecordRejection(caller Caller, cause string) {
	key := rejection{caller, cause}
	key.RequestID = ""

	r := &l.rejections
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.repeats == nil {
		r.repeats = map[rejection]int{}
		time.AfterFunc(rejectionWindow, l.FlushRejections)
	}
	if _, seen := r.repeats[key]; seen {
		r.repeats[key]++
	} else if len(r.repeats) >= maxRejectedCallers {
		r.repeats[rejection{cause: "from other addresses"}]++
	} else {
		r.repeats[key] = 0
		l.writeRejection(rejection{caller, cause}, 1)
	}
}

// FlushRejections writes the repeats that are still being counted, and ends the window.
func (l *Log) FlushRejections() {
	r := &l.rejections
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, count := range r.repeats {
		if count > 0 {
			l.writeRejection(key, count)
		}
	}
	r.repeats = nil
}

func (l *Log) writeRejection(r rejection, count int) {
	l.Append(r.Caller, Event{Action: "refuse", Source: r.cause}, slog.Int("count", count))
}
