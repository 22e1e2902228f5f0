-- A vendor's fixed-window rate counter. A plain counter lets twice its limit through across a window's edge, so each
-- window is also counted in slices, and calls are admitted against the slices that cover the last window length.
--
-- Keys       NAMEcount:LENGTH:NUMBER   the calls in one window. The number is in the name, so a stale counter never blocks.
--            NAMEslices:LENGTH:NUMBER  a hash of that window's calls by slice
--            fairness:NAME             a hash: pace (when the next evenly spaced call is due), bulk_at (the last bulk call),
--                                      and i:CLIENT or b:CLIENT for each waiting client ('since expiresAt')
-- Arguments  the operation; the counter's name; the window length in ms; the limit;
--            the caller's monotonic time, and its offset from Redis's clock; the operation's own arguments
--
-- used                                        Reply {the calls within the last window length}
-- move takenAt                                Reply {1 if a token that was taken at that time now counts from the present}
-- take count client bulk willWait hasMore     Reply {the tokens granted, the ms to wait if there are none, the time}
local operation, name, length, limit, callerTime, monotonicOffset = unpack(args)
length, limit = tonumber(length), tonumber(limit)

local SLICE_COUNT = 100
local now = getTime() + monotonicOffset
if math.abs(now - callerTime) > 1000 then now = tonumber(callerTime) end -- This node's clock has stepped, or differs from the others.
local current = math.floor(now / length)

local function getKey(kind, window)
  return string.format('%s%s%s:%d:%d', prefix, name, kind, length, window)
end

local function getSlice(time)
  return math.floor(time % length * SLICE_COUNT / length)
end

local function addCalls(time, count)
  local window = math.floor(time / length)
  local counterKey, slicesKey = getKey('count', window), getKey('slices', window)
  if redis.call('INCRBY', counterKey, count) == count then redis.call('PEXPIRE', counterKey, 2 * length) end
  if redis.call('HINCRBY', slicesKey, getSlice(time), count) == count then redis.call('PEXPIRE', slicesKey, 2 * length) end
end

-- Returns a window's calls by slice from firstSlice on, and their sum.
local function readSlices(window, firstSlice)
  local fields, calls, sum = redis.call('HGETALL', getKey('slices', window)), {}, 0
  for index = 1, #fields, 2 do
    local slice, count = tonumber(fields[index]), tonumber(fields[index + 1])
    if slice >= firstSlice then
      calls[slice] = count
      sum = sum + count
    end
  end
  return calls, sum
end

local counts = redis.call('MGET', getKey('count', current), getKey('count', current - 1))
local currentCount, previousCount = tonumber(counts[1]) or 0, tonumber(counts[2]) or 0

local function countUsed()
  return currentCount + select(2, readSlices(current - 1, getSlice(now)))
end

-- Returns how many of the requested calls fit under the limit now.
local function countAvailable(requested)
  if currentCount + previousCount + requested <= limit then return requested end
  return math.min(requested, limit - countUsed())
end

-- Returns the ms until one more call fits under allowed.
local function getCapacityDelay(allowed)
  if currentCount + previousCount < allowed then return 0 end
  local calls, carried = readSlices(current - 1, getSlice(now))
  local excess = currentCount + carried - allowed
  if excess < 0 then return 0 end
  for window = current, current + 1 do -- A slice stops counting one window length after its end.
    for slice = 0, SLICE_COUNT - 1 do
      excess = excess - (calls[slice] or 0)
      if excess < 0 then return math.max(1, math.ceil((window + (slice + 1) / SLICE_COUNT) * length - now)) end
    end
    calls = readSlices(current, 0)
  end
  return length
end

if operation == 'used' then return {countUsed()} end

