package redistest

import (
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
)

// SetClockOffset steps the server's wall clock to the host's time plus offset, as NTP or an operator would. It affects TIME and the
// expiry of keys, and survives a restart. The server must come from StartSlowableRedis, or be a replica of one that does.
func (r *Redis) SetClockOffset(offset time.Duration) {
	r.t.Helper()
	path := filepath.Join(r.Dir, "clock-offset")
	require.NoError(r.t, os.WriteFile(path+".new", strconv.AppendInt(nil, offset.Milliseconds(), 10), 0o600))
	require.NoError(r.t, os.Rename(path+".new", path))
	WaitUntil(r.t, "Redis's clock has stepped", func() bool {
		redisTime, err := r.Client.Time(r.t.Context()).Result()
		return !r.Running() || (err == nil && (time.Until(redisTime)-offset).Abs() < time.Second)
	})
}
