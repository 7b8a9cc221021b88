// What a session stores of its workflow beside the snapshot: the user's machine, and the inputs it has yet to take.
import type { ActorRefFrom } from 'xstate';
import { DetentError } from '../../guardrails/errors.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import type { workflow } from '../../machines/workflow.ts';
import { childrenOf } from '../kernel/tree.ts';
import { type InSession, missing } from '../runs/active-run.ts';
import { definitionNamed, type Services, type Transaction } from '../runs/services.ts';
import type { CallError } from './actors.ts';
import { type Callable, CompiledWorkflow } from './compiled.ts';
import type { MachineState } from './engine/state.ts';

/** The promise actor that a call stands for. */
export interface Invocation {
  key: number;
  actor: string;
  kind: Callable['kind'];
}

export type Result = Invocation & { at: number } & ({ output?: Json } | { error: CallError });

export interface Deferred {
  runId: string;
  at: number;
  event: JsonObject;
}

export interface Progress {
  /** Of the active run, from its first step until it has a reason to end. */
  machine?: MachineState;
  /** By call id. A call that the machine has left is not here. */
  invocations: Record<string, Invocation>;
  /** Oldest first, as are the deferred events. */
  results: Result[];
  deferred: Deferred[];
}

declare module '../runs/services.ts' {
  interface Profile {
    workflow?: Progress;
  }
}

export type WorkflowActor = ActorRefFrom<typeof workflow>;

export const NOT_BEGUN = { machine: undefined, invocations: {}, results: [] } satisfies Partial<Progress>;

export function progressOf({ state }: Pick<InSession, 'state'>): Progress {
  return state.profile.workflow ?? { ...NOT_BEGUN, deferred: [] };
}

export function updateProgress(tx: Transaction, patch: Partial<Progress>): void {
  tx.updateProfile({ workflow: { ...progressOf(tx), ...patch } });
}

export function chartOf({ tree }: Transaction): WorkflowActor {
  return (childrenOf(tree.root).loop as WorkflowActor | undefined) ?? missing('workflow');
}

/** Whether the session has an active run, which has no reason to end yet. */
export function isGoingOn({ tree }: Transaction): boolean {
  const chart = childrenOf(tree.root).loop as WorkflowActor | undefined;
  return chart !== undefined && !chart.getSnapshot().context.ending;
}

export function workflowNamed(services: Services, name: string): CompiledWorkflow {
  const definition = definitionNamed(services, name);
  if (definition instanceof CompiledWorkflow) return definition;
  throw new DetentError(
    'invalid_input',
    `"${name}" is an agent, and only a workflow takes events. Use steer, or for a workflow that it called, the id of that child run.`,
  );
}
