//go:build tools

package tools

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestDemo_AcceptsAFixedKeyAndKeepsItsAddress(t *testing.T) {
	t.Parallel()
	const key = `fixed"key${HOME}`
	address := redistest.FindFreeAddress()
	args := []string{
		systemtest.Binary(t, "verifyonce"), "demo", "--key", key, "--no-traffic", "--listen", address,
		"--admin-listen", redistest.FindFreeAddress(),
	}
	redistest.StartProcess(t, "Serving until", args...)
	verification, err := client.New("http://"+address, key).Verify(t.Context(), systemtest.NewRequest(0))
	require.NoError(t, err)
	require.Equal(t, client.Match, verification.Verdict)

	output, err := redistest.Command(args...).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "address already in use")
}
