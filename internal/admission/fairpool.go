package admission

import (
	"container/list"
	"sync"
)

// fairPool shares a capacity between owners with max-min fairness. One owner may use all of it while no other needs any.
// When it is full, an owner that uses less preempts the oldest leases of the owner that uses most.
type fairPool[Owner comparable] struct {
	mu     sync.Mutex
	free   int
	usages map[Owner]*poolUsage
}

type poolUsage struct {
	total  int
	leases list.List // Of *poolLease, oldest first.
}

type poolLease struct {
	cost    int
	preempt func()
	element *list.Element // Nil once it is released.
}

func newFairPool[Owner comparable](capacity int) *fairPool[Owner] {
	return &fairPool[Owner]{free: capacity, usages: map[Owner]*poolUsage{}}
}

// tryAcquire never waits. If the lease is preempted, preempt is called, which must not block. release is idempotent.
func (p *fairPool[Owner]) tryAcquire(owner Owner, cost int, preempt func()) (release func(), acquired bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.usages[owner] == nil {
		p.usages[owner] = &poolUsage{}
	}
	usage := p.usages[owner]
	for p.free < cost {
		largest := p.findLargestUsage()
		if largest.total <= usage.total+cost {
			return nil, false
		}
		oldest := largest.leases.Front().Value.(*poolLease)
		p.releaseLocked(largest, oldest)
		oldest.preempt()
	}

	lease := &poolLease{cost: cost, preempt: preempt}
	lease.element = usage.leases.PushBack(lease)
	usage.total += cost
	p.free -= cost
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.releaseLocked(usage, lease)
	}, true
}

func (p *fairPool[Owner]) findLargestUsage() (largest *poolUsage) {
	for _, usage := range p.usages {
		if largest == nil || usage.total > largest.total {
			largest = usage
		}
	}
	return largest
}

func (p *fairPool[Owner]) releaseLocked(usage *poolUsage, lease *poolLease) {
	if lease.element == nil {
		return
	}
	usage.leases.Remove(lease.element)
	lease.element = nil
	usage.total -= lease.cost
	p.free += lease.cost
}
