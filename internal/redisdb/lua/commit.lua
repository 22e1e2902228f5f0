-- Compare-and-set: runs a list of commands if every guarded key has its expected version.
-- A key's version is the start of its string value, or '' if the key does not exist.
--
-- Keys       those that the guards and the commands name, all under the prefix
-- Arguments  this commit's version; '1' to commit even at maxmemory; the number of guards;
--            a key and its expected version for each guard;
--            a word count and the words for each command.
--            The command PUT key body ttl stores a versioned value: version, write number, ':' and body.
-- Reply      {1} if it is committed, or {0, the value of each guarded key} on a conflict
local version, allowWhenFull, guardCount = unpack(args, 1, 3)
local index = 4

local values, conflict = {0}, false
for guard = 1, tonumber(guardCount) do
  local value = redis.call('GET', args[index]) or ''
  local storedVersion = value:sub(1, #version)
  if storedVersion == version then return {1} end -- The commit was sent twice.
  conflict = conflict or storedVersion ~= args[index + 1]
  values[1 + guard] = value
  index = index + 2
end
if conflict then return values, 0 end

if allowWhenFull == '1' then allowWritesWhenFull() end
while args[index] do
  local last = index + args[index]
  if args[index + 1] ~= 'PUT' then
    redis.call(unpack(args, index + 1, last))
  else
    local value = version .. string.format('%.0f:', nextWrite) .. args[index + 3]
    if args[last] == '0' then
      redis.call('SET', args[index + 2], value)
    else
      redis.call('SET', args[index + 2], value, 'PX', args[last])
    end
  end
  index = last + 1
end
return {1}
