// The agent program's handlers with no I/O. They decide from the stage's facts, and the real kernel drives them.
import { findCall } from '../../actors/calls/call.ts';
import { tasksToRest } from '../../actors/kernel/settle.ts';
import type { ApprovalFact } from '../../machines/approval.ts';
import { CRASH_LOOP, MAX_CRASHES } from '../../machines/agent-loop.ts';
import type { Verdict, Write } from '../../machines/batch.ts';
import type { Ask, CallEnding, CallFact } from '../../machines/tool-call-types.ts';
import { checkCallEnding, checkEnding, checkMayAskModel, checkStart } from './promises.ts';
import { type CallFacts, newRun, type Stage } from './stage.ts';
import {
  APPROVAL_TTL_MS,
  ESCALATE_MS,
  isWeighty,
  mayWrite,
  RETRY,
  STARTER,
  TIMEOUT_MS,
  TOOLS,
} from './vocabulary.ts';

export function fail(stage: Stage, code: string): void {
  stage.run.isTerminal = true;
  stage.send(stage.loop, { type: 'fail', error: { code, message: '' } });
}

export function askFor({ id, tool }: CallFacts, now: number): Ask {
  const escalation = { at: now + ESCALATE_MS, afterMs: ESCALATE_MS, roles: [['support', 'finance']] };
  const needs = TOOLS[tool].needsTwo && { quorum: 2, roles: [['support']], starter: STARTER, escalation };
  return { requestId: id, expiresAt: now + APPROVAL_TTL_MS, needs };
}

function verdictOn({ facts, run, scenario, allowed }: Stage, call: CallFacts): Verdict {
  const { id, tool } = call;
  const { tier, rule, shadowed, idempotent, reconciles, cancellable, delegates } = TOOLS[tool];
  const doubt = run.doubts[tool];
  if (rule === 'denies') return { id, decision: 'deny' };
  if (isWeighty(tool) && facts.spent >= scenario.budget) return { id, decision: 'block' };
  if (!call.asked && run.rejected.includes(call.digest)) return { id, decision: 'reject' };
  const needsPerson = tier === 'high' || doubt || (tier === 'mid' && facts.isTainted);
  if (call.asked ? doubt && doubt !== call.asked.doubt : needsPerson) {
    call.asked = { doubt };
    delete call.isApproved;
    return { id, decision: 'ask', ...askFor(call, facts.now) };
  }
  if (call.asked && !call.isApproved) return { id, decision: 'hold' };
  allowed.add(id);
  const childRunId = delegates && 'child';
  const traits = { tier, simulate: shadowed, idempotent, reconcilable: reconciles, cancellable, childRunId };
  return { id, decision: 'allow', dispatch: { at: facts.now, timeoutMs: TIMEOUT_MS, ...traits } };
}

function writeOf({ id, slot, asked, digest }: CallFacts): Write & { slot: number } {
  return { id, slot, asked: asked !== undefined, edited: digest === 'edited' };
}

function judge(stage: Stage): void {
  const { calls, endedWrites } = stage.run;
  const openWrites = calls.filter(({ tool }) => mayWrite(tool)).map(writeOf);
  const writes = [...endedWrites, ...openWrites].sort((a, b) => a.slot - b.slot);
  const verdicts: Verdict[] = [];
  for (const call of stage.calls.map((actor) => stage.factsOf(actor))) {
    if (call.tool === 'retrieve') continue;
    if (TOOLS[call.tool].rule === 'throws') return fail(stage, 'policy_error');
    verdicts.push(verdictOn(stage, call));
    if (verdicts.at(-1)?.decision === 'deny') break;
  }
  stage.send(stage.loop, { type: 'judged', verdicts, writes });
}

/** Says whether the call arms the ReflectGate. */
function recordCall(stage: Stage, { id, outcome }: CallEnding): boolean {
  const { run, facts } = stage;
  const call = stage.factsOf(id);
  const { tool, attempts, result } = call;
  checkCallEnding(stage, call, outcome);
  run.calls = run.calls.filter((other) => other !== call);
  // The writes after a child's call rest on all that the child was to do.
  const child = TOOLS[tool].delegates && stage.child?.facts;
  const countsAs = child && (child.hasSetback || child.ending === 'question') ? 'failed' : outcome;
  if (stage.isChild && mayWrite(tool))
    facts.hasSetback ||= outcome !== 'succeeded' && outcome !== 'simulated';
  if (run.calls.length === 0) run.endedWrites = [];
  else if (mayWrite(tool)) run.endedWrites.push({ ...writeOf(call), outcome: countsAs });
  stage.endings.push(`${tool} ${outcome}`);
  facts.isTainted ||= TOOLS[tool].untrusted && attempts > 0;
  if (outcome === 'unknown' && isWeighty(tool) && !run.isCancelled && !run.isTerminal)
    throw new Error(`P2: the run went on past the unknown outcome of ${tool}, and no person was asked.`);

  const awaitsResult = !TOOLS[tool].readOnly && attempts > 0 && !call.given && !call.hasReturned;
  if (awaitsResult && stage.scenario.moves.includes('finishes'))
    facts.late = { slot: call.slot, tool, outcome };
  if (TOOLS[tool].delegates) return stage.child?.facts.hasMutated === true;

  const sameness = `${call.digest} ${outcome}`;
  // Only a run with that many rounds can reach the limit, and elsewhere the count would only multiply states.
  if (stage.scenario.rounds > 2)
    run.repeats = { of: sameness, count: run.repeats.of === sameness ? run.repeats.count + 1 : 1 };
  if (!isWeighty(tool) || attempts === 0) return false;
  if (result === 'nothing applied') {
    facts.spent--;
    return false;
  }
  if (result === 'threw' && !TOOLS[tool].idempotent) run.doubts[tool] = call.digest;
  return true;
}

