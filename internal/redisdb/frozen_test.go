package redisdb_test

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
)

func startBehindProxy(t *testing.T) (*redistest.Redis, *redistest.Proxy, *redisdb.Conn) {
	t.Parallel()
	server := redistest.StartRedis(t)
	proxy := redistest.StartProxy(t, server.Address, 0)
	return server, proxy, redistest.Dial(t, proxy.Address)
}

func awaitMessage[T any](t *testing.T, server *redistest.Redis, received <-chan T) {
	t.Helper()
	for len(received) > 0 {
		<-received
	}
	redistest.WaitUntil(t, "a message is received", func() bool {
		server.Do("publish", "vo:test", "payload")
		return len(received) > 0
	})
}

func TestListen_ResubscribesIfPingGetsNoReply(t *testing.T) {
	server, proxy, conn := startBehindProxy(t)
	received, subscribed := syncutil.NewSignal(), syncutil.NewSignal()
	go conn.Listen(t.Context(), "vo:test", func(string) { received.Notify() }, subscribed.Notify)
	<-subscribed

	proxy.SilenceConnections()
	awaitMessage(t, server, received)
	require.Len(t, subscribed, 1, "the listener is told that it may have missed messages")
}

// Asynq subscribes in this way.
func TestSubscribe_ReconnectsIfPingGetsNoReply(t *testing.T) {
	server, proxy, conn := startBehindProxy(t)
	subscription := conn.Subscribe(t.Context(), "vo:test")
	defer subscription.Close()
	_, err := subscription.Receive(t.Context())
	require.NoError(t, err)
	received := subscription.Channel()

	proxy.SilenceConnections()
	awaitMessage(t, server, received)
}

func TestPool_OneTimeoutDiscardsAllSilentConnections(t *testing.T) {
	t.Parallel()
	certFile, keyFile := redistest.WriteCertificate(t)
	tlsAddress := redistest.FindFreeAddress()
	server := redistest.StartRedis(t,
		"tls-port "+redistest.ParsePort(tlsAddress), "tls-cert-file "+certFile, "tls-key-file "+keyFile, "tls-auth-clients no")
	t.Run("TCP", func(t *testing.T) {
		t.Parallel()
		proxy := redistest.StartProxy(t, server.Address, 0)
		requirePoolRecovers(t, proxy, redisdb.Config{URL: "redis://" + proxy.Address})
	})
	t.Run("TLS", func(t *testing.T) {
		t.Parallel()
		proxy := redistest.StartProxy(t, tlsAddress, 0)
		requirePoolRecovers(t, proxy, redisdb.Config{URL: "rediss://" + proxy.Address, TLS: redisdb.TLSConfig{CAFile: certFile}})
	})
}

func requirePoolRecovers(t *testing.T, proxy *redistest.Proxy, config redisdb.Config) {
	const connectionCount = 20
	conn := redistest.RetryOnTimeout(t, func() (*redisdb.Conn, error) { return redisdb.Dial(t.Context(), config) })
	defer conn.Close()
	client, err := conn.PrimaryFor(t.Context(), "")
	require.NoError(t, err)
	var connections []*redis.Conn
	for index := range connectionCount {
		connections = append(connections, client.Conn())
		redistest.RetryOnTimeout(t, connections[index].Ping(t.Context()).Result)
	}
	for _, connection := range connections {
		require.NoError(t, connection.Close())
	}
	require.GreaterOrEqual(t, int(client.PoolStats().IdleConns), connectionCount)

	proxy.SilenceConnections()
	attemptCount := 0
	redistest.WaitUntil(t, "a command succeeds", func() bool {
		attemptCount++
		return conn.Send(t.Context(), redis.NewStatusCmd(t.Context(), "ping")) == nil
	})
	require.Less(t, attemptCount, connectionCount/4)
}

// A host that freezes takes its sentinel with it, which may be the one that the client asks.
func TestFailover_FrozenSentinelIsNotAskedAgain(t *testing.T) {
	t.Parallel()
	primary := redistest.StartRedis(t)
	sentinel := primary.StartSentinelQuorum(1)
	config := redisdb.Config{
		Topology: redisdb.Sentinel, Sentinel: redisdb.SentinelConfig{Master: "main", Password: sentinel.Password},
	}
	conn := dial(t, sentinel.Redis, config)

	sentinel.Signal(syscall.SIGSTOP)
	primary.Signal(syscall.SIGSTOP)
	redistest.WaitUntil(t, "a write is confirmed", func() bool { return writeText(t.Context(), conn, "last") == nil })
	require.True(t, sentinel.Nodes[0].Client.SIsMember(t.Context(), textsKey, "last").Val())

	config.Addresses = []string{sentinel.Peers[0].Address}
	dial(t, sentinel.Redis, config)
}

func TestCluster_FrozenNodeFailsFastUntilItReplies(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, false)
	for _, node := range cluster.Primaries {
		node.Do("config", "set", "cluster-node-timeout", "600000")
	}
	conn := dial(t, cluster.Primaries[1], redisdb.Config{Topology: redisdb.Cluster})
	read := func(ctx context.Context) error { return conn.Exists(ctx, "vo:{ma}:key").Err() } // Its slot is on the first node.

	cluster.Primaries[0].Signal(syscall.SIGSTOP)
	redistest.WaitUntil(t, "a read fails before its deadline", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), redisdb.Timeout)
		defer cancel()
		err := read(ctx)
		cause, _ := redisdb.Diagnose(err)
		require.Equal(t, redisdb.ErrUnreachable, cause)
		deadline, _ := ctx.Deadline()
		return time.Until(deadline) > redisdb.Timeout/2
	})

	cluster.Primaries[0].Signal(syscall.SIGCONT)
	redistest.WaitUntil(t, "a read succeeds", func() bool { return read(t.Context()) == nil })
}

// The config lists the frozen node first, and the cluster still lists it as a primary without slots.
func TestDial_IgnoresFrozenNodeThatWasFailedOver(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, true)
	cluster.Primaries[0].Signal(syscall.SIGSTOP)
	for _, node := range []*redistest.Redis{cluster.Replicas[0], cluster.Primaries[1], cluster.Primaries[2]} {
		redistest.WaitUntil(t, "the replica owns the first slot", func() bool {
			slots := node.Client.ClusterSlots(t.Context()).Val() //nolint:staticcheck // Its successor needs Redis 7.
			return slices.ContainsFunc(slots, func(slot redis.ClusterSlot) bool { return slot.Nodes[0].Addr == cluster.Replicas[0].Address })
		})
	}
	config := redisdb.Config{
		URL: "redis://" + cluster.Primaries[0].Address, Topology: redisdb.Cluster, Addresses: []string{cluster.Primaries[1].Address},
	}
	const dialCount = 8 // Each asks the nodes in random order.
	require.NoError(t, syncutil.InParallel(t.Context(), dialCount, dialCount, func(ctx context.Context, _ int) error {
		conn, err := redisdb.Dial(ctx, config)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
}
