package redisdb

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

// refreshPrimaryAddress moves us to the primary that Sentinel now names, which it announces only once every replica follows it.
// A cluster's old primary sends us on by itself.
func (c *Conn) refreshPrimaryAddress(ctx context.Context) {
	client, ok := c.UniversalClient.(*redis.Client)
	if !ok || c.config.Topology != Sentinel {
		return
	}
	// The client queries Sentinel for each new connection, and drops all others if the address has changed.
	if connection, err := client.Options().Dialer(ctx, "tcp", ""); err == nil {
		_ = connection.Close()
	}
}

// awaitPromotion is for a process that has just started, and so cannot tell that a replica has left the primary.
func (c *Conn) awaitPromotion(ctx context.Context) {
	for deadline := time.Now().Add(failoverTime); !c.sentinelsAgree(ctx) && time.Now().Before(deadline); {
		if !syncutil.Sleep(ctx, replicaPoll) {
			return
		}
	}
	c.refreshPrimaryAddress(ctx)
}

// sentinelsAgree reports whether all sentinels that respond name one primary, and none is promoting a replica.
// It finds those that the config does not list, since only the one that leads a failover knows of it at first.
func (c *Conn) sentinelsAgree(ctx context.Context) bool {
	views := c.querySentinels(ctx, c.options.Addrs)
	if len(views) > 0 {
		views = append(views, c.querySentinels(ctx, views[0].peers)...)
	}
	return !slices.ContainsFunc(views, func(view *sentinelView) bool { return view.promoting || view.primary != views[0].primary })
}

// sentinelView is what one sentinel knows.
type sentinelView struct {
	primary   string
	promoting bool
	peers     []string
}

// querySentinels leaves out the sentinels that do not respond.
func (c *Conn) querySentinels(ctx context.Context, addresses []string) []*sentinelView {
	var queries sync.WaitGroup
	views := make([]*sentinelView, len(addresses))
	for i, address := range addresses {
		queries.Go(func() { views[i] = c.querySentinel(ctx, address) })
	}
	queries.Wait()
	return slices.DeleteFunc(views, func(view *sentinelView) bool { return view == nil })
}

func (c *Conn) querySentinel(ctx context.Context, address string) *sentinelView {
	options, name := c.options.Simple(), c.config.Sentinel.Master
	options.Addr, options.DB, options.MaxRetries = address, 0, -1
	options.Username, options.Password = c.config.Sentinel.Username, c.config.Sentinel.Password
	sentinel := redis.NewSentinelClient(options)
	defer sentinel.Close()

	state, err := sentinel.Master(ctx, name).Result()
	if err != nil {
		return nil
	}
	// Its state names the old primary until the failover has ended.
	primary := strings.Join(sentinel.GetMasterAddrByName(ctx, name).Val(), ":")
	view := &sentinelView{primary: primary, promoting: state["failover-state"] == "wait_promotion"}
	for _, peer := range sentinel.Sentinels(ctx, name).Val() {
		view.peers = append(view.peers, net.JoinHostPort(peer["ip"], peer["port"]))
	}
	return view
}
