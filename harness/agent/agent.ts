import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { budgetSchema } from '../../guardrails/budget.ts';
import { DetentError } from '../../guardrails/errors.ts';
import { ruleSchema, shadowSchema } from '../../guardrails/policy.ts';
import type { AnyContext, AsJson, Budget, Rule, Scope, WithContext } from '../../guardrails/types.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import type { ModelSettings } from '../models/call.ts';
import { isModel, type Model } from '../models/providers.ts';
import type { Plugin } from '../plugins/plugin.ts';
import { isStandardSchema } from '../schemas/libraries.ts';
import { asZod } from '../schemas/output.ts';
import type { Knowledge, NeedsContext, Tool } from '../tools/tool.ts';
import type { ContextSchema } from './context.ts';
import { type Hooks, hooksSchema } from './hooks.ts';

export interface AgentLimits {
  /** Replies of the model in one run. */
  steps: number;
  /** Failing steps in a row. */
  recoveries: number;
  /** Input and output tokens of one run. No limit by default. */
  tokens?: number;
  /** Dollars of one run, by the `prices` of its models, which must all have them. No limit by default. */
  usd?: number;
  /** The model's window. At 80% of it the history is compacted. */
  contextTokens: number;
  /** With more tools than this, the model sees the best matches. */
  exposedTools: number;
  approvalTtlMs: number;
}

export interface RetrySettings {
  /** Of one model call, the first one included. */
  attempts: number;
  baseMs: number;
  maxMs: number;
}

export interface Agent {
  name: string;
  instructions?: string | ((scope: Scope) => string | Promise<string>);
  /** Any AI SDK language model, or `'provider:model'`. In a list, each takes over when the one before it fails. */
  model: Model | string | readonly (Model | string)[];
  settings?: ModelSettings;
  tools?: readonly Tool[];
  plugins?: readonly Plugin[];
  knowledge?: Knowledge;
  rules?: readonly Rule[];
  /** Globs of the tools whose output strangers can write. Once a session has read one, nothing above `low` runs unasked. */
  untrusted?: readonly string[];
  budget?: Budget;
  /** Simulates every `mid` and `high` write, or those of the named tools. */
  shadow?: boolean | readonly string[];
  /** `false` turns off `think`, `reflect` and the ReflectGate. */
  reflect?: boolean;
  /** `json` serves a model without tool calling. */
  protocol?: 'native' | 'json';
  /** The answer must be JSON that fits this, and becomes `run.object`. `defineAgent` takes any Standard Schema. */
  output?: z.ZodType;
  /** Checks a session's context when it opens. `defineAgent` takes any Standard Schema, and types it. */
  context?: ContextSchema;
  hooks?: Hooks;
  limits?: Partial<AgentLimits>;
  retry?: Partial<RetrySettings>;
}

/** The parts of an agent that see a session's context. */
interface Scoped<Context> {
  instructions?: string | ((scope: WithContext<Scope, Context>) => string | Promise<string>);
  tools?: readonly (Tool & NeedsContext<Context>)[];
  knowledge?: Knowledge<Context>;
  rules?: readonly Rule<Context>[];
  hooks?: Hooks<Context>;
}

type ContextOf<Schema> = Schema extends StandardSchemaV1
  ? AsJson<StandardSchemaV1.InferOutput<Schema>>
  : AnyContext;

/** An agent as it is written, with schemas of any library. */
type Written<Context, Output> = Omit<Agent, keyof Scoped<never> | 'context' | 'output'> &
  Scoped<NoInfer<ContextOf<Context>>> & { context?: Context; output?: Output };

/** A program that gives one model may read it back, and expects no list. */
interface WithOneModel extends Agent {
  model: Model | string;
}

type Defined<Context, Output> = Agent &
  (Context extends StandardSchemaV1 ? { context: ContextSchema<Context> } : unknown) &
  (Output extends StandardSchemaV1 ? { output: z.ZodType<StandardSchemaV1.InferOutput<Output>> } : unknown);

export const DEFAULT_AGENT_LIMITS: AgentLimits = {
  steps: 100,
  recoveries: 5,
  contextTokens: 128_000,
  exposedTools: 16,
  approvalTtlMs: 7 * 24 * 3_600_000,
};

