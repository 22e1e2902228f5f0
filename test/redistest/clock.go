package redistest

import (
	"sync/atomic"
	"time"

	"github.com/verifyonce/verifyonce/internal/redisdb"
)

// Clock is a fake clock that changes only when Advance is called.
type Clock struct {
	redis      *Redis
	unixMillis atomic.Int64
}

// SetClock makes the scripts that run on conns use a new Clock, which starts at the current time.
func (r *Redis) SetClock(conns ...*redisdb.Conn) *Clock {
	c := &Clock{redis: r}
	c.unixMillis.Store(time.Now().UnixMilli())
	for _, conn := range conns {
		conn.SetClock(c.Now)
	}
	return c
}

// Now returns the fake time.
func (c *Clock) Now() time.Time { return time.UnixMilli(c.unixMillis.Load()).UTC() }

const shortenTTLsScript = `
for _, key in ipairs(redis.call('KEYS', '*')) do
  local left = redis.call('PTTL', key)
  if left >= 0 then redis.call('PEXPIRE', key, left - ARGV[1]) end
end
return 1`

// Advance moves the clock forward by duration, and shortens the TTL of every key by the same amount.
func (c *Clock) Advance(duration time.Duration) {
	c.unixMillis.Add(duration.Milliseconds())
	c.redis.Do("eval", shortenTTLsScript, 0, duration.Milliseconds())
}
