package admission

import (
	"context"
	"sync"
	"time"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const backlogRefreshInterval = time.Second

// backlog decides whether there is capacity for a new job, without querying Redis for each request.
// Each priority has its own count, so a full bulk backlog rejects no interactive request.
//
// Once a limit is reached, only a client that holds less than its equal share is admitted, so no client can starve another.
type backlog struct {
	memoryHeadroom func() float64

	// The counts are those of the last refresh, plus the requests that this process has admitted since or is admitting.
	mu         sync.Mutex
	byPriority map[state.Priority]*openCount
	overall    *openCount
	admitting  map[dedupe.Owner]int
	opened     map[dedupe.Owner]int // Since the last refresh started.
}

// openCount counts open verifications. byClient has only the clients that have some.
type openCount struct {
	total    int
	byClient map[string]int
}

func newOpenCount() *openCount { return &openCount{byClient: map[string]int{}} }

func (c *openCount) add(client string, delta int) {
	c.total += delta
	addCount(c.byClient, client, delta)
}

// addCount deletes a key whose count becomes zero.
func addCount[K comparable](counts map[K]int, key K, delta int) {
	counts[key] += delta
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// isWithinShare reports whether client holds at most an equal share of capacity, among the clients that hold anything.
func (c *openCount) isWithinShare(client string, capacity float64) bool {
	return float64(c.byClient[client]*len(c.byClient)) <= capacity
}

func newBacklog(memoryHeadroom func() float64) *backlog {
	b := &backlog{memoryHeadroom: memoryHeadroom, admitting: map[dedupe.Owner]int{}, opened: map[dedupe.Owner]int{}}
	b.replaceCounts(nil)
	return b
}

// watchBacklog keeps the counts current until ctx ends.
func watchBacklog(ctx context.Context, options Options) *backlog {
	b := newBacklog(options.MemoryHeadroom)
	refresh := func() {
		b.mu.Lock()
		clear(b.opened)
		b.mu.Unlock()
		if stored, err := options.Store.CountOpenByOwner(ctx); err == nil { // While Redis is unavailable, the counts stay as they are.
			b.replaceCounts(stored)
		}
	}
	refresh()
	go func() {
		for syncutil.Sleep(ctx, backlogRefreshInterval) {
			refresh()
		}
	}()
	return b
}

func (b *backlog) replaceCounts(stored map[dedupe.Owner]int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byPriority = map[state.Priority]*openCount{state.Interactive: newOpenCount(), state.Bulk: newOpenCount()}
	b.overall = newOpenCount()
	for _, counts := range []map[dedupe.Owner]int{stored, b.opened, b.admitting} {
		for owner, count := range counts {
			b.add(owner, count)
		}
	}
}

func (b *backlog) add(owner dedupe.Owner, delta int) {
	b.byPriority[owner.Priority].add(owner.Client, delta)
	b.overall.add(owner.Client, delta)
}

func (b *backlog) countOpen(priority state.Priority) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byPriority[priority].total
}

// reserve reports whether a request may open a job. The caller must then call release with whether it did.
func (b *backlog) reserve(request state.Request, limit int) (hasCapacity bool, release func(opened bool)) {
	owner := dedupe.Owner{Priority: request.Priority, Client: request.Client}
	headroom := b.memoryHeadroom()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(owner, 1)
	count := b.byPriority[owner.Priority]
	withinLimit := count.total <= limit || count.isWithinShare(owner.Client, float64(limit))
	// A nearly full Redis makes the present backlog the limit. The shares shrink as it fills, so the largest holders stop first.
	withinMemory := headroom == 1 || b.overall.isWithinShare(owner.Client, headroom*float64(b.overall.total))
	if !withinLimit || !withinMemory {
		b.add(owner, -1)
		return false, func(bool) {}
	}

	addCount(b.admitting, owner, 1)
	return true, func(opened bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		addCount(b.admitting, owner, -1)
		if opened {
			b.opened[owner]++
		} else {
			b.add(owner, -1)
		}
	}
}
