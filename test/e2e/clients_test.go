package e2e

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestClients_TwoHundredRequestingOneIdentityCauseOneBill(t *testing.T) {
	t.Parallel()
	const clientCount = 200
	s := systemtest.Start(t, systemtest.Setup{ExtraClients: clientCount}, 2, 2)
	request := systemtest.NewRequest(0)
	require.NoError(t, syncutil.InParallel(newTimeoutContext(t), clientCount, clientCount, func(ctx context.Context, index int) error {
		api := s.APIs[index%len(s.APIs)].AsExtraClient(index)
		api.RetryFor = 0
		verification, err := api.Verify(ctx, request)
		if err != nil {
			return err
		}
		return systemtest.CheckVerdict(request, verification)
	}))
	require.Len(t, s.Vendor.Calls(), 1)
}

func TestClients_IdleOnesUseNoRedisConnections(t *testing.T) {
	t.Parallel()
	const clientCount = 1000
	s := systemtest.Start(t, systemtest.Setup{ExtraClients: clientCount, Vendor: bothChecks}, 1, 1)
	for index := 0; index < clientCount; index += 10 {
		s.APIs[0].AsExtraClient(index).VerifyAll(systemtest.NewRequest(index))
	}
	require.LessOrEqual(t, s.Redis.InfoInt("connected_clients"), 200)
}

func TestClients_EmptyQueuesOfARemovedOneAreUnregistered(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	s.EditConfig("{name: orders,", "{name: payouts,")
	s.Restart()
	redistest.WaitUntil(t, "the queue is unregistered", func() bool {
		names, err := s.Service().Queues.Inspector().Queues()
		return err == nil && !slices.Contains(names, systemtest.InteractiveQueue) && slices.Contains(names, "verifyonce-interactive-payouts")
	})
}
