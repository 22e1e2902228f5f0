package vendorclient

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/identity"
)

const (
	simulatorHeader = "X-Simulated-Vendor" // The simulator sets it on every response.
	probeInterval   = time.Second
)

// serverType is the kind of server at an endpoint.
type serverType = int32

const (
	serverUnknown serverType = iota // It has not responded yet.
	serverSimulator
	serverReal
)

// serverTypeDetector infers an endpoint's serverType from its responses.
type serverTypeDetector struct {
	detected atomic.Int32 // A serverType.

	probeMu  sync.Mutex
	probedAt time.Time
}

// recordResponse updates the detected type. Only a verdict changes a simulator to real, because a proxy may have sent an error.
func (d *serverTypeDetector) recordResponse(header http.Header, isVerdict bool) {
	switch {
	case header.Get(simulatorHeader) != "":
		d.detected.Store(serverSimulator)
	case isVerdict:
		d.detected.Store(serverReal)
	default:
		d.detected.CompareAndSwap(serverUnknown, serverReal)
	}
}

// AssumeSimulator records that a simulator has responded at this vendor's address before.
func (c *Client) AssumeSimulator() { c.detector.detected.Store(serverSimulator) }

// IsKnownSimulator reports whether the vendor has been detected as the simulator. It sends no request.
func (c *Client) IsKnownSimulator() bool { return c.detector.detected.Load() == serverSimulator }

// IsSimulator is IsKnownSimulator, but first probes a vendor that has not responded yet.
func (c *Client) IsSimulator(ctx context.Context) bool {
	return c.detectServerType(ctx) == serverSimulator
}

// detectServerType probes an unknown server at most once per probeInterval. A remote server is not probed, and counts as real.
func (c *Client) detectServerType(ctx context.Context) serverType {
	detector := &c.detector
	if detected := detector.detected.Load(); detected != serverUnknown {
		return detected
	}
	if c.config.IsRemote() {
		return serverReal
	}
	detector.probeMu.Lock()
	defer detector.probeMu.Unlock()
	if detector.detected.Load() == serverUnknown && time.Since(detector.probedAt) > probeInterval {
		reply := c.sendProbe(ctx)
		detector.probedAt = time.Now()
		if reply.connected.Load() {
			detector.recordResponse(reply.header, false)
		}
	}
	return detector.detected.Load()
}

// sendProbe sends "OPTIONS *", which is addressed to the server and not to its service.
func (c *Client) sendProbe(ctx context.Context) *exchange {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	ctx, reply := withExchange(ctx)
	endpoint, _ := url.Parse(c.config.Endpoint)
	request := http.Request{
		Method: http.MethodOptions, URL: &url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host, Path: "*"}, Header: http.Header{},
	}
	_, _ = c.transport.RoundTrip(request.WithContext(ctx)) //nolint:bodyclose // It returns no response.
	return reply
}

// HasRealPeer reports whether another of clients is a real vendor, in which case c must give no verdict if it is a simulator.
// A vendor that has never responded counts as real if it precedes c in clients, or has credentials.
func (c *Client) HasRealPeer(ctx context.Context, clients []*Client) bool {
	isPreferred := true
	for _, other := range clients {
		if other.origin == c.origin {
			isPreferred = false
			continue
		}
		detected := other.detectServerType(ctx)
		if detected == serverReal || (detected == serverUnknown && (isPreferred || other.config.hasCredentials())) {
			return true
		}
	}
	return false
}

func (c Config) hasCredentials() bool {
	return c.Token+c.KeySecret != "" || len(c.Mapping.Headers)+len(c.Mapping.Constants) > 0 || c.Mapping.hasTemplates()
}

// Fingerprint returns a short hash of a list of vendors. A simulated verdict is reused only under the list that gave it.
func Fingerprint(vendors []Config) string {
	hash := sha256.New()
	for i, vendor := range vendors {
		// A further check at the same endpoint does not change the hash.
		if i == 0 || vendor.Check == identity.PhoneIDName || vendor.Endpoint != vendors[i-1].Endpoint {
			fmt.Fprintln(hash, vendor.Kind, vendor.Endpoint)
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:3])
}
