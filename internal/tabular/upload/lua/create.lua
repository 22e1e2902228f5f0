-- Creates a job if the limits allow it.
--
-- Keys       jobs, job:ID (see store.go)
-- Arguments  the id; the client; the file's size; the sealed details; the TTL in ms;
--            the maximum jobs for one client; the maximum jobs in total; the maximum bytes in total
-- Reply      {'created'}, {'client_limit'} or {'total_limit'}
local id, client, size, details, ttl, maxClientJobs, maxJobs, maxBytes = unpack(args)
local listKey, jobKey = prefix .. 'jobs', prefix .. 'job:' .. id

local now = getTime()
local clientJobCount, jobCount, byteCount = 0, 0, tonumber(size)
for _, otherID in ipairs(redis.call('ZRANGEBYSCORE', listKey, now, '+inf')) do
  if otherID == id then return {'created'} end -- The command was sent twice.
  local other = redis.call('HMGET', prefix .. 'job:' .. otherID, 'client', 'size')
  if other[1] then
    clientJobCount = clientJobCount + (other[1] == client and 1 or 0)
    jobCount = jobCount + 1
    byteCount = byteCount + other[2]
  end
end
if clientJobCount >= tonumber(maxClientJobs) then return {'client_limit'} end
if jobCount >= tonumber(maxJobs) or byteCount > tonumber(maxBytes) then return {'total_limit'} end

redis.call('HSET', jobKey, 'client', client, 'size', size, 'status', 'draft', 'done', '0', 'details', details)
redis.call('PEXPIRE', jobKey, ttl)
redis.call('ZREMRANGEBYSCORE', listKey, '-inf', now)
redis.call('ZADD', listKey, now + ttl, id)
return {'created'}
