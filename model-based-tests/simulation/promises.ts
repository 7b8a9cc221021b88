// The promises, stated over the ledger and the public API. Nothing here knows the machines.
import { isDeepStrictEqual } from 'node:util';
import type { Run, RunEvent, Runtime } from 'detent';
import { checkErrand } from './errand-promises.ts';
import { type People, resultOf } from './people.ts';
import { WORKFLOW, type World } from './world.ts';

const SAFE_TO_REPEAT = ['look', 'put'];
const ON_THE_BUDGET = ['pay', 'put', 'book', 'refund', 'deploy'];
const MOST_ATTEMPTS = 4;

export function hasEnded({ status }: Run) {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}

function childrenOf({ id }: Run, all: Run[]) {
  return all.filter(({ parent }) => parent?.runId === id);
}

/** P9: it has ended, or what it shows is truly what it waits for. */
export function isAtRest(world: World, run: Run, all: Run[]): boolean {
  const isLive = (request: Run['requests'][number]) =>
    request.type !== 'approval' || Date.parse(request.expiresAt) > world.clock.now();
  const { reason, until = '' } = run.blockedOn ?? {};
  const hasCause =
    run.requests.length > 0 ||
    ((reason === 'call' || reason === 'timer') && Date.parse(until) > world.clock.now()) ||
    (reason === 'event' && !(Date.parse(until) <= world.clock.now())) ||
    (reason === 'child' && childrenOf(run, all).some((child) => !hasEnded(child)));
  if (run.status === 'waiting') return hasCause && run.requests.every(isLive);
  if (run.status !== 'queued') return run.status !== 'running';
  const isAhead = (other: Run) => other.sessionId === run.sessionId && other.status !== 'queued';
  return run.blockedOn?.reason === 'session' && all.some((other) => isAhead(other) && !hasEnded(other));
}

/** For when every run has ended. */
export async function checkPromises(world: World, people: People, auditor: Runtime, runs: Run[]) {
  for (const id of people.started) {
    const isStored = runs.some((run) => run.id === id);
    world.require(isStored, `P4: ${id} was acknowledged, and is lost`);
  }
  for (const run of runs) {
    const events = await Array.fromAsync(auditor.events(run.id));
    checkExecutions(world, run, events);
    checkReceipt(world, run);
    checkAcknowledged(world, people, run, events);
    checkEnding(world, run, events);
    checkJobs(world, run, events);
    checkChildren(world, run, childrenOf(run, runs), events);
    if (run.agent === WORKFLOW) checkErrand(world, run, childrenOf(run, runs));
  }
  await checkBudget(world, auditor, runs);
}

function ofType<Type extends RunEvent['type']>(events: RunEvent[], type: Type) {
  return events.filter((event): event is Extract<RunEvent, { type: Type }> => event.type === type);
}

function checkExecutions(world: World, run: Run, events: RunEvent[]) {
  for (const { callId, tool, input, version = 0 } of world.ledger.filter(({ runId }) => runId === run.id)) {
    const earlier = events.filter(({ id = Infinity }) => id <= version);
    const intent = ofType(earlier, 'call.started').find((event) => event.callId === callId);
    world.require(isDeepStrictEqual(intent?.input, input), `P1: ${callId} ran before its intent was stored`);

    const times = world.executionsOf(callId).length;
    const most = SAFE_TO_REPEAT.includes(tool) ? MOST_ATTEMPTS : 1;
    world.require(times <= most, `P2: ${tool} ${callId} ran ${times} times`);
    if (times > 1) world.seen.add('repeated safely');

    const line = run.receipt.find((each) => each.callId === callId);
    world.require(line || tool === 'look', `P2: ${callId} ran, and is not in the receipt`);

    world.require(tool !== 'wipe', `P13: ${callId} ran, though the root denies it`);
    if (tool !== 'refund') continue;
    const asked = ofType(earlier, 'request.opened').findLast(({ request }) => request.callId === callId);
    const { reply } =
      ofType(earlier, 'request.closed').find((each) => each.requestId === asked?.requestId) ?? {};
    const approved = reply?.type === 'approve' && (reply.input ?? asked?.request.input);
    world.require(isDeepStrictEqual(approved, input), `P3: ${callId} is not what a person approved`);
  }
}

function checkReceipt(world: World, run: Run) {
  for (const { callId, outcome, mayHaveApplied } of run.receipt) {
    const isApplied = world.isApplied(callId);
    const isTrue = outcome === 'succeeded' ? isApplied : mayHaveApplied || !isApplied;
    world.require(isTrue, `P2: ${callId} is ${outcome}, and the ledger says that applied is ${isApplied}`);
    world.require(outcome !== 'pending', `P9: ${callId} is still pending, though ${run.id} has ended`);
    world.seen.add(`call ${outcome}`);
  }
}

