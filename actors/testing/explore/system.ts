// A workflow in a world where anything may happen next: any result of any call, any sample event, any timer.
import type { AnyEventObject, AnyStateNode } from 'xstate';
import { messageOf } from '../../../guardrails/errors.ts';
import { callsOf, type Engine, type Input, type Step } from '../../workflow/engine/engine.ts';
import type { MachineState, StoredTimer } from '../../workflow/engine/state.ts';
import type { CallError } from '../../workflow/actors.ts';
import type { System } from '../graph.ts';
import { brief, duration } from '../story.ts';
import type { ExploredCall, ExploreOptions } from '../types.ts';
import { activeIn, rootOf } from './chart.ts';

export interface Samples extends Pick<ExploreOptions, 'input' | 'outputs' | 'errors'> {
  events: readonly AnyEventObject[];
  /** By event type, for a story to say in place of the event. */
  sentences?: ReadonlyMap<string, string>;
}

export interface Situation {
  step: Step;
  depth: number;
  /** By the call's key, oldest first. */
  calls: ReadonlyMap<number, ExploredCall>;
  /** By the timer's key: the depth of the step that set it. */
  setAt: ReadonlyMap<number, number>;
  /** Why the invariant does not hold. */
  broken?: string;
  /** The walk stopped here, at one of its bounds. */
  isCutOff?: boolean;
}

export interface Move {
  type: Input['type'];
  input: Input;
  sentence: string;
}

const ERRORS: [string, CallError][] = [
  ['fails', { outcome: 'failed', message: 'It failed.' }],
  ['fails, and may have applied', { outcome: 'failed', message: 'It threw.', mayHaveApplied: true }],
  ['is rejected', { outcome: 'rejected', message: 'A person rejected it.' }],
];

export class WorkflowSystem implements System<Situation, Move> {
  readonly engine: Engine;
  readonly samples: Samples;
  /** Every state that was active, if only in passing. */
  readonly entered = new Set<AnyStateNode>();
  readonly #options: ExploreOptions;
  #expanded = 0;

  constructor(engine: Engine, samples: Samples, options: ExploreOptions) {
    this.engine = engine;
    this.samples = samples;
    this.#options = options;
  }

  start(): Situation {
    return this.#next(undefined, { type: 'start', input: this.samples.input });
  }

  step(from: Situation, { input }: Move): Situation {
    return this.#next(from, input);
  }

  eventsIn(situation: Situation): Move[] {
    const { maxStates = 5000, maxSteps = 200 } = this.#options;
    const state = machineOf(situation);
    if (!state) return [];
    situation.isCutOff = ++this.#expanded > maxStates || situation.depth >= maxSteps;
    if (situation.isCutOff) return [];

    const timers = state.timers.filter((timer) => mayFire(timer, state.timers, situation.setAt));
    // The runtime fires a timer with no delay before it takes anything else.
    const overdue = timers.find(({ at }) => at === 0);
    const fire = ({ key, at }: StoredTimer): Move => move({ type: 'timer', key }, sentenceOfTimer(at));
    if (overdue) return [fire(overdue)];
    const events = this.samples.events.filter((event) => this.engine.can(state, event));
    return [
      ...callsOf(state).flatMap(({ key, actor }) => this.#results(key, actor)),
      ...events.map((event) => {
        const sentence = this.samples.sentences?.get(event.type) ?? `The event ${brief(event)} arrives.`;
        return move({ type: 'event', event }, sentence);
      }),
      ...timers.map(fire),
    ];
  }

  keyOf(situation: Situation): string {
    const { step, broken, setAt, calls } = situation;
    const machine = step.status === 'active' ? shapeOf(step.state, setAt) : [step.status, step.value];
    const counts = this.#options.invariant && countsOf([...calls.values()], this.#options.maxRepeats);
    return JSON.stringify([machine, step.status === 'failed' && step.failure, broken !== undefined, counts]);
  }

  #results(key: number, actor: string): Move[] {
    const { outputs, errors, sentences } = this.samples;
    const successes = (outputs?.[actor] ?? [{}]).map((output) => {
      const given = outputs?.[actor]
        ? ` with ${brief(output)}`
        : sentences
          ? ''
          : ' with {}, for want of a sample in outputs';
      return move({ type: 'output', key, output }, `${actor} succeeds${given}.`);
    });
    const own = (errors?.[actor] ?? []).map((error) => {
      const message = error instanceof Error ? { name: error.name, message: error.message } : {};
      const whole = { outcome: 'failed', message: 'It failed.', ...message, ...error };
      return [`fails with ${brief(whole)}`, whole] as const;
    });
    const failures = [...ERRORS, ...own].map(([how, error]) =>
      move({ type: 'error', key, error }, `${actor} ${how}.`),
    );
    return [...successes, ...failures];
  }

