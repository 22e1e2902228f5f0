package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/verifyonce/verifyonce/test/systemtest"
)

var (
	roundCount   = flag.Int("rounds", 3, "the number of runs of each design, which alternate")
	requestCount = flag.Int("requests", 30_000, "requests in each run")
	fsync        = flag.String("appendfsync", "everysec", "how often Redis syncs its file")
)

type workload struct {
	name, unit    string
	targetRatio   float64 // Zero if there is no target.
	lowerIsBetter bool
	measure       func(*testing.B, target) float64
}

// newSharedWorkload measures requests per second when requesterCount requests share each identity.
func newSharedWorkload(requesterCount int) func(*testing.B, target) float64 {
	return func(b *testing.B, t target) float64 {
		defer t.requireBilled(b, *requestCount/requesterCount)
		return t.measureThroughput(b, systemtest.NewShuffledNumbers(*requestCount, *requestCount/requesterCount))
	}
}

const storedIdentityCount = 2000

func measureRepeated(b *testing.B, t target) float64 {
	t.measureThroughput(b, systemtest.NewShuffledNumbers(storedIdentityCount, storedIdentityCount))
	return t.measureThroughput(b, systemtest.NewShuffledNumbers(*requestCount, storedIdentityCount))
}

func measureStored(b *testing.B, t target) float64 {
	defer t.requireBilled(b, storedIdentityCount)
	return measureRepeated(b, t)
}

func measureFirstCall(b *testing.B, t target) float64 {
	const identityCount = 100
	defer t.requireBilled(b, identityCount)
	return t.measureLatency(b, systemtest.NewRequests(0, identityCount), 20*time.Millisecond)
}

func measureMemory(b *testing.B, t target) float64 {
	before := readDataBytes(t.redis)
	newSharedWorkload(10)(b, t)
	awaitArchiver(b, t.redis)
	return (readDataBytes(t.redis) - before) / float64(*requestCount/10)
}

func measureNewBatch(b *testing.B, t target) float64 {
	defer t.requireBilled(b, *requestCount)
	return measureRate(*requestCount, func() { verifyInBatches(b, t.api, 0, *requestCount) })
}

// measureRoundTrips counts the Redis round trips of a first call, from the latency that a delay in the proxy adds.
func measureRoundTrips(b *testing.B, t target) float64 {
	const identityCount, delay = 20, 20 * time.Millisecond
	undelayedMillis := t.measureLatency(b, systemtest.NewRequests(0, identityCount), delay)
	t.proxy.Delay(delay)
	delayedMillis := t.measureLatency(b, systemtest.NewRequests(identityCount, identityCount), 5*delay)
	return math.Round((delayedMillis - undelayedMillis) / float64(delay.Milliseconds()))
}

var workloads = []workload{
	{"stored", "requests/s", 7, false, measureStored},
	{"90%-duplicates", "requests/s", 5, false, newSharedWorkload(10)},
	{"all-distinct", "requests/s", 2, false, newSharedWorkload(1)},
	{"first-call", "ms", 5, true, measureFirstCall},
	{"memory-at-10-requests", "B/identity", 10, true, measureMemory},
}

func BenchmarkAgainstThePlainDesign(b *testing.B) {
	compareDesigns(b, "plain", newBaselineStarter("worker", "api"), newOwnStarter(""), workloads...)
}

// BenchmarkAgainstABareHandler measures the upper bound that the load generator and net/http impose.
func BenchmarkAgainstABareHandler(b *testing.B) {
	compareDesigns(b, "bare", newBaselineStarter("ceiling"), newOwnStarter(""),
		workload{name: "stored", unit: "requests/s", measure: measureRepeated})
}

func BenchmarkAgainstTheRelease(b *testing.B) {
	const (
		lastRelease  = "538c9a0"
		noRegression = 0.9
	)
	release := systemtest.BuildRelease(b, lastRelease)
	compareDesigns(b, "release", newOwnStarter(release), newOwnStarter(""),
		workload{"stored", "requests/s", noRegression, false, measureStored},
		workload{"90%-duplicates", "requests/s", noRegression, false, newSharedWorkload(10)},
		workload{"all-distinct", "requests/s", noRegression, false, newSharedWorkload(1)},
		workload{"batch-of-new-identities", "identities/s", noRegression, false, measureNewBatch})
	compareDesigns(b, "release", newProxiedStarter(release), newProxiedStarter(""),
		workload{"first-call", "round-trips", 0, true, measureRoundTrips})
}

// compareDesigns alternates between the two designs, and gives each run a new Redis and new processes.
func compareDesigns(b *testing.B, other string, startOther, startOwn func(*testing.B) target, workloads ...workload) {
	results := map[string][]float64{}
	measure := func(w workload, design string, start func(*testing.B) target) {
		name := w.name + "/" + design
		b.Run(name, func(b *testing.B) {
			value := w.measure(b, start(b))
			results[name] = append(results[name], value)
			report(b, value, w.unit)
		})
	}
	for range *roundCount {
		for _, w := range workloads {
			measure(w, other, startOther)
			measure(w, "ours", startOwn)
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nmedians of %d\t\t%s\tours\tratio\ttarget\n", *roundCount, other)
	for _, w := range workloads {
		otherValues := results[w.name+"/"+other]
		ownValues := results[w.name+"/ours"]
		if otherValues != nil && ownValues != nil {
			fmt.Fprintf(table, "%s\t%s\t%.5g\t%.5g\t%s\n", w.name, w.unit, median(otherValues), median(ownValues),
				w.formatRatio(median(otherValues), median(ownValues)))
		}
	}
	_ = table.Flush()
}

// formatRatio returns the table cells for the ratio and for whether it meets the target.
func (w workload) formatRatio(otherValue, ownValue float64) string {
	ratio := ownValue / otherValue
	if w.lowerIsBetter {
		ratio = otherValue / ownValue
	}
	switch {
	case w.targetRatio == 0:
		return fmt.Sprintf("%.2fx\t", ratio)
	case ratio < w.targetRatio:
		return fmt.Sprintf("%.2fx\t%gx MISSED", ratio, w.targetRatio)
	}
	return fmt.Sprintf("%.2fx\t%gx met", ratio, w.targetRatio)
}
