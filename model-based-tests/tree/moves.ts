// What the world can do to a tree at rest. Each move comes with the way to play it.
import type { RetryActor } from '../../actors/agent/attempt.ts';
import { approvalOf, type CallActor, findCall } from '../../actors/calls/call.ts';
import type { Effect } from '../../actors/kernel/pending-work.ts';
import { stateOf } from '../../actors/kernel/tree.ts';
import { findLoop } from '../../actors/runs/active-run.ts';
import type { Answer } from '../../machines/agent-loop-types.ts';
import { askFor, fail, settle } from './host.ts';
import { isHeldAsUnknown, isModelCall } from './promises.ts';
import { CALM_MOVES } from './scenarios.ts';
import type { CallFacts, Stage } from './stage.ts';
import {
  isEligible,
  LONG_WAIT_MS,
  type Move,
  type MoveType,
  PEOPLE,
  TIMEOUT_MS,
  type ToolName,
  TOOLS,
} from './vocabulary.ts';

export type Option = [move: Move, play: () => void];
type Plays = Partial<Record<MoveType, (() => void) | false>>;

function optionsOf(plays: Plays, slot?: number): Option[] {
  return Object.entries(plays).flatMap(([type, play]): Option[] =>
    play ? [[{ type: type as MoveType, slot }, play]] : [],
  );
}

function ofPlanner(stage: Stage, retry: RetryActor): Option[] {
  const { run, scenario, facts } = stage;
  function reply(content: Stage['reply']): void {
    run.replies++;
    stage.reply = content;
    stage.send(retry, { type: 'succeed' });
    stage.send(stage.loop, { type: 'normalized', calls: [], ...content });
  }
  function say(answer: Partial<Answer>, reflected = false): void {
    const goals = { goalsOpen: run.goal === 'open', goalDropped: run.goal === 'dropped' };
    if (reflected) run.owesReflection = false;
    reply({
      calls: [],
      reflected,
      answer: { kind: 'answer', stale: run.hasUnseenNews, ...goals, ...answer },
    });
  }
  function settleGoal(goal: 'dropped' | undefined): void {
    run.goal = goal;
    say({});
  }
  function call(tools: ToolName[]): void {
    run.rounds++;
    run.calls = tools.map((tool, slot) => ({ id: `c${slot}`, slot, tool, digest: tool + slot, attempts: 0 }));
    const calls = run.calls.map(({ id, digest, tool }) => {
      return {
        id,
        digest,
        readOnly: TOOLS[tool].readOnly === true,
        delegates: TOOLS[tool].delegates,
        retrieval: tool === 'retrieve' || undefined,
      };
    });
    reply({ calls });
  }
  function turnAway(retryAfterMs?: number): void {
    stage.mayBeLastStraw = true;
    const alternatives = scenario.hasFallback ? 2 : 1;
    stage.send(retry, { type: 'fail', at: facts.now, jitter: 0, message: '', retryAfterMs, alternatives });
  }

  const replies = run.rounds < scenario.rounds ? scenario.replies : [];
  return [
    ...optionsOf({
      reflect: () => say({}, true),
      answer: () => say({}),
      question: () => say({ kind: 'question' }),
      slip: () => say({ flawed: 'once' }),
      closeGoal: run.goal === 'open' && (() => settleGoal(undefined)),
      dropGoal: run.goal === 'open' && (() => settleGoal('dropped')),
      empty: () => reply({ calls: [], faulty: true }),
      badCall: () => reply({ calls: [], faulty: true }),
      ramble() {
        facts.isCrowded = true;
        reply({ calls: [] });
      },
      busy: () => turnAway(),
      away: () => turnAway(LONG_WAIT_MS),
      badKey: () => fail(stage, 'model_auth'),
      overflow() {
        stage.mayBeLastStraw = true;
        stage.send(stage.loop, { type: 'overflowed', message: '' });
      },
    }),
    ...replies.map((tools): Option => [{ type: 'calls', tools }, () => call(tools)]),
  ];
}

function ofModel(stage: Stage, effect: Effect): Option[] {
  if (!isModelCall(effect)) return [];
  if (effect.name === 'plan') return ofPlanner(stage, effect.actor);
  const succeed = () => {
    const { facts } = stage;
    if (effect.name === 'compact')
      Object.assign(facts, { isCrowded: false, isTaintCompacted: facts.isTainted });
    stage.send(effect.actor, { type: 'succeed' });
  };
  return optionsOf(
    effect.name === 'explain' ? { explain: succeed, badKey: succeed } : { summarize: succeed },
  );
}

