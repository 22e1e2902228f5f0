package redisdb

import (
	"crypto/rand"
	"slices"
	"time"
)

// lossRecord is the one value in Redis by which all processes agree on whether data was lost.
//
// An epoch lasts from the first use of a Redis, or from a recovery, until the next loss. A process reports a loss by
// the id of its own epoch, so one that was frozen during a recovery does not report the same loss again.
type lossRecord struct {
	Epoch      string    `cbor:"1,keyasint"`
	Lost       []string  `cbor:"2,keyasint,omitempty"` // Epochs whose loss awaits a recovery.
	Recovered  []string  `cbor:"3,keyasint,omitempty"` // Epochs that a recovery has ended.
	DetectedAt time.Time `cbor:"4,keyasint,omitzero"`
}

func (r *lossRecord) hasLoss() bool { return len(r.Lost) > 0 }

// addReport adds what a process knows, and reports whether the record changed. known is the record with which the
// process began its epoch, and is zero if it has none yet. detectedLoss says that a script has rejected a dataset marker.
func (r *lossRecord) addReport(known lossRecord, detectedLoss bool, now time.Time) (changed bool) {
	if r.Epoch == "" {
		r.Epoch = rand.Text()
		changed = true
	}
	isIntact := known.Epoch == "" || (known.Epoch == r.Epoch && !detectedLoss)
	if isIntact || slices.Contains(r.Lost, known.Epoch) || slices.Contains(r.Recovered, known.Epoch) {
		return changed
	}
	if !r.hasLoss() {
		r.DetectedAt = now
	}
	r.Lost = append(r.Lost, known.Epoch)
	r.Recovered = mergeEpochs(r.Recovered, known.Recovered)
	return true
}

// endEpochs marks every epoch so far as recovered, and begins nextEpoch.
func (r *lossRecord) endEpochs(nextEpoch string) {
	*r = lossRecord{Epoch: nextEpoch, Recovered: mergeEpochs(r.Recovered, r.Lost, []string{r.Epoch})}
}

func mergeEpochs(lists ...[]string) []string {
	epochs := slices.Concat(lists...)
	slices.Sort(epochs)
	return slices.Compact(epochs)
}
