-- Gives the keyspace a dataset id if it has none.
--
-- Keys       dataset
-- Arguments  a random id
-- Reply      {the stored id}
local id = args[1]

allowWritesWhenFull()
redis.call('HSETNX', prefix .. 'dataset', 'id', id)
return {redis.call('HGET', prefix .. 'dataset', 'id')}