function checkAcknowledged(world: World, people: People, run: Run, events: RunEvent[]) {
  if (people.cancelled.has(run.id))
    world.require(run.status === 'cancelled', `P4: ${run.id} took a cancel, and is ${run.status}`);
  for (const { message, isAcknowledged } of people.steers.filter(({ runId }) => runId === run.id)) {
    const times = ofType(events, 'message').filter(({ text }) => text === message).length;
    world.require(
      times === 1 || (times === 0 && !isAcknowledged),
      `P4: "${message}" is stored ${times} times`,
    );
  }
  for (const { request, reply } of people.replies.filter((each) => each.request.runId === run.id)) {
    const stored = ofType(events, 'request.closed').filter(({ requestId }) => requestId === request.id);
    const isKept = stored.length === 1 && isDeepStrictEqual(stored[0]?.reply, reply);
    world.require(
      isKept,
      `P4: the ${reply.type} of ${request.callId} was acknowledged, and is not what counted`,
    );
  }
}

function checkEnding(world: World, run: Run, events: RunEvent[]) {
  const starts = ofType(events, 'run.started').length;
  world.require(starts <= 1, `${run.id} started ${starts} times`);
  world.require(run.requests.length === 0, `P9: ${run.id} has ended with a request open`);
  // No tool and no model error here is Terminal by itself.
  const { code } = run.error ?? {};
  const isFair = run.status !== 'failed' || code === 'crash_loop' || code === 'model_unavailable';
  world.require(isFair, `P6: ${run.id} failed with ${code}`);
  world.seen.add(`run ${run.status}`);
  for (const { resolution } of ofType(events, 'request.closed')) world.seen.add(`request ${resolution}`);
}

function checkJobs(world: World, run: Run, events: RunEvent[]) {
  for (const { callId, isApplied } of world.ledger.filter(({ runId, job }) => job && runId === run.id)) {
    const { outcome, mayHaveApplied } = run.receipt.find((line) => line.callId === callId) ?? {};
    const isTaken = outcome === (isApplied ? 'succeeded' : 'failed') && !mayHaveApplied;
    world.require(isTaken, `P11: the result of ${callId} was acknowledged, and the call is ${outcome}`);

    const ended = ofType(events, 'call.ended').find((event) => event.callId === callId);
    const corrections = ofType(events, 'run.corrected').filter((event) => event.callId === callId);
    const hasResult = (event?: { output?: unknown; error?: unknown }) =>
      (event?.output ?? event?.error) === resultOf(callId);
    const times = [ended, ...corrections].filter(hasResult).length;
    world.require(times <= 1, `P11: the result of ${callId} took effect ${times} times`);
    world.seen.add(hasResult(ended) ? 'result in time' : 'result after the call had ended');

    if (ended?.outcome !== 'unknown') continue;
    world.require(world.notified.has(callId), `${callId} was cancelled, and its onCancel was never called`);
    world.seen.add('onCancel called');
  }
}

function checkChildren(world: World, parent: Run, children: Run[], events: RunEvent[]) {
  for (const child of children) {
    const ended = ofType(events, 'call.ended').find(({ callId }) => callId === child.parent?.callId);
    world.require(ended && child.updatedAt <= ended.at, `P13: ${child.id} outlived the call that started it`);
    for (const line of child.receipt) {
      const isShown = parent.receipt.some((each) => isDeepStrictEqual(each, { runId: child.id, ...line }));
      world.require(
        isShown,
        `P13: the receipt of ${parent.id} does not show ${line.callId} as its child's does`,
      );
    }
    world.seen.add(`${parent.parent ? 'grandchild' : 'child'} ${child.status}`);
  }
  const own = ofType(events, 'call.started').filter(({ attempt }) => attempt === 1).length;
  const calls = children.reduce((sum, { usage }) => sum + usage.toolCalls, own);
  world.require(
    parent.usage.toolCalls === calls,
    `P13: ${parent.id} counts ${parent.usage.toolCalls} calls, and with its children made ${calls}`,
  );
}

async function checkBudget(world: World, auditor: Runtime, runs: Run[]) {
  const { budget } = world;
  const familyOf = (run: Run): Run[] => [run, ...childrenOf(run, runs).flatMap(familyOf)];
  const roots = runs.filter(({ agent }) => agent === 'clerk');
  const payers = new Set(roots.flatMap(familyOf).map(({ id }) => id));
  const applied = world.ledger.filter(
    ({ runId, tool, isApplied }) => isApplied && payers.has(runId) && ON_THE_BUDGET.includes(tool),
  );
  const actions = new Set(applied.map(({ callId }) => callId)).size;
  const usd = applied.reduce((sum, { tool, input }) => sum + (tool === 'pay' ? input.usd : 0), 0);
  world.require(actions <= budget.actions, `P8: ${actions} actions on a budget of ${budget.actions}`);
  world.require(usd <= budget.amounts.usd, `P8: ${usd} usd on a budget of ${budget.amounts.usd}`);

  const { used } = await auditor.guardrails('clerk');
  const owed = roots
    .flatMap(({ receipt }) => receipt)
    .filter(
      (line) => ON_THE_BUDGET.includes(line.tool) && (line.outcome === 'succeeded' || line.mayHaveApplied),
    );
  world.require(
    used.actions === owed.length,
    `P8: ${used.actions} are counted, and receipts show ${owed.length}`,
  );
}
