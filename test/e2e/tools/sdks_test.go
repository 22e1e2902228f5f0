//go:build tools

package tools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestDropIn_WorksWithTheOfficialNodeSDKs(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	installDirectory := filepath.Join(redistest.Root(), "bin", "_sdks")
	require.NoError(t, os.MkdirAll(installDirectory, 0o755))
	runCommand(t, ".", nil, "cp", "package.json", installDirectory)
	runCommand(t, installDirectory, nil, "npm", "install", "--engine-strict", "--ignore-scripts", "--no-audit", "--prefer-offline")

	env := append(newClientEnv(s), "NODE_PATH="+filepath.Join(installDirectory, "node_modules"))
	report := runCommand(t, ".", env, "node", "--no-warnings", "sdks.js")
	require.Equal(t, 8, strings.Count(report, "\n"), report)
	for line := range strings.Lines(report) {
		require.Regexp(t, `^tencent.*: 0 -4 -9 -8 AuthFailure.SignatureFailure AuthFailure.SignatureExpire\n|`+
			`^alibaba.*: 1 2 3 401 SignatureDoesNotMatch InvalidTimeStamp.Expired\n`, line)
	}

	subject := systemtest.NewRequest(1)
	require.Equal(t, client.SourceStored, s.APIs[0].VerifyAll(subject)[0].Source)
	require.Equal(t, "0 移动", s.APIs[0].SDK().CallTencent("PhoneVerification",
		map[string]any{"Phone": subject.Phone, "IdCard": subject.IDNumber, "Name": subject.Name}))
	require.Equal(t, "1 CMCC", s.APIs[0].SDK().CallAlibaba("Mobile3MetaSimpleVerify",
		map[string]any{"Mobile": subject.Phone, "IdentifyNum": subject.IDNumber, "UserName": subject.Name}))
	require.Len(t, s.Vendor.BilledCalls(), 2, "the match and the mismatch")

	defer s.Vendor.BlockResponses()()
	require.Equal(t, "ServiceUnavailable ServiceUnavailable\n", runCommand(t, ".", env, "node", "--no-warnings", "sdks.js", "slow"),
		"the API responds before the SDKs time out")
}
