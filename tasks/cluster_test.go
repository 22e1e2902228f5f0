package tasks

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/syncutil"
	"github.com/verifyonce/verifyonce/test/redistest"
)

// The frozen node owns the slot of enqueuedChannel, and is never failed over. Its own queues are polled throughout.
func TestCluster_FrozenNodeDoesNotDelayOtherQueues(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, false)
	for _, node := range cluster.Primaries {
		node.Do("config", "set", "cluster-node-timeout", "600000")
	}
	conn := redistest.RetryOnTimeout(t, func() (*redisdb.Conn, error) {
		return redisdb.Dial(t.Context(), redisdb.Config{URL: "redis://" + cluster.Primaries[0].Address, Topology: redisdb.Cluster})
	})
	defer conn.Close()
	getAddress := func(key string) string {
		node, err := conn.PrimaryFor(t.Context(), key)
		require.NoError(t, err)
		return node.Options().Addr
	}
	frozen := cluster.Primaries[slices.IndexFunc(cluster.Primaries, func(node *redistest.Redis) bool {
		return node.Address == getAddress(enqueuedChannel)
	})]
	queuesByFrozen := map[bool][]state.Queue{}
	for index := range 30 {
		queue := state.Queue{Priority: state.Interactive, Client: fmt.Sprint("client-", index)}
		isFrozen := getAddress(queueKey(nameOf(queue), "pending")) == frozen.Address
		queuesByFrozen[isFrozen] = append(queuesByFrozen[isFrozen], queue)
	}

	ctx, cancel := context.WithCancel(t.Context())
	queues, dispatcher := NewQueues(conn, nil), newDispatcher(conn, func(string) int { return 1000 })
	var listener sync.WaitGroup
	defer dispatcher.running.Wait()
	defer listener.Wait()
	defer cancel()
	listener.Go(func() {
		conn.Listen(ctx, enqueuedChannel, func(name string) { dispatcher.activate(ctx, name) }, func() {})
	})

	taskCount := 0
	enqueueAndReceive := func(timeout time.Duration) bool {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		taskCount++
		return syncutil.InParallel(ctx, 8, len(queuesByFrozen[false]), func(ctx context.Context, index int) error {
			task := state.Task{ID: state.ID(fmt.Sprint(taskCount)), Queue: queuesByFrozen[false][index], First: true}
			if err := queues.Enqueue(ctx, task); err != nil {
				return err
			}
			select {
			case <-dispatcher.messages:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}) == nil
	}
	redistest.WaitUntil(t, "tasks are dispatched", func() bool { return enqueueAndReceive(redisdb.Timeout) })

	frozen.Signal(syscall.SIGSTOP)
	for _, queue := range queuesByFrozen[true] {
		dispatcher.activate(ctx, nameOf(queue))
	}
	promptRounds := 0
	redistest.WaitUntil(t, "10 rounds in a row are dispatched without a poll or a timeout", func() bool {
		promptRounds++
		if !enqueueAndReceive(pollInterval / 2) {
			promptRounds = 0
		}
		return promptRounds == 10
	})
}
