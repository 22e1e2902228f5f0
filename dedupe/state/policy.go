package state

import "time"

// LockTTL is how long an identity's lock lasts unless it is renewed.
const LockTTL = 10 * time.Second

// Policy is the part of the config that transitions depend on.
type Policy struct {
	TTLs      ResultTTLs
	PastTTLs  []PastTTL // From Redis, not from the config.
	Deadlines Deadlines
	VendorSet string // Identifies the configured vendors. See Result.SimulatedFor.
}

// Deadlines say how long a verification of each priority may stay open.
type Deadlines struct {
	Interactive time.Duration `yaml:"interactive"`
	Bulk        time.Duration `yaml:"bulk"`
}

// Of returns the deadline of a priority.
func (d Deadlines) Of(priority Priority) time.Duration {
	if priority == Bulk {
		return d.Bulk
	}
	return d.Interactive
}
