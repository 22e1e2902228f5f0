-- Reads verifications by id. A finished verification must never change, so the reply depends on the write that stored it.
--
-- Keys       id:ID, and the state:FINGERPRINT that it points to
-- Arguments  verification ids
-- Reply      for each id, the value of id:ID and the value of its state. A value is '' if there is none.
local VERSION_LENGTH = 12

local reply, dependsOnWrite = {}, 0
for index, id in ipairs(args) do
  local idKey = prefix .. 'id:' .. id
  local idValue = redis.call('GET', idKey) or ''
  local isPointer = idValue:sub(1, 1) == '>'
  local stateValue = isPointer and redis.call('GET', prefix .. 'state:' .. idValue:sub(2)) or ''
  reply[2 * index - 1] = idValue
  reply[2 * index] = stateValue

  local value = isPointer and stateValue or idValue
  if value ~= '' and redis.call('PTTL', idKey) >= 0 then -- Only the key of a finished verification expires.
    local write = value:sub(VERSION_LENGTH + 1, value:find(':', 1, true) - 1)
    dependsOnWrite = math.max(dependsOnWrite, tonumber(write))
  end
end
return reply, dependsOnWrite
