// KEYS[1] is the namespace's prefix. It holds the hash tag, so every key made from it is in its slot.
//
//   session:<id>     hash    agent, tenant, version, profile, snapshot, holder
//   journal:<id>     stream  one chunk a commit, under the id of its last entry
//   run:<id>         hash    agent, tenant, session, status, row, line:<n>, request:<id>
//   held:<agent>, due:<agent>, idle:<agent>    sorted sets of sessions, by time
//   sessions[:…], runs[:…], requests[:…]       sorted sets, by position
//   feed, feed:tenant:<tenant>                 streams; fed:<id> lists a session's part of them
//   settings, budget:<agent, tenant, day>      hashes
const PRELUDE = `
local prefix = KEYS[1]
local function call(command, key, ...) return redis.call(command, prefix .. key, ...) end
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
local function whole(number) return string.format('%.0f', number) end
local function isHeld(session) return tonumber(call('ZSCORE', 'held:' .. session.agent, session.id) or 0) > now() end
local function scopes(name, tenant)
  return tenant and { name, name .. ':tenant:' .. tenant } or { name }
end
local function add(name, tenant, position, member)
  for _, index in ipairs(scopes(name, tenant)) do call('ZADD', index, position, member) end
end
local function remove(name, tenant, member)
  for _, index in ipairs(scopes(name, tenant)) do call('ZREM', index, member) end
end
local function nextPosition() return call('INCR', 'position') end
`;

const commit = `
local commit = cjson.decode(ARGV[1])
local session, lease = commit.session, commit.lease
local id, agent, tenant = session.id, session.agent, session.tenant
local version, holder = unpack(call('HMGET', 'session:' .. id, 'version', 'holder'))
local function used(spending, counter) return tonumber(call('HGET', spending.key, counter) or 0) end

-- A script does not roll back, so every check comes before the first write.
if tonumber(version or 0) ~= commit.expectedVersion then return 'stale' end
local isHolder = lease and holder == lease.worker
if not isHolder and ARGV[4] ~= '' and call('HGET', 'session:' .. id, 'snapshot') ~= ARGV[4] then return 'stale' end
if lease and holder and not isHolder and isHeld(session) then return 'stale' end
if commit.settings and commit.settings ~= (call('HGET', 'settings', agent) or '') then return 'stale' end
for _, run in ipairs(commit.runs) do
  if run.isNew and call('EXISTS', 'run:' .. run.id) == 1 then return 'stale' end
end
for _, spending in ipairs(commit.spendings) do
  for counter, cap in pairs(spending.caps or {}) do
    local amount = spending.amounts[counter]
    if amount and amount > 0 and used(spending, counter) + amount > cap then return 'stale' end
  end
end

call('XADD', 'journal:' .. id, whole(commit.version) .. '-0', 'chunk', ARGV[3])
call('HSET', 'session:' .. id, 'version', commit.version, 'snapshot', ARGV[2])
if commit.profile then call('HSET', 'session:' .. id, 'profile', commit.profile) end
if not version then
  local position = nextPosition()
  call('HSET', 'session:' .. id, 'agent', agent)
  if tenant then call('HSET', 'session:' .. id, 'tenant', tenant) end
  add('sessions', tenant, position, id)
end

local function setScore(index, score)
  if score then call('ZADD', index .. agent, score, id) else call('ZREM', index .. agent, id) end
end
local keeps = lease and lease.ms > 0
if keeps then setScore('held:', now() + lease.ms) end
if not (keeps and isHolder) then
  if keeps then
    call('HSET', 'session:' .. id, 'holder', lease.worker)
  elseif lease then
    call('HDEL', 'session:' .. id, 'holder')
    setScore('held:', nil)
  end
  local held = keeps or (holder and not lease)
  setScore('due:', not held and commit.dueAt)
  setScore('idle:', not held and commit.idleSince)
end

for _, run in ipairs(commit.runs) do
  local key = 'run:' .. run.id
  local was = call('HGET', key, 'status')
  call('HSET', key, 'row', run.row, 'status', run.status)
  if run.isNew then
    local position = nextPosition()
    call('HSET', key, 'agent', agent, 'session', id)
    if tenant then call('HSET', key, 'tenant', tenant) end
    add('runs', tenant, position, run.id)
    add('runs:agent:' .. agent, nil, position, run.id)
    add('runs:session:' .. id, nil, position, run.id)
  end
  if was ~= run.status then
    if was then remove('runs:status:' .. was, tenant, run.id) end
    add('runs:status:' .. run.status, tenant, call('ZSCORE', 'runs', run.id) or 0, run.id)
  end
end
for _, line in ipairs(commit.lines) do
  call('HSET', 'run:' .. line.runId, 'line:' .. line.position, line.line)
end
for _, request in ipairs(commit.opened) do
  local position = nextPosition()
  call('HSET', 'run:' .. request.runId, 'request:' .. request.id, whole(position) .. ' ' .. request.request)
  add('requests', tenant, position, request.id .. ' ' .. request.runId)
end
for _, request in ipairs(commit.closed) do
  call('HDEL', 'run:' .. request.runId, 'request:' .. request.id)
  remove('requests', tenant, request.id .. ' ' .. request.runId)
end
for _, event in ipairs(commit.feed) do
  local entry = whole(nextPosition()) .. '-0'
  for _, feed in ipairs(scopes('feed', tenant)) do call('XADD', feed, entry, 'event', event) end
  call('RPUSH', 'fed:' .. id, entry)
end
for _, spending in ipairs(commit.spendings) do
  for counter, amount in pairs(spending.amounts) do
    call('HSET', spending.key, counter, whole(math.max(0, used(spending, counter) + amount)))
  end
  call('EXPIRE', spending.key, 40 * 86400)
end
for _, channel in ipairs(commit.signals) do redis.pcall('PUBLISH', channel, id) end
return 'committed'
`;

