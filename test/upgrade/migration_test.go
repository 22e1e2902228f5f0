package upgrade

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/test/redistest"
)

const (
	waitingForOldRelease = "processes of an earlier release are running"
	migrationLockKey     = "vo:migration"

	// expiryTolerance allows for the time between reading a TTL and writing it again.
	expiryTolerance = time.Minute
)

// migrationRun is a recorded store behind a proxy.
type migrationRun struct {
	testSystem

	node  *redistest.Redis
	proxy *redistest.Proxy
}

func prepareMigration(t *testing.T, old release) migrationRun {
	t.Helper()
	run := migrationRun{node: redistest.StartRedis(t)}
	run.proxy = redistest.StartProxy(t, run.node.Address, 0)
	run.testSystem = prepareUpgrade(t, old, redistest.FormatSingleNode(run.proxy.Address))
	return run
}

// startMigration starts a command that migrates the store, changes nothing else and exits.
func (s testSystem) startMigration() *redistest.Process {
	s.t.Helper()
	return redistest.StartProcess(s.t, "", s.Binary("verifyonce"), "cancel", "--client", idleClient, "--config", s.ConfigPath)
}

func (s testSystem) migrate() {
	s.t.Helper()
	require.Zero(s.t, s.startMigration().AwaitExit())
}

// startBlockedMigration returns a process that is waiting for a reply, because the proxy has passed
// passCount writes that contain text and drops the others.
func (r migrationRun) startBlockedMigration(text string, passCount int) *redistest.Process {
	r.t.Helper()
	var matchCount atomic.Int64
	r.proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		if bytes.Contains(sent, []byte(text)) && matchCount.Add(1) > int64(passCount) {
			return redistest.Drop
		}
		return redistest.Pass
	})
	process := r.startMigration()
	redistest.WaitUntil(r.t, "the migration sends "+text, func() bool {
		require.True(r.t, process.Running(), "it has exited without sending %s", text)
		return matchCount.Load() > int64(passCount)
	})
	return process
}

// expireLock deletes a stopped process's lock instead of waiting for its TTL, and clears the proxy's faults.
func (r migrationRun) expireLock() {
	r.node.Do("del", migrationLockKey)
	r.proxy.ClearFaults()
}

func TestMigration_EndsWithTheSameData(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) {
		reference := prepareMigration(t, old)
		dump := reference.readRecording(old).dump
		loadDump(t, reference.node.Client, dump)
		reference.migrate()
		expected := readMigratedKeys(t, reference.node)

		for name, migrateWithFault := range map[string]func(migrationRun){
			"KilledAtEachStep":   killAtEachStep,
			"ConcurrentStarts":   startConcurrently,
			"LostReplies":        loseReplies,
			"FrozenAndTakenOver": freezeAndTakeOver,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run := prepareMigration(t, old)
				loadDump(t, run.node.Client, dump)
				migrateWithFault(run)
				requireSameKeys(t, expected, readMigratedKeys(t, run.node))
			})
		}
		t.Run("Cluster", func(t *testing.T) {
			t.Parallel()
			cluster := redistest.StartCluster(t, false)
			clusterClient := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Primaries[0].Address}})
			defer clusterClient.Close()
			loadDump(t, clusterClient, dump)
			prepareUpgrade(t, old, cluster.Section).migrate()

			// Format 1 named its queues differently on a cluster.
			isAsynqKey := func(name string, _ storedKey) bool { return old.format == 1 && strings.HasPrefix(name, "asynq:") }
			expectedKeys := maps.Clone(expected)
			keys := readMigratedKeys(t, cluster.Primaries...)
			maps.DeleteFunc(expectedKeys, isAsynqKey)
			maps.DeleteFunc(keys, isAsynqKey)
			requireSameKeys(t, expectedKeys, keys)
		})
	})
}

func killAtEachStep(run migrationRun) {
	for _, point := range []struct {
		text      string
		passCount int
	}{
		{"migrating_from", 0},
		{"fenced by format 3", 0},
		{"}:scheduled", 1},
		{"}:deadline:", 0}, // The commit of an open job.
		{"}:id:", 2},
		{"}:id:", 0}, // The commits that remain may all share one write.
		{"unlink", 0},
		{"ZUNIONSTORE", 0},
		{"hdel", 0},
	} {
		run.startBlockedMigration(point.text, point.passCount).Kill()
		run.expireLock()
		if point.text != "migrating_from" {
			fields := run.node.Client.HGetAll(run.t.Context(), "vo:meta").Val()
			require.Equal(run.t, "3", fields["format"], "an earlier release must refuse to start")
			require.NotEmpty(run.t, fields["migrating_from"], "the current one must continue the migration")
		}
	}
	run.migrate()
}

func startConcurrently(run migrationRun) {
	run.proxy.Delay(5 * time.Millisecond) // So that the processes overlap.
	for _, process := range []*redistest.Process{run.startMigration(), run.startMigration(), run.startMigration()} {
		require.Zero(run.t, process.AwaitExit())
	}
}

