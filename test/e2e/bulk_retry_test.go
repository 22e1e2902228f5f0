package e2e

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

// dropNextCommit makes the next commit that names a key containing keyPart time out, and requires that there is one.
func dropNextCommit(t *testing.T, proxy *redistest.Proxy, keyPart string) {
	t.Helper()
	dropped := make(chan struct{}, 1)
	proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if len(dropped) > 0 || !bytes.Contains(sent, []byte("evalsha")) || !bytes.Contains(sent, []byte(keyPart)) {
			return redistest.Pass
		}
		dropped <- struct{}{}
		return redistest.Drop
	})
	t.Cleanup(func() { require.Len(t, dropped, 1, "no commit named %q", keyPart) })
}

func TestHistory_RecoverAndReconcileContinueAfterATimeout(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	proxy := redistest.StartProxy(t, redis.Address, 0)
	s := systemtest.Start(t, systemtest.Setup{
		Redis: redistest.FormatSingleNode(proxy.Address), Database: systemtest.StartDatabase(t).URL, Orders: `budget: {daily: "100"}`,
	}, 1, 1)
	requests := systemtest.NewRequests(0, 2)
	s.APIs[0].VerifyAll(requests...)
	s.DrainHistory()

	redis.Do("flushall")
	dropNextCommit(t, proxy, ":state:")
	require.Contains(t, requireCLI(t, s, "recover", "--yes"), "Restored 2 reusable result(s).")
	s.APIs[0].VerifyAll(requests...)
	require.Len(t, s.Vendor.BilledCalls(), 2)

	dropNextCommit(t, proxy, "invoice_version")
	require.Equal(t, 2, runReconcile(t, s, s.WriteInvoice(s.Vendor.InvoiceRows("0.40")), "--apply").Applied)
	requireSpending(t, s, "0.80", "0.80")
}
