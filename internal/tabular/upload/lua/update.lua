-- Sets fields of a job, if it exists and has the expected status.
--
-- Keys       job:ID
-- Arguments  the id; the expected status, or '' for any; names and values
-- Reply      {1 if the job was updated}
local id, expectedStatus = unpack(args)
local key = prefix .. 'job:' .. id

local status = redis.call('HGET', key, 'status')
if not status or (expectedStatus ~= '' and status ~= expectedStatus) then return {0} end
allowWritesWhenFull()
redis.call('HSET', key, unpack(args, 3))
return {1}
