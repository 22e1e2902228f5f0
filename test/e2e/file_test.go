package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

func TestFileCommand_RerunsCauseNoFurtherBill(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{Vendor: "rate: {limit: 400, window: 1s}"}, 1, 1)
	const rowCount, identityCount = 1600, 1120
	dir := t.TempDir()
	in := filepath.Join(dir, "in.csv")
	out := filepath.Join(dir, "out.csv")
	requested := systemtest.WriteCustomers(t, in, rowCount, identityCount)

	quote, log, exitCode := s.RunCLI("y\n", "file", in, "--out", out)
	require.Equal(t, 1, exitCode)
	require.Contains(t, quote, "1600 rows: 1120 new, 0 known already, 480 duplicate, 0 invalid.\nExpected cost 336.00, at most 672.00.")
	require.Contains(t, log, "add --yes")
	require.Empty(t, s.Vendor.Calls())

	killed := redistest.StartProcess(t, "Expected cost", s.Binary("verifyonce"), "file", in, "--out", out, "--yes", "--url", s.APIs[0].URL,
		"--key", systemtest.OrdersKey)
	s.Vendor.Await(identityCount / 4)
	killed.Kill()
	remainingFiles, _ := os.ReadDir(dir)
	require.Len(t, remainingFiles, 1, "no partial output file is left")

	for range 2 {
		summary, log, exitCode := s.RunCLI("", "file", in, "--out", out, "--yes")
		require.Zero(t, exitCode, log)
		require.Contains(t, summary, "Wrote 1600 rows")
		require.Len(t, s.Vendor.Calls(), identityCount)

		text, err := os.ReadFile(out)
		require.NoError(t, err)
		written := systemtest.ParseCSV(t, string(text))
		require.Len(t, written, rowCount)
		for i, row := range written {
			require.NoError(t, systemtest.CheckVerdict(requested[i], client.Verification{Verdict: client.Verdict(row["verdict"])}))
			require.Len(t, row["verification_id"], 36)
		}
	}
}

func TestFileCommand_SkipsAnInvalidRowAndSpendsNothingOnAnInvalidFile(t *testing.T) {
	t.Parallel()
	s := systemtest.Start(t, systemtest.Setup{}, 1, 1)
	dir := t.TempDir()
	valid := systemtest.NewRequest(0)
	rejected := newRequestWith("rejected", 1)
	in := filepath.Join(dir, "in.csv")
	out := filepath.Join(dir, "out.jsonl")
	rows := "name,phone,id_number\nA,1.38E+10,1\n"
	for _, subject := range []client.Request{rejected, valid} {
		rows += subject.Name + "," + subject.Phone + "," + subject.IDNumber + "\n"
	}

	require.NoError(t, os.WriteFile(in, []byte(rows+"\xb2\xe2,1,1\n"), 0o600))
	_, log, exitCode := s.RunCLI("", "file", in, "--out", out, "--yes")
	require.Equal(t, 1, exitCode)
	require.Contains(t, log, "line 5 is not UTF-8")
	require.Empty(t, s.Vendor.Calls())

	require.NoError(t, os.WriteFile(in, []byte(rows), 0o600))
	_, log, exitCode = s.RunCLI("", "file", in, "--out", out, "--yes")
	require.Zero(t, exitCode, log)
	text, err := os.ReadFile(out)
	require.NoError(t, err)
	require.Regexp(t, `"invalid".*phone is damaged.*\n.*"failed".*vendor_rejected.*\n.*"completed","verdict":"match"`, string(text))
}
