-- Moves tasks of one Asynq queue from pending to active, as Asynq's own script does for one task.
-- On request, it first does the work of Asynq's forwarder and recoverer, which know only a server's configured queues.
--
-- KEYS   pending, active, lease, retry, scheduled, paused
-- ARGV   the prefix of the task keys; the maximum number of tasks; the lease's expiry in Unix seconds;
--        the time in Unix seconds, or 0 to skip the maintenance; the time before which a lease counts as abandoned
-- Reply  {1 if the queue has any unfinished task, the message of each dequeued task}
local pending, active, lease, retry, scheduled, paused = unpack(KEYS)
local taskPrefix, maxCount, leaseExpiry, now, abandonedBefore = unpack(ARGV)

local function makePending(set, dueUntil, push)
  local ids = redis.call('ZRANGEBYSCORE', set, '-inf', dueUntil, 'LIMIT', '0', '500')
  for _, id in ipairs(ids) do
    redis.call('ZREM', set, id)
    if set == lease then redis.call('LREM', active, '0', id) end
    redis.call(push, pending, id)
    redis.call('HSET', taskPrefix .. id, 'state', 'pending', 'pending_since', now .. '000000000')
  end
end

if now ~= '0' then
  makePending(retry, now, 'LPUSH')
  makePending(scheduled, now, 'LPUSH')
  makePending(lease, abandonedBefore, 'RPUSH')
end

local reply = {1}
local isPaused = redis.call('EXISTS', paused) == 1
while not isPaused and #reply <= tonumber(maxCount) do
  local id = redis.call('RPOPLPUSH', pending, active)
  if not id then break end
  local message = redis.call('HGET', taskPrefix .. id, 'msg')
  if message then
    redis.call('HSET', taskPrefix .. id, 'state', 'active')
    redis.call('HDEL', taskPrefix .. id, 'pending_since')
    redis.call('ZADD', lease, leaseExpiry, id)
    table.insert(reply, message)
  else
    redis.call('LREM', active, '0', id)
    redis.call('DEL', taskPrefix .. id)
  end
end
if #reply == 1 and redis.call('EXISTS', pending, active, retry, scheduled) == 0 then reply[1] = 0 end
return reply
