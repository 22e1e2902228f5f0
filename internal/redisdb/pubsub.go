package redisdb

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/internal/syncutil"
)

const resubscribeDelay = 100 * time.Millisecond

// Listen calls onMessage for each message on channel until ctx ends. It calls onSubscribe whenever the
// subscription is established, because messages that were published before that are lost.
func (c *Conn) Listen(ctx context.Context, channel string, onMessage func(payload string), onSubscribe func()) {
	for ctx.Err() == nil {
		// Every node of a cluster gets every message, so a random one will do, and a frozen one need not be waited for.
		if node, err := c.PrimaryFor(ctx, rand.Text()); err == nil {
			receiveMessages(ctx, node.Subscribe(ctx, channel), onMessage, onSubscribe)
		}
		syncutil.Sleep(ctx, resubscribeDelay)
	}
}

// receiveMessages closes subscription and returns when ctx ends, the connection breaks, or a PING gets no reply within Timeout.
func receiveMessages(ctx context.Context, subscription *redis.PubSub, onMessage func(payload string), onSubscribe func()) {
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for isReplyDue := true; ; {
		event, err := subscription.ReceiveTimeout(ctx, Timeout)
		if isTimeout(err) && !isReplyDue {
			err = subscription.Ping(ctx)
		}
		if err != nil {
			return
		}
		isReplyDue = event == nil
		switch event := event.(type) {
		case *redis.Message:
			onMessage(event.Payload)
		case *redis.Subscription:
			onSubscribe()
		}
	}
}

// Announce publishes payload on channel through the node that holds key, so that it depends on no other node of a cluster.
func (c *Conn) Announce(ctx context.Context, key, channel, payload string) error {
	if !c.IsCluster() {
		return c.Send(ctx, redis.NewIntCmd(ctx, "publish", channel, payload))
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	node, err := c.PrimaryFor(ctx, key)
	if err != nil {
		return err
	}
	return node.Publish(ctx, channel, payload).Err()
}

// Subscriber fans one channel out to goroutines, each of which watches for one payload.
// A notification is only a hint, so a watcher must also poll on a slow timer.
type Subscriber struct {
	conn    *Conn
	channel string

	mu       sync.Mutex
	watchers map[string][]syncutil.Signal
}

// NewSubscriber returns a subscriber for channel. It receives nothing until Run is called.
func (c *Conn) NewSubscriber(channel string) *Subscriber {
	return &Subscriber{conn: c, channel: channel, watchers: map[string][]syncutil.Signal{}}
}

// Watch returns a signal that is notified whenever payload is published, until stop is called.
func (s *Subscriber) Watch(payload string) (_ syncutil.Signal, stop func()) {
	signal := syncutil.NewSignal()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[payload] = append(s.watchers[payload], signal)
	return signal, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers[payload] = slices.DeleteFunc(s.watchers[payload], func(other syncutil.Signal) bool { return other == signal })
		if len(s.watchers[payload]) == 0 {
			delete(s.watchers, payload)
		}
	}
}

// Run listens until ctx ends.
func (s *Subscriber) Run(ctx context.Context) { s.conn.Listen(ctx, s.channel, s.notify, s.notifyAll) }

func (s *Subscriber) notify(payload string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, signal := range s.watchers[payload] {
		signal.Notify()
	}
}

func (s *Subscriber) notifyAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, signals := range s.watchers {
		for _, signal := range signals {
			signal.Notify()
		}
	}
}
