// The promises, held against what truly happened and never against what the machines believe.
import type { CallActor } from '../../actors/calls/call.ts';
import type { Effect } from '../../actors/kernel/pending-work.ts';
import { stateOf } from '../../actors/kernel/tree.ts';
import type { LoopEnding } from '../../machines/agent-loop-types.ts';
import type { CallFacts, Stage } from './stage.ts';
import { TOOLS } from './vocabulary.ts';

const MAX_SNAPSHOT_BYTES = 3000;
const WAITS_FOR_THE_WORLD = ['idle.gated.asking', 'running.inDoubt.unknown', 'running.suspended'];
const GOES_ON_BY_ITSELF = ['retrying.waiting', 'running.inDoubt.settling'];

export const isModelCall = ({ name }: Effect) => ['plan', 'explain', 'compact'].includes(name);
export const isHeldAsUnknown = (call: CallActor) => stateOf(call) === 'running.inDoubt.unknown';

function promise(holds: unknown, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}

export function checkStart({ run, facts, scenario, allowed }: Stage, call: CallFacts, digest: string): void {
  const { tool, attempts } = call;
  const { tier, readOnly, idempotent, shadowed, needsTwo } = TOOLS[tool];
  const mostAttempts = tool === 'retrieve' ? 5 : readOnly || idempotent ? 4 : 1;
  const earlier = run.calls.filter(({ slot }) => slot < call.slot);
  promise(attempts > 1 || allowed.has(call.id), `P1: ${tool} started with no verdict that allows it.`);
  promise(!run.isCancelled && !run.isTerminal, `P1: ${tool} started in a run that is ending.`);
  promise(
    earlier.every((other) => readOnly && TOOLS[other.tool].readOnly && other.attempts > 0),
    `${tool} started ahead of an earlier call.`,
  );
  const followsSetback = run.endedWrites.some(
    ({ slot, outcome, edited }) =>
      slot < call.slot && (edited || (outcome !== 'succeeded' && outcome !== 'simulated')),
  );
  promise(
    readOnly || call.isApproved || !followsSetback,
    `${tool} started unasked, after an earlier write of its reply was edited or did not succeed.`,
  );
  promise(attempts <= mostAttempts, `P2: ${tool} was dispatched ${attempts} times.`);
  promise(call.isApproved || !needsTwo, `P15: ${tool} started without two eligible people.`);
  promise(call.isApproved || (tier !== 'high' && !call.asked), `P3: ${tool} started without its approval.`);
  promise(digest === call.digest, `P3: ${tool} started with other arguments than were approved.`);
  promise(facts.spent <= scenario.budget, `P8: ${tool} took the budget past its cap.`);
  promise(!shadowed, `P8: ${tool} ran for real in shadow mode.`);
}

export function checkCallEnding({ run, child }: Stage, call: CallFacts, outcome: string): void {
  const { tool, given = outcome, isNotified } = call;
  const { cancellable, delegates } = TOOLS[tool];
  promise(outcome === given, `P11: ${tool} was given the result ${given}, and ended as ${outcome}.`);
  promise(
    !cancellable || !run.isCancelled || outcome !== 'unknown' || isNotified,
    `${tool} was cancelled, and its onCancel was never called.`,
  );
  promise(!delegates || child?.isIdle !== false, `P13: the call of ${tool} ended before its child.`);
}

export function checkMayAskModel({ run }: Stage): void {
  promise(run.calls.length === 0, 'P5: the model is to be asked while a call has no result.');
  promise(!run.isTerminal, 'P6: the model is to be asked after a Terminal failure.');
  promise(!run.isCancelled, 'The model is to be asked in a cancelled run.');
}

export function checkEnding({ run, mayBeLastStraw }: Stage, ending: LoopEnding): void {
  promise(run.calls.length === 0, 'P5: the run ended while a call has no result.');
  if (ending.status === 'failed')
    return promise(
      run.isTerminal || mayBeLastStraw,
      'P6: the run failed, and nothing Terminal had happened.',
    );
  promise(!run.isTerminal, `P6: a Terminal failure ended as ${ending.status}.`);
  promise(
    (ending.status === 'cancelled') === !!run.isCancelled,
    `The run wrongly ended as ${ending.status}.`,
  );
  if (ending.status !== 'completed' || ending.outputKind === 'guarded') return;
  promise(!run.owesReflection, 'P7: a plain reply left while the ReflectGate was armed.');
  promise(
    ending.outputKind === 'question' || !run.goal,
    `P7: a plain answer left with its goal ${run.goal}.`,
  );
  promise(!run.hasUnseenNews, 'An answer left that was written before a steer or a correction.');
}

/** Of a tree that waits for the world. */
export function checkRest(stage: Stage, stored: string): void {
  const { tree, facts, child } = stage;
  promise(stored.length <= MAX_SNAPSHOT_BYTES, `P10: the snapshot has grown to ${stored.length} bytes.`);
  if (tree.work.runId === undefined) return;
  const effects = tree.work.effects;
  if (effects.some(isModelCall)) checkMayAskModel(stage);

  const { status, deadlines } = tree.work;
  const childStatus = child?.isIdle === false ? child.tree.work.status : undefined;
  const hasCause =
    childStatus === 'waiting' || stage.calls.some((call) => WAITS_FOR_THE_WORLD.includes(stateOf(call)));
  const isMoving =
    facts.isUnattended ||
    effects.length > 0 ||
    childStatus === 'running' ||
    deadlines.some(({ actor }) => GOES_ON_BY_ITSELF.includes(stateOf(actor)));
  for (const { tool, given, isExecuting } of stage.run.calls)
    promise(!given || isExecuting, `P11: ${tool} has been given its result, and still waits.`);
  promise(
    childStatus !== 'running' || status === 'running',
    `P13: the run is ${status} while its child works.`,
  );
  promise(status !== 'waiting' || hasCause, 'P9: the run waits, for nothing.');
  promise(
    status !== 'running' || isMoving,
    'P9: the run is running, with nothing in flight and no deadline.',
  );
  promise(status === 'running' || effects.length === 0, `P9: the run is ${status}, with work in flight.`);
}
