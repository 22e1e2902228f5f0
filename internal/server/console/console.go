// Package console is the entry point for users: pages on the admin listener, in Chinese and English.
package console

import (
	"context"
	"embed"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/hibiken/asynq"
	"github.com/hibiken/asynq/x/metrics"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/archive"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/config"
	"github.com/verifyonce/verifyonce/internal/monitor"
	"github.com/verifyonce/verifyonce/internal/reconcile"
	"github.com/verifyonce/verifyonce/internal/revocation"
	"github.com/verifyonce/verifyonce/internal/server/admin"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
	"github.com/verifyonce/verifyonce/internal/users"
)

//go:embed assets
var assets embed.FS

// Options are the dependencies of the console.
type Options struct {
	monitor.Monitor

	Authenticator *admin.Authenticator
	Admission     *admission.Service
	Uploads       *upload.Uploads
	Revocation    *revocation.Service
	Archive       *archive.Archive // Nil if there is no history database.
	CallSource    CallSource
	Reconciler    *reconcile.Service // Nil if there is no history database.
	Config        func() *config.Config
	Redis         redis.UniversalClient // For asynqmon, and Asynq's metrics.
	IsDemo        bool

	Audit   *audit.Log
	Metrics *prometheus.Registry
	Log     *slog.Logger
}

type console struct {
	Options

	mux              *http.ServeMux
	downloadPatterns []string // The patterns that routeDownload has registered.
	traffic          trafficSampler
	usageCache       atomic.Pointer[cachedUsage]
	uploadMemory     *uploadMemory

	cachedScorecard atomic.Pointer[cachedScorecard]
	reconcileMu     sync.Mutex // Allows one comparison at a time, since each holds a whole invoice in memory.
}

// The roles that may see a page, besides admins.
var (
	admins   []users.Role
	staff    = []users.Role{users.Staff}
	finance  = []users.Role{users.Finance}
	everyone = []users.Role{users.Staff, users.Finance}
)

// New returns the API's admin handler. It samples traffic for its chart until ctx ends.
func New(ctx context.Context, options Options) http.Handler {
	c := &console{Options: options, mux: http.NewServeMux(), uploadMemory: newUploadMemory(maxUploadMemory)}
	go c.traffic.run(ctx, c.Ledger, c.Calendar)
	options.Metrics.MustRegister(c.Monitor, metrics.NewQueueMetricsCollector(asynq.NewInspectorFromRedisClient(c.Redis)))
	for _, endpoint := range admin.DiagnosticEndpoints(options.Metrics) {
		c.route(endpoint.Pattern, endpoint.Roles, wrapHandler(endpoint.Handler))
	}

	assetFiles, _ := assets.ReadDir("assets") // It is compiled in.
	for _, asset := range assetFiles {
		c.mux.Handle("GET /assets/"+asset.Name(), http.FileServerFS(assets))
	}
	c.routeSignIn()
	c.mux.Handle("POST /drafts/seal", c.serveAnonymous(c.sealDraft))
	c.route("POST /drafts/unseal", everyone, c.unsealDraft)
	c.route("GET /banners", everyone, func(req *request) error { return req.render("message", req) })

	c.route("GET /{$}", admins, c.showOverview)
	c.route("GET /queues", admins, c.showQueues)
	c.route("POST /queues/pause", admins, c.newPauseHandler(true, "pause queue"))
	c.route("POST /queues/resume", admins, c.newPauseHandler(false, "resume queue"))
	c.route("/asynqmon/", admins, c.newAsynqmonHandler())
	c.route("/asynqmon/api/metrics", admins, wrapHandler(http.NotFoundHandler())) // It needs a Prometheus server, and none is configured.

	c.route("GET /person", staff, c.showPerson)
	c.route("POST /person", staff, c.checkPerson)
	c.route("GET /files", staff, c.listFiles)
	c.route("POST /files", staff, c.uploadFile)
	c.route("GET /files/{id}", staff, c.withJob(c.showFile))
	c.route("POST /files/{id}/{action}", staff, c.withJob(c.changeFile))
	c.routeDownload("GET /files/{id}/results", staff, c.withJob(c.downloadResults))
	c.route("GET /find", staff, c.findByID)
	c.route("POST /find", staff, c.findSubject)
	c.route("POST /find/erase", admins, c.eraseSubject)
	c.route("POST /find/unblock", admins, c.unblockNumber)
	c.route("GET /invalidate", admins, c.showInvalidate)
	c.route("POST /invalidate", admins, c.invalidateResults)

	c.route("GET /money", finance, c.showMoney)
	c.route("POST "+reconcilePath, finance, c.reconcileInvoice)
	c.routeDownload("GET /money/usage", finance, c.downloadUsage)
	c.routeDownload("GET /money/ledger", finance, c.downloadLedger)
	c.routeDownload("GET /ledger.csv", finance, c.serveLedger)
	return admin.WithBrowserSecurity(c.mux)
}

// routeDownload is route for a file. If Redis is unavailable, the error page does not request the file again.
func (c *console) routeDownload(pattern string, roles []users.Role, serve handler) {
	c.downloadPatterns = append(c.downloadPatterns, pattern)
	c.route(pattern, roles, serve)
}

func wrapHandler(next http.Handler) handler {
	return func(req *request) error {
		next.ServeHTTP(req.writer, req.httpRequest)
		return nil
	}
}
