package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
)

func TestVendorHealth_UsesOnlyTheCallsOfItsVendorAndCheck(t *testing.T) {
	t.Parallel()
	newCall := func(vendor string, check identity.Check, kind outcome.Kind, seconds int64) ledger.Call {
		return ledger.Call{Vendor: vendor, Check: check, Kind: kind, StartedAt: time.Unix(0, 0), FinishedAt: time.Unix(seconds, 0)}
	}
	var status limiter.Status
	status.Vendor = "main"
	health := newVendorHealth(status, []ledger.Call{
		newCall("main", "", outcome.Unknown, 30),
		newCall("main", "", "match", 1), newCall("main", "", "no_record", 3), newCall("main", "", "mismatch", 2),
		newCall("main", "", outcome.Unknown, 30), newCall("main", "", outcome.Unavailable, 0),
		newCall("backup", "", "match", 9), newCall("main", identity.IDName, "match", 9),
	}, nil)
	require.Len(t, health.Outcomes, 6)
	require.Equal(t, 2, health.ConsecutiveFailures)
	require.Equal(t, outcome.Unavailable, health.LastFailure.Kind)
	require.Equal(t, 2*time.Second, health.Latency, "calls that time out have no latency")
}
