package dedupe

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/internal/redisdb"
	"github.com/verifyonce/verifyonce/internal/value/shard"
)

// The outbox is a sorted set of pending webhooks, by the monotonic time at which the sweeper must next make sure that each has a task.
const (
	newOutboxScore = "0" // New entries come first.

	minWebhookRecheck = 10 * time.Second
	maxWebhookRecheck = 10 * time.Minute

	idLength = 36
)

// invalidationPrefix starts the outbox member of an invalidation. No id starts with it.
const invalidationPrefix = "!"

func outboxMember(webhook state.Webhook) string {
	member := string(webhook.ID) + webhook.Client
	if webhook.Invalidated {
		return invalidationPrefix + member
	}
	return member
}

func parseOutboxMember(member string) state.Webhook {
	member, invalidated := strings.CutPrefix(member, invalidationPrefix)
	return state.Webhook{ID: state.ID(member[:idLength]), Client: member[idLength:], Invalidated: invalidated}
}

func addWebhooks(transaction *redisdb.Transaction, webhooks []state.Webhook) {
	for _, webhook := range webhooks {
		transaction.Add("ZADD", outboxKey(webhook.ID.Shard()), "NX", newOutboxScore, outboxMember(webhook))
	}
}

// postponeWebhooks takes due outbox entries, as members and scores, and returns their webhooks. An entry that is
// not new is postponed by its age, so that a receiver's long outage causes little work.
func (s *Store) postponeWebhooks(ctx context.Context, shardID shard.Shard, membersAndScores []string) ([]state.Webhook, error) {
	var (
		webhooks, repeats []state.Webhook
		repeatIDs         []state.ID
	)
	for pair := range slices.Chunk(membersAndScores, 2) {
		webhook := parseOutboxMember(pair[0])
		webhooks = append(webhooks, webhook)
		if pair[1] != newOutboxScore {
			repeats = append(repeats, webhook)
			repeatIDs = append(repeatIDs, webhook.ID)
		}
	}
	if repeats == nil {
		return webhooks, nil
	}

	lookups, err := s.lookUp(ctx, repeatIDs...)
	if err != nil {
		return webhooks, err
	}
	now := s.now()
	transaction := redisdb.NewTransaction()
	transaction.AllowWhenFull = true
	for index, webhook := range repeats {
		if snapshot := lookups[index].snapshot; snapshot == nil {
			transaction.Add("ZREM", outboxKey(shardID), outboxMember(webhook))
		} else {
			age := now.Sub(max(snapshot.Record.FinishedAt, snapshot.Record.InvalidatedAt))
			delay := min(max(age, minWebhookRecheck), maxWebhookRecheck)
			transaction.Add("ZADD", outboxKey(shardID), "XX", int64(s.monotonicNow().Add(delay)), outboxMember(webhook))
		}
	}
	_, err = s.keyspaces[shardID].Commit(ctx, transaction, redisdb.Volatile)
	return webhooks, err
}

// AcknowledgeWebhook removes a webhook from the outbox.
func (s *Store) AcknowledgeWebhook(ctx context.Context, webhook state.Webhook) error {
	return s.conn.Send(ctx, redis.NewIntCmd(ctx, "zrem", outboxKey(webhook.ID.Shard()), outboxMember(webhook)))
}
