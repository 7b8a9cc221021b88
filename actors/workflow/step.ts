// Steps the user's machine through all that has happened to it, in the order in which it happened.
import type { AnyEventObject } from 'xstate';
import { jsonCopy } from '../../guardrails/json.ts';
import type { Json } from '../../guardrails/types.ts';
import { iso } from '../environment.ts';
import { activeRun, failRun } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';
import { freezeCalls } from './calls.ts';
import type { CompiledWorkflow } from './compiled.ts';
import { failureIn, type Input, type Step } from './engine/engine.ts';
import { MachineFault, type MachineState } from './engine/state.ts';
import { decode } from './engine/values.ts';
import {
  chartOf,
  progressOf,
  type Result,
  updateProgress,
  type WorkflowActor,
  workflowNamed,
} from './progress.ts';
import { outputOfPromise } from './promises.ts';

/** A call that is refused or simulated ends in the commit that made it, so a loop of such calls never waits. */
const MAX_RESULTS_A_COMMIT = 2000;
/** Of one step, in the journal. */
const KEPT_TRANSITIONS = 100;
const SHOWN_TIMERS = 20;
const LATE_EVENT =
  "A workflow's action sent an event after its step, and it was dropped. Use a promise actor, a delayed raise or runtime.send.";

/** Time stands still for a transaction, or a loop of short timers could outrun it. */
const clocks = new WeakMap<Transaction, { now: number; results: number }>();

function clockOf(tx: Transaction): { now: number; results: number } {
  const clock = clocks.get(tx) ?? { now: tx.now(), results: 0 };
  clocks.set(tx, clock);
  return clock;
}

export async function stepToRest(tx: Transaction, chart: WorkflowActor): Promise<void> {
  if (await catchUp(tx)) tx.send(chart, { type: 'rested' });
}

/** Gives the machine's state once it has taken every input that it can. Gives nothing if it is paused or has ended. */
export async function catchUp(tx: Transaction): Promise<MachineState | undefined> {
  const workflow = workflowNamed(tx.services, tx.state.key.agent);
  const chart = chartOf(tx);
  while (chart.getSnapshot().hasTag('live')) {
    try {
      const input = takeInput(tx, workflow);
      if (!input) return progressOf(tx).machine;
      await stepMachine(tx, workflow, input);
    } catch (error) {
      if (!(error instanceof MachineFault)) throw error;
      const { code, message } = failureIn(activeRun(tx).state ?? {}, error);
      failRun(tx, code, message);
    }
  }
  return undefined;
}

/** Takes the earliest of a call's result, a deferred event that the state accepts, and an overdue timer. */
function takeInput(tx: Transaction, { engine }: CompiledWorkflow): Input | undefined {
  const { machine, results, deferred } = progressOf(tx);
  const { id: runId, submitted } = activeRun(tx);
  if (!machine)
    return {
      type: 'start',
      input: submitted.input ? decode(JSON.parse(submitted.input) as Json) : undefined,
    };
  if (engine.fit(machine).type !== 'same') return { type: 'upgrade' };

  const own = deferred.filter((each) => each.runId === runId);
  const events = own.map(({ event }) => decode(event) as AnyEventObject);
  const place = events.length > 0 ? engine.firstAccepted(machine, events) : -1;
  const [result, waiting, event, timer] = [results[0], own[place], events[place], machine.timers[0]];
  const timerAt = timer && timer.at <= clockOf(tx).now ? timer.at : Infinity;
  if (result && result.at <= Math.min(waiting?.at ?? Infinity, timerAt)) {
    updateProgress(tx, { results: results.slice(1) });
    return inputFor(tx, result);
  }
  if (waiting && event && waiting.at <= timerAt) {
    updateProgress(tx, { deferred: deferred.filter((each) => each !== waiting) });
    return { type: 'event', event };
  }
  return timer && timerAt < Infinity ? { type: 'timer', key: timer.key } : undefined;
}

function inputFor(tx: Transaction, result: Result): Input {
  const { key, kind, actor } = result;
  const limit = Math.min(MAX_RESULTS_A_COMMIT, tx.services.limits.workflowTransitions);
  if (++clockOf(tx).results > limit) {
    const calls = `${limit} calls in a row, the last of ${actor}, were refused or simulated`;
    throw new MachineFault('never_rests', `${calls}. Put a delay or a count in the loop.`);
  }
  if ('error' in result) return { type: 'error', key, error: jsonCopy(result.error) };
  return {
    type: 'output',
    key,
    output: kind === 'promise' ? outputOfPromise(actor, result.output) : result.output,
  };
}

/** Gives the machine one input, and tells the chart what came of it. */
export async function stepMachine(tx: Transaction, workflow: CompiledWorkflow, input: Input): Promise<void> {
  const { limits, logger } = tx.services;
  const { id: runId } = activeRun(tx);
  const log = (...values: unknown[]): void => logger.info({ runId, values }, 'A workflow logged.');
  const onLateEvent = (event: string): void => logger.warn({ runId, event }, LATE_EVENT);
  const options = { now: clockOf(tx).now, limits, log, onLateEvent };
  const step = workflow.engine.step(progressOf(tx).machine, input, options);
  journal(tx, step, input);
  if (step.status === 'failed') return failRun(tx, step.failure.code, step.failure.message);
  if (step.status === 'done') {
    const object = jsonCopy(step.output);
    tx.write({ type: 'drafted', text: typeof object === 'string' ? object : '', object });
    return tx.send(chartOf(tx), { type: 'complete' });
  }

  const left = new Set(step.stopped.map(({ key }) => key));
  const open = Object.entries(progressOf(tx).invocations);
  const stopped = open.flatMap(([id, { key }]) => (left.has(key) ? id : []));
  const invocations = Object.fromEntries(open.filter(([, { key }]) => !left.has(key)));
  updateProgress(tx, { machine: step.state, invocations });
  const calls = await freezeCalls(tx, workflow, step.started);
  const started = calls.map(({ id, digest = '', readOnly, delegates }) => ({
    id,
    digest,
    readOnly,
    delegates,
  }));
  const events = step.events.filter((type) => workflow.events?.has(type) ?? true);
  tx.send(chartOf(tx), {
    type: 'stepped',
    started,
    stopped,
    awaited: { events, timerAt: step.state.timers[0]?.at },
  });
}

function journal(tx: Transaction, step: Step, input: Input): void {
  if (step.transitions.length === 0 && input.type !== 'timer' && input.type !== 'upgrade') return;
  const timers = step.status === 'active' ? step.state.timers.slice(0, SHOWN_TIMERS) : [];
  tx.write({
    type: 'state.changed',
    state: step.value,
    timers: timers.map(({ at, event }) => ({
      event: (decode(event) as AnyEventObject).type,
      until: iso(at),
    })),
    own: { transitions: step.transitions.slice(-KEPT_TRANSITIONS) },
  });
}
