-- Raises the amounts that count as spent.
--
-- Keys       spent
-- Arguments  a day and its minimum amount; a month and its minimum amount
-- Reply      {}
local day, dayAmount, month, monthAmount = unpack(args)

allowWritesWhenFull()
for period, amount in pairs({[day] = dayAmount, [month] = monthAmount}) do
  if tonumber(redis.call('HGET', prefix .. 'spent', period) or 0) < tonumber(amount) then
    redis.call('HSET', prefix .. 'spent', period, amount)
  end
end
return {}
