-- Tries to acquire the lock of an open verification's identity, and reads the identity's state.
--
-- Keys       id:ID, and the state:FINGERPRINT and lock:FINGERPRINT that it points to
-- Arguments  the verification id; the task's token; the lock's TTL in seconds
-- Reply      {} if the verification is not open, or else
--            {the fingerprint, the state's value, the token of the lock's holder, the lock's remaining ms, the time}
local id, token, ttlSeconds = unpack(args)

local idKey = prefix .. 'id:' .. id
if redis.call('PTTL', idKey) ~= -1 then return {} end -- Only the key of an open verification has no TTL.
local fingerprint = redis.call('GET', idKey):sub(2)
local stateValue = redis.call('GET', prefix .. 'state:' .. fingerprint) or ''

allowWritesWhenFull()
local lockKey = prefix .. 'lock:' .. fingerprint
if redis.call('SET', lockKey, token, 'NX', 'EX', ttlSeconds) then
  return {fingerprint, stateValue, token, ttlSeconds * 1000, getTime()}
end
return {fingerprint, stateValue, redis.call('GET', lockKey), redis.call('PTTL', lockKey), getTime()}
