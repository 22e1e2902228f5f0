package ledger_test

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestCount_CountsOnceAfterALostReplyOrAnExpiredGuard(t *testing.T) {
	t.Parallel()
	const day = "2027-01-07"
	redis := redistest.StartRedis(t)
	proxy := redistest.StartProxy(t, redis.Address, 0)
	subject := ledger.New(redistest.Dial(t, proxy.Address))
	countRequest := func() {
		require.NoError(t, subject.Count(t.Context(), 0, []ledger.Counter{{Event: ledger.StoredRequest, Day: day, Client: "orders"}}))
	}
	countRequest()

	var replyWasLost atomic.Bool
	proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if bytes.Contains(sent, []byte("HINCRBY")) && !replyWasLost.Swap(true) {
			return redistest.LoseReply
		}
		return redistest.Pass
	})
	countRequest()
	require.True(t, replyWasLost.Load())

	redis.Do("del", redis.Client.Keys(t.Context(), "vo:*:counted:*").Val()[0])
	countRequest()

	usage, err := subject.Usage(t.Context(), day, day)
	require.NoError(t, err)
	require.EqualValues(t, 3, usage.Total().Stored)
}
