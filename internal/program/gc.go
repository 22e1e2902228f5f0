package program

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	minGCHeadroomBytes = 48 << 20
	defaultGCPercent   = 100
	maxGCPercent       = 800
)

// TuneGC lets a small heap grow by minGCHeadroomBytes between collections. A busy API or worker has only a few megabytes of live data,
// and would otherwise collect dozens of times a second. A large heap keeps Go's default. It does nothing if GOGC is set.
func TuneGC() {
	if os.Getenv("GOGC") == "" {
		retuneGC(defaultGCPercent)
	}
}

// retuneGC sets the GC percent for the current live heap, and schedules itself to run again after the next collection.
func retuneGC(currentPercent int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	percent := selectGCPercent(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	if percent != currentPercent {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), retuneGC, percent)
}

// selectGCPercent returns a multiple of defaultGCPercent, so that it seldom changes.
func selectGCPercent(liveBytes uint64) int {
	multiple := min(minGCHeadroomBytes/max(1, liveBytes), maxGCPercent/defaultGCPercent)
	return max(1, int(multiple)) * defaultGCPercent
}
