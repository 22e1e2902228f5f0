package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verifyonce/verifyonce/client"
	"github.com/verifyonce/verifyonce/test/redistest"
	"github.com/verifyonce/verifyonce/test/systemtest"
)

const webhookSecret = "whsec_" + systemtest.Secret

type event struct {
	Type string
	Data client.Verification
}

// startReceiver starts a webhook receiver that checks each delivery and passes it to next, before it calls respond.
func startReceiver(t *testing.T, respond http.HandlerFunc) (config string, next func() event) {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	require.NoError(t, err)
	events := make(chan event, 1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var e event
		assert.Equal(t, "/hook", r.URL.Path)
		assert.NoError(t, verifier.Verify(body, r.Header))
		assert.NoError(t, json.Unmarshal(body, &e))
		assert.Empty(t, systemtest.FindPersonalData(string(body)))
		events <- e
		respond(w, r)
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`webhook: {url: "%s/hook", secret: %q}`, server.URL, webhookSecret), func() event {
		select {
		case e := <-events:
			return e
		case <-newTimeoutContext(t).Done():
			require.FailNow(t, "no webhook arrived")
			return event{}
		}
	}
}

// acceptWebhook responds with HTTP 200.
func acceptWebhook(http.ResponseWriter, *http.Request) {}

// withNotify sets Notify in each of requests, and returns them.
func withNotify(requests []client.Request) []client.Request {
	for i := range requests {
		requests[i].Notify = true
	}
	return requests
}

func TestWebhook_SurvivesAKilledWorker(t *testing.T) {
	t.Parallel()
	receiver, next := startReceiver(t, acceptWebhook)
	proxy := redistest.StartProxy(t, redistest.StartRedis(t).Address, 0)
	s := systemtest.Start(t, systemtest.Setup{Redis: redistest.FormatSingleNode(proxy.Address), Orders: receiver}, 1, 1)
	// This ensures that the worker is killed between storing the result and enqueueing the webhook.
	proxy.InjectFault("verification:webhook", redistest.Drop)
	result := s.APIs[0].VerifyAll(withNotify(systemtest.NewRequests(4, 1))...)[0]
	s.Workers[0].Kill()
	proxy.ClearFaults()

	s.StartWorker()
	result.Source = ""
	require.Equal(t, event{"verification.completed", result}, next())

	redistest.WaitUntil(t, "the delivery is done", func() bool {
		queue, err := s.Service().Queues.Inspector().GetQueueInfo("verifyonce-webhooks-orders")
		return err == nil && queue.Size == 0
	})
	s.APIs[0].VerifyAll(withNotify(systemtest.NewRequests(4, 1))...)
	require.Equal(t, result, next().Data, "a stored result is also sent if the request sets notify")
}

func TestWebhook_IsRetriedAndNeverRedirected(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	receiver, next := startReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) == 1 {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}
	})
	s := systemtest.Start(t, systemtest.Setup{Orders: receiver}, 1, 1)
	s.APIs[0].VerifyAll(systemtest.NewRequest(1)) // This request does not set Notify.
	result := s.APIs[0].VerifyAll(withNotify(systemtest.NewRequests(0, 1))...)[0]
	require.Equal(t, result.ID, next().Data.ID)
	require.Equal(t, result.ID, next().Data.ID)
}

func TestWebhook_HungReceiverDelaysNoVerification(t *testing.T) {
	t.Parallel()
	receiver, next := startReceiver(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s := systemtest.Start(t, systemtest.Setup{Orders: receiver, ExtraConfig: "worker: {concurrency: 4}"}, 1, 1)
	s.APIs[0].VerifyAll(withNotify(systemtest.NewRequests(0, 100))...)
	next()
	s.APIs[0].VerifyAll(withNotify(systemtest.NewRequests(100, 20))...)
	require.NotContains(t, s.Workers[0].CallAdmin("GET", "/metrics").Body, `result="delivered"`)
}

func TestWebhook_ExhaustedOrArchivedOneBlocksNoLaterOne(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	receiver, next := startReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader([]int{http.StatusGone, http.StatusBadGateway, http.StatusOK}[min(2, attempts.Add(1)-1)])
	})
	s := systemtest.Start(t, systemtest.Setup{Orders: receiver}, 1, 1)
	inspector := s.Service().Queues.Inspector()
	queue := "verifyonce-webhooks-orders"
	subject := withNotify(systemtest.NewRequests(0, 1))
	id := s.APIs[0].VerifyAll(subject...)[0].ID
	next()
	s.Workers[0].AwaitLog("gave up on a webhook")
	redistest.WaitUntil(t, "nothing is left to retry", func() bool {
		info, _ := inspector.GetQueueInfo(queue)
		return info != nil && info.Size == 0
	})

	s.APIs[0].VerifyAll(subject...)
	require.Equal(t, id, next().Data.ID)
	redistest.WaitUntil(t, "its retry is archived", func() bool {
		n, _ := inspector.ArchiveAllRetryTasks(queue)
		return n == 1
	})
	require.Equal(t, id, next().Data.ID)
}

func TestWebhook_HonoursRetryAfterAndIsSignedWithBothSecrets(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	receiver, next := startReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Len(t, strings.Fields(r.Header.Get("Webhook-Signature")), 2)
		if attempts.Add(1) == 1 {
			w.Header().Set("Retry-After", "12")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	receiver = strings.Replace(receiver, "secret:", "secret: whsec_"+strings.Repeat("B", 32)+", previous_secret:", 1)
	s := systemtest.Start(t, systemtest.Setup{Orders: receiver}, 1, 1)
	started := time.Now()
	s.APIs[0].VerifyAll(withNotify(systemtest.NewRequests(0, 1))...)
	next()
	redistest.WaitUntil(t, "the failed delivery is counted", func() bool {
		return s.Workers[0].ReadMetric(`verifyonce_webhooks_total{client="orders",result="failed"}`) == 1
	})
	s.APIs[0].VerifyAll(withNotify(systemtest.NewRequests(1, 1))...)
	next()
	require.Greater(t, time.Since(started), 12*time.Second, "its other webhooks wait too")
	next()
}
