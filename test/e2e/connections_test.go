package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

type connectionRequestCountKey struct{}

func TestRetry_UsesANewConnection(t *testing.T) {
	t.Parallel()
	vendor := simulator.New(simulator.Settings{})
	var unreadCount, unpooledCount atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(connectionRequestCountKey{}).(*atomic.Int32).Add(1) > 1 { // A kept-alive connection is dead.
			unreadCount.Add(1)
			panic(http.ErrAbortHandler)
		}
		if r.Close {
			unpooledCount.Add(1)
		}
		vendor.ServeHTTP(w, r)
	}))
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, connectionRequestCountKey{}, new(atomic.Int32))
	}
	server.Start()
	t.Cleanup(server.Close)
	entry := fmt.Sprintf(`{name: main, endpoint: %q, price: "0.30", %s}`, server.URL, systemtest.Unlimited)
	s := systemtest.Start(t, systemtest.Setup{Vendors: []string{entry}}, 1, 2)
	api := s.APIs[0]

	// No reused connection has failed yet, so only the job's earlier attempt can make its retry bypass the connection pool.
	vendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Disconnect}})
	api.VerifyAll(systemtest.NewRequest(100))
	require.EqualValues(t, 1, unpooledCount.Load())

	release := vendor.BlockResponses()
	results := api.SubmitAll(systemtest.NewRequests(0, 20))
	require.NoError(t, vendor.AwaitCalls(newTimeoutContext(t), 2+20))
	release()
	api.AwaitAll(results)
	for _, request := range systemtest.NewRequests(20, 20) {
		api.VerifyAll(request)
	}
	t.Log(unreadCount.Load(), "calls used a dead connection")
	require.Len(t, vendor.BilledCalls(), 2+40)
	require.EqualValues(t, 1+unreadCount.Load(), countBilling(s, outcome.InDoubt))
}