  /** Every step is taken at time 0, so a timer's `at` is its delay, and a loop comes back to the same state. */
  #next(from: Situation | undefined, input: Input): Situation {
    // An action may change what it is given, and the samples are used again.
    const step = this.engine.step(from && machineOf(from), structuredClone(input), { now: 0 });
    for (const { machine, value } of [...step.transitions, { machine: '', value: step.value }]) {
      const source = this.engine.catalog.sources.get(machine);
      for (const node of source ? activeIn(rootOf(source), value) : []) this.entered.add(node);
    }
    const depth = from ? from.depth + 1 : 0;
    const timers = step.status === 'active' ? step.state.timers : [];
    const setAt = new Map(timers.map(({ key }) => [key, from?.setAt.get(key) ?? depth]));
    const calls = callsAfter(from?.calls, input, step);
    return { step, depth, setAt, calls, broken: this.#breach(step, [...calls.values()]) };
  }

  #breach({ value, context }: Step, calls: ExploredCall[]): string | undefined {
    // A machine that threw as it started has neither.
    if (context === undefined) return undefined;
    try {
      const holds = this.#options.invariant?.({ state: value, context: context as never, calls });
      return holds === false ? 'The invariant does not hold.' : undefined;
    } catch (error) {
      return `The invariant threw: ${messageOf(error)}`;
    }
  }
}

export function sentenceOfTimer(delay: unknown): string {
  return `The timer of ${typeof delay === 'number' ? duration(delay) : `"${String(delay)}"`} fires.`;
}

function move(input: Input, sentence: string): Move {
  return { type: input.type, input, sentence };
}

function machineOf({ step }: Situation): MachineState | undefined {
  return step.status === 'active' ? step.state : undefined;
}

/** Any time may pass between two steps. So only a timer that was set no later, with no longer a delay, must come first. */
function mayFire(timer: StoredTimer, soonestFirst: StoredTimer[], setAt: Situation['setAt']): boolean {
  const depthOf = ({ key }: StoredTimer): number => setAt.get(key) ?? 0;
  return soonestFirst.slice(0, soonestFirst.indexOf(timer)).every((other) => depthOf(other) > depthOf(timer));
}

function callsAfter(before: Situation['calls'] | undefined, input: Input, step: Step): Situation['calls'] {
  const calls = new Map(before);
  const end = (key: number, ending: Pick<ExploredCall, 'outcome' | 'mayHaveApplied'>): void => {
    const call = calls.get(key);
    if (call) calls.set(key, { ...call, ...ending });
  };
  if (input.type === 'output') end(input.key, { outcome: 'succeeded' });
  if (input.type === 'error') {
    const { outcome, mayHaveApplied } = input.error as CallError;
    end(input.key, { outcome, ...(mayHaveApplied && { mayHaveApplied }) });
  }
  for (const { key } of step.stopped) end(key, { outcome: 'cancelled', mayHaveApplied: true });
  for (const { key, ...call } of step.started) calls.set(key, { ...call, outcome: 'pending' });
  return calls;
}

/** Keys only ever grow, so each is replaced by its rank. */
function shapeOf({ actors, timers }: MachineState, setAt: Situation['setAt']): unknown {
  const rank = (key: number | undefined): number => actors.findIndex((actor) => actor.key === key);
  const depths = [...new Set(setAt.values())].sort((a, b) => a - b);
  return [
    actors.map(({ key: _key, parent, children = {}, ...actor }) => [
      actor,
      rank(parent),
      Object.values(children).map(rank),
    ]),
    timers.map(({ key, source, target, ...timer }) => [
      timer,
      rank(source),
      rank(target),
      depths.indexOf(setAt.get(key) ?? 0),
    ]),
  ];
}

/**
 * An invariant may count calls, so two paths to one state of the machine stay apart if an actor's calls differ in
 * number, in the outcomes among them, or in whether none, one or more applied. The number is capped, or a retry loop
 * would never come back to a known state.
 */
function countsOf(calls: ExploredCall[], maxRepeats = 5): string[] {
  const byActor = [...Map.groupBy(calls, ({ actor }) => actor)].map(([actor, own]) => {
    const outcomes = new Set(own.map(({ outcome, mayHaveApplied }) => `${outcome} ${mayHaveApplied}`));
    const applied = own.filter(({ outcome }) => outcome === 'succeeded');
    const doubtful = own.filter(({ mayHaveApplied }) => mayHaveApplied);
    const counts = [applied, doubtful].map(({ length }) => Math.min(length, 2));
    return JSON.stringify([actor, Math.min(own.length, maxRepeats), [...outcomes].sort(), counts]);
  });
  return byActor.sort();
}
