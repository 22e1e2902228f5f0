package systemtest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// Vendor is the simulator on a port of its own. Its bill survives Stop and Start.
type Vendor struct {
	*simulator.Simulator

	URL string

	t       testing.TB
	address string
	handler http.Handler
	server  *http.Server
}

// StartVendor starts a simulator that responds without delay.
func StartVendor(t testing.TB) *Vendor {
	t.Helper()
	s := simulator.New(simulator.Settings{})
	return startVendor(t, s, s)
}

// StartRealVendor starts a simulator that omits the header X-Simulated-Vendor, so that the programs treat it as a real vendor.
func StartRealVendor(t testing.TB) *Vendor {
	t.Helper()
	s := simulator.New(simulator.Settings{})
	return startVendor(t, s, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.ServeHTTP(unmarkedResponseWriter{w}, r) }))
}

type unmarkedResponseWriter struct{ http.ResponseWriter }

func (w unmarkedResponseWriter) WriteHeader(status int) {
	w.Header().Del("X-Simulated-Vendor")
	w.ResponseWriter.WriteHeader(status)
}

func startVendor(t testing.TB, s *simulator.Simulator, handler http.Handler) *Vendor {
	t.Helper()
	v := &Vendor{Simulator: s, t: t, address: redistest.FindFreeAddress(), handler: handler}
	v.URL = "http://" + v.address + "/"
	v.Start()
	t.Cleanup(v.Stop)
	return v
}

// Start listens again.
func (v *Vendor) Start() {
	v.t.Helper()
	var listener net.Listener
	redistest.WaitUntil(v.t, "the vendor's port is free", func() bool {
		listener, _ = net.Listen("tcp", v.address)
		return listener != nil
	})
	v.server = &http.Server{Handler: v.handler, ReadHeaderTimeout: time.Minute, DisableGeneralOptionsHandler: true}
	go v.server.Serve(listener) //nolint:errcheck // It ends with Stop.
}

// Stop closes the listener and every connection.
func (v *Vendor) Stop() { _ = v.server.Close() }

// Await waits until callCount calls have arrived.
func (v *Vendor) Await(callCount int) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.t.Context(), redistest.Timeout)
	defer cancel()
	require.NoError(v.t, v.AwaitCalls(ctx, callCount), "waiting for call %d", callCount)
}

// Unlimited is a rate that no test reaches.
const Unlimited = "rate: {limit: 1000000, window: 1s}"

// FormatEntry returns an item of a config's vendors list. extraKeys is YAML in flow style.
func (v *Vendor) FormatEntry(name, extraKeys string) string {
	return fmt.Sprintf(`{name: %q, endpoint: %q, price: "0.30", %s}`, name, v.URL, extraKeys)
}

// CountPeakCalls returns the maximum number of calls that arrived within any interval of length window.
func (v *Vendor) CountPeakCalls(window time.Duration) (peak int) {
	calls := v.Calls()
	first := 0
	for last, call := range calls {
		for call.At.Sub(calls[first].At) > window {
			first++
		}
		peak = max(peak, last-first+1)
	}
	return peak
}
