import { topic } from '../topics.ts';
import { PAGE_BYTES } from '../store.ts';
import { due, QUEUES } from './queues.ts';

// KEYS[1] is the namespace's prefix. It holds the hash tag, so every key made from it is in its slot.
// KEYS[2] is the prefix of its channels.
//
//   session:<id>     hash    agent, tenant, version, profile, snapshot, holder, queued, hasMail, mail:<id>, blob:<key>
//   inbox:<id>       list    the ids of its messages, oldest first
//   journal:<id>     stream  one chunk a commit, under the id of its last entry
//   run:<id>         hash    agent, tenant, session, status, row, line:<n>, request:<id>, tag:<tag>
//   held:<agent>, due:<agent>, idle:<agent>    sorted sets of sessions, by time
//   ready:<agent, tenant>                      sorted set of sessions that wait for a worker, new work last
//   turns:<agent>                              sorted set of the tenants that have such sessions, next first
//   sessions[:…], runs[:…], requests[:…]       sorted sets, by position
//   feed, feed:tenant:<tenant>                 streams; fed:<id> lists a session's part of them
//   workers, worker:<id>                       sorted set by expiry, and each one's announcement
//   indexing                                   hash, which tells whether the compound indexes are complete
//   settings, budget:<agent, tenant, day>      hashes
//   spenders:<agent, day>                      sorted set of tenants, by their actions, negated
//
// Messages and blobs are fields of their session's hash, so they go with it even when a format 1 process
// deletes it. That process leaves ids behind in the newer indexes, so readers check each against its hash.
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
local function nextPosition()
  call('HINCRBY', 'indexing', 'counted', 1)
  return call('INCR', 'position')
end
local function ofAgent(agent, status) return 'runs:agent:' .. agent .. (status and ':status:' .. status or '') end
`;

const MAIL = `
local function deliver(id, mailId, body, capacity)
  local agent, holder, hasMail = unpack(call('HMGET', 'session:' .. id, 'agent', 'holder', 'hasMail'))
  if not agent then return 'missing' end
  if call('HEXISTS', 'session:' .. id, 'mail:' .. mailId) == 0 then
    if (hasMail and call('LLEN', 'inbox:' .. id) or 0) >= capacity then return 'full' end
    call('HSET', 'session:' .. id, 'mail:' .. mailId, body, 'hasMail', 1)
    if not hasMail then call('DEL', 'inbox:' .. id) end
    call('RPUSH', 'inbox:' .. id, mailId)
    enqueue(id)
  end
  if holder then redis.pcall('PUBLISH', KEYS[2] .. '${topic.worker('')}' .. holder, id) end
  return 'posted'
end
`;

// ARGV: the commit as JSON, its snapshot, its chunk, the expected snapshot, then the bytes of each blob.
const commit = `
local commit = cjson.decode(ARGV[1])
local session, lease = commit.session, commit.lease
local id, agent, tenant = session.id, session.agent, session.tenant
local version, holder, hasMail, queued =
  unpack(call('HMGET', 'session:' .. id, 'version', 'holder', 'hasMail', 'queued'))
local function used(spending, counter) return tonumber(call('HGET', spending.key, counter) or 0) end

-- A script does not roll back, so every check comes before the first write.
if tonumber(version or 0) ~= commit.expectedVersion then return 'stale' end
local isHolder = lease and holder == lease.worker
if ARGV[4] ~= '' and call('HGET', 'session:' .. id, 'snapshot') ~= ARGV[4] then return 'stale' end
if lease and holder and not isHolder and isHeld(session) then return 'stale' end
if #commit.taken == 0 and hasMail then return 'stale' end
for _, mailId in ipairs(commit.taken) do
  if call('HEXISTS', 'session:' .. id, 'mail:' .. mailId) == 0 then return 'stale' end
end
for key, read in pairs(commit.settings or {}) do
  if read ~= (call('HGET', 'settings', key) or '') then return 'stale' end
end
for _, run in ipairs(commit.runs) do
  if run.isNew and call('EXISTS', 'run:' .. run.id) == 1 then return 'stale' end
end
local budgets = {}
for _, spending in ipairs(commit.spendings) do
  local totals = budgets[spending.key] or {}
  budgets[spending.key] = totals
  for counter, amount in pairs(spending.amounts) do
    totals[counter] = math.max(0, (totals[counter] or used(spending, counter)) + amount)
    local cap = spending.caps and spending.caps[counter]
    if cap and amount > 0 and totals[counter] > cap then return 'stale' end
  end
end

