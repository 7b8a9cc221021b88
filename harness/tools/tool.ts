import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { z } from 'zod';
import { DetentError } from '../../guardrails/errors.ts';
import { approvalRuleSchema } from '../../guardrails/policy.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import { EFFECTS, isTier, TIERS } from '../../guardrails/tiers.ts';
import type {
  AnyContext,
  ApprovalRule,
  Effect,
  JsonObject,
  PolicyCall,
  Scope,
  Tier,
  WithContext,
} from '../../guardrails/types.ts';
import { isStandardSchema } from '../schemas/libraries.ts';
import type { Memo } from './memo.ts';

/** Something that a call produced beside its result: a file, a diff, an image. */
export interface Artifact {
  name: string;
  mediaType?: string;
  /** Where it is kept. */
  uri?: string;
  /** Its content, as text or as base64. */
  text?: string;
  base64?: string;
  /** Shows an image or a PDF to the model, which is told so if it cannot take it. Needs `mediaType` and `base64`. */
  show?: boolean;
}

/** What a tool's functions get. `ToolContext<Customer>` on a parameter gives `context` that type. */
export type ToolContext<Context = AnyContext> = WithContext<CallScope, Context>;

export interface CallScope extends Scope {
  /** The same for every attempt of one call: pass it on as an idempotency key. */
  callId: string;
  runId: string;
  sessionId: string;
  /** Aborted on a timeout or a cancel. */
  signal: AbortSignal;
  attach: (artifact: Artifact) => void;
  /** The runtime always gives it. A program that calls a tool itself need not. */
  memo?: Memo;
  /** The runtime gives it to `execute`. */
  suspend?: Suspend;
  /** The runtime gives it to `execute`. A report becomes a `call.progress` event. */
  progress?: (report: Progress) => void;
}

/** How far a call has come, in any unit. */
export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

/**
 * Return what it gives from `execute`. The call then waits, holding no worker, until `finishCall` gives its
 * result. `timeoutMs` is 30 days by default, and `note` shows in the run's `blockedOn`.
 */
export type Suspend = (options?: { timeoutMs?: number; note?: string }) => Suspension;

export class Suspension {
  readonly timeoutMs: number;
  readonly note: string | undefined;
  /** @internal What the tool attached before it suspended. */
  artifacts: Artifact[] = [];

  constructor(timeoutMs: number, note: string | undefined) {
    this.timeoutMs = timeoutMs;
    this.note = note;
  }
}

/** What `execute` gets from the runtime. */
type ExecuteContext<Context> = ToolContext<Context> & { suspend: Suspend };

/** Only a type, by which `defineAgent` sees that its `context` schema gives what a tool expects. */
export interface NeedsContext<Context> {
  readonly '~context'?: (context: Context) => void;
}

/** What `defineTool` takes, and what it gives. */
type Written<Input, Schema, Output, Context> = ToolDefinition<
  Input,
  Schema,
  ExecuteContext<Context>,
  Output,
  Context
>;
type Defined<Input, Schema, Output, Context> = [AnyContext] extends [Context]
  ? ToolDefinition<Input, Schema, ToolContext, Output>
  : ToolDefinition<Input, Schema, ToolContext, Output> & NeedsContext<Context>;

export type Reconciliation =
  | { outcome: 'applied'; output?: unknown }
  | { outcome: 'not_applied' }
  | { outcome: 'unknown' };

/** What a returned result shows. `failed` marks a result that reports a failure, such as a non-zero exit. */
export interface Finding {
  summary: string;
  failed?: boolean;
  /** Names a text field of the output. The model then reads the summary and that text, in place of JSON. */
  textField?: string;
}

/** A tool, with the types of its input and its output. `defineTool` infers them. */
export interface ToolDefinition<Input, Schema, Call = ToolContext, Output = unknown, Context = AnyContext> {
  name: string;
  description: string;
  /** A Standard Schema that can give JSON Schema, such as zod's or ArkType's, or a JSON Schema object. */
  input: Schema;
  execute(input: Input, context: Call): Output;
  /** By default `low` if `readOnly` without `network`, `mid` if `readOnly` or `workspaceBound`, else `high`. */
  tier?: Tier | ((input: Input, scope: WithContext<Scope, Context>) => Tier);
  effects?: readonly Effect[];
  /** Those of `effects` that are a cautious guess. Rules match them, but they do not make a `mid` call ask. */
  assumedEffects?: readonly Effect[];
  workspaceBound?: boolean;
  readOnly?: boolean;
  /** Running it twice with one `callId` is harmless, so Detent may run it again after a crash. */
  idempotent?: boolean;
  /** Shown to the model whatever the request, when the agent has more tools than it can show. */
  pinned?: boolean;
  timeoutMs?: number;
  /** Change it to supersede the approvals that wait on the old behaviour. */
  version?: string | number;
  /** Who must agree, when its tier or a rule makes a call ask. By default, any one person. */
  approval?:
    | ApprovalRule
    | ((
        call: Omit<WithContext<PolicyCall, Context>, 'input'> & { input: Input },
      ) => ApprovalRule | undefined);
  /** What the call counts against `budget.amounts`, such as `{ usd: 20 }`. */
  spends?(input: Input): Record<string, number>;
  /** Text or a diff, shown in approvals and recorded in shadow mode. It must change nothing. */
  preview?(
    input: Input,
    scope: WithContext<Scope, Context> & { sessionId: string; callId?: string; memo?: Memo },
  ): string | Promise<string>;
  /** Asked after a crash or a timeout whether the call was applied. */
  reconcile?(input: Input, context: ToolContext<Context>): Reconciliation | Promise<Reconciliation>;
  /** Called, at least once, when a call that has begun is cancelled before its result is known. */
  onCancel?(input: Input, context: ToolContext<Context>): unknown;
  /** Says what a returned result shows, for the evidence. */
  summarize?(output: unknown): Finding;
}

