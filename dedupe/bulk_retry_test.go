package dedupe_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/value/outcome"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func dropRequest() redistest.ProxyAction { return redistest.Drop }

// commitFaults each make one commit return an error. A single lost reply would not, because the commit is sent again.
var commitFaults = map[string][]interceptor{
	"timeout":      {dropRequest},
	"lost replies": {loseReply, loseReply},
}

func TestImport_ContinuesAfterFailedCommit(t *testing.T) {
	t.Parallel()
	for name, interceptors := range commitFaults {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			process := f.startProxiedProcess()
			process.interceptCommits(interceptors...)
			require.Equal(t, 1, process.importResult(outcome.Match, time.Hour))
			require.Equal(t, state.Stored, f.admit(defaultRequest).Source)
		})
	}
}

func TestInvalidate_ContinuesAfterFailedCommit(t *testing.T) {
	t.Parallel()
	for name, interceptors := range commitFaults {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.verify(defaultRequest, outcome.Match)
			process := f.startProxiedProcess()
			process.interceptCommits(interceptors...)
			selection := process.invalidate(state.Selector{})
			require.Len(t, selection.Verifications, 1)
			require.True(t, selection.Verifications[0].WasReusable)
			require.Equal(t, state.New, f.admit(defaultRequest).Source)
		})
	}
}

func TestCancelAll_ContinuesAfterFailedCommit(t *testing.T) {
	t.Parallel()
	for name, interceptors := range commitFaults {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			id := f.admit(defaultRequest).ID
			process := f.startProxiedProcess()
			process.interceptCommits(interceptors...)
			process.cancelAll("orders")
			require.Equal(t, state.Cancelled, f.getVerification(id).Failure)
		})
	}
}
