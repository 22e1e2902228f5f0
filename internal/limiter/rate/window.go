package rate

import (
	"context"
	_ "embed"
	"time"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

var (
	//go:embed lua/window.lua
	windowSource string
	windowScript = redisdb.NewScript(windowSource)
)

// Window is a vendor's rate counter. A resent command counts twice, which errs on the safe side.
type Window struct {
	Conn     *redisdb.Conn
	Keyspace *redisdb.Keyspace
	Name     string // Distinguishes the counters of one vendor.
	Rate     Rate
}

// Requester describes who takes tokens. Clients are served round robin, and bulk calls yield to interactive ones.
type Requester struct {
	Client   string
	Bulk     bool
	WillWait bool // If it gets no token, it returns after the delay and keeps its position.
	HasMore  bool // It has further calls waiting, and so stays in the round robin.
}

// Grant is the reply to Take.
type Grant struct {
	Count   int
	Delay   time.Duration // Until the next attempt, if Count is 0.
	TakenAt time.Time     // On the monotonic clock.
}

// Take takes up to count tokens. limit may be below the rate's own, as Throttle.Limit says.
func (w Window) Take(ctx context.Context, requester Requester, count, limit int) (Grant, error) {
	reply, err := w.run(ctx, "take", limit, count, requester.Client, requester.Bulk, requester.WillWait, requester.HasMore)
	return Grant{Count: int(reply.Int(0)), Delay: reply.Duration(1), TakenAt: time.UnixMilli(reply.Int(2))}, err
}

// Move makes a token that was taken at takenAt count from now. It reports false if the window has no capacity for that.
func (w Window) Move(ctx context.Context, takenAt time.Time) (moved bool, _ error) {
	reply, err := w.run(ctx, "move", w.Rate.Limit, takenAt.UnixMilli())
	return reply.Int(0) == 1, err
}

// Used returns the number of tokens that were taken within the last window length.
func (w Window) Used(ctx context.Context) (int, error) {
	reply, err := w.run(ctx, "used", w.Rate.Limit)
	return int(reply.Int(0)), err
}

func (w Window) run(ctx context.Context, operation string, limit int, args ...any) (redisdb.Reply, error) {
	now, offset := w.Conn.ReadClock()
	args = append([]any{operation, w.Name, w.Rate.Window.Milliseconds(), limit, now.Add(offset).UnixMilli(), offset.Milliseconds()}, args...)
	return w.Keyspace.Run(ctx, windowScript, redisdb.Volatile, args...)
}
