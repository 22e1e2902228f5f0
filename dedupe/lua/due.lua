-- Lists what is due in a shard, and postpones the due outbox entries so that no other sweeper gets them too.
--
-- Keys       outbox, queues, tasks:QUEUE, and the timer sets in the arguments
-- Arguments  the monotonic time in ms; the time to postpone outbox entries to; the maximum length of each list;
--            a key and the highest due score for each timer set
-- Reply      {the queues that have task timers, the due outbox entries with their scores, the time, each timer set's fingerprints}
local now, postponeTo, limit = args[1], args[2], args[3]
allowWritesWhenFull()

local queues = {}
for _, queue in ipairs(redis.call('SMEMBERS', prefix .. 'queues')) do
  if redis.call('EXISTS', prefix .. 'tasks:' .. queue) == 1 then
    table.insert(queues, queue)
  else
    redis.call('SREM', prefix .. 'queues', queue)
  end
end

local outbox = redis.call('ZRANGEBYSCORE', prefix .. 'outbox', '-inf', now, 'WITHSCORES', 'LIMIT', '0', limit)
for index = 1, #outbox, 2 do
  redis.call('ZADD', prefix .. 'outbox', postponeTo, outbox[index])
end

local reply = {queues, outbox, getTime()}
for index = 4, #args, 2 do
  table.insert(reply, redis.call('ZRANGEBYSCORE', args[index], '-inf', args[index + 1], 'LIMIT', '0', limit))
end
return reply
