package redisdb

// Above this share of maxmemory, no client may open a job.
const memoryCeiling = 0.95

// MemoryHeadroom is 1 unless Redis is NearlyFull. It then falls to 0 as the fullest primary approaches its limit.
func (c *Conn) MemoryHeadroom() float64 {
	if !c.NearlyFull() {
		return 1
	}
	return max(0, (memoryCeiling-c.MemoryUsed())/(memoryCeiling-memoryHighWater))
}
