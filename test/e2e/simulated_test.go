package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestSimulated_GivesNoVerdictBesideARealVendor(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"below", "above"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			realVendor := systemtest.StartRealVendor(t)
			simulated := systemtest.StartVendor(t)
			realVendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Unavailable}})
			simulated.Set(simulator.Settings{Fault: simulator.Match})
			vendors := []string{realVendor.FormatEntry("real", systemtest.Unlimited), simulated.FormatEntry("main", systemtest.Unlimited)}
			if order == "above" {
				slices.Reverse(vendors)
			}
			s := systemtest.Start(t, systemtest.Setup{Vendors: vendors}, 1, 2)
			identities := newRequestsWith(simulator.WrongName, 0, 5)
			s.APIs[0].VerifyAll(identities...)
			findings, _, exitCode := s.RunCLI("", "doctor")
			require.Equal(t, 1, exitCode)
			require.Contains(t, findings, "FAIL  vendor main: is the simulator")

			s.EditConfig("  - "+simulated.FormatEntry("main", systemtest.Unlimited), "")
			s.Restart()
			s.APIs[0].VerifyAll(identities...)
			require.Len(t, realVendor.BilledCalls(), len(identities), "dropping the simulator costs no paid result")
		})
	}
}

func TestSimulated_VerdictIsNotReusedForARealVendor(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	realVendor := systemtest.StartRealVendor(t)
	subject := systemtest.NewRequest(4)
	s.Vendor.Set(simulator.Settings{Fault: simulator.Match})
	require.Equal(t, client.Match, verifyConcurrently(t, s, subject, 1)[0].Verdict)
	s.EditConfig(s.Vendor.URL, realVendor.URL)
	s.Restart()
	require.Equal(t, client.Mismatch, verifyConcurrently(t, s, subject, 1)[0].Verdict)
}

func TestSimulated_VerdictsOfFormat1AreDistinguishedFromPaidOnes(t *testing.T) {
	t.Parallel()
	realVendor := systemtest.StartRealVendor(t)
	simulated := systemtest.StartVendor(t)
	realVendor.Set(simulator.Settings{Script: []simulator.Scenario{simulator.Unavailable}})
	simulated.Set(simulator.Settings{Fault: simulator.Match})
	s := systemtest.Start(t, systemtest.Setup{
		Bin:     systemtest.BuildRelease(t, systemtest.Format1),
		Vendors: []string{realVendor.FormatEntry("real", systemtest.Unlimited), simulated.FormatEntry("main", systemtest.Unlimited)},
	}, 1, 1)
	identities := newRequestsWith(simulator.WrongName, 0, 2)
	require.Equal(t, client.Match, verifyConcurrently(t, s, identities[0], 1)[0].Verdict)
	s.APIs[0].VerifyAll(identities[1])
	s.APIs[0].Kill()
	s.Workers[0].Kill()

	s.Upgrade()
	s.EditConfig(simulated.URL, "https://vendor.example/")
	api := redistest.StartProcess(t, "put that back for one start", s.Binary("api"), "--config", s.ConfigPath)
	require.Equal(t, 1, api.AwaitExit())
	s.EditConfig("https://vendor.example/", simulated.URL)
	s.StartWorker()
	s.StartAPI().VerifyAll(identities...)
	require.Len(t, realVendor.BilledCalls(), len(identities))
}
