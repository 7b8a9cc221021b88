// How a chart tells the kernel what its states mean. The kernel reads this, and never a state's name.

type OfContext<Context, Value> = Value | ((context: Context) => Value);

/** I/O that a state stands for. The kernel starts it once the state is stored. */
export interface EffectSpec {
  /** Which of the program's effect handlers runs it. */
  name: string;
  /** Names one attempt. A new key starts the effect again, so no key may be used twice in a run. */
  key: string;
  /** It changes the world, so its result is delivered even after the worker has lost the lease. */
  isWrite?: boolean;
  /** Its signal is aborted, and its result is still awaited. */
  isAborted?: boolean;
  /** How many earlier attempts at the same work were lost. The more, the further apart it is retried. */
  losses?: number;
}

export interface Blocker {
  reason: string;
  detail?: string;
  until?: number;
}

export interface Meta<Context> {
  /** The state waits for this decision handler, which answers with an event in the same commit. */
  decision?: OfContext<Context, string | undefined>;
  /** The decision can lead to an effect, so only the worker that holds the lease makes it. */
  needsLease?: OfContext<Context, boolean>;
  /** The actor is sent `lost` if the effect's worker dies, and offered `interrupt` if it shuts down. */
  effect?: (context: Context) => EffectSpec | undefined;
  /** The actor is sent `deadline` at that time. */
  deadline?: (context: Context) => number | undefined;
  /** What the state waits for, to show in the run's `blockedOn`. */
  blockedOn?: (context: Context) => Blocker | undefined;
  /** Where states differ, `running` outranks `paused`, which outranks `waiting`. Pending work is `running`. */
  status?: 'running' | 'waiting' | 'paused';
  /** The run that the tree is working on. Journal entries are filed under it. */
  run?: (context: Context) => string | undefined;
  /** The ids of the spawned actors that the state relies on. A snapshot that lacks one is corrupt. */
  spawned?: (context: Context) => string[];
}

/** What the kernel sends to the actor whose state declared an effect or a deadline. */
export type KernelEvent =
  | { type: 'lost'; at: number; loss: 'crash' }
  | { type: 'interrupt' }
  | { type: 'deadline'; at: number };

/**
 * User data that passes through a chart, from an event to the fact that the chart emits. An inspector sees
 * every event, and a private field keeps arguments and results out of its sight.
 */
export class Payload<Value = unknown> {
  readonly #value: Value;

  constructor(value: Value) {
    this.#value = value;
  }

  get value(): Value {
    return this.#value;
  }
}
