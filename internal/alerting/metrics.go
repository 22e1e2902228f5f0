package alerting

import (
	"context"
	"maps"

	"github.com/prometheus/client_golang/prometheus"
)

var conditionDesc = prometheus.NewDesc("verifyonce_condition_active",
	"1 for each active condition. A condition that is active for no subject has one series with the value 0.",
	[]string{"condition", "severity", "subject", "check"}, nil)

// Describe leaves the collector unchecked, so that registering it needs no Redis.
func (Detector) Describe(chan<- *prometheus.Desc) {}

// Collect computes the conditions on each scrape.
func (d Detector) Collect(out chan<- prometheus.Metric) {
	conditions, err := d.List(context.Background())
	if err != nil {
		return
	}
	report := func(key Key, value float64) {
		severity := string(definitions[key.Name].severity)
		out <- prometheus.MustNewConstMetric(conditionDesc, prometheus.GaugeValue, value, string(key.Name), severity, key.Subject, key.Check)
	}
	inactive := maps.Clone(definitions)
	reported := map[Key]bool{} // Two processes can have the same name, and a repeated series would fail the whole scrape.
	for _, condition := range conditions {
		if !reported[condition.Key] {
			report(condition.Key, 1)
		}
		reported[condition.Key] = true
		delete(inactive, condition.Name)
	}
	if reported[Key{Name: RedisUnavailable}] {
		return // The other conditions are unknown.
	}
	for name := range inactive {
		report(Key{Name: name}, 0)
	}
}
