package tasks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/identity"
)

func TestQueueName_IsURLSafeAndDistinct(t *testing.T) {
	t.Parallel()
	require.Equal(t, "verifyonce-bulk-orders", QueueName(Bulk, "orders"))
	require.Equal(t, "verifyonce-webhooks-订单_2", QueueName(Webhooks, "订单_2"))
	names := map[string]bool{}
	for _, client := range []string{"a_b", "a b", "a/b", "a}b", "a:b", "a%b"} {
		name := QueueName(Interactive, client)
		require.Regexp(t, `^[\w.-]+$`, name)
		require.Equal(t, Interactive, kindOf(name))
		names[name] = true
	}
	require.Len(t, names, 6)
	require.Empty(t, kindOf("webhooks"))
}

func TestIsQueueOf_DistinguishesClientsWithACommonPrefix(t *testing.T) {
	t.Parallel()
	clients := []string{"orders", "orders-eu", "orders.id_name", "a b", "a/b", "a_b"}
	for _, owner := range clients {
		for _, name := range QueueNames(owner, identity.Checks(), true) {
			for _, client := range clients {
				assert.Equal(t, client == owner, IsQueueOf(client, name), "client %q, queue %q", client, name)
			}
		}
	}
}
