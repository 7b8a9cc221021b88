// Tools and agents as actor logic. To XState each is a promise, and a mark on it tells Detent what to call.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { type AnyActorLogic, fromPromise, type PromiseActorLogic } from 'xstate';
import type { AsJson, Json, Outcome } from '../../guardrails/types.ts';
import { type Agent, defineAgent } from '../../harness/agent/agent.ts';
import {
  checkTool,
  type Suspension,
  type Tool,
  type ToolContext,
  type ToolDefinition,
} from '../../harness/tools/tool.ts';
import type { RunOf } from '../api/runtime.ts';

/** What `onError` gets as `event.error`. A thrown error adds its `name` and its own fields that are JSON. */
export interface CallError {
  outcome: Outcome;
  message: string;
  mayHaveApplied?: true;
  [field: string]: Json | undefined;
}

/** What a suspended call gives comes from outside, so it has no type. A generator's result is the last value that it gives. */
type ResultOf<Returned> = Returned extends Suspension
  ? unknown
  : Returned extends AsyncGenerator<infer Item, infer Last> | Generator<infer Item, infer Last>
    ? Item | Exclude<Last, void>
    : Returned;

type ArgumentsOf<Input, Schema> = Schema extends StandardSchemaV1
  ? StandardSchemaV1.InferInput<Schema>
  : Input;

export type Callee = { tool: Tool } | { agent: Agent };

/** Registered, so that it holds across two copies of Detent. */
const CALLEE = Symbol.for('detent.callee');

/** Gives nothing for a plain `fromPromise` actor. */
export function calleeOf(logic: AnyActorLogic): Callee | undefined {
  return Reflect.get(logic, CALLEE) as Callee | undefined;
}

function logicFor<Output, Input>(name: string, callee: Callee): PromiseActorLogic<Output, Input> {
  // Running it here would skip Policy and approval.
  const refusal = `"${name}" runs only in a workflow. Under createActor, replace it with machine.provide.`;
  return Object.assign(
    fromPromise<Output, Input>(() => Promise.reject(new Error(refusal))),
    { [CALLEE]: callee },
  );
}

/**
 * A tool as an actor. Each invocation is a call like an agent's, with Policy, approval and recovery.
 *
 * @example
 * setup({ actors: { refund: fromTool(refund) } });
 */
export function fromTool<Input, Schema extends Tool['input'], Output>(
  tool: ToolDefinition<Input, Schema, ToolContext, Output>,
): PromiseActorLogic<AsJson<ResultOf<Awaited<Output>>>, ArgumentsOf<Input, Schema>> {
  checkTool(tool);
  return logicFor(tool.name, { tool });
}

/**
 * An agent as an actor. Its input is the task, and its output is the child run that did it.
 *
 * @example
 * setup({ actors: { triage: fromAgent(triage) } });
 */
export function fromAgent<Definition extends Agent>(
  agent: Definition,
): PromiseActorLogic<RunOf<Definition>, string> {
  return logicFor(defineAgent(agent).name, { agent });
}