/** Another library's schema counts as a record here, which `defineTool` sees to. */
export type ToolSchema = z.ZodType | Record<string, unknown>;

/** A tool of any input type. Only the registry calls it, with input that its schema accepted. */
export type Tool = ToolDefinition<never, ToolSchema>;

/** Thrown by a tool whose connection dropped in mid-call, so that nobody knows whether it applied. */
export class ConnectionLost extends Error {
  override readonly name: string = 'ConnectionLost';
}

export const TOOL_OPTIONS: readonly string[] = [
  'name',
  'description',
  'input',
  'execute',
  'tier',
  'effects',
  'assumedEffects',
  'workspaceBound',
  'readOnly',
  'idempotent',
  'pinned',
  'timeoutMs',
  'version',
  'approval',
  'spends',
  'preview',
  'reconcile',
  'onCancel',
  'summarize',
] satisfies (keyof Tool)[];
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Defines a tool. With a Standard Schema, such as zod's, the type of its input is inferred.
 *
 * @example
 * const refund = defineTool({
 *   name: 'refund',
 *   description: 'Refund an order',
 *   input: z.object({ orderId: z.string(), usd: z.number().positive() }),
 *   tier: 'high',
 *   execute: ({ orderId, usd }, { callId }) => payments.refund(orderId, usd, { idempotencyKey: callId }),
 * });
 */
export function defineTool<Schema extends z.ZodType, Output = unknown, Context = AnyContext>(
  tool: Written<z.output<Schema>, Schema, Output, Context>,
): Defined<z.output<Schema>, Schema, Output, Context>;
export function defineTool<Schema extends StandardSchemaV1, Output = unknown, Context = AnyContext>(
  tool: Written<StandardSchemaV1.InferOutput<Schema>, Schema, Output, Context>,
): Defined<StandardSchemaV1.InferOutput<Schema>, Schema & Record<string, unknown>, Output, Context>;
export function defineTool<Input = JsonObject, Output = unknown, Context = AnyContext>(
  tool: Written<Input, Record<string, unknown>, Output, Context>,
): Defined<Input, Record<string, unknown>, Output, Context>;
export function defineTool(tool: Tool): Tool {
  checkTool(tool);
  return tool;
}

/** Refuses a definition whose mistake would otherwise show only when a model calls the tool. */
export function checkTool(tool: Tool): void {
  if (typeof tool?.name !== 'string' || tool.name === '') {
    throw new DetentError(
      'invalid_input',
      'A tool needs a name. Make it with defineTool({ name, … }). For tools of the AI SDK, write ...fromAiSdk({ lookup, refund }) in the list.',
    );
  }
  const mistake = mistakeIn(tool);
  if (mistake) throw new DetentError('invalid_input', `Tool "${tool.name}": ${mistake}.`);
}

function mistakeIn(tool: Tool): string | undefined {
  const { tier, effects = [], timeoutMs = 1 } = tool;
  if (typeof tool.description !== 'string') return 'description must be text';
  if (!isStandardSchema(tool.input) && (typeof tool.input !== 'object' || tool.input === null)) {
    return 'input must be a zod schema, another Standard Schema or a JSON Schema object';
  }
  if (typeof tool.execute !== 'function') return 'execute must be a function';
  if (tool.onCancel !== undefined && typeof tool.onCancel !== 'function')
    return 'onCancel must be a function';
  const faults =
    tool.approval &&
    typeof tool.approval === 'object' &&
    approvalRuleSchema.safeParse(tool.approval).error?.issues;
  if (faults) return `approval is wrong. ${describeFaults(faults)}`;
  if (tier !== undefined && typeof tier !== 'function' && !isTier(tier)) {
    return `tier must be ${TIERS.join(', ')}, or a function that gives one`;
  }
  if (!Array.isArray(effects) || !effects.every((effect) => EFFECTS.includes(effect))) {
    return `effects must be a list out of ${EFFECTS.join(', ')}`;
  }
  if (!(timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)) {
    return `timeoutMs must be above 0 and at most ${LONGEST_TIMER_MS}`;
  }
  const flag = (['readOnly', 'idempotent', 'workspaceBound', 'pinned'] as const).find(
    (key) => tool[key] !== undefined && typeof tool[key] !== 'boolean',
  );
  return flag ? `${flag} must be true or false` : misspeltOption(tool);
}

/** A tool may carry fields of its own, but a misspelt `spends` would switch a cap off in silence. */
function misspeltOption(tool: Tool): string | undefined {
  const stemOf = (key: string): string => key.toLowerCase().replaceAll(/_|m?s$/g, '');
  for (const [key, value] of Object.entries(tool)) {
    if (TOOL_OPTIONS.includes(key)) continue;
    const meant = TOOL_OPTIONS.find((option) => stemOf(option) === stemOf(key));
    // Tools older than the option may have an `approvals` of their own, such as a list.
    if (meant === 'approval' && typeof value !== 'function' && !approvalRuleSchema.safeParse(value).success)
      continue;
    if (meant && !(meant in tool)) return `there is no option "${key}", but there is ${meant}`;
  }
  return undefined;
}

/** One passage that a search found. */
export interface Passage {
  source: string;
  text: string;
}

/** What `retrieve` searches. */
export type Knowledge<Context = AnyContext> = (
  query: string,
  scope: WithContext<Scope, Context> & { signal: AbortSignal },
) => Passage[] | Promise<Passage[]>;
