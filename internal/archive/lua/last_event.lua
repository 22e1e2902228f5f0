-- Finds the newest history event. Once the caller has waited for durability, no failover can undo that event or an earlier one.
--
-- Keys       history
-- Arguments  none
-- Reply      {the id of the stream's last entry}, or {} if it is empty
local entries = redis.call('XREVRANGE', prefix .. 'history', '+', '-', 'COUNT', '1')
if #entries == 0 then return {}, 0 end
return {entries[1][1]}
