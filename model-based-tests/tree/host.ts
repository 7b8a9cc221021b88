// A host with no I/O. It reads the tree as the real one does, and decides from the stage's facts.
import { type Decision, deadlinesOf, effectsOf, pendingDecision } from '../../actors/kernel/pending-work.ts';
import { stateOf } from '../../actors/kernel/tree.ts';
import { CRASH_LOOP, MAX_CRASHES } from '../../machines/agent-loop.ts';
import type { Verdict, Write } from '../../machines/batch.ts';
import type { CallEnding } from '../../machines/tool-call.ts';
import { checkEnding, checkMayAskModel, checkStart } from './promises.ts';
import { type CallFacts, newRun, type Stage } from './stage.ts';
import { APPROVAL_TTL_MS, isWeighty, RETRY, TIMEOUT_MS, TOOLS } from './vocabulary.ts';

const MAX_DECISIONS = 50;

export function fail(stage: Stage, code: string): void {
  stage.run.isTerminal = true;
  stage.send(stage.loop, { type: 'fail', error: { code, message: '' } });
}

function verdictOn({ facts, run, scenario, allowed }: Stage, call: CallFacts): Verdict {
  const { id, tool } = call;
  const { tier, rule, shadowed, idempotent, reconciles } = TOOLS[tool];
  const doubt = run.doubts[tool];
  if (rule === 'denies') return { id, decision: 'deny' };
  if (isWeighty(tool) && facts.spent >= scenario.budget) return { id, decision: 'block' };
  if (!call.asked && run.rejected.includes(call.digest)) return { id, decision: 'reject' };
  if (call.asked ? doubt && doubt !== call.asked.doubt : tier === 'high' || doubt) {
    call.asked = { doubt };
    delete call.isApproved;
    return { id, decision: 'ask', requestId: id, expiresAt: facts.now + APPROVAL_TTL_MS };
  }
  if (call.asked && !call.isApproved) return { id, decision: 'hold' };
  allowed.add(id);
  const traits = { tier, simulate: shadowed, idempotent, reconcilable: reconciles };
  return { id, decision: 'allow', dispatch: { at: facts.now, timeoutMs: TIMEOUT_MS, ...traits } };
}

function writeOf({ id, slot, asked, digest }: CallFacts): Write & { slot: number } {
  return { id, slot, asked: asked !== undefined, edited: digest === 'edited' };
}