if operation == 'move' then
  local takenAt = tonumber(args[7])
  local takenWindow, takenSlice = math.floor(takenAt / length), getSlice(takenAt)
  local inRange = takenWindow == current or (takenWindow == current - 1 and takenSlice >= getSlice(now))
  local stillCounts = inRange and (tonumber(redis.call('HGET', getKey('slices', takenWindow), takenSlice)) or 0) > 0
  if getCapacityDelay(stillCounts and limit + 1 or limit) > 0 then return {0} end
  if stillCounts then addCalls(takenAt, -1) end
  addCalls(now, 1)
  return {1}
end

-- The rest is take. Clients that must wait form a round-robin queue for each priority. Bulk calls are spaced evenly, just
-- under the limit: in bursts they would use up each window at its start, and an interactive call would wait for the next.
local MAX_DELAY, LEEWAY = 1000, 100 -- A waiter that does not return within its delay and the leeway loses its position.
local BULK_SHARE = 10 -- A waiting bulk call is sent after this many intervals at the latest.

local requested, client, bulk, willWait, hasMore = unpack(args, 7)
requested, bulk = tonumber(requested), bulk == '1'
local fairnessKey = prefix .. 'fairness:' .. name
local ownField = (bulk and 'b:' or 'i:') .. client

local pace, lastBulkAt, waiters = now, 0, {}
local fields = redis.call('HGETALL', fairnessKey)
for index = 1, #fields, 2 do
  local field, value = fields[index], fields[index + 1]
  if field == 'pace' then
    pace = math.max(now, tonumber(value))
  elseif field == 'bulk_at' then
    lastBulkAt = tonumber(value)
  else
    local since, expiresAt = value:match('^(%d+) (%d+)$')
    if now < tonumber(expiresAt) then
      waiters[field] = {since = tonumber(since), expiresAt = tonumber(expiresAt), bulk = field:sub(1, 1) == 'b'}
    else
      redis.call('HDEL', fairnessKey, field)
    end
  end
end

local own, queueDelay, tail = waiters[ownField], 0, now
local interactiveWaitsUntil, bulkWaitsSince = now, now
for _, waiter in pairs(waiters) do
  if waiter.bulk then
    bulkWaitsSince = math.min(bulkWaitsSince, waiter.since)
  else
    interactiveWaitsUntil = math.max(interactiveWaitsUntil, waiter.expiresAt)
  end
  if waiter.bulk == bulk and waiter ~= own then
    tail = math.max(tail, waiter.since + 1)
    if not own or waiter.since < own.since then queueDelay = math.max(queueDelay, waiter.expiresAt - LEEWAY - now, 1) end
  end
end

local interval, burst = 1.02 * length / limit, length / 10
local untilBulkIsDue = math.max(bulkWaitsSince, lastBulkAt) + BULK_SHARE * interval - now
local delay
if bulk then
  local yieldDelay = math.max(0, pace - burst - now, interactiveWaitsUntil - now)
  delay = math.ceil(math.max(math.min(yieldDelay, untilBulkIsDue), getCapacityDelay(limit)))
else
  delay = getCapacityDelay(untilBulkIsDue <= 0 and limit - 1 or limit)
end
delay = math.min(math.max(delay, queueDelay), MAX_DELAY)

local granted = delay == 0 and 1 or 0
if granted == 1 and requested > 1 and not next(waiters) then
  if bulk then requested = math.min(requested, 1 + math.floor((now + burst - pace) / interval)) end
  granted = math.max(1, countAvailable(requested))
end

allowWritesWhenFull()
if granted > 0 then
  addCalls(now, granted)
  redis.call('HSET', fairnessKey, 'pace', math.min(pace + (granted - 1) * interval, now + burst) + interval)
  if bulk then redis.call('HSET', fairnessKey, 'bulk_at', now) end
end
if (delay == 0 and hasMore == '1') or (delay > 0 and willWait == '1') then
  local since = delay > 0 and own and own.since or tail
  redis.call('HSET', fairnessKey, ownField, string.format('%.0f %.0f', since, now + delay + LEEWAY))
elseif delay == 0 and own then
  redis.call('HDEL', fairnessKey, ownField)
end
return {granted, delay, now}