call('XADD', 'journal:' .. id, whole(commit.version) .. '-0', 'chunk', ARGV[3])
call('HSET', 'session:' .. id, 'version', commit.version, 'snapshot', ARGV[2])
if commit.profile then call('HSET', 'session:' .. id, 'profile', commit.profile) end
for at, key in ipairs(commit.blobs) do call('HSET', 'session:' .. id, 'blob:' .. key, ARGV[4 + at]) end
if commit.expectedVersion == 0 then
  local position = nextPosition()
  call('HSET', 'session:' .. id, 'agent', agent)
  if tenant then call('HSET', 'session:' .. id, 'tenant', tenant) end
  add('sessions', tenant, position, id)
  add('sessions:agent:' .. agent, tenant, position, id)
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
  if queued == version and version then dequeue(id, agent, tenant) end
  if commit.isNewWork then enqueue(id, true) end
  setScore('due:', not held and not commit.isNewWork and commit.dueAt)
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
    add(ofAgent(agent), tenant, position, run.id)
    add('runs:session:' .. id, nil, position, run.id)
    for _, tag in ipairs(run.tags or {}) do
      call('HSET', key, 'tag:' .. tag, 1)
      add('runs:tag:' .. tag, nil, position, run.id)
    end
  end
  if was ~= run.status then
    if was then
      remove('runs:status:' .. was, tenant, run.id)
      remove(ofAgent(agent, was), tenant, run.id)
    end
    local position = call('ZSCORE', 'runs', run.id) or 0
    add('runs:status:' .. run.status, tenant, position, run.id)
    add(ofAgent(agent, run.status), tenant, position, run.id)
  end
end
for _, line in ipairs(commit.lines) do
  call('HSET', 'run:' .. line.runId, 'line:' .. line.position, line.line)
end
for _, request in ipairs(commit.opened) do
  local position = tonumber(call('ZSCORE', 'requests', request.id .. ' ' .. request.runId)) or nextPosition()
  call('HSET', 'run:' .. request.runId, 'request:' .. request.id, whole(position) .. ' ' .. request.request)
  add('requests', tenant, position, request.id .. ' ' .. request.runId)
end
for _, request in ipairs(commit.closed) do
  call('HDEL', 'run:' .. request.runId, 'request:' .. request.id)
  remove('requests', tenant, request.id .. ' ' .. request.runId)
end
-- Positions keep up with the clock, so a promoted replica does not give out again those of events that it missed.
local lag = #commit.feed > 0 and now() * 100 - (call('GET', 'position') or 0) or 0
if lag > 0 then
  call('INCRBY', 'position', whole(lag))
  call('HINCRBY', 'indexing', 'counted', whole(lag))
end
for _, event in ipairs(commit.feed) do
  local entry = whole(nextPosition()) .. '-0'
  for _, feed in ipairs(scopes('feed', tenant)) do call('XADD', feed, entry, 'event', event) end
  call('RPUSH', 'fed:' .. id, entry)
end
for key, value in pairs(commit.nextSettings or {}) do call('HSET', 'settings', key, value) end
for key, totals in pairs(budgets) do
  for counter, total in pairs(totals) do call('HSET', key, counter, whole(total)) end
  call('EXPIRE', key, 40 * 86400)
end
for _, spending in ipairs(commit.spendings) do
  local actions = budgets[spending.key].actions
  if spending.ranking and actions then
    call('ZADD', spending.ranking, whole(-actions), commit.session.tenant)
    call('EXPIRE', spending.ranking, 40 * 86400)
  end
end

for _, mailId in ipairs(commit.taken) do
  call('HDEL', 'session:' .. id, 'mail:' .. mailId)
  call('LREM', 'inbox:' .. id, 1, mailId)
end
if hasMail and call('EXISTS', 'inbox:' .. id) == 0 then
  call('HDEL', 'session:' .. id, 'hasMail')
elseif hasMail then
  enqueue(id)
end
for _, mail in ipairs(commit.sent) do
  local to, key = mail.to, 'session:' .. mail.to.id
  if mail.opens and call('EXISTS', key) == 0 then
    call('HSET', key, 'agent', to.agent, 'version', 0, 'profile', '', 'snapshot', '')
    if to.tenant then call('HSET', key, 'tenant', to.tenant) end
  end
  deliver(to.id, mail.id, mail.body, math.huge)
