// Package tasks puts verifications and webhooks on Asynq queues, and processes them.
//
// A task carries only an id, and the state in package dedupe is authoritative. So a task may be lost, repeated,
// cancelled or run by hand without costing a result or a bill. attempt.run is the path from a task to a stored result.
package tasks

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/dedupe/state"
)

// The task types.
const (
	TypeVerify  = "verification:verify"
	TypeWebhook = "verification:webhook"
)

const (
	enqueuedAtHeader = "due-at"

	// Asynq's default timeout would fail a task that waits for half an hour. Our own deadlines end every wait.
	noTimeout = 10 * 365 * 24 * time.Hour
)

type payload struct {
	ID          state.ID `json:"id"`
	Client      string   `json:"client,omitempty"`
	Invalidated bool     `json:"invalidated,omitempty"`
}

func newTask(taskType string, content payload, enqueuedAt state.Timestamp, maxRetries int) *asynq.Task {
	encoded, _ := json.Marshal(content) // These types always marshal.
	headers := map[string]string{enqueuedAtHeader: strconv.FormatInt(int64(enqueuedAt), 10)}
	return asynq.NewTaskWithHeaders(taskType, encoded, headers, asynq.MaxRetry(maxRetries), asynq.Timeout(noTimeout))
}

func parsePayload(task *asynq.Task) (payload, error) {
	text := string(task.Payload())
	id, ok := state.ParseID(gjson.Get(text, "id").Str)
	if !ok {
		return payload{}, fmt.Errorf("the payload has no verification id: %w", asynq.SkipRetry)
	}
	return payload{ID: id, Client: gjson.Get(text, "client").Str, Invalidated: gjson.Get(text, "invalidated").Bool()}, nil
}

// parseEnqueuedAt returns zero for a task that was made by hand.
func parseEnqueuedAt(headers map[string]string) state.Timestamp {
	millis, _ := strconv.ParseInt(headers[enqueuedAtHeader], 10, 64)
	return state.Timestamp(millis)
}
