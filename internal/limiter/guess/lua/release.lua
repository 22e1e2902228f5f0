-- Removes a guess, if the same job has counted it.
--
-- Keys       guesses:DAY:XX  see reserve.lua
-- Arguments  the day; the entry; the tags of the identity's numbers
-- Reply      {}
local day, entry = args[1], args[2]

allowWritesWhenFull()
for index = 3, #args do
  local key, field = prefix .. 'guesses:' .. day .. ':' .. args[index]:sub(1, 2), args[index]:sub(3)
  local remaining, removedCount = (redis.call('HGET', key, field) or ''):gsub(entry, '')
  if removedCount > 0 then redis.call('HSET', key, field, remaining) end
end
return {}