// loseReplies breaks the connection after Redis has run a commit, so that the client sends it again.
func loseReplies(run migrationRun) {
	pending := map[string]bool{"}:id:": true, "}:in_doubt": true}
	run.proxy.SetFilter(func(sent []byte) redistest.ProxyAction {
		for text := range pending {
			if bytes.Contains(sent, []byte(text)) {
				delete(pending, text)
				return redistest.LoseReply
			}
		}
		return redistest.Pass
	})
	run.migrate()
}

func freezeAndTakeOver(run migrationRun) {
	frozen := run.startBlockedMigration("}:id:", 1)
	frozen.Signal(syscall.SIGSTOP)
	run.expireLock()
	run.migrate()
	frozen.Signal(syscall.SIGCONT)
	require.Zero(run.t, frozen.AwaitExit())
}

// incidentalKey matches the keys that differ from one run to the next, or that expire within a minute.
var incidentalKey = regexp.MustCompile(`\}:dataset$|^vo:\{(registry|probe|clock|recovery)\}|:paused$|\}:reported:|^vo:migration$`)

// readMigratedKeys returns a store's keys without the parts that depend on when and in which order they were written.
func readMigratedKeys(t *testing.T, nodes ...*redistest.Redis) map[string]storedKey {
	t.Helper()
	keys := map[string]storedKey{}
	for _, node := range nodes {
		maps.Copy(keys, readKeys(t, node.Client))
	}
	for name, key := range keys {
		switch {
		case incidentalKey.MatchString(name) || key.commands == nil:
			delete(keys, name)
		case strings.Contains(name, "}:state:") || strings.Contains(name, "}:id:"):
			key.commands[0][2] = describeValue(t, name, key.commands[0][2])
		case strings.HasSuffix(name, "}:index"):
			slices.Sort(key.commands[0][2:])
		case strings.HasSuffix(name, "}:in_doubt"):
			for _, command := range key.commands {
				command[2] = "*"
			}
		}
	}
	return keys
}

// describeValue returns a state, an archived verification or a pointer as text.
// It omits Record.ExpiresAt, for which the key's TTL stands.
func describeValue(t *testing.T, name, raw string) string {
	t.Helper()
	if strings.HasPrefix(raw, ">") {
		return raw
	}
	body := []byte(redisdb.ParseValue(raw).Body)
	if strings.Contains(name, "}:id:") {
		var archived struct {
			Snapshot    state.Snapshot `cbor:"1,keyasint"`
			Fingerprint string         `cbor:"2,keyasint"`
		}
		require.NoError(t, cbor.Unmarshal(body, &archived))
		archived.Snapshot.Record.ExpiresAt = 0
		return encodeJSON(t, archived)
	}
	var stored state.State
	require.NoError(t, cbor.Unmarshal(body, &stored))
	for _, record := range stored.Records() {
		record.ExpiresAt = 0
	}
	return encodeJSON(t, stored)
}

func requireSameKeys(t *testing.T, expected, actual map[string]storedKey) {
	t.Helper()
	require.Equal(t, slices.Sorted(maps.Keys(expected)), slices.Sorted(maps.Keys(actual)))
	for name, key := range actual {
		require.Equal(t, expected[name].commands, key.commands, name)
		require.WithinDuration(t, expected[name].expiresAt, key.expiresAt, expiryTolerance, name)
	}
}

// imitateOldProcess creates the heartbeat or subscription by which a running process of the release old is detected, until stop is called.
func imitateOldProcess(t *testing.T, old release, node *redistest.Redis) (stop func()) {
	t.Helper()
	if old.format == 2 {
		node.Do("zadd", "vo:{fleet}:heard", time.Now().Add(time.Hour).UnixMilli(), "worker")
		return func() { node.Do("zrem", "vo:{fleet}:heard", "worker") }
	}
	subscription := node.Client.Subscribe(t.Context(), "vo:locks")
	_, err := subscription.Receive(t.Context())
	require.NoError(t, err)
	return func() { require.NoError(t, subscription.Close()) }
}

func TestMigration_WaitsForOldProcessesAndThenFencesThem(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) {
		s := loadRecording(t, old)
		stopOldProcess := imitateOldProcess(t, old, s.node)
		oldRecords := s.node.FindKeys("vo:*:v:*")
		worker := redistest.StartProcess(t, waitingForOldRelease, s.Binary("worker"), "--config", s.ConfigPath)
		require.Equal(t, strconv.Itoa(old.format), s.node.Client.HGet(t.Context(), "vo:meta", "format").Val())
		require.ElementsMatch(t, oldRecords, s.node.FindKeys("vo:*:v:*"))

		stopOldProcess()
		worker.AwaitLog("worker is ready")
		require.Equal(t, "3", s.node.Client.HGet(t.Context(), "vo:meta", "format").Val(), "earlier releases refuse to start on it")
		for _, key := range oldRecords {
			// Every script of format 2 starts with this command.
			markerKey := key[:len("vo:{xx}:")] + "marker"
			require.ErrorContains(t, s.node.Client.HMGet(t.Context(), markerKey, "id", "writes").Err(), "WRONGTYPE")
		}
	})
}
