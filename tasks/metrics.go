package tasks

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Every label value comes from the config or from a fixed list.
type metrics struct {
	calls         *prometheus.CounterVec
	callSeconds   *prometheus.HistogramVec
	slowFailovers *prometheus.CounterVec
	replacements  prometheus.Counter
	webhooks      *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	return &metrics{
		calls: with.NewCounterVec(prometheus.CounterOpts{
			Name: "verifyonce_vendor_calls_total", Help: "Vendor calls that this worker has finished.",
		}, []string{"vendor", "outcome", "billing"}),
		callSeconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "verifyonce_vendor_call_seconds", Help: "Duration of vendor calls.",
			Buckets: prometheus.ExponentialBuckets(0.025, 2, 12),
		}, []string{"vendor"}),
		slowFailovers: with.NewCounterVec(prometheus.CounterOpts{
			Name: "verifyonce_latency_failovers_total", Help: "Interactive calls that went to another vendor because this one was slow.",
		}, []string{"vendor"}),
		replacements: with.NewCounter(prometheus.CounterOpts{
			Name: "verifyonce_replacement_tasks_total", Help: "Tasks re-enqueued by the sweeper after a lost task, a crash or a long back-off.",
		}),
		webhooks: with.NewCounterVec(prometheus.CounterOpts{
			Name: "verifyonce_webhooks_total", Help: "Webhook attempts.",
		}, []string{"client", "result"}),
	}
}

// InitMetrics creates the vendors' series before their first call, so that rates include that call.
func (w *Worker) InitMetrics(vendors []*Vendor) {
	for _, vendor := range vendors {
		w.metrics.callSeconds.WithLabelValues(vendor.Name)
		w.metrics.slowFailovers.WithLabelValues(vendor.Name)
	}
}
