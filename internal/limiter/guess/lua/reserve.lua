-- Checks an identity against the limit on guesses, and counts it if it is allowed.
--
-- Keys       guesses:DAY:XX  256 hashes, because Redis packs small ones tightly and would block on freeing a huge one.
--                            XX and the field are a number's tag. The value has an entry for each identity that was
--                            tried with that number: its tag of 7 hex digits, then ':' and the job that counted it.
-- Arguments  the day; the keys' TTL in ms; the limit; '1' to count, or '0' only to check; the entry; the tag of each number
-- Reply      {1} if the identity is allowed, or else {0}
local day, ttl, limit, shouldCount, entry = args[1], args[2], tonumber(args[3]), args[4] == '1', args[5]
local TAG_LENGTH = 7

local updates = {}
for index = 6, #args do
  local key, field = prefix .. 'guesses:' .. day .. ':' .. args[index]:sub(1, 2), args[index]:sub(3)
  local entries = redis.call('HGET', key, field) or ''
  if not entries:find(entry:sub(1, TAG_LENGTH), 1, true) then
    local identityTags = entries:gsub(':......', '')
    if #identityTags >= limit * TAG_LENGTH then return {0} end
    table.insert(updates, {key = key, field = field, entries = entries .. entry})
  end
end

allowWritesWhenFull()
for _, update in ipairs(shouldCount and updates or {}) do
  local isNewHash = redis.call('HSET', update.key, 'expires', '', update.field, update.entries) == 2
  if isNewHash then redis.call('PEXPIRE', update.key, ttl) end
end
return {1}