end
for _, topic in ipairs(commit.signals) do redis.pcall('PUBLISH', KEYS[2] .. topic, id) end
return 'committed'
`;

// A short `commit` that parses no JSON. It writes nothing, and gives 0, unless the lease is the worker's
// already and the run keeps its status.
const step = `
local prefix = KEYS[1]
local id, agent, expected, version, worker, ms, before, snapshot, chunk, runId, status, row = unpack(ARGV)
local session, run = prefix .. 'session:' .. id, prefix .. 'run:' .. runId
local stored = redis.call('HMGET', session, 'version', 'holder', 'hasMail', 'snapshot')
if stored[1] ~= expected or stored[2] ~= worker or stored[3] then return 0 end
if before ~= '' and stored[4] ~= before then return 0 end
if runId ~= '' and redis.call('HGET', run, 'status') ~= status then return 0 end
redis.call('XADD', prefix .. 'journal:' .. id, version .. '-0', 'chunk', chunk)
redis.call('HSET', session, 'version', version, 'snapshot', snapshot)
if runId ~= '' then redis.call('HSET', run, 'row', row) end
local time = redis.call('TIME')
redis.call('ZADD', prefix .. 'held:' .. agent, time[1] * 1000 + math.floor(time[2] / 1000) + ms, id)
for at = 13, #ARGV do redis.pcall('PUBLISH', KEYS[2] .. ARGV[at], id) end
return 1
`;

const load = `
local fields = call('HMGET', 'session:' .. ARGV[1], 'agent', 'tenant', 'version', 'profile', 'snapshot', 'holder', 'hasMail')
if not fields[1] then return false end
fields[8] = fields[6] and isHeld({ id = ARGV[1], agent = fields[1] }) and 'held'
return fields
`;

const renew = `
local id, agent, worker, ms = unpack(ARGV)
local version, holder, hasMail = unpack(call('HMGET', 'session:' .. id, 'version', 'holder', 'hasMail'))
if holder ~= worker then return false end
call('ZADD', 'held:' .. agent, now() + ms, id)
return { version, hasMail }
`;

const post = `
return deliver(ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]))
`;

const inbox = `
local session, page, bytes = 'session:' .. ARGV[1], {}, 0
if call('HEXISTS', session, 'hasMail') == 0 then return page end
for at, id in ipairs(call('LRANGE', 'inbox:' .. ARGV[1], 0, -1)) do
  local body = call('HGET', session, 'mail:' .. id)
  page[at], bytes = { id, body }, bytes + #body
  if bytes >= ${PAGE_BYTES} then break end
end
return page
`;

// Gives the chunks, and 1 if none follows. It reads one at a time, since the next may hold megabytes.
const journal = `
local id, after, limit = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local chunks, bytes = {}, 0
while #chunks < limit and bytes < ${PAGE_BYTES} do
  local entry = call('XRANGE', 'journal:' .. id, whole(after + 1), '+', 'COUNT', 1)[1]
  if not entry then return { chunks, 1 } end
  local chunk = entry[2][2]
  table.insert(chunks, chunk)
  after, bytes = tonumber(entry[1]:match('%d+')), bytes + #chunk
