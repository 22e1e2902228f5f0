-- Wraps every script of a keyspace. It rejects a Redis that has lost data, and numbers the durable writes.
--
-- KEYS[1]    the keyspace's hash-tagged prefix
-- KEYS[2]    a second name in the same slot. Neither key exists. Redis Cluster rejects a script with two
--            missing keys while their slot migrates, so no script can stop halfway at a key that has moved.
-- ARGV[1]    the expected dataset id, or '' to accept any
-- ARGV[2]    the highest write number that this process has seen confirmed
-- ARGV[3]    '1' to treat a lower write count as data loss
-- ARGV[4]    '1' if the caller waits for durability
-- ARGV[5]    the time in ms, or 0 to use Redis's clock
-- ARGV[6]    the field of the dataset marker that fences this process's epoch after a loss, or ''
-- ARGV[7..]  the script's own arguments, which it receives as the table args
-- Reply      {the write number to confirm or 0, the script's reply}, or {-1} after data loss
--
-- A script returns its reply. If it has written nothing that must be durable, it may also return the number of
-- the last write that the reply depends on. The caller then waits only if that write is not yet confirmed.
--
-- luacheck: ignore prefix nextWrite getTime allowWritesWhenFull
local prefix = KEYS[1]
local datasetKey = prefix .. 'dataset'
local dataset = redis.call('HMGET', datasetKey, 'id', 'writes', ARGV[6])
local writeCount = tonumber(dataset[2]) or 0
local confirmedWrite = tonumber(ARGV[2])
local rolledBack = writeCount < confirmedWrite

if (ARGV[1] ~= '' and ARGV[1] ~= dataset[1]) or (rolledBack and ARGV[3] == '1') or dataset[3] then
  redis.call('DEL', prefix) -- Fails on a replica, which has not lost data but lags.
  return {-1}
end

local nextWrite = writeCount + 1

local function getTime()
  if ARGV[5] ~= '0' then return tonumber(ARGV[5]) end
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- At maxmemory, Redis rejects a script's first write unless it frees memory, and then lets the script finish.
local function allowWritesWhenFull()
  redis.call('DEL', prefix)
end

local function run(args) -- luacheck: ignore
  -- SCRIPT BODY
end

local scriptArgs = {}
for index = 7, #ARGV do scriptArgs[index - 6] = ARGV[index] end
local reply, dependsOnWrite = run(scriptArgs)
if ARGV[4] ~= '1' or (dependsOnWrite and dependsOnWrite <= confirmedWrite and not rolledBack) then
  return {0, reply}
end
if type(redis.pcall('HINCRBY', datasetKey, 'writes', '1')) ~= 'number' then
  allowWritesWhenFull()
  redis.call('HINCRBY', datasetKey, 'writes', '1')
end
return {nextWrite, reply}
