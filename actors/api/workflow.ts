import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Budget, Rule } from '../../guardrails/types.ts';
import type { ToolDefinition } from '../../harness/tools/tool.ts';

/** A Standard Schema that can give JSON Schema, such as zod's or ArkType's, or a JSON Schema object. */
export type WorkflowSchema = StandardSchemaV1 | Record<string, unknown>;

/** A machine's active states: a state's name, or for nested and parallel states an object of them. */
export type StateValue = string | { [state: string]: StateValue | undefined };

/** What a tool declares of itself, for a `fromPromise` actor. Without any, the actor is a `mid` write. */
export type ActorOptions<Input = never> = Partial<
  Omit<ToolDefinition<Input, unknown>, 'name' | 'input' | 'execute' | 'pinned' | 'summarize'>
>;

/** A machine of your own, to be run durably. Make one with `defineWorkflow` from `detent/workflow`. */
export interface Workflow {
  name: string;
  /** An XState 5 machine. */
  machine: { id: string };
  /** Checks the input of a run. */
  input?: WorkflowSchema;
  /** A schema for each type of event that may come from outside. Given this, any other type is refused. */
  events?: Record<string, WorkflowSchema>;
  /** By the actor's name. */
  actors?: Record<string, ActorOptions | undefined>;
  rules?: readonly Rule[];
  /** There is none by default. */
  budget?: Budget;
  /** Simulates every `mid` and `high` write, or those of the named tools and actors. */
  shadow?: boolean | readonly string[];
  /** Globs of the tools and actors whose output strangers can write. */
  untrusted?: readonly string[];
  /** Stored with a run at each step, and given to `migrate`. */
  version?: string | number;
  /** Asked when a run's state or one of its running actors is missing from the machine. It must change nothing. */
  migrate?(
    stored: { value: StateValue; context: never },
    fromVersion: string | number | undefined,
  ): { value: StateValue; context: unknown };
}

/** One microstep of one machine. States are named by their paths, such as `shipping.packing`. */
export interface Transition {
  /** The ids of the actors from the root down to this one. Empty for the root. */
  path: string[];
  /** The machine's name in the catalog. */
  machine: string;
  /** The type of the event, which is `xstate.init` as the machine enters its initial state. */
  event: string;
  value: StateValue;
  /** One for each region that moved. Without a `target`, the state handled the event and stayed. */
  edges: { source: string; target?: string }[];
}