end
return { chunks, after >= tonumber(call('HGET', 'session:' .. id, 'version') or 0) and 1 or 0 }
`;

const idle = `
local index, before, limit = 'idle:' .. ARGV[1], ARGV[2], tonumber(ARGV[3])
local ids, offset = {}, 0
repeat
  local batch = call('ZRANGE', index, '-inf', before, 'BYSCORE', 'LIMIT', offset, limit - #ids)
  for _, id in ipairs(batch) do
    if call('HEXISTS', 'session:' .. id, 'hasMail') == 0 then table.insert(ids, id) end
  end
  offset = offset + #batch
until #batch == 0 or #ids == limit
return ids
`;

// Its first write frees memory, so Redis runs it at `maxmemory` too.
const erase = `
local id = ARGV[1]
local version, agent, tenant = unpack(call('HMGET', 'session:' .. id, 'version', 'agent', 'tenant'))
if version ~= ARGV[2] then return 0 end
for _, runId in ipairs(call('ZRANGE', 'runs:session:' .. id, 0, -1)) do
  for _, field in ipairs(call('HKEYS', 'run:' .. runId)) do
    if field:sub(1, 8) == 'request:' then remove('requests', tenant, field:sub(9) .. ' ' .. runId) end
    if field:sub(1, 4) == 'tag:' then remove('runs:' .. field, nil, runId) end
  end
  remove('runs', tenant, runId)
  local status = call('HGET', 'run:' .. runId, 'status') or ''
  remove('runs:status:' .. status, tenant, runId)
  remove(ofAgent(agent), tenant, runId)
  remove(ofAgent(agent, status), tenant, runId)
  call('UNLINK', 'run:' .. runId)
end
local entries = call('LRANGE', 'fed:' .. id, 0, -1)
for _, feed in ipairs(scopes('feed', tenant)) do
  for _, entry in ipairs(entries) do call('XDEL', feed, entry) end
  if call('XLEN', feed) == 0 then call('DEL', feed) end
end
remove('sessions', tenant, id)
remove('sessions:agent:' .. agent, tenant, id)
for _, index in ipairs({ 'held:', 'due:', 'idle:' }) do call('ZREM', index .. agent, id) end
dequeue(id, agent, tenant)
for _, kind in ipairs({ 'session:', 'journal:', 'inbox:', 'runs:session:', 'fed:' }) do call('UNLINK', kind .. id) end
return 1
`;

const announce = `
local worker, document, ms = ARGV[1], ARGV[2], tonumber(ARGV[3])
call('ZREMRANGEBYSCORE', 'workers', '-inf', now())
if ms == 0 then return call('ZREM', 'workers', worker) + call('DEL', 'worker:' .. worker) end
call('SET', 'worker:' .. worker, document, 'PX', ms)
call('ZADD', 'workers', now() + ms, worker)
`;

const announcements = `
local documents = {}
for _, worker in ipairs(call('ZRANGE', 'workers', now(), '+inf', 'BYSCORE')) do
  documents[#documents + 1] = call('GET', 'worker:' .. worker) or nil
end
return documents
`;

const setSettings = `
local key, expected, settings = unpack(ARGV)
if (call('HGET', 'settings', key) or '') ~= expected then return 0 end
call('HSET', 'settings', key, settings)
return 1
`;

// Gives the format that it found. Format 2 only adds keys and fields, so marking it is the whole upgrade.
const upgrade = `#!lua flags=allow-oom
local found = tonumber(redis.call('GET', KEYS[1] .. 'format') or 0)
if found < tonumber(ARGV[1]) then redis.call('SET', KEYS[1] .. 'format', ARGV[1]) end
return found
`;

// Only a format 1 process takes a position without counting it. Gives how many it has taken, how many of those
// `reindex` has made up for, and the size of each index in ARGV.
const survey = `
local counted, settled = unpack(call('HMGET', 'indexing', 'counted', 'settled'))
local reply = { (call('GET', 'position') or 0) - (counted or 0), tonumber(settled or 0) }
for _, index in ipairs(ARGV) do table.insert(reply, call('ZCARD', index)) end
return reply
`;

// Adds a batch of sessions or runs to the compound indexes. Gives the position of the last, if there was one.
const reindex = `
local kind, after = unpack(ARGV)
local batch = call('ZRANGE', kind .. 's', '(' .. after, '+inf', 'BYSCORE', 'LIMIT', 0, 500, 'WITHSCORES')
for at = 1, #batch, 2 do
  local id, position = batch[at], batch[at + 1]
  local agent, tenant, status = unpack(call('HMGET', kind .. ':' .. id, 'agent', 'tenant', 'status'))
  if agent then add(kind .. 's:agent:' .. agent, tenant, position, id) end
  if agent and status then add(ofAgent(agent, status), tenant, position, id) end
end
return batch[#batch]
`;

const emptyWrite = `
redis.call('SET', KEYS[1] .. 'probe', 1)
return redis.call('DEL', KEYS[1] .. 'probe')
`;

/** By the name of the client's method that runs each. */
export const SCRIPTS = {
  detentCommit: PRELUDE + QUEUES + MAIL + commit,
  detentPost: PRELUDE + QUEUES + MAIL + post,
  detentInbox: PRELUDE + inbox,
  detentJournal: PRELUDE + journal,
  detentIdle: PRELUDE + idle,
  detentUpgrade: upgrade,
  detentSurvey: PRELUDE + survey,
  detentReindex: PRELUDE + reindex,
  detentProbe: emptyWrite,
  detentBarrier: `#!lua flags=allow-oom${emptyWrite}`,
  detentStep: step,
  detentLoad: PRELUDE + load,
  detentRenew: PRELUDE + renew,
  detentDue: PRELUDE + QUEUES + due,
  detentErase: PRELUDE + QUEUES + erase,
  detentAnnounce: PRELUDE + announce,
  detentAnnouncements: PRELUDE + announcements,
  detentSetSettings: PRELUDE + setSettings,
};

export type ScriptName = keyof typeof SCRIPTS;
export type ScriptArgument = string | number | Buffer;
