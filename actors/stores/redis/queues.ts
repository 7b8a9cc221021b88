// The Lua for the sessions that wait for a worker's slot. scripts.ts lists the keys, and has the helpers.
import { PROMOTED_A_SWEEP } from '../store.ts';

// A session's field `queued` is the version at which it joined its tenant's queue.
export const QUEUES = `
local NEW_WORK = 2 ^ 50
local function queueOf(agent, tenant) return 'ready:' .. cjson.encode({ agent, tenant }) end
local function afterLast(key, below)
  return (call('ZRANGE', key, '(' .. below, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 1, 'WITHSCORES')[2] or 0) + 1
end
local function awaitTurn(agent, tenant)
  call('ZADD', 'turns:' .. agent, 'NX', whole(afterLast('turns:' .. agent, '+inf')), tenant)
end
local function enqueue(id, isNew)
  local agent, tenant, version, holder, queued =
    unpack(call('HMGET', 'session:' .. id, 'agent', 'tenant', 'version', 'holder', 'queued'))
  if not agent or holder or queued == version then return end
  local queue = queueOf(agent, tenant or '')
  local place = isNew and math.max(NEW_WORK, afterLast(queue, '+inf')) or afterLast(queue, whole(NEW_WORK))
  call('ZADD', queue, whole(place), id)
  call('HSET', 'session:' .. id, 'queued', version)
  awaitTurn(agent, tenant or '')
end
local function dequeue(id, agent, tenant)
  local queue = queueOf(agent, tenant or '')
  if call('ZREM', queue, id) == 0 then return end
  call('ZREM', 'turns:' .. agent, tenant or '')
  if call('EXISTS', queue) == 1 then awaitTurn(agent, tenant or '') end
end
`;

// Its first write frees memory, so Redis runs it at `maxmemory` too.
export const due = `
local agent, at, most = ARGV[1], ARGV[2], tonumber(ARGV[3])
for _, id in ipairs(call('ZRANGE', 'due:' .. agent, '-inf', at, 'BYSCORE', 'LIMIT', 0, ${PROMOTED_A_SWEEP})) do
  call('ZREM', 'due:' .. agent, id)
  enqueue(id)
end
local tenants, queues = call('ZRANGE', 'turns:' .. agent, 0, most - 1), {}
for turn, tenant in ipairs(tenants) do
  queues[turn] = {}
  for _, id in ipairs(call('ZRANGE', queueOf(agent, tenant), 0, most - #tenants)) do
    local version, queued, hasMail = unpack(call('HMGET', 'session:' .. id, 'version', 'queued', 'hasMail'))
    if queued and queued == version then
      table.insert(queues[turn], id)
    else
      -- A format 1 process has committed to the session, or deleted it.
      dequeue(id, agent, tenant)
      if hasMail then enqueue(id) else call('DEL', 'inbox:' .. id) end
    end
  end
end
return {
  call('ZRANGE', 'held:' .. agent, '-inf', now(), 'BYSCORE', 'LIMIT', 0, most),
  queues,
  call('ZRANGE', 'due:' .. agent, '(' .. at, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2] or false,
}
`;
