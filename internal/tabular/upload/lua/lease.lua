-- Acquires or renews the right to run a job, and records its progress.
--
-- Keys       job:ID
-- Arguments  the id; the owner's token; the lease's TTL in ms; the number of finished identities
-- Reply      {'held'}, {'cancelling'} if it is held for a job with that status, {'taken'} if another API has the lease,
--            or {'stopped'} if the job is not active
local id, token, ttl, doneCount = unpack(args)
local key = prefix .. 'job:' .. id

local now = getTime()
local status, owner, expiresAt, storedDoneCount = unpack(redis.call('HMGET', key, 'status', 'owner', 'lease', 'done'))
if status ~= 'running' and status ~= 'cancelling' then return {'stopped'} end
local leftMillis = (expiresAt or 0) - now -- It exceeds the TTL only if Redis's clock has stepped back.
if owner ~= token and leftMillis > 0 and leftMillis <= tonumber(ttl) then return {'taken'} end
allowWritesWhenFull()
redis.call('HSET', key, 'owner', token, 'lease', now + ttl)
if status == 'cancelling' then return {'cancelling'} end
redis.call('HSET', key, 'done', math.max(tonumber(storedDoneCount), tonumber(doneCount)))
return {'held'}
