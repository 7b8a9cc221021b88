// A user's machine as a function from a stored state and one input to the next state. It does no I/O: it says
// which calls to make and which timers are set, and the caller reports back what became of them.
import type { AnyEventObject, AnyStateMachine, StateValue } from 'xstate';
import { DetentError, isError, messageOf } from '../../../guardrails/errors.ts';
import { isJsonObject } from '../../../guardrails/json.ts';
import { clip, quoted } from '../../../guardrails/wording.ts';
import { type Limits, DEFAULT_LIMITS } from '../../api/limits.ts';
import type { Transition } from '../../api/workflow.ts';
import { leavesOf } from '../../kernel/tree.ts';
import { Catalog } from './catalog.ts';
import { MachineFault, type MachineState } from './state.ts';
import { type Migrate, upgrade } from './upgrade.ts';
import { encode } from './values.ts';
import { Sandbox, type SandboxOptions } from './xstate.ts';

/** An input for a call or a timer that the machine has left changes nothing. */
export type Input =
  | { type: 'start'; input?: unknown }
  | { type: 'event'; event: AnyEventObject }
  | { type: 'timer'; key: number }
  | { type: 'output'; key: number; output: unknown }
  | { type: 'error'; key: number; error: unknown }
  /** Only carries the run over to a changed machine, as every other input does first. */
  | { type: 'upgrade' };

export interface StepOptions extends Omit<SandboxOptions, 'limits'> {
  limits?: Pick<Limits, 'workflowBytes' | 'workflowActors' | 'workflowTransitions'>;
}

/** A promise actor that waits for its output or its error. `actor` is its name in the catalog. */
export interface Call {
  key: number;
  actor: string;
}

export interface Failure {
  code: MachineFault['code'] | 'unhandled_error';
  /** Such as `shipping.packing`, or `shipping > courier: booking` for a child machine's. */
  state: string;
  /** A whole sentence, which names the state. */
  message: string;
}

export type Step = {
  value: StateValue;
  context: unknown;
  started: (Call & { input: unknown })[];
  /** The calls that the machine has left before they ended. */
  stopped: Call[];
  transitions: Transition[];
} &
  /** `events` has the types, or wildcards, that the active states take from outside. */
  (
    | { status: 'active'; state: MachineState; events: string[] }
    | { status: 'done'; output: unknown }
    | { status: 'failed'; failure: Failure }
  );

/** `changed` goes on as it is, and `migrated` by way of `migrate`. */
export type Fit = { type: 'same' | 'changed' | 'migrated' } | { type: 'incompatible'; reason: string };

export interface EngineDefinition {
  machine: AnyStateMachine;
  version?: string | number;
  migrate?: Migrate;
}

export function callsOf(state: MachineState | undefined): Call[] {
  const calls = state?.actors.filter(({ kind, status }) => kind === 'call' && status === 'active') ?? [];
  return calls.map(({ key, name }) => ({ key, actor: name }));
}

/** XState's own events report results and timers, so nobody outside may send one. */
export function isReserved(type: string): boolean {
  return type.startsWith('xstate.') || type === '*';
}

function isFromOutside(pattern: string): boolean {
  return !pattern.startsWith('xstate.');
}

export class Engine {
  readonly catalog: Catalog;
  /** The types, or wildcards, that some state takes from outside. */
  readonly events: string[];
  readonly #definition: EngineDefinition;

  constructor(definition: EngineDefinition) {
    this.catalog = new Catalog(definition.machine);
    this.events = definition.machine.events.filter(isFromOutside);
    this.#definition = definition;
  }

  /**
   * Whatever the machine does wrong is a `failed` step. It throws only for a state that is `incompatible` and for a
   * reserved event. Fire overdue timers one by one, each time the first of `state.timers`.
   */
  step(state: MachineState | undefined, input: Input, options: StepOptions): Step {
    if (input.type === 'event' && isReserved(input.event.type)) {
      throw new DetentError('invalid_input', `The event type ${quoted(input.event.type)} is reserved.`);
    }
    const { limits = DEFAULT_LIMITS } = options;
    const sandbox = this.#open(state, { ...options, limits });
    if (input.type === 'start') sandbox.start(input.input);
    else if (input.type === 'event') sandbox.send(0, input.event);
    else if (input.type === 'timer') sandbox.fire(input.key);
    else if (input.type !== 'upgrade') sandbox.settle(input.key, input);
    sandbox.close();

    const { status, value = {}, context, output } = sandbox.snapshot;
    const settled = input.type === 'output' || input.type === 'error' ? input.key : undefined;
    const open = callsOf(state).filter(({ key }) => key !== settled);
    const ended = { value, context, started: [], stopped: open, transitions: sandbox.transitions };
    if (sandbox.fault || status === 'error')
      return { ...ended, status: 'failed', failure: failureOf(sandbox, input) };
    try {
      if (status !== 'active') {
        encode(output, 'output');
        return { ...ended, status: 'done', output };
      }
      const next = this.#save(sandbox, limits.workflowBytes);
      const calls = callsOf(next);
      const keys = new Set(calls.map(({ key }) => key));
      const started = calls
        .filter(({ key }) => key >= (state?.nextKey ?? 0))
        .map((call) => ({ ...call, input: sandbox.inputOf(call.key) }));
      for (const call of started) encode(call.input, `${call.actor}'s input`);
      return {
        ...ended,
        status,
        state: next,
        events: sandbox.events.filter(isFromOutside),
        started,
        stopped: open.filter(({ key }) => !keys.has(key)),
      };
    } catch (error) {
      const code = error instanceof MachineFault ? error.code : 'not_storable';
      return { ...ended, status: 'failed', failure: failure(code, nameOf(value), messageOf(error)) };
    }
  }

