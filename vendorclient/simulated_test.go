package vendorclient_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
	"github.com/verifyonce/verifyonce/vendorclient"
)

func TestHasRealPeer_DependsOnTheOtherVendorsTypeOrderAndCredentials(t *testing.T) {
	t.Parallel()
	simulated := systemtest.StartVendor(t)
	realVendor := systemtest.StartRealVendor(t)
	closedURL := "http://" + redistest.FindFreeAddress()
	newDefaultClient := func(config vendorclient.Config) *vendorclient.Client { return newClient(t, config.WithDefaults()) }
	for other, expected := range map[*vendorclient.Config][2]bool{ // With other as the first vendor, and as the second.
		{Endpoint: simulated.URL}:             {false, false},
		{Endpoint: realVendor.URL}:            {true, true},
		{Endpoint: "https://vendor.example/"}: {true, true},
		{Endpoint: closedURL, Token: "key"}:   {true, true},
		{Endpoint: closedURL}:                 {true, false},
	} {
		simulator := newDefaultClient(vendorclient.Config{Endpoint: simulated.URL})
		require.True(t, simulator.IsSimulator(t.Context()))
		require.Equal(t, expected, [2]bool{
			simulator.HasRealPeer(t.Context(), []*vendorclient.Client{newDefaultClient(*other), simulator}),
			simulator.HasRealPeer(t.Context(), []*vendorclient.Client{simulator, newDefaultClient(*other)}),
		}, other.Endpoint)
	}
	require.Empty(t, append(simulated.Calls(), realVendor.Calls()...), "a probe is not a vendor call")
}
