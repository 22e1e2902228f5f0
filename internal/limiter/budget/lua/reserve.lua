-- Reserves the price of up to count calls, as far as the caps allow.
--
-- Keys       spent         a hash of the amounts that are spent or reserved, by day and by month, with a suffix if simulated
--            reservations  a sorted set of the last minute's reservation tokens, which recognises a resent command
-- Arguments  the day; the month; the price; the count; the daily and the monthly cap, each '' for none;
--            a token prefix, to which each reservation appends its number from 1, or '' to record no tokens;
--            the suffix of the fields to charge; that of the simulated amounts, which count too
-- Reply      {the number of reservations}
local day, month, price, count, dailyCap, monthlyCap, tokenPrefix, suffix, simulatedSuffix = unpack(args)
local spentKey, reservationsKey = prefix .. 'spent', prefix .. 'reservations'
local TOKEN_TTL = 60000
local function getSpent(field) return redis.call('HGET', spentKey, field) or 0 end

if tokenPrefix ~= '' then
  local earlierCount = 0
  while redis.call('ZSCORE', reservationsKey, tokenPrefix .. earlierCount + 1) do earlierCount = earlierCount + 1 end
  if earlierCount > 0 then return {earlierCount} end
end

count = tonumber(count)
for period, cap in pairs({[day] = dailyCap, [month] = monthlyCap}) do
  if cap ~= '' then count = math.min(count, math.floor((cap - getSpent(period) - getSpent(period .. simulatedSuffix)) / price)) end
end
if count < 1 then return {0}, 0 end

allowWritesWhenFull()
local amount = string.format('%.0f', count * price)
redis.call('HINCRBY', spentKey, day .. suffix, amount)
redis.call('HINCRBY', spentKey, month .. suffix, amount)
if tokenPrefix ~= '' then
  local now = getTime()
  redis.call('ZREMRANGEBYSCORE', reservationsKey, '-inf', now - TOKEN_TTL)
  for number = 1, count do redis.call('ZADD', reservationsKey, now, tokenPrefix .. number) end
end
return {count}
