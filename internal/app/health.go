package app

import (
	"fmt"
	"net/http"

	"github.com/verifyonce/verifyonce/dedupe"
)

// withHealthChecks adds /healthz and /readyz, which need no authentication. /readyz reports a slow Redis but still returns 200:
// all processes share Redis, so a load balancer would remove them all and turn high latency into an outage.
func (s *Service) withHealthChecks(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/healthz":
			fmt.Fprintln(w, "ok")
		case "/readyz":
			s.writeReadiness(w)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Service) writeReadiness(w http.ResponseWriter) {
	health := s.Conn.Health()
	auditErr := s.Audit.Check()
	switch {
	case health.Err != nil:
		http.Error(w, health.Cause(), http.StatusServiceUnavailable)
	case s.secretReplaced.Load():
		http.Error(w, dedupe.ErrSecretReplaced.Error(), http.StatusServiceUnavailable)
	case auditErr != nil:
		http.Error(w, auditErr.Error(), http.StatusServiceUnavailable)
	case health.Warning() != "":
		fmt.Fprintln(w, "ok, but", health.Warning())
	default:
		fmt.Fprintln(w, "ok")
	}
}
