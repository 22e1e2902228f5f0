// Command baseline is the plain Asynq design, fairly tuned, for the benchmark to compare with:
// a task for each request, a SET NX EX lock, a re-read under the lock and an INCR limiter.
//
// Usage: baseline api|worker|ceiling LISTEN REDIS VENDOR
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const pollInterval = 10 * time.Millisecond

type subject struct {
	Phone    string `json:"phone"`
	IDNumber string `json:"id_number"`
	Name     string `json:"name"`
}

type verification struct {
	ID      string `json:"id"`
	Status  string `json:"status"`
	Verdict string `json:"verdict,omitempty"`
}

func main() {
	role := os.Args[1]
	listen := os.Args[2]
	vendor := os.Args[4]
	store := redis.NewClient(&redis.Options{Addr: os.Args[3], PoolSize: 128})
	mux := http.NewServeMux()
	switch role {
	case "api":
		mux.Handle("POST /v1/verifications", newSubmitHandler(asynq.NewClientFromRedisClient(store)))
		mux.Handle("GET /v1/verifications/{id}", newStatusHandler(asynq.NewInspectorFromRedisClient(store)))
	case "ceiling":
		mux.Handle("POST /v1/verifications", handler(respondWithoutRedis))
	case "worker":
		server := asynq.NewServerFromRedisClient(store, asynq.Config{Concurrency: 64, TaskCheckInterval: pollInterval, LogLevel: asynq.WarnLevel})
		calls := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 128}}
		if err := server.Start(worker{store, calls, vendor}); err != nil {
			log.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		log.Fatal(err)
	}
	log.Print("ready")
	log.Fatal(http.Serve(listener, mux))
}

type handler func(*http.Request) (verification, error)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := h(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reply)
}

// respondWithoutRedis only parses the request and returns the simulator's verdict, which is the upper bound of any design.
func respondWithoutRedis(r *http.Request) (verification, error) {
	var request subject
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || request.Phone[:4] == "1990" {
		return verification{Status: "completed", Verdict: "mismatch"}, err
	}
	return verification{Status: "completed", Verdict: "match"}, nil
}

func newSubmitHandler(queue *asynq.Client) handler {
	return func(r *http.Request) (verification, error) {
		var request subject
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return verification{}, err
		}
		payload, _ := json.Marshal(request)
		id := uuid.NewString()
		_, err := queue.EnqueueContext(r.Context(), asynq.NewTask("verify", payload), asynq.TaskID(id), asynq.Retention(24*time.Hour))
		return verification{ID: id, Status: "queued"}, err
	}
}

func newStatusHandler(inspector *asynq.Inspector) handler {
	return func(r *http.Request) (verification, error) {
		reply := verification{ID: r.PathValue("id"), Status: "queued"}
		task, err := inspector.GetTaskInfo("default", reply.ID)
		if err != nil || task.State != asynq.TaskStateCompleted {
			return reply, err
		}
		reply.Status = "completed"
		err = json.Unmarshal(task.Result, &reply)
		return reply, err
	}
}

type worker struct {
	store  *redis.Client
	calls  *http.Client
	vendor string
}

func (w worker) ProcessTask(ctx context.Context, task *asynq.Task) error {
	key := fmt.Sprintf("%x", sha256.Sum256(task.Payload()))
	for locked := false; ; {
		result, err := w.store.Get(ctx, "result:"+key).Bytes()
		if errors.Is(err, redis.Nil) && locked {
			result, err = w.callVendor(ctx, key, task.Payload())
		}
		if err == nil {
			_, err = task.ResultWriter().Write(result)
		}
		if !errors.Is(err, redis.Nil) {
			return err
		}
		locked = w.store.SetNX(ctx, "lock:"+key, 1, 10*time.Second).Val()
		if locked {
			defer w.store.Del(ctx, "lock:"+key)
		} else {
			time.Sleep(pollInterval)
		}
	}
}

func (w worker) callVendor(ctx context.Context, key string, payload []byte) ([]byte, error) {
	window := fmt.Sprint("rate:", time.Now().Unix())
	if calls := w.store.Incr(ctx, window).Val(); calls == 1 {
		w.store.Expire(ctx, window, 2*time.Second)
	} else if calls > 1_000_000 {
		return nil, errors.New("over the rate limit")
	}
	response, err := w.calls.Post(w.vendor, "application/json", bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	result, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return result, w.store.Set(ctx, "result:"+key, result, 7*24*time.Hour).Err()
}