  /** Whether the state takes this event from outside. It does if a guard throws, so that the step reports that. */
  can(state: MachineState, event: AnyEventObject): boolean {
    return this.firstAccepted(state, [event]) === 0;
  }

  /** The index of the first event that `can` is true of, or -1. */
  firstAccepted(state: MachineState, events: readonly AnyEventObject[]): number {
    const sandbox = this.#open(state, { now: 0, limits: DEFAULT_LIMITS });
    sandbox.close();
    return events.findIndex((event) => {
      try {
        return !isReserved(event.type) && sandbox.can(event);
      } catch {
        return true;
      }
    });
  }

  /** Whether any state has a transition for events of this type. */
  handles(type: string): boolean {
    const matches = (pattern: string): boolean =>
      pattern === type || (pattern.endsWith('*') && `${type}.`.startsWith(pattern.slice(0, -1)));
    return this.events.some(matches);
  }

  fit(state: MachineState): Fit {
    if (state.fingerprint === this.catalog.fingerprint) return { type: 'same' };
    const upgraded = this.#upgrade(state);
    if (typeof upgraded === 'string') return { type: 'incompatible', reason: upgraded };
    return { type: upgraded.isMigrated ? 'migrated' : 'changed' };
  }

  /** While a deploy rolls out, an old worker's `migrate` must not be given a run that a new one has stepped. */
  #upgrade(state: MachineState): ReturnType<typeof upgrade> {
    const { version, migrate } = this.#definition;
    const isNewer =
      typeof state.version === 'number' && typeof version === 'number' && state.version > version;
    return upgrade(state, this.catalog, isNewer ? undefined : migrate);
  }

  #open(state: MachineState | undefined, options: SandboxOptions): Sandbox {
    const sandbox = new Sandbox(this.catalog, options);
    if (state?.fingerprint === this.catalog.fingerprint) {
      sandbox.restore(state);
    } else if (state) {
      const upgraded = this.#upgrade(state);
      if (typeof upgraded === 'string') throw new DetentError('conflict', upgraded);
      sandbox.restore(upgraded.state);
      for (const [key, activities] of upgraded.gained) sandbox.begin(key, activities);
    }
    return sandbox;
  }

  #save(sandbox: Sandbox, maxBytes: number): MachineState {
    const state = {
      version: this.#definition.version,
      fingerprint: this.catalog.fingerprint,
      ...sandbox.save(),
    };
    const bytes = Buffer.byteLength(JSON.stringify(state));
    if (bytes <= maxBytes) return state;
    const remedy = 'Keep less in its context, or raise limits.workflowBytes.';
    throw new MachineFault(
      'too_large',
      `Its snapshot is ${bytes} bytes, past the limit of ${maxBytes}. ${remedy}`,
    );
  }
}

function nameOf(value: StateValue): string {
  return leavesOf(value).join(', ');
}

function failure(code: Failure['code'], state: string, cause: string): Failure {
  return { code, state, message: `The workflow failed${state && ` in state "${state}"`}: ${cause}` };
}

export function failureIn(value: StateValue, { code, message }: MachineFault): Failure {
  return failure(code, nameOf(value), message);
}

function failureOf({ fault, snapshot, origins, transitions }: Sandbox, input: Input): Failure {
  const { error } = snapshot;
  // A machine that throws keeps the snapshot from before its event, which its microsteps may have left.
  const root = transitions.findLast(({ path }) => path.length === 0)?.value ?? snapshot.value ?? {};
  const child = fault ? transitions.at(-1) : origins.get(error);
  const below = child?.path.length ? ` > ${child.path.join('/')}: ${nameOf(child.value)}` : '';
  const state = nameOf(root) + below;
  if (fault) return failure(fault.code, state, fault.message);
  const isPlain = !isError(error) && isJsonObject(error) && typeof error.message === 'string';
  const cause = clip(messageOf(isPlain ? error.message : error), 2000);
  return input.type === 'error' && error === input.error
    ? failure('unhandled_error', state, `A call did not succeed, and no onError handles that. ${cause}`)
    : failure('machine_error', state, cause);
}