export const DEFAULT_RETRY: RetrySettings = { attempts: 6, baseMs: 500, maxMs: 30_000 };

const A_CENTURY_MS = 100 * 365 * 24 * 3_600_000;
const count = z.int().positive();
const isFunction = (value: unknown): boolean => typeof value === 'function';

/** Of an agent or a workflow. */
export const nameSchema = z
  .string()
  .regex(
    /^[\p{L}\p{N}_][\p{L}\p{N}_. -]{0,99}$/u,
    'Use up to 100 letters, digits, spaces, dots, dashes or underscores',
  );

// Strict, since a misspelt `shadow` or `budget` would otherwise switch a guardrail off in silence.
const agentSchema = z.strictObject({
  name: nameSchema,
  instructions: z
    .custom((value) => typeof value === 'string' || isFunction(value), 'Expected text or a function')
    .optional(),
  model: z.custom(
    (value) =>
      [value].flat().length > 0 && [value].flat().every((each) => typeof each === 'string' || isModel(each)),
    "Expected an AI SDK language model or 'provider:model', or a list of them",
  ),
  settings: z.looseObject({}).optional(),
  tools: z
    .array(z.unknown(), "Expected a list. For a tool set of the AI SDK, use fromAiSdk from 'detent/ai-sdk'")
    .optional(),
  plugins: z.array(z.unknown()).optional(),
  knowledge: z.custom(isFunction, 'Expected a function').optional(),
  rules: z.array(ruleSchema).optional(),
  untrusted: z.array(z.string().min(1)).optional(),
  budget: budgetSchema.optional(),
  shadow: shadowSchema.optional(),
  reflect: z.boolean().optional(),
  protocol: z.enum(['native', 'json']).optional(),
  output: z.custom(isStandardSchema, 'Expected a zod schema, or another Standard Schema').optional(),
  context: z.custom(isStandardSchema, 'Expected a zod schema, or another Standard Schema').optional(),
  hooks: hooksSchema.optional(),
  limits: z
    .strictObject({
      steps: count,
      recoveries: count,
      tokens: count,
      usd: z.number().positive(),
      contextTokens: count,
      exposedTools: count,
      approvalTtlMs: count.max(A_CENTURY_MS),
    })
    .partial()
    .optional(),
  retry: z
    .strictObject({
      attempts: z.int().nonnegative(),
      baseMs: z.int().nonnegative(),
      maxMs: z.int().nonnegative(),
    })
    .partial()
    .optional(),
});

/**
 * Defines an agent, and refuses a definition with a mistake in it.
 *
 * @example
 * const support = defineAgent({ name: 'support', model: 'deepseek:deepseek-flash', tools: [refund] });
 */
export function defineAgent<Output extends StandardSchemaV1>(
  agent: Omit<WithOneModel, 'output'> & { output: Output },
): WithOneModel & { output: z.ZodType<StandardSchemaV1.InferOutput<Output>> };
export function defineAgent<Output extends StandardSchemaV1>(
  agent: Omit<Agent, 'output'> & { output: Output },
): Agent & { output: z.ZodType<StandardSchemaV1.InferOutput<Output>> };
export function defineAgent(agent: WithOneModel): WithOneModel;
export function defineAgent(agent: Agent): Agent;
export function defineAgent<
  Context extends StandardSchemaV1 | undefined = undefined,
  Output extends StandardSchemaV1 | undefined = undefined,
>(agent: Written<Context, Output>): Defined<Context, Output>;
export function defineAgent(agent: Omit<Agent, 'output'> & { output?: StandardSchemaV1 }): typeof agent {
  const result = agentSchema.safeParse(agent);
  if (result.success) {
    const { output } = agent;
    return !output || output instanceof z.ZodType ? agent : { ...agent, output: asZod(output) };
  }
  const which = typeof agent?.name === 'string' ? `Agent ${JSON.stringify(agent.name)}` : 'An agent';
  throw new DetentError(
    'invalid_input',
    `${which} is defined wrongly. ${describeFaults(result.error.issues)}.`,
  );
}

/** The defaults, but for what was given a value. */
export function withDefaults<Settings extends object>(
  defaults: Settings,
  given: Partial<Settings> = {},
): Settings {
  return {
    ...defaults,
    ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
  };
}