function judge(stage: Stage): void {
  const { calls, endedWrites } = stage.run;
  const openWrites = calls.filter(({ tool }) => !TOOLS[tool].readOnly).map(writeOf);
  const writes = [...endedWrites, ...openWrites].sort((a, b) => a.slot - b.slot);
  const verdicts: Verdict[] = [];
  for (const call of stage.tree.calls.map((actor) => stage.factsOf(actor))) {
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
  run.calls = run.calls.filter((other) => other !== call);
  if (run.calls.length === 0) run.endedWrites = [];
  else if (!TOOLS[tool].readOnly) run.endedWrites.push({ ...writeOf(call), outcome });
  stage.endings.push(`${tool} ${outcome}`);
  if (outcome === 'unknown' && isWeighty(tool) && !run.isCancelled && !run.isTerminal)
    throw new Error(`P2: the run went on past the unknown outcome of ${tool}, and no person was asked.`);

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

function record(stage: Stage): void {
  const { loop, run } = stage;
  for (const { id, loss, outcome } of run.isTerminal ? [] : loop.getSnapshot().context.ended) {
    const { result, tool } = stage.factsOf(id);
    if (result === 'terminal') fail(stage, 'tool_terminal');
    else if (tool === 'retrieve' && !result && outcome === 'failed' && loss === 'crash')
      fail(stage, CRASH_LOOP.code);
  }
  const { ended } = loop.getSnapshot().context;
  const mutated = ended.map((ending) => recordCall(stage, ending)).includes(true);
  const succeeded = ended.some(({ outcome }) => outcome === 'succeeded' || outcome === 'simulated');
  run.owesReflection ||= mutated;
  stage.send(loop, { type: 'recorded', succeeded, mutated, repeats: run.repeats.count });
}

const DECIDERS: Record<Decision, (stage: Stage) => void> = {
  begin: (stage) => stage.send(stage.tree.session, { type: 'begin' }),
  prepare(stage) {
    const limits = { ...stage.scenario.limits, retry: { ...RETRY, crashes: MAX_CRASHES } };
    stage.send(stage.loop, { type: 'prepared', limits });
  },
  measure(stage) {
    const { run, facts } = stage;
    checkMayAskModel(stage);
    run.hasUnseenSteer = false;
    stage.send(stage.loop, { type: 'measured', tokensUsed: run.replies, crowded: facts.isCrowded === true });
  },
  normalize: (stage) => stage.send(stage.loop, { type: 'normalized', calls: [], ...stage.reply }),
  judge,
  search(stage) {
    stage.allowed.add(stage.run.calls[0]?.id ?? '');
    stage.send(stage.loop, {
      type: 'search',
      dispatch: { at: stage.facts.now, timeoutMs: TIMEOUT_MS, tier: 'low' },
    });
  },
  simulate(stage) {
    const call = stage.tree.calls.find((each) => stateOf(each) === 'running.simulating');
    stage.send(call, { type: 'returned', attempt: 1, outcome: 'simulated' });
  },
  record,
  draft(stage) {
    checkMayAskModel(stage);
    stage.send(stage.loop, { type: 'drafted' });
  },
  evaluate: (stage) => stage.send(stage.loop, { type: 'evaluated', passed: !stage.reply?.answer?.flawed }),
  close(stage) {
    const { ending } = stage.tree.session.getSnapshot().context;
    if (!ending) throw new Error('The run closed with no ending.');
    checkEnding(stage, ending);
    if (ending.status === 'completed') stage.endings.push(ending.guardReason ?? ending.outputKind);
    else stage.endings.push(ending.status === 'failed' ? ending.error.code : ending.status);
    stage.facts.run = newRun(stage.scenario);
    stage.send(stage.tree.session, { type: 'closed' });
  },
};

function startCalls(stage: Stage): void {
  for (const effect of effectsOf(stage.tree)) {
    if (effect.kind !== 'execute') continue;
    const call = stage.factsOf(effect.call);
    const { attempt, digest } = effect.call.getSnapshot().context;
    if (attempt === call.attempts) continue;
    if (call.attempts === 0 && isWeighty(call.tool)) stage.facts.spent++;
    delete stage.run.doubts[call.tool];
    call.attempts++;
    call.isExecuting = true;
    checkStart(stage, call, digest);
  }
}

function needsWorker(stage: Stage, decision: Decision): boolean {
  if (decision === 'draft') return stage.loop.getSnapshot().context.guardReason !== undefined;
  return ['prepare', 'measure', 'judge', 'search'].includes(decision);
}

/** Steps the tree until it waits for the world. */
export function settle(stage: Stage): void {
  const { tree, facts } = stage;
  for (const { at, actor } of facts.isUnattended ? [] : deadlinesOf(tree))
    if (at <= facts.now) stage.send(actor, { type: 'deadline', at: facts.now });
  for (let count = 0, next = pendingDecision(tree); next; next = pendingDecision(tree)) {
    if (facts.isUnattended && needsWorker(stage, next)) break;
    if (count++ > MAX_DECISIONS) throw new Error(`P9: the tree goes round and round, through "${next}".`);
    DECIDERS[next](stage);
  }
  startCalls(stage);

  // A short history is compacted without the model, so the world has no say in it.
  const compaction = effectsOf(tree).find(({ kind }) => kind === 'compact');
  if (compaction?.kind !== 'compact' || facts.isCrowded) return;
  stage.send(compaction.retry, { type: 'succeed' });
  settle(stage);
}
