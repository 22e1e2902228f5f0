package systemtest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestAccounts_LedgerCannotJustifyARepeatedBill(t *testing.T) {
	t.Parallel()
	subject := simulator.NewIdentity(0)
	paidTwice := accounts{
		phoneByID: map[string]string{"v": subject.Phone},
		bill:      []simulator.Call{{RequestID: "1", Identity: subject}, {RequestID: "2", Identity: subject}},
		ledger:    []ledger.Call{{Verification: "v", Billing: outcome.InDoubt}, {Verification: "v", Billing: outcome.Billed, RequestID: "2"}},
	}
	require.ErrorContains(t, paidTwice.check(), "the faults explain 0")

	afterACrash := paidTwice
	afterACrash.maxLostResponses = 1
	require.NoError(t, afterACrash.check())
	afterACrash.ledger = afterACrash.ledger[1:]
	require.ErrorContains(t, afterACrash.check(), "does not account")

	paidTwice.bill[0].Scenario = simulator.Disconnect
	require.NoError(t, paidTwice.check())
}
