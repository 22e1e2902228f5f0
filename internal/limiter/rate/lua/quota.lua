-- A client's plain fixed-window counter. It grants as many of the requests as the window has capacity for.
--
-- Keys       NAMEcount:LENGTH:NUMBER
-- Arguments  the counter's name; the window length in ms; the limit; the number of requests
-- Reply      {the number granted, the ms until the next window}
local name, length, limit, requested = unpack(args)

local now = getTime()
local window = math.floor(now / length)
local key = string.format('%s%scount:%s:%d', prefix, name, length, window)
local granted = math.max(0, math.min(tonumber(requested), limit - (redis.call('GET', key) or 0)))
if granted > 0 then
  allowWritesWhenFull()
  if redis.call('INCRBY', key, granted) == granted then redis.call('PEXPIRE', key, 2 * length) end
end
return {granted, (window + 1) * length - now}
