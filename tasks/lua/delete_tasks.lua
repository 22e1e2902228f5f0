-- Deletes a batch of our tasks from one of Asynq's lists or sorted sets, oldest first. Other applications' tasks stay.
--
-- KEYS   the list or sorted set; the queue's lease set
-- ARGV   the prefix of the task keys; the number of tasks that earlier batches have kept; our two task types
-- Reply  {the number of tasks kept so far, 1 if there may be more}
local set, leases = KEYS[1], KEYS[2]
local taskPrefix, keptCount, ourTypes = ARGV[1], tonumber(ARGV[2]), {[ARGV[3]] = true, [ARGV[4]] = true}
local BATCH_SIZE = 500

local isList = redis.call('TYPE', set).ok == 'list'
local ids = isList and redis.call('LRANGE', set, -keptCount - BATCH_SIZE, -keptCount - 1)
  or redis.call('ZRANGE', set, keptCount, keptCount + BATCH_SIZE - 1)
for index = #ids, 1, -1 do
  local id = ids[index]
  -- A message is a protocol buffer that starts with its type: a tag, a length and the text.
  local message = redis.call('HGET', taskPrefix .. id, 'msg')
  if message and ourTypes[message:sub(3, 2 + message:byte(2))] then
    if isList then redis.call('LREM', set, -1, id) else redis.call('ZREM', set, id) end
    redis.call('ZREM', leases, id)
    redis.call('DEL', taskPrefix .. id)
  else
    keptCount = keptCount + 1
  end
end
return {keptCount, #ids == BATCH_SIZE and 1 or 0}
