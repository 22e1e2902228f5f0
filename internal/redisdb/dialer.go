package redisdb

import (
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// dialer opens every connection to Redis and to Sentinel, so that one timeout is enough to stop using a frozen server.
type dialer struct {
	connect  redis.DialHook // The plain TCP or TLS dialer.
	failFast bool           // There are other servers to use while one is frozen.

	running context.Context //nolint:containedctx // It ends when the connection is closed.
	stop    context.CancelFunc

	mu        sync.Mutex
	endpoints map[string]*endpoint

	sentinelPrimary atomic.Pointer[endpoint]
}

func newDialer(options *redis.UniversalOptions) *dialer {
	running, stop := context.WithCancel(context.Background())
	return &dialer{
		connect:   redis.NewDialer(options.Simple()),
		failFast:  options.IsClusterMode || options.MasterName != "",
		running:   running,
		stop:      stop,
		endpoints: map[string]*endpoint{},
	}
}

// newClient returns a client whose connections are all sockets. It uses hooks where it can,
// because with Options.Dialer a cluster client no longer reloads its slots after a failed dial.
func (d *dialer) newClient(options redis.UniversalOptions) redis.UniversalClient {
	if options.MasterName != "" {
		options.Dialer = d.dial
		client := redis.NewUniversalClient(&options)
		client.AddHook(dialHook(d.followPrimary))
		return client
	}
	hook := dialHook(func(redis.DialHook) redis.DialHook { return d.dial })
	client := redis.NewUniversalClient(&options)
	if cluster, ok := client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(hook) })
	} else {
		client.AddHook(hook)
	}
	return client
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	endpoint := d.getOrCreateEndpoint(address)
	if !endpoint.awaitProbe(ctx) {
		return nil, &net.OpError{Op: "dial", Net: network + " " + address, Err: os.ErrDeadlineExceeded}
	}
	startedAt := time.Now()
	connection, err := d.connect(ctx, network, address)
	if err == nil {
		return endpoint.addSocket(connection), nil
	}
	if isTimeout(err) && time.Since(startedAt) >= minSilence {
		endpoint.reportTimeout(startedAt)
	}
	return nil, err
}

// followPrimary moves the subscriptions when Sentinel names another primary. go-redis moves only its pooled connections.
func (d *dialer) followPrimary(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		connection, err := next(ctx, network, address)
		if opened, ok := connection.(*socket); ok {
			previous := d.sentinelPrimary.Swap(opened.endpoint)
			if previous != nil && previous != opened.endpoint {
				previous.disconnectIdle(time.Now())
			}
		}
		return connection, err
	}
}

func (d *dialer) getOrCreateEndpoint(address string) *endpoint {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.endpoints[address] == nil {
		d.endpoints[address] = &endpoint{dialer: d, address: address, sockets: map[*socket]struct{}{}}
	}
	return d.endpoints[address]
}

// dialHook is a redis.Hook that wraps only dials.
type dialHook func(next redis.DialHook) redis.DialHook

func (h dialHook) DialHook(next redis.DialHook) redis.DialHook        { return h(next) }
func (dialHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (dialHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
