// Package rate has the rate counters that all processes share: a vendor's sliced window, the adaptive limit
// that follows the vendor's throttling, and a client's quota.
package rate

import (
	"errors"
	"time"
)

// Rate allows Limit calls in each Window.
type Rate struct {
	Limit  int           `yaml:"limit"`
	Window time.Duration `yaml:"window"`
}

// Validate reports a rate that cannot be enforced.
func (r Rate) Validate() error {
	switch {
	case r.Limit < 1:
		return errors.New("limit must be at least 1")
	case r.Window < time.Second || r.Window > 24*time.Hour:
		return errors.New("window must be from 1s to 24h")
	}
	return nil
}

// TimeFor returns how long callCount calls take at this rate.
func (r Rate) TimeFor(callCount int) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(float64(r.Window)*float64(callCount)/float64(r.Limit), float64(century)))
}