// A short `commit` that parses no JSON. It writes nothing, and gives 0, unless the lease is the worker's
// already and the run keeps its status.
const step = `
local prefix = KEYS[1]
local id, agent, expected, version, worker, ms, snapshot, chunk, runId, status, row = unpack(ARGV)
local session, run = prefix .. 'session:' .. id, prefix .. 'run:' .. runId
local stored = redis.call('HMGET', session, 'version', 'holder')
if stored[1] ~= expected or stored[2] ~= worker then return 0 end
if runId ~= '' and redis.call('HGET', run, 'status') ~= status then return 0 end
redis.call('XADD', prefix .. 'journal:' .. id, version .. '-0', 'chunk', chunk)
redis.call('HSET', session, 'version', version, 'snapshot', snapshot)
if runId ~= '' then redis.call('HSET', run, 'row', row) end
local time = redis.call('TIME')
redis.call('ZADD', prefix .. 'held:' .. agent, time[1] * 1000 + math.floor(time[2] / 1000) + ms, id)
for at = 12, #ARGV do redis.pcall('PUBLISH', prefix .. ARGV[at], id) end
return 1
`;

const load = `
local fields = call('HMGET', 'session:' .. ARGV[1], 'agent', 'tenant', 'version', 'profile', 'snapshot', 'holder')
if not fields[1] then return false end
fields[7] = fields[6] and isHeld({ id = ARGV[1], agent = fields[1] }) and 'held'
return fields
`;

const renew = `
local id, agent, worker, ms = unpack(ARGV)
local version, holder = unpack(call('HMGET', 'session:' .. id, 'version', 'holder'))
if holder ~= worker then return false end
call('ZADD', 'held:' .. agent, now() + ms, id)
return version
`;

const due = `
local agent, at, limit = unpack(ARGV)
return {
  call('ZRANGE', 'held:' .. agent, '-inf', now(), 'BYSCORE', 'LIMIT', 0, limit),
  call('ZRANGE', 'due:' .. agent, '-inf', at, 'BYSCORE', 'LIMIT', 0, limit),
  call('ZRANGE', 'due:' .. agent, '(' .. at, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2] or false,
}
`;

const erase = `
local id = ARGV[1]
local version, agent, tenant = unpack(call('HMGET', 'session:' .. id, 'version', 'agent', 'tenant'))
if version ~= ARGV[2] then return 0 end
for _, runId in ipairs(call('ZRANGE', 'runs:session:' .. id, 0, -1)) do
  for _, field in ipairs(call('HKEYS', 'run:' .. runId)) do
    if field:sub(1, 8) == 'request:' then remove('requests', tenant, field:sub(9) .. ' ' .. runId) end
  end
  remove('runs', tenant, runId)
  remove('runs:agent:' .. agent, nil, runId)
  remove('runs:status:' .. (call('HGET', 'run:' .. runId, 'status') or ''), tenant, runId)
  call('UNLINK', 'run:' .. runId)
end
local entries = call('LRANGE', 'fed:' .. id, 0, -1)
for _, feed in ipairs(scopes('feed', tenant)) do
  for _, entry in ipairs(entries) do call('XDEL', feed, entry) end
  if call('XLEN', feed) == 0 then call('DEL', feed) end
end
remove('sessions', tenant, id)
for _, index in ipairs({ 'held:', 'due:', 'idle:' }) do call('ZREM', index .. agent, id) end
for _, kind in ipairs({ 'session:', 'journal:', 'runs:session:', 'fed:' }) do call('UNLINK', kind .. id) end
return 1
`;

const setSettings = `
local agent, expected, settings = unpack(ARGV)
if (call('HGET', 'settings', agent) or '') ~= expected then return 0 end
call('HSET', 'settings', agent, settings)
return 1
`;

/** By the name of the client's method that runs each. */
export const SCRIPTS = {
  detentCommit: PRELUDE + commit,
  detentStep: step,
  detentLoad: PRELUDE + load,
  detentRenew: PRELUDE + renew,
  detentDue: PRELUDE + due,
  detentErase: PRELUDE + erase,
  detentSetSettings: PRELUDE + setSettings,
};
