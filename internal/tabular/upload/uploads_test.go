package upload_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/tabular/sheet"
	"github.com/verifyonce/verifyonce/internal/tabular/upload"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestAdd_LimitsJobsPerClientAndExpiresThem(t *testing.T) {
	t.Parallel()
	redis := redistest.StartRedis(t)
	conn := redis.Dial()
	clock := redis.SetClock(conn)
	keys := keyring.New(keyring.Secret{1}, keyring.Secret{})
	getKeyring := func() *keyring.Keyring { return keys }
	log := slog.New(slog.DiscardHandler)
	uploads := upload.New(conn, getKeyring, nil, audit.New(log, getKeyring), log)
	addFile := func(client string) (upload.Job, error) { // The file has no identities, so the nil admission service is never called.
		return uploads.Add(t.Context(), audit.Caller{Client: client}, sheet.File{Name: "notes.csv", Data: []byte("no,header\n")}, sheet.Options{})
	}

	var (
		last upload.Job
		err  error
	)
	for range 10 {
		last, err = addFile("orders")
		require.NoError(t, err)
	}
	_, err = addFile("orders")
	require.ErrorContains(t, err, "has 10 files already")
	err = uploads.Start(t.Context(), audit.Caller{}, last, last.Details.Reading.ID, last.Details.Note)
	require.Error(t, err, "an unreadable file must not start")

	clock.Advance(time.Hour)
	_, err = addFile("lending")
	require.NoError(t, err)
	require.NoError(t, uploads.Erase(t.Context(), audit.Caller{}, last))
	_, err = addFile("orders")
	require.NoError(t, err)

	clock.Advance(upload.TTL - time.Minute)
	remaining, err := uploads.List(t.Context(), func(upload.Job) bool { return true })
	require.NoError(t, err)
	require.Len(t, remaining, 2)
	require.Len(t, redis.Client.Keys(t.Context(), "vo:*:job:*").Val(), 2)
}
