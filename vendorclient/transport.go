package vendorclient

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	connectTimeout = 5 * time.Second
	maxReplyBytes  = 1 << 20
	maxHeaderBytes = 64 << 10

	// A connection that the vendor closes at the moment of its reuse leaves a call in doubt.
	// Closing idle connections before the shortest common keep-alive, 5 s, avoids that.
	idleTimeout = 3 * time.Second

	// poolSuspension is how long no connection is reused after a reused one has failed. The others in the pool are probably dead too.
	poolSuspension = 30 * time.Second
)

// exchange records the connection, error and reply of one call.
type exchange struct {
	connected atomic.Bool // If not, the request was certainly not sent.
	reused    atomic.Bool // The connection came from the pool.
	err       error
	status    int
	header    http.Header
	body      []byte

	intercept func(*http.Request) // If it is set, it receives the request and nothing is sent.
}

type (
	exchangeKey      struct{}
	newConnectionKey struct{}
)

// WithNewConnection returns a context whose calls use no pooled connection. It is for the retry of an in-doubt call,
// which may be the last one that is allowed.
func WithNewConnection(ctx context.Context) context.Context {
	return context.WithValue(ctx, newConnectionKey{}, true)
}

func withExchange(ctx context.Context) (context.Context, *exchange) {
	e := &exchange{}
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		e.connected.Store(true)
		e.reused.Store(info.Reused)
	}}
	return httptrace.WithClientTrace(context.WithValue(ctx, exchangeKey{}, e), trace), e
}

// describeFailure returns a fixed description of e.err, because the error's text could quote a URL or a reply.
func (e *exchange) describeFailure() string {
	var (
		networkErr     net.Error
		dnsErr         *net.DNSError
		certificateErr *tls.CertificateVerificationError
	)
	switch {
	case e.err == nil:
		return "the request could not be built"
	case errors.As(e.err, &dnsErr):
		return "host not found"
	case errors.As(e.err, &certificateErr):
		return "certificate not trusted"
	case errors.Is(e.err, syscall.ECONNREFUSED):
		return "connection refused"
	case errors.As(e.err, &networkErr) && networkErr.Timeout():
		return "timeout"
	}
	return "connection failed"
}

// transport sends a request at most once, and records the reply in the context's exchange.
// Its callers never see the reply, so no SDK can follow a redirect, retry or log a body.
type transport struct {
	pooled, unpooled *http.Transport
	poolFailedAt     atomic.Pointer[time.Time]
}

var errRecorded = errors.New("the reply is recorded in the context's exchange")

func newTransport() *transport {
	t := &transport{pooled: newHTTPTransport(), unpooled: newHTTPTransport()}
	t.unpooled.DisableKeepAlives = true
	return t
}

func newHTTPTransport() *http.Transport {
	var http1 http.Protocols // HTTP/2 resends after some stream errors.
	http1.SetHTTP1(true)
	return &http.Transport{
		Protocols:           &http1,
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     idleTimeout,

		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// selectTransport returns the pooled transport only where reusing a connection is safe.
func (t *transport) selectTransport(request *http.Request) *http.Transport {
	// net/http resends a GET, or a request with an Idempotency-Key and no body, if it fails on a reused connection.
	isReplayable := request.Body == nil || request.Body == http.NoBody
	failedAt := t.poolFailedAt.Load()
	isSuspended := failedAt != nil && time.Since(*failedAt) < poolSuspension
	if isReplayable || isSuspended || request.Context().Value(newConnectionKey{}) != nil {
		return t.unpooled
	}
	return t.pooled
}

// RoundTrip implements http.RoundTripper.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	e, ok := request.Context().Value(exchangeKey{}).(*exchange)
	if !ok {
		return nil, errors.New("the request was not sent, because its context has no exchange")
	}
	if e.intercept != nil {
		e.intercept(request)
		return nil, errRecorded
	}
	unrepeatable := *request
	unrepeatable.GetBody = nil // With it, net/http resends a request that has an Idempotency-Key.

	response, err := t.selectTransport(request).RoundTrip(&unrepeatable)
	e.err = err
	if err != nil {
		if e.reused.Load() {
			t.poolFailedAt.Store(new(time.Now()))
		}
		return nil, errRecorded
	}
	defer response.Body.Close()
	e.status = response.StatusCode
	e.header = response.Header
	if body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); err == nil {
		e.body = body
	}
	return nil, errRecorded
}

// Call implements the HTTP client interface of Alibaba's SDK.
func (t *transport) Call(request *http.Request, _ *http.Transport) (*http.Response, error) {
	return t.RoundTrip(request)
}
