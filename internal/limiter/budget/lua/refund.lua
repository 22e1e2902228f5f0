-- Refunds one reservation, or moves it to other fields, once.
--
-- Keys       spent, reservations  see reserve.lua
--            refunds              a sorted set of refunded tokens, by when they expire
-- Arguments  the fields of the day and the month; the price; the token; '1' to refund only if the token is among the reservations;
--            the suffix of the fields to move it to, or ''; the token's TTL in ms
-- Reply      {}
local day, month, price, token, onlyIfRecorded, targetSuffix, tokenTTL = unpack(args)

if onlyIfRecorded == '1' and not redis.call('ZSCORE', prefix .. 'reservations', token) then return {} end
local now = getTime()
allowWritesWhenFull()
redis.call('ZREMRANGEBYSCORE', prefix .. 'refunds', '-inf', now)
if redis.call('ZADD', prefix .. 'refunds', 'NX', now + tokenTTL, token) == 0 then return {} end
for _, field in ipairs({day, month}) do
  redis.call('HINCRBY', prefix .. 'spent', field, '-' .. price)
  if targetSuffix ~= '' then redis.call('HINCRBY', prefix .. 'spent', field .. targetSuffix, price) end
end
return {}