function weigh(stage: Stage): void {
  const { loop, run } = stage;
  for (const { id, isOutOfAttempts } of run.isTerminal ? [] : loop.getSnapshot().context.ended) {
    const { result, tool } = stage.factsOf(id);
    if (result === 'terminal') fail(stage, 'tool_terminal');
    else if (tool === 'retrieve' && isOutOfAttempts) fail(stage, CRASH_LOOP.code);
  }
  const { ended } = loop.getSnapshot().context;
  const mutated = ended.map((ending) => recordCall(stage, ending)).includes(true);
  const succeeded = ended.some(({ outcome }) => outcome === 'succeeded' || outcome === 'simulated');
  run.owesReflection ||= mutated;
  if (stage.isChild) stage.facts.hasMutated ||= mutated;
  stage.send(loop, { type: 'recorded', succeeded, mutated, repeats: run.repeats.count });
}

const DECIDERS: Record<string, (stage: Stage, actor: never) => void> = {
  begin: (stage) => stage.send(stage.session, { type: 'begin' }),
  prepare(stage) {
    const limits = { ...stage.scenario.limits, retry: { ...RETRY, crashes: MAX_CRASHES } };
    stage.send(stage.loop, { type: 'prepared', limits });
  },
  measure(stage) {
    const { run, facts } = stage;
    checkMayAskModel(stage);
    run.hasUnseenNews = false;
    const used = { tokensUsed: run.replies, usdUsed: run.replies };
    stage.send(stage.loop, { type: 'measured', ...used, crowded: facts.isCrowded === true });
  },
  judge,
  search(stage) {
    stage.allowed.add(stage.run.calls[0]?.id ?? '');
    stage.send(stage.loop, {
      type: 'search',
      dispatch: { at: stage.facts.now, timeoutMs: TIMEOUT_MS, tier: 'low' },
    });
  },
  simulate(stage, call) {
    stage.send(call, { type: 'returned', attempt: 1, outcome: 'simulated' });
  },
  collect(stage, call) {
    stage.send(call, { type: 'finish', outcome: stage.factsOf(call).given });
  },
  weigh,
  draft(stage) {
    checkMayAskModel(stage);
    stage.send(stage.loop, { type: 'drafted' });
  },
  evaluate: (stage) => stage.send(stage.loop, { type: 'evaluated', passed: !stage.reply?.answer?.flawed }),
  close(stage) {
    const { ending } = stage.session.getSnapshot().context;
    if (!ending) throw new Error('The run closed with no ending.');
    checkEnding(stage, ending);
    if (ending.status === 'completed') stage.endings.push(ending.guardReason ?? ending.outputKind);
    else stage.endings.push(ending.status === 'failed' ? ending.error.code : ending.status);
    if (stage.isChild) stage.facts.ending = stage.endings.at(-1);
    stage.facts.run = newRun(stage.scenario);
    stage.send(stage.session, { type: 'closed' });
  },
};

function startCall(stage: Stage, id: string): void {
  const call = stage.factsOf(id);
  if (call.attempts === 0 && isWeighty(call.tool)) stage.facts.spent++;
  delete stage.run.doubts[call.tool];
  call.attempts++;
  call.isExecuting = !TOOLS[call.tool].delegates;
  checkStart(stage, call, findCall(stage.tree, id)?.getSnapshot().context.digest ?? '');
}

function takeFact(stage: Stage, fact: CallFact | ApprovalFact): void {
  if (fact.type === 'request.escalated') stage.factsOf(fact.requestId).isEscalated = true;
  if (fact.type === 'call.started') startCall(stage, fact.id);
  if (fact.type === 'call.suspended') stage.factsOf(fact.id).isExecuting = false;
  if (fact.type === 'child.start') stage.mail.push('start');
  if (fact.type === 'child.control') stage.mail.push(fact.command);
}

/** Steps the tree until it waits for the world. `orphans` are the effects whose worker has died. */
export function settle(stage: Stage, orphans: string[] = []): void {
  const { tree, facts } = stage;
  const conditions = { now: facts.now, mayStartWork: !facts.isUnattended, isClosing: false };
  for (const step of tasksToRest(tree, { ...conditions, orphans: new Set(orphans) })) {
    if ('decision' in step) DECIDERS[step.decision.name](stage, step.decision.actor as never);
    else if ('event' in step) stage.send(step.actor, step.event);
    else takeFact(stage, step.fact as CallFact);
  }
  for (const { name, actor } of tree.work.effects)
    if (name === 'onCancel') stage.factsOf(actor).isNotified = true;

  // A short history is compacted without the model, so the world has no say in it.
  const compaction = tree.work.effects.find(({ name }) => name === 'compact');
  if (!compaction || facts.isCrowded) return;
  stage.send(compaction.actor, { type: 'succeed' });
  settle(stage);
}
