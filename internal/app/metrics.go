package app

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/logwriter"
	"github.com/verifyonce/verifyonce/internal/program"
)

// newMetrics returns a registry with the metrics of this process's own health.
func (s *Service) newMetrics() *prometheus.Registry {
	conn := s.Conn
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "verifyonce_redis_up", Help: "1 if this process reaches every Redis primary.",
		ConstLabels: prometheus.Labels{"version": program.Version()},
	}, func() float64 { return boolToFloat(conn.Health().Reachable) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "verifyonce_redis_ready", Help: "1 if Redis has lost no data and accepts durable writes. At 0, /readyz gives the cause.",
	}, func() float64 { return boolToFloat(conn.Health().Err == nil) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "verifyonce_redis_write_seconds", Help: "Maximum latency of a durable write in about the last 10 seconds.",
	}, func() float64 { return conn.Health().SlowestWrite.Seconds() })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "verifyonce_redis_memory_used_ratio", Help: "Highest ratio of used memory to maxmemory. New jobs are rejected from 0.8.",
	}, conn.MemoryUsed)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "verifyonce_reload_failed", Help: "1 if the last reload failed, so an older config is active. The log has the cause.",
	}, func() float64 { return boolToFloat(s.reloadFailed.Load()) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "verifyonce_log_writable", Help: "1 if this process can write its log. At 0, it rejects requests that need an audit line.",
	}, func() float64 { return boolToFloat(s.Audit.Check() == nil) })
	factory.NewCounterFunc(prometheus.CounterOpts{
		Name: "verifyonce_log_dropped_lines_total", Help: "Log lines that did not fit in the buffer. Audit lines are never dropped.",
	}, func() float64 { return float64(logwriter.HandlerOf(s.Log).DroppedLineCount()) })
	return registry
}

func boolToFloat(value bool) float64 {
	if value {
		return 1
	}
	return 0
}

func (s *Service) registerHistoryMetrics() {
	readBacklog := func() (backlog archive.Backlog) {
		if s.Archive != nil {
			backlog = s.Archive.Backlog()
		}
		return backlog
	}
	factory := promauto.With(s.Metrics)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "verifyonce_history_backlog_events", Help: "Events that wait in Redis for the history database.",
	}, func() float64 { return float64(readBacklog().EventCount) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "verifyonce_history_lag_seconds", Help: "The age of the oldest event that waits for the history database.",
	}, func() float64 { return readBacklog().Lag.Seconds() })
}
