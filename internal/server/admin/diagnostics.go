// Package admin has the parts that all admin listeners share: authentication, metrics and pprof. The console adds its pages to it.
package admin

import (
	"errors"
	"net/http"
	"net/http/pprof"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/verifyonce/verifyonce/internal/users"
)

// Endpoint is a handler with the roles that may use it besides admins.
type Endpoint struct {
	Pattern string
	Roles   []users.Role
	Handler http.Handler
}

// DiagnosticEndpoints returns the metrics, pprof, and the handler of unknown paths.
func DiagnosticEndpoints(metrics prometheus.Gatherer) []Endpoint {
	return []Endpoint{
		{Pattern: "GET /metrics", Roles: []users.Role{users.Scraper}, Handler: promhttp.HandlerFor(metrics, promhttp.HandlerOpts{})},
		{Pattern: "GET /debug/pprof/", Handler: http.HandlerFunc(pprof.Index)},
		{Pattern: "GET /debug/pprof/profile", Handler: http.HandlerFunc(pprof.Profile)},
		{Pattern: "/", Roles: []users.Role{users.Staff, users.Finance}, Handler: http.NotFoundHandler()},
	}
}

// NewDiagnostics returns the handler of a worker's admin listener.
func NewDiagnostics(authenticator *Authenticator, metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	for _, endpoint := range DiagnosticEndpoints(metrics) {
		mux.HandleFunc(endpoint.Pattern, func(w http.ResponseWriter, r *http.Request) {
			principal, err := authenticator.Authenticate(r, true)
			switch {
			case err == nil && principal.HasAnyRole(endpoint.Roles):
				endpoint.Handler.ServeHTTP(w, r)
			case err == nil:
				WriteForbidden(w)
			case !authenticator.WriteAuthenticationError(w, err):
				http.Error(w, "The session could not be read from Redis.", http.StatusServiceUnavailable)
			}
		})
	}
	return WithBrowserSecurity(mux)
}

// HasAnyRole reports whether the principal is an admin or has one of roles.
func (p Principal) HasAnyRole(roles []users.Role) bool {
	return p.Role == users.Admin || slices.Contains(roles, p.Role)
}

// WriteForbidden responds to a principal whose role may not use an endpoint.
func WriteForbidden(w http.ResponseWriter) {
	http.Error(w, "Your role cannot access this page.", http.StatusForbidden)
}

// IsUnauthenticated reports whether err means that a request has no credentials or wrong ones.
func IsUnauthenticated(err error) bool {
	return errors.Is(err, ErrAnonymous) || errors.Is(err, ErrWrongPassword)
}

// WriteAuthenticationError responds to an error of Authenticate in plain text. It reports false, and writes nothing, for a Redis error.
func (a *Authenticator) WriteAuthenticationError(w http.ResponseWriter, err error) (written bool) {
	if throttled, ok := errors.AsType[*ThrottledError](err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(throttled.Seconds()))
		http.Error(w, "Too many attempts have failed. Wait, and try again.", http.StatusTooManyRequests)
		return true
	}
	if IsUnauthenticated(err) && a.config().DisablePasswords {
		w.Header().Set("WWW-Authenticate", `Bearer realm="verifyonce"`)
		http.Error(w, "Passwords are disabled. Sign in to the console, or send the metrics token.", http.StatusUnauthorized)
		return true
	}
	if IsUnauthenticated(err) {
		w.Header().Set("WWW-Authenticate", `Basic realm="verifyonce", charset="UTF-8"`)
		http.Error(w, "Sign in as "+users.AdminName+" with the admin password.", http.StatusUnauthorized)
		return true
	}
	return false
}

// ContentSecurityPolicy is set on every response, unless its handler replaces it.
const ContentSecurityPolicy = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"

// WithBrowserSecurity sets the security headers, and rejects cross-origin requests with an unsafe method.
func WithBrowserSecurity(next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", ContentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	}))
}
