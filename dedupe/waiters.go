package dedupe

import (
	"sync"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

// lockWaiters allows one waiting task for each verification, and a limited number in total.
// One is enough to take over from the lock's holder, and more would use the capacity that other identities need.
type lockWaiters struct {
	mu    sync.Mutex
	limit int
	ids   map[state.ID]bool
}

// add reports whether the caller may wait.
func (w *lockWaiters) add(id state.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ids[id] || len(w.ids) >= w.limit {
		return false
	}
	w.ids[id] = true
	return true
}

func (w *lockWaiters) remove(id state.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.ids, id)
}
