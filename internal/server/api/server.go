// Package api is the HTTP API that business systems call.
package api

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/audit"
)

const (
	basePath = "/v1/verifications"

	maxSmallBodyBytes = 1 << 10 // About 25 ids.
	bodyReadTimeout   = 20 * time.Second

	// lookupSlotTimeout leaves time for the longest long poll within the server's write timeout.
	lookupSlotTimeout = 50 * time.Second
)

// Client is a business system that may call the API.
type Client struct {
	Name       string
	Keys       []string
	HasWebhook bool
}

type api struct {
	admission *admission.Service
	audit     *audit.Log
	clients   map[[sha256.Size]byte]*Client // By the hash of a key, so that the timing of a lookup reveals nothing about the keys.
	metrics   *Metrics
}

// call is one authenticated request.
type call struct {
	*http.Request

	writer http.ResponseWriter
	client *Client
	caller admission.Caller
}

// A handler returns a status and a body to send as JSON, or an error for toProblem.
type handler func(call) (int, any, error)

// New returns the handler of /v1 and /openapi.json.
func New(service *admission.Service, auditLog *audit.Log, clients []Client, metrics *Metrics) http.Handler {
	a := &api{admission: service, audit: auditLog, clients: map[[sha256.Size]byte]*Client{}, metrics: metrics}
	for _, client := range clients {
		for _, key := range client.Keys {
			a.clients[sha256.Sum256([]byte(key))] = &client
		}
	}

	mux := http.NewServeMux()
	mux.Handle(basePath, a.newPathHandler(route{name: "submit", method: http.MethodPost, handle: a.submitOne}))
	mux.Handle(basePath+"/{id}", a.newPathHandler(
		route{name: "get", method: http.MethodGet, handle: newSingleIDHandler(a.find)},
		route{name: "cancel", method: http.MethodDelete, handle: newSingleIDHandler(a.cancel)},
	))
	for _, listRoute := range []route{
		{name: "batch", method: http.MethodPost, handle: a.submitBatch, slotTimeout: admission.BatchWaitTimeout},
		{name: "cancel", method: http.MethodPost, handle: newIDListHandler(a.cancel, true), slotTimeout: admission.BatchWaitTimeout},
		{name: "lookup", method: http.MethodPost, handle: newIDListHandler(a.find, false), slotTimeout: lookupSlotTimeout},
	} {
		mux.Handle(basePath+"/"+listRoute.name, a.newPathHandler(listRoute))
	}
	mux.HandleFunc("GET /openapi.json", serveOpenAPI)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { writeProblem(w, errNoSuchPath) })
	return mux
}

type route struct {
	name, method string
	handle       handler
	slotTimeout  time.Duration // How long a large request waits for a slot. It is zero for a route that takes no list.
}

// newPathHandler serves routes, which share one path. A request with another method is counted under the first route.
func (a *api) newPathHandler(routes ...route) http.Handler {
	var methods []string
	for _, route := range routes {
		methods = append(methods, route.method)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		started := time.Now()
		route := routes[max(0, slices.Index(methods, r.Method))]
		c := call{Request: r, writer: w, client: a.authenticate(r), caller: audit.NewCaller(r, rand.Text())}
		w.Header().Set("X-Request-Id", c.caller.RequestID)

		var (
			status int
			body   any
			err    error
		)
		switch {
		case c.client == nil:
			w.Header().Set("WWW-Authenticate", "Bearer")
			a.audit.RecordRejection(c.caller, "unknown_key")
			err = errUnauthorized
		case r.Method != route.method:
			w.Header().Set("Allow", strings.Join(methods, ", "))
			err = errWrongMethod
		default:
			c.caller.Client = c.client.Name
			var release func()
			release, err = a.acquireRequestSlot(&c, route)
			if err == nil {
				defer release()
				status, body, err = route.handle(c)
			}
		}

		if err == nil {
			writeJSON(w, status, "application/json", body)
		} else {
			status = writeProblem(w, toProblem(err))
		}
		a.metrics.Observe(route.name, status, time.Since(started))
	})
}

// acquireRequestSlot makes a request with a large list wait for a slot before its body is read.
func (a *api) acquireRequestSlot(c *call, route route) (release func(), _ error) {
	isSmall := c.ContentLength >= 0 && c.ContentLength <= maxSmallBodyBytes
	if isSmall || route.slotTimeout == 0 {
		return func() {}, nil
	}
	_ = http.NewResponseController(c.writer).SetReadDeadline(time.Now().Add(route.slotTimeout + bodyReadTimeout))
	ctx, slot, err := a.admission.AcquireRequestSlot(c.Context(), c.caller, c.Body, route.slotTimeout)
	if err != nil {
		return nil, err
	}
	c.Request = c.WithContext(ctx)
	c.Body = slot
	return slot.Release, nil
}

func (a *api) authenticate(r *http.Request) *Client {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil
	}
	return a.clients[sha256.Sum256([]byte(strings.TrimSpace(key)))]
}
