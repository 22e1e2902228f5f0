package admission_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe"
	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
	"github.com/verifyonce/verifyonce/internal/admission"
	"github.com/verifyonce/verifyonce/internal/audit"
	"github.com/verifyonce/verifyonce/internal/keyring"
	"github.com/verifyonce/verifyonce/internal/ledger"
	"github.com/verifyonce/verifyonce/internal/limiter"
	"github.com/verifyonce/verifyonce/internal/limiter/rate"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/simulator"
	"github.com/verifyonce/verifyonce/internal/value/calendar"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func TestMain(m *testing.M) { redistest.RunWithoutLeaks(m) }

var orders = admission.Caller{Client: "orders", RequestID: "r"}

type fixture struct {
	*admission.Service

	redis     *redistest.Redis
	log       bytes.Buffer
	taskCount atomic.Int32
}

// newFixture has a backlog limit of two identities, and a quota of four requests. Every enqueue fails.
func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{redis: redistest.StartRedis(t)}
	conn := f.redis.Dial()
	f.redis.SetClock(conn) // The quota must not renew during the test.
	store := openStore(t, conn)
	quota := &rate.Rate{Limit: 4, Window: 24 * time.Hour}
	settings := &admission.Settings{
		Checks:     []identity.Check{identity.PhoneIDName},
		MaxBacklog: 2,
		Clients:    map[string]*limiter.Client{"orders": limiter.NewClient(conn, limiter.ClientLimits{Name: "orders", Quota: quota})},
	}
	log := slog.New(slog.NewTextHandler(&f.log, nil))
	f.Service = admission.New(t.Context(), admission.Options{
		CheckHistory: func() error { return nil },
		Store:        store,
		Ledger:       ledger.New(conn),
		Enqueue: func(context.Context, state.Task) error {
			f.taskCount.Add(1)
			return errors.New("injected enqueue error")
		},
		MemoryHeadroom: conn.MemoryHeadroom,
		Settings:       func() *admission.Settings { return settings },
		MaxLongPolls:   1,
		Calendar:       calendar.Default(),
		Audit:          audit.New(log, store.Keyring),
		Metrics:        prometheus.NewRegistry(),
		Log:            log,
	})
	return f
}

func openStore(t *testing.T, conn *redisdb.Conn) *dedupe.Store {
	t.Helper()
	ring, err := dedupe.OpenKeyring(t.Context(), conn, keyring.Secret{1}, keyring.Secret{})
	require.NoError(t, err)
	policy := state.Policy{Deadlines: state.Deadlines{Bulk: time.Hour}}
	settings := &dedupe.Settings{Keyring: ring, Calendar: calendar.Default(), Policy: policy}
	return dedupe.New(dedupe.Options{Conn: conn, Ledger: ledger.New(conn), Settings: func() *dedupe.Settings { return settings }})
}

func newItems(identityIndexes ...int) (items []admission.Item) {
	for _, index := range identityIndexes {
		items = append(items, admission.Item{Request: state.Request{Identity: simulator.NewIdentity(index), Priority: state.Bulk}})
	}
	return items
}

func listCodes(items []admission.Item) (codes []admission.Code) {
	for _, item := range items {
		codes = append(codes, admission.Classify(item.Err).Code)
	}
	return codes
}

func (f *fixture) listAuditedSources() (sources []string) {
	for _, match := range regexp.MustCompile(`source=(\w+)`).FindAllStringSubmatch(f.log.String(), -1) {
		sources = append(sources, match[1])
	}
	return sources
}

func TestSubmit_AdmitsOrRejectsAndAuditsEachItem(t *testing.T) {
	f := newFixture(t)
	first := append(newItems(0, 1), admission.Item{Err: admission.NewInvalid(errors.New("validation error"))})
	f.Submit(t.Context(), orders, first)
	second := newItems(2, 0, 1)
	f.Submit(t.Context(), orders, second)

	require.Equal(t, []admission.Code{"", "", admission.Invalid}, listCodes(first))
	require.Equal(t, []admission.Code{admission.BacklogFull, "", admission.QuotaExceeded}, listCodes(second))
	require.Equal(t, first[0].ID, second[1].ID)
	require.Positive(t, admission.Classify(second[2].Err).RetryAfter)
	require.EqualValues(t, 2, f.taskCount.Load())
	require.Equal(t, []string{"new", "new", "invalid", "overloaded", "joined", "quota_exceeded"}, f.listAuditedSources())
}

func TestSubmit_RejectsAnUnsupportedCheck(t *testing.T) {
	f := newFixture(t)
	items := newItems(0)
	items[0].Request.Identity, _ = items[0].Request.Identity.As(identity.IDName)
	f.Submit(t.Context(), orders, items)
	require.Equal(t, []admission.Code{admission.CheckNotSupported}, listCodes(items))
	require.Zero(t, f.taskCount.Load())
}

func TestSubmit_IsUnavailableWithoutRedis(t *testing.T) {
	f := newFixture(t)
	f.redis.Kill()
	items := newItems(0, 1)
	f.Submit(t.Context(), orders, items)
	require.Equal(t, []admission.Code{admission.Unavailable, admission.Unavailable}, listCodes(items))
	require.Equal(t, []string{"unavailable", "unavailable"}, f.listAuditedSources())
}

func TestSubmit_DamagedDataIsAnInternalErrorAndIsLogged(t *testing.T) {
	f := newFixture(t)
	f.Submit(t.Context(), orders, newItems(0))
	counterKeys := f.redis.Client.Keys(t.Context(), "vo:{client:orders}:count:*").Val()
	require.Len(t, counterKeys, 1)
	f.redis.Do("set", counterKeys[0], "not a number")

	items := newItems(1)
	f.Submit(t.Context(), orders, items)
	require.Equal(t, []admission.Code{admission.Internal}, listCodes(items))
	require.Contains(t, f.log.String(), `level=ERROR msg="a request failed"`)
}

func TestFind_OnlyARequesterFindsAVerification(t *testing.T) {
	f := newFixture(t)
	items := newItems(0)
	f.Submit(t.Context(), orders, items)
	ids := []string{"malformed", string(items[0].ID)}
	found, wait, err := f.Find(t.Context(), orders, ids, time.Millisecond)
	require.NoError(t, err)
	require.Equal(t, []admission.Code{admission.NotFound, ""}, listCodes(found))
	require.Equal(t, admission.Waited, wait)
	require.Equal(t, state.Queued, found[1].Status)

	found, _, err = f.Find(t.Context(), admission.Caller{Client: "lending"}, ids, time.Minute)
	require.NoError(t, err)
	require.Equal(t, []admission.Code{admission.NotFound, admission.NotFound}, listCodes(found))
}
