package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestConsent_RestrictedClientNeverReachesAnotherVendor(t *testing.T) {
	t.Parallel()
	other := systemtest.StartVendor(t)
	named := systemtest.StartVendor(t)
	s := systemtest.Start(t, systemtest.Setup{
		Vendors: []string{
			other.FormatEntry("other", systemtest.Unlimited+", checks: {id_name: {}}"),
			named.FormatEntry("named", systemtest.Unlimited),
		},
		Orders: "vendors: [named]",
	}, 1, 0)
	restricted := s.APIs[0]
	unrestricted := s.APIs[0].AsLending()

	// The unrestricted client opens both jobs, and so is their payer. It cancels the second.
	shared := systemtest.NewRequests(0, 2)
	joined := unrestricted.SubmitAll(shared)
	results := restricted.SubmitAll(shared)
	require.NoError(t, unrestricted.Cancel(t.Context(), joined[1:]))
	s.StartWorker()
	restricted.RequireVerdicts(shared, results)
	require.Len(t, named.BilledCalls(), 2)
	require.Empty(t, other.Calls())

	// A stored verdict is shared whichever vendor gave it, since reading it sends nothing.
	unrestricted.VerifyAll(systemtest.NewRequest(2))
	stored := restricted.VerifyAll(systemtest.NewRequest(2))[0]
	require.Equal(t, "other", stored.Vendor)
	require.Len(t, named.Calls(), 2)

	// A no_record from the named vendor alone is not the other client's result.
	unknown := systemtest.NewRequest(3)
	named.Set(simulator.Settings{Script: []simulator.Scenario{simulator.NoRecord}})
	require.Equal(t, client.NoRecord, verifyOne(t, restricted, unknown).Verdict)
	require.Empty(t, listCallsFor(other, unknown))
	unrestricted.VerifyAll(unknown)

	subject := systemtest.NewRequest(4)
	_, err := restricted.Submit(t.Context(), client.Request{Check: client.IDName, IDNumber: subject.IDNumber, Name: subject.Name})
	require.ErrorContains(t, err, "422")

	// While the named vendor is down, only the other client's own request reaches the other vendor, and that client pays.
	named.Set(simulator.Settings{Fault: simulator.Unavailable})
	callCount := len(named.Calls())
	waiting := systemtest.NewRequests(10, 2)
	results = restricted.SubmitAll(waiting)
	named.Await(callCount + 4)
	require.Empty(t, listCallsFor(other, waiting[0]))
	paid := unrestricted.VerifyAll(waiting[0])[0]
	restricted.RequireVerdicts(waiting[:1], results[:1])
	for _, call := range s.ReadLedger() {
		if call.Verification == paid.ID && call.Vendor == "other" {
			require.Equal(t, lendingName, call.Client)
		}
	}
	named.Set(simulator.Settings{})
	restricted.RequireVerdicts(waiting, results)
	require.Equal(t, []int{1, 0}, []int{len(listCallsFor(other, waiting[0])), len(listCallsFor(other, waiting[1]))})
}

func TestConsent_HoldsWhileTheConfigsDiffer(t *testing.T) {
	t.Parallel()
	other := systemtest.StartVendor(t)
	named := systemtest.StartVendor(t)
	s := systemtest.Start(t, systemtest.Setup{
		Vendors: []string{other.FormatEntry("other", systemtest.Unlimited), named.FormatEntry("named", systemtest.Unlimited)},
		Orders:  "vendors: [named]",
		Lending: "vendors: [other, named]",
	}, 1, 0)

	// Only the API restricts the first client, and only the worker the second.
	s.EditConfig("vendors: [named]", "")
	s.EditConfig("vendors: [other, named]", "vendors: [named]")
	s.StartWorker()
	s.APIs[0].VerifyAll(systemtest.NewRequest(0))
	s.APIs[0].AsLending().VerifyAll(systemtest.NewRequest(1))
	require.Empty(t, other.Calls())
}
