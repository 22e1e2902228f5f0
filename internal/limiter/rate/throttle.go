package rate

import (
	"cmp"
	"slices"
	"time"
)

const (
	// An episode starts once the score exceeds minEpisodeScore and a tenth of the calls in the window.
	// Each rejection adds rejectionScore and each accepted call subtracts 1, so only a share above one in eight accumulates.
	rejectionScore  = 7
	minEpisodeScore = 5 * rejectionScore

	// recurrenceWindow is how soon an episode must recur to lower the limit. A single one may be chance.
	recurrenceWindow = 10 * time.Second

	defaultPause    = 500 * time.Millisecond
	initialMaxPause = time.Second

	// MaxRetryAfter is the longest Retry-After of a vendor that is honoured.
	MaxRetryAfter = time.Hour
)

// IdentityTag distinguishes identities. It is part of a keyed hash, and zero means unknown.
type IdentityTag uint32

// Throttle is how we adapt to a vendor that throttles us. It is a pure value, which a redisdb.Cell shares.
//
// A single rejection says nothing about the vendor, because it may be random or specific to its identity.
// All calls are paused and slowed only by an episode, in which the vendor rejects several identities and a large share of the calls.
type Throttle struct {
	Score            int
	RecentIdentities [32]IdentityTag // Those that were rejected last, newest first. They do not count again.
	RejectedCount    int             // The rejections since CountedSince, which is within one window length of the last.
	CountedSince     time.Time

	PausedUntil time.Time
	MaxPause    time.Duration // That of the last episode. It doubles with each, and an accepted call resets it to zero.

	EpisodeStart time.Time
	Accepted     int // The calls in the window at the start of the episode, less those that were rejected.
	MinLimit     int // How far the episode may lower the limit. Zero leaves the limit alone.
}

// Rejection is a response to an identity's first call that tells us to slow down or to wait.
type Rejection struct {
	Identity   IdentityTag
	Throttled  bool // Otherwise the vendor is unavailable, which pauses the calls but does not lower the limit.
	RetryAfter time.Duration
	TakenAt    time.Time // When the call's token was taken.
	Used       int       // What Window.Used returns.
}

// PauseLeft returns how long calls stay paused.
func (t Throttle) PauseLeft(now time.Time) time.Duration { return max(0, t.PausedUntil.Sub(now)) }

// Limit returns the active limit. It stays near what the vendor last accepted for a few seconds,
// has doubled after ten, and then rises ever faster up to the configured limit.
func (t Throttle) Limit(now time.Time, configured int) int {
	if t.MinLimit == 0 {
		return configured
	}
	seconds := now.Sub(t.EpisodeStart).Seconds()
	return int(min(float64(configured), float64(max(t.MinLimit, t.Accepted))*(1+seconds*seconds/100)))
}

// HasRejected reports whether identity is among those that the vendor has rejected last.
func (t Throttle) HasRejected(identity IdentityTag) bool {
	return identity != 0 && slices.Contains(t.RecentIdentities[:], identity)
}

// CountsAccepted reports whether RecordAccepted would change anything.
func (t Throttle) CountsAccepted() bool { return t.Score > 0 || t.MaxPause > 0 }

// RecordAccepted records a call that the vendor has processed.
func (t *Throttle) RecordAccepted() {
	t.Score = max(0, t.Score-1)
	t.MaxPause = 0
}

// RecordRejection records a rejection, and starts an episode if there have been enough.
func (t *Throttle) RecordRejection(now time.Time, rejection Rejection, configured Rate) {
	if t.HasRejected(rejection.Identity) {
		return
	}
	copy(t.RecentIdentities[1:], t.RecentIdentities[:])
	t.RecentIdentities[0] = rejection.Identity
	if now.Sub(t.CountedSince) >= configured.Window {
		t.CountedSince = now
		t.RejectedCount = 0
	}
	t.RejectedCount++

	if !rejection.TakenAt.After(t.EpisodeStart) { // The call was in flight when the last episode started.
		if rejection.Throttled {
			t.Accepted--
		}
		return
	}
	t.Score += rejectionScore
	if t.Score <= max(minEpisodeScore, rejectionScore*rejection.Used/10) {
		return
	}
	t.Score = 0
	t.pause(now, rejection.RetryAfter)
	if rejection.Throttled {
		t.lowerLimit(now, rejection.Used-t.RejectedCount, configured.Limit)
	}
}

// pause honours a long retryAfter only as far as the vendor has kept rejecting every call, so a few identities cannot cause a long pause.
func (t *Throttle) pause(now time.Time, retryAfter time.Duration) {
	if t.PauseLeft(now) == 0 {
		t.MaxPause = min(max(initialMaxPause, 2*t.MaxPause), MaxRetryAfter)
		t.PausedUntil = now.Add(min(cmp.Or(retryAfter, defaultPause), t.MaxPause))
	}
}

func (t *Throttle) lowerLimit(now time.Time, acceptedCount, configured int) {
	limit := t.Limit(now, configured)
	recurs := now.Sub(t.EpisodeStart) < recurrenceWindow || limit < configured
	t.EpisodeStart = now
	t.Accepted = acceptedCount
	t.MinLimit = 0
	if recurs {
		t.MinLimit = (limit + 3) / 4
	}
}
