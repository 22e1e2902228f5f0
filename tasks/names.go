package tasks

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"

	"github.com/verifyonce/verifyonce/dedupe/state"
	"github.com/verifyonce/verifyonce/identity"
)

const queuePrefix = "verifyonce-" // Other applications may use Asynq in the same database.

// Kind is what a queue holds: verifications of one priority, or webhooks.
type Kind string

// The kinds.
const (
	Interactive      = Kind(state.Interactive)
	Bulk             = Kind(state.Bulk)
	Webhooks    Kind = "webhooks"
)

var kinds = []Kind{Interactive, Bulk, Webhooks}

// QueueName returns the name of a client's queue of one kind. Each client has its own, so that its backlog blocks no other.
// The name is part of a hash tag and of asynqmon's URLs, so other characters than letters and digits are replaced.
func QueueName(kind Kind, client string) string {
	safe := strings.Map(func(r rune) rune {
		if r == '-' || unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, client)
	if safe != client {
		safe += "." + checksum(client)
	}
	return queuePrefix + string(kind) + "-" + safe
}

func checksum(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// nameOf gives each further check its own queues, because it may wait for another rate or vendor.
func nameOf(queue state.Queue) string {
	return strings.TrimSuffix(QueueName(Kind(queue.Priority), queue.Client)+"."+string(queue.Check), ".")
}

// QueueNames returns the names of all queues of a client.
func QueueNames(client string, checks []identity.Check, hasWebhook bool) (names []string) {
	for _, check := range checks {
		for _, priority := range state.Priorities {
			names = append(names, nameOf(state.Queue{Priority: priority, Client: client, Check: check}))
		}
	}
	if hasWebhook {
		names = append(names, QueueName(Webhooks, client))
	}
	return names
}

// IsQueueOf reports whether the queue with name belongs to client.
func IsQueueOf(client, name string) bool {
	return slices.Contains(QueueNames(client, identity.Checks(), true), name)
}

// kindOf returns the empty Kind for another application's queue.
func kindOf(name string) Kind {
	for _, kind := range kinds {
		if strings.HasPrefix(name, queuePrefix+string(kind)+"-") {
			return kind
		}
	}
	return ""
}

// queueKey returns the name of one of the keys that Asynq has for a queue.
func queueKey(name, suffix string) string { return "asynq:{" + name + "}:" + suffix }

// registeredQueuesKey is the set in which Asynq's inspector, asynqmon and our workers find the queues.
const registeredQueuesKey = "asynq:queues"