/** Anyone may try to approve. The facts say whose approval counts, and the chart has to agree. */
function ofQuorum(stage: Stage, actor: CallActor): Plays {
  const call = stage.factsOf(actor);
  const at = stage.facts.now;
  const approves = (move: MoveType) => () => {
    const person = PEOPLE[move]!;
    const counted = isEligible(person.name, call.isEscalated) ? [person.name] : [];
    call.approvers = [...new Set([...(call.approvers ?? []), ...counted])];
    if (call.approvers.length === 2) call.isApproved = true;
    stage.tree.send(approvalOf(actor)!, { type: 'approve', at, digest: call.digest, person });
    if (!call.isApproved && actor.getSnapshot().hasTag('approved'))
      throw new Error(`P15: the call is approved, and only [${call.approvers.join()}] count.`);
  };
  function amend(): void {
    Object.assign(call, { digest: 'edited', approvers: [], isEscalated: undefined });
    stage.send(actor, { type: 'ask', ...askFor(call, at), digest: call.digest });
    approves('secondAmends')();
  }
  const has = (name: string) => call.approvers?.includes(name) === true;
  return {
    approve: !has('first') && approves('approve'),
    approvesAgain: has('first') && approves('approvesAgain'),
    secondApproves: !has('second') && approves('secondApproves'),
    secondAmends: has('first') && call.digest !== 'edited' && amend,
    seniorApproves: !has('senior') && approves('seniorApproves'),
    starterApproves: approves('starterApproves'),
  };
}

function ofCall(stage: Stage, actor: CallActor): Option[] {
  const call = stage.factsOf(actor);
  const state = stateOf(actor);
  const at = stage.facts.now;
  const approval = approvalOf(actor);
  const isAsking = approval !== undefined && actor.getSnapshot().matches({ idle: { gated: 'asking' } });
  const isInTime = state === 'running.executing' || state === 'running.replaying';
  const mayFinish = call.attempts > 0 && !call.given && !TOOLS[call.tool].delegates;
  const isReconciling = state === 'running.inDoubt.reconciling';

  const ends = (outcome: 'succeeded' | 'failed', result?: CallFacts['result']) => () => {
    if (!call.given) Object.assign(call, { result, hasReturned: true });
    stage.send(actor, { type: 'returned', attempt: call.attempts, outcome });
  };
  const finishes = (outcome: 'succeeded' | 'failed') => () => {
    Object.assign(call, { given: outcome, result: outcome === 'failed' ? 'nothing applied' : undefined });
    stage.send(actor, { type: 'finish', outcome });
  };
  const approves = (digest: string) => () => {
    Object.assign(call, { digest, isApproved: true });
    stage.send(approval, { type: 'approve', at, digest });
  };
  const finds = (type: 'reconciled' | 'resolve', outcome: 'applied' | 'not_applied') => () => {
    stage.send(actor, { type, outcome, askedAt: at });
    if (outcome === 'not_applied' && !findCall(stage.tree, call.id)) call.result = 'nothing applied';
  };
  function reject(): void {
    stage.run.rejected = [...stage.run.rejected, call.digest].sort();
    stage.send(approval, { type: 'reject', at, person: PEOPLE.reject });
  }

  const plays: Plays = {
    returns: call.isExecuting === true && !call.given && ends('succeeded'),
    suspends:
      (isInTime || state === 'running.aborting') &&
      (() => stage.send(actor, { type: 'suspend', at, timeoutMs: TIMEOUT_MS })),
    finishes: mayFinish && finishes('succeeded'),
    finishFails: mayFinish && finishes('failed'),
    notified: state === 'running.notifying' && (() => stage.send(actor, { type: 'notified' })),
    refuses: isInTime && ends('failed', call.attempts === 1 ? 'nothing applied' : 'threw'),
    throws: isInTime && ends('failed', 'threw'),
    halts: isInTime && ends('failed', 'terminal'),
    foundApplied: isReconciling && finds('reconciled', 'applied'),
    foundNotApplied: isReconciling && finds('reconciled', 'not_applied'),
    cannotTell:
      isReconciling && (() => stage.send(actor, { type: 'reconciled', askedAt: at, outcome: 'unknown' })),
    approve: isAsking && approves(call.digest),
    amend: isAsking && approves('edited'),
    ...(isAsking && TOOLS[call.tool].needsTwo && ofQuorum(stage, actor)),
    reject: isAsking && reject,
    resolveApplied: isHeldAsUnknown(actor) && finds('resolve', 'applied'),
    resolveNotApplied: isHeldAsUnknown(actor) && finds('resolve', 'not_applied'),
  };
  return optionsOf(plays, call.slot);
}

