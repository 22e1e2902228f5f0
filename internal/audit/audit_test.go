package audit_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/simulator"
)

var keys = keyring.New(keyring.Secret{1}, keyring.Secret{})

func newLog(output *bytes.Buffer) *audit.Log {
	return audit.New(slog.New(slog.NewJSONHandler(output, nil)), func() *keyring.Keyring { return keys })
}

func TestTrace_ReadsPrefixedAndWrappedLines(t *testing.T) {
	t.Parallel()
	var output bytes.Buffer
	for _, index := range []int{0, 1, 0} {
		newLog(&output).Append(audit.Caller{Client: "orders"},
			audit.Event{Action: audit.Submit, Identity: simulator.NewIdentity(index), Note: "SO-1 sign-up"})
	}
	for name, wrap := range map[string]func(string) string{
		"plain":       func(line string) string { return line },
		"journalctl":  func(line string) string { return "Jan 04 10:00:00 host api[7]: " + line },
		"journald":    func(line string) string { return `{"MESSAGE":` + strconv.Quote(line) + `}` },
		"docker":      func(line string) string { return `{"log":` + strconv.Quote(line+"\n") + `,"time":"x"}` },
		"reformatted": func(line string) string { return strings.ReplaceAll(line, `":"`, `": "`) + "\r" },
	} {
		log := "a line that is cut sho_tag {\n"
		for line := range strings.Lines(output.String()) {
			log += wrap(strings.TrimSpace(line)) + "\n"
		}
		trace := audit.NewTrace(keys, identity.Identity{IDNumber: simulator.NewIdentity(0).IDNumber})
		require.NoError(t, trace.Read(t.Context(), strings.NewReader(log)))
		require.Len(t, trace.Found, 2, name)
		require.Equal(t, 3, trace.SearchedCount, name)
		require.Equal(t, "sign-up", trace.Found[0].Purpose, name)
		require.WithinDuration(t, time.Now(), trace.Found[0].Time, time.Hour, name)
	}
}

func TestRecordRejection_AggregatesManyAddressesIntoFewLines(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var output bytes.Buffer
		log := newLog(&output)
		for index := range 3000 {
			log.RecordRejection(audit.Caller{Address: fmt.Sprint("192.0.2.", index%200), RequestID: strconv.Itoa(index)}, "unknown_key")
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		total := int64(0)
		for line := range strings.Lines(output.String()) {
			total += gjson.Get(line, "count").Int()
		}
		require.EqualValues(t, 3000, total)
		require.Equal(t, 41, strings.Count(output.String(), "\n"))
	})
}
