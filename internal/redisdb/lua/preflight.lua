-- Tries each command that our scripts and Asynq's use, on keys that the script does not declare.
-- It runs without frame.lua, which needs some of these commands.
--
-- KEYS   prefixes of scratch keys, which are also the names of scratch channels
-- Reply  one line for each command that Redis rejects
local rejected = {}

local function try(command, ...)
  local reply = redis.pcall(command, ...)
  if type(reply) == 'table' and reply.err then table.insert(rejected, command .. ' (' .. reply.err .. ')') end
end

local key = KEYS[1] .. 'scratch'
for _, commands in ipairs({
  {{'SET', '1'}, {'GET'}, {'MGET'}, {'TYPE'}, {'INCR'}, {'INCRBY', '1'}, {'EXISTS'}, {'EXPIREAT', '4000000000'}},
  {{'SETEX', '9', '1'}, {'EXPIRE', '9'}, {'PEXPIRE', '9000'}, {'PTTL'}},
  {{'HSET', 'a', '1'}, {'HSETNX', 'a', '1'}, {'HINCRBY', 'a', '1'}, {'HGET', 'a'}, {'HMGET', 'a'}, {'HGETALL'}, {'HDEL', 'a'}},
  {{'LPUSH', 'a'}, {'RPUSH', 'b'}, {'RPOPLPUSH', key}, {'LRANGE', '0', '0'}, {'LINSERT', 'BEFORE', 'a', 'c'}, {'LREM', '0', 'a'}},
  {{'LLEN'}, {'SADD', 'a'}, {'SMEMBERS'}, {'SREM', 'a'}},
  {{'ZADD', '1', 'a'}, {'ZSCORE', 'a'}, {'ZCARD'}, {'ZRANGE', '0', '0'}, {'ZRANGEBYSCORE', '0', '1'}, {'ZREM', 'a'}},
  {{'ZINCRBY', '1', 'a'}},
  {{'ZREVRANGE', '0', '0'}, {'ZREMRANGEBYRANK', '0', '0'}, {'ZREMRANGEBYSCORE', '0', '1'}, {'ZUNIONSTORE', '1', key}},
  {{'XADD', '*', 'a', '1'}, {'XRANGE', '-', '+'}, {'XREVRANGE', '+', '-'}},
}) do
  try('DEL', key)
  for _, command in ipairs(commands) do try(command[1], key, unpack(command, 2)) end
end
try('DEL', key, KEYS[2] .. 'scratch')
try('TIME')
for _, channel in ipairs(KEYS) do try('PUBLISH', channel, '') end
return rejected
