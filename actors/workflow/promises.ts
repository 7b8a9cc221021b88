// A plain `fromPromise` actor as a tool. Its input and output pass through the journal, and keep their Dates.
import type { AnyActorLogic } from 'xstate';
import { messageOf } from '../../guardrails/errors.ts';
import { isJsonObject } from '../../guardrails/json.ts';
import type { Json, JsonObject } from '../../guardrails/types.ts';
import type { Reconciliation, Tool, ToolContext } from '../../harness/tools/tool.ts';
import type { ActorOptions } from '../api/workflow.ts';
import { MachineFault } from './engine/state.ts';
import { decode, encode } from './engine/values.ts';
import { promiseCreatorOf } from './engine/xstate.ts';

/** A call's arguments are an object. No input is the empty one, and any but an object with fields is wrapped. */
export function argumentsOfPromise(input: unknown): JsonObject {
  if (input === undefined) return {};
  const json = encode(input, 'input', { dropsUndefined: true });
  return isJsonObject(json) && Object.keys(json).length > 0 ? json : { $value: json };
}

function inputOf(args: JsonObject): never {
  return (Object.keys(args).length > 0 ? decode('$value' in args ? args.$value : args) : undefined) as never;
}

/** The promise has acted by now, so the call succeeds whatever it gave. A value that cannot be kept fails the run. */
function toOutput(value: unknown): Json | undefined {
  try {
    return value === undefined ? value : encode(value, 'output', { dropsUndefined: true, flattens: true });
  } catch (error) {
    return { $fault: messageOf(error) };
  }
}

export function outputOfPromise(actor: string, output: Json | undefined): unknown {
  const fault = isJsonObject(output) ? output.$fault : undefined;
  if (typeof fault === 'string') throw new MachineFault('not_storable', `${actor}'s ${fault}`);
  return decode(output);
}

/** It runs apart from its machine, and perhaps in another process, so it has no actor system to reach. */
function scopeFor({ callId, signal }: ToolContext): object {
  const refuse = (): never => {
    throw new Error('A promise actor in a workflow cannot reach other actors. Return what they need.');
  };
  return {
    signal,
    self: { id: callId, sessionId: callId, send: refuse },
    system: { get: refuse },
    emit() {},
  };
}

export function promiseAsTool(name: string, logic: AnyActorLogic, options: ActorOptions = {}): Tool {
  const run = promiseCreatorOf(logic);
  const withInput = Object.entries(options).map(([option, value]) => [
    option,
    typeof value === 'function'
      ? (args: JsonObject, more: never): unknown => value(inputOf(args), more)
      : value,
  ]);
  const declared = Object.fromEntries(withInput) as ActorOptions<JsonObject>;
  const reconcile = async (args: JsonObject, context: ToolContext): Promise<Reconciliation> => {
    const found = (await declared.reconcile?.(args, context)) ?? { outcome: 'unknown' };
    return found.outcome === 'applied' ? { ...found, output: toOutput(found.output) } : found;
  };
  const { approval } = options;
  return {
    ...declared,
    // Unlike the others, it is given the whole call.
    approval:
      typeof approval === 'function'
        ? (call) => approval({ ...call, input: inputOf(call.input as JsonObject) })
        : approval,
    name,
    description: options.description ?? '',
    input: { type: 'object' },
    tier: declared.tier ?? (options.readOnly ? undefined : 'mid'),
    execute: async (args: JsonObject, context) =>
      toOutput(await run({ ...scopeFor(context), input: inputOf(args) })),
    reconcile: declared.reconcile && reconcile,
  };
}
