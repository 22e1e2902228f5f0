-- Scripts run in Redis's Lua 5.1. internal/redisdb/lua/frame.lua defines the last five globals for the scripts that it wraps.
std = 'lua51'
read_globals = {'redis', 'KEYS', 'ARGV', 'args', 'prefix', 'nextWrite', 'getTime', 'allowWritesWhenFull'}
max_line_length = 140
include_files = {'dedupe/**/*.lua', 'internal/**/*.lua', 'tasks/**/*.lua'}
