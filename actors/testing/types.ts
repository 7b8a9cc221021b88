import type { Outcome } from '../../guardrails/types.ts';
import type { Agent } from '../../harness/agent/agent.ts';
import type { Reply, StartOptions } from '../api/inputs.ts';
import type { Runtime, RuntimeOptions } from '../api/runtime.ts';
import type { Request, Run } from '../api/shapes.ts';
import type { StateValue, Workflow } from '../api/workflow.ts';

/** The people and systems that a run waits for. */
export interface Surroundings {
  /** Gives a reply, or nothing to leave the request open. By default it approves, and leaves an unknown outcome. */
  respond?(request: Request): Reply | undefined | Promise<Reply | undefined>;
  /** Called each time the run waits, to give it events and results. If it gives none, time passes. */
  drive?(runtime: Runtime, run: Run): unknown;
}

/** Its own `respond` and `drive` take the place of the test's. */
export interface Fixture extends Surroundings {
  definition: Agent | Workflow;
  /** Throws if the outside world is wrong, once the run has ended or can only wait. */
  check?(run: Run): unknown;
}

export interface CrashTestOptions extends Surroundings {
  /** Called afresh for each crash point. */
  setup(): Fixture | Promise<Fixture>;
  input?: unknown;
  /** As for `start`. */
  options?: StartOptions;
  limits?: RuntimeOptions['limits'];
  /** The real time that your code may take before it counts as hung, and the clock moves on. 2 s by default. */
  patienceMs?: number;
}

export interface CrashReport {
  ok: boolean;
  /** How many were tried. None is, if the scenario fails without a crash. */
  crashPoints: number;
  failures: { message: string; story: string }[];
}

export interface ExploredCall {
  /** Its name in the machine's `actors`. */
  actor: string;
  input: unknown;
  outcome: Outcome;
  mayHaveApplied?: true;
}

export interface ExploreOptions {
  input?: unknown;
  /** What may come from outside. By default, each type of event that the machine takes, with no other field. */
  events?: readonly { type: string; [field: string]: unknown }[];
  /** What each actor may give, by its name. `{}` by default. */
  outputs?: Record<string, readonly unknown[]>;
  /** Further errors that an actor may give, for guards that tell them apart. */
  errors?: Record<string, readonly object[]>;
  /** Must hold after every step. It fails by giving `false`, or by throwing. */
  invariant?(now: { state: StateValue; context: never; calls: readonly ExploredCall[] }): boolean | void;
  /** Needs no samples: it runs none of the machine's code, and lets each guard go either way. */
  outline?: boolean;
  /** 5,000 by default. */
  maxStates?: number;
  /** The longest path. 200 by default. */
  maxSteps?: number;
  /** How far `invariant` can count one actor's calls in an endless loop. 5 by default. */
  maxRepeats?: number;
}

export interface Problem {
  kind: 'unreachable' | 'dead_end' | 'unhandled_error' | 'invariant' | 'bound';
  /** Such as `shipping.packing`. */
  state: string;
  /** What is wrong, and the shortest way there. */
  story: string;
}

export interface Exploration {
  ok: boolean;
  states: number;
  /** One for each move from each state. */
  paths: number;
  problems: Problem[];
}