/** The tree has no part in a late result. It corrects the receipt of the run, and of its parent. */
function ofEndedCall(stage: Stage, parent?: Stage): Option[] {
  const { facts, endings } = stage;
  if (!facts.late) return [];
  const { slot, tool, outcome: after } = facts.late;
  const corrects = (outcome: string) => () => {
    delete facts.late;
    for (const { run, isIdle } of parent ? [stage, parent] : [stage]) {
      endings.push(`${tool} corrected to ${outcome}`);
      // As with a steer, an answer that was written without the news is sent back.
      if (!isIdle && outcome !== after) run.hasUnseenNews = true;
    }
  };
  const plays = { finishes: corrects('succeeded'), finishFails: after !== 'succeeded' && corrects('failed') };
  return optionsOf(plays, slot).map(([move, play]) => [{ ...move, after }, play]);
}

function ofPerson(stage: Stage): Option[] {
  const { tree, session, facts, run, scenario } = stage;
  const loop = findLoop(tree);
  const [queued] = session.getSnapshot().context.queue;
  const mayStart = facts.runs < scenario.runs && stateOf(session) !== 'ended';
  const isPausing = loop?.getSnapshot().context.pausing === true;

  function start(urgent = false): void {
    if (stateOf(session) === 'initializing') stage.send(session, { type: 'open' });
    stage.send(session, { type: 'submit', runId: `run${++facts.runs}`, urgent });
  }
  function cancel(): void {
    run.isCancelled = true;
    stage.send(loop, { type: 'cancel' });
  }
  function interrupt(): void {
    cancel();
    start(true);
  }
  function steer(): void {
    run.hasUnseenNews = true;
    stage.send(loop, { type: 'steer' });
  }

  return optionsOf({
    start: mayStart && (() => start()),
    interrupt: mayStart && loop !== undefined && interrupt,
    withdraw: queued !== undefined && (() => stage.send(session, { type: 'withdraw', runId: queued })),
    steer: loop?.getSnapshot().can({ type: 'steer' }) === true && steer,
    pause: loop !== undefined && !isPausing && (() => stage.send(loop, { type: 'pause' })),
    resume: isPausing && (() => stage.send(loop, { type: 'resume' })),
    cancel: loop !== undefined && cancel,
    end: stateOf(session) === 'ready' && (() => stage.send(session, { type: 'end' })),
  });
}

function ofFate(stage: Stage, effects: Effect[]): Option[] {
  const { tree, facts, run } = stage;
  const executing = effects.flatMap((effect) => (effect.name === 'execute' ? effect.actor : []));
  const [asking] = effects.filter(isModelCall);
  const [deadline] = tree.work.deadlines;

  function crash(): void {
    facts.lossesLeft--;
    stage.mayBeLastStraw = true;
    for (const call of run.calls) call.isExecuting = false;
    settle(
      stage,
      effects.map(({ key }) => key),
    );
  }
  function hang(): void {
    facts.lossesLeft--;
    facts.now += TIMEOUT_MS;
    for (const call of executing) {
      const loss = stateOf(call) === 'running.aborting' ? 'cancel' : 'timeout';
      stage.send(call, { type: 'lost', loss, at: facts.now });
      settle(stage);
    }
  }

  if (facts.isUnattended) return optionsOf({ arrive: () => void (facts.isUnattended = false) });
  return optionsOf({
    crash: facts.lossesLeft > 0 && effects.length > 0 && crash,
    hangs: facts.lossesLeft > 0 && executing.length > 0 && hang,
    leave: effects.length === 0 && (() => void (facts.isUnattended = true)),
    restart: asking !== undefined && (() => stage.send(asking.actor, { type: 'interrupt' })),
    wait: effects.length === 0 && deadline !== undefined && (() => void (facts.now = deadline.at)),
  });
}

export function optionsOn(stage: Stage, parent?: Stage): Option[] {
  const { tree, scenario, child } = stage;
  const effects = tree.work.effects;
  const own = [
    ...effects.flatMap((effect) => ofModel(stage, effect)),
    ...stage.calls.flatMap((call) => ofCall(stage, call)),
    ...ofEndedCall(stage, parent),
    ...ofPerson(stage),
    ...ofFate(stage, effects),
  ].filter(([{ type }]) => CALM_MOVES.includes(type) || scenario.moves.includes(type));
  // A child is resumed through its parent.
  const ofChild = (child ? optionsOn(child, stage) : []).filter(([{ type }]) => type !== 'resume');
  return [...own, ...ofChild.map(([move, play]): Option => [{ ...move, inChild: true }, play])];
}
