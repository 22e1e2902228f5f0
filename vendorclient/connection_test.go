package vendorclient_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/vendorclient"
)

type requestCountKey struct{}

// newClientWithDeadConnections returns a client with 8 pooled connections, each of which the vendor closes at its next request.
func newClientWithDeadConnections(t *testing.T) (*vendorclient.Client, *simulator.Simulator) {
	t.Helper()
	const poolSize = 8
	vendor := simulator.New(simulator.Settings{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(requestCountKey{}).(*atomic.Int32).Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		vendor.ServeHTTP(w, r)
	}))
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, requestCountKey{}, new(atomic.Int32))
	}
	server.Start()
	t.Cleanup(server.Close)

	client := newClient(t, vendorclient.Config{Endpoint: server.URL}.WithDefaults())
	release := vendor.BlockResponses()
	var calls sync.WaitGroup
	for range poolSize {
		calls.Go(func() { client.Call(t.Context(), subject, "key") })
	}
	require.NoError(t, vendor.AwaitCalls(t.Context(), poolSize))
	release()
	calls.Wait()
	return client, vendor
}

func TestCall_OneDeadConnectionSuspendsThePool(t *testing.T) {
	t.Parallel()
	client, vendor := newClientWithDeadConnections(t)
	billCount := len(vendor.BilledCalls())
	require.Equal(t, "unknown in_doubt", formatOutcome(client.Call(t.Context(), subject, "key")))
	require.Len(t, vendor.BilledCalls(), billCount, "the transport must not resend the request")
	for range 10 {
		require.Equal(t, "match billed", formatOutcome(client.Call(t.Context(), subject, "key")))
	}
}

func TestCall_WithNewConnectionBypassesThePool(t *testing.T) {
	t.Parallel()
	client, _ := newClientWithDeadConnections(t)
	for range 10 {
		require.Equal(t, "match billed", formatOutcome(client.Call(vendorclient.WithNewConnection(t.Context()), subject, "key")))
	}
}

func TestCall_ARequestWithNoBodyIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"GET", "POST"} {
		var requestCount atomic.Int32
		config := vendorclient.Config{Idempotent: true, Mapping: vendorclient.Mapping{Method: method, Encoding: "query"}}
		call, _ := startVendor(t, config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch requestCount.Add(1) {
			case 2: // net/http resends only on a connection that has been used before.
				panic(http.ErrAbortHandler)
			case 3:
				http.Redirect(w, r, "/moved?"+r.URL.RawQuery, http.StatusFound)
			default:
				_, _ = w.Write([]byte(`{"verdict":"match"}`))
			}
		}))
		require.Equal(t, "match billed", formatOutcome(call()), method)
		require.Equal(t, "no answer: connection failed", call().Code, method)
		require.Equal(t, "302", call().Code, method)
		require.EqualValues(t, 3, requestCount.Load(), method)
	}
}
