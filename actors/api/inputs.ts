// What the runtime accepts. The HTTP service checks its bodies with the same schemas.
import { z } from 'zod';
import { budgetSchema } from '../../guardrails/budget.ts';
import { DetentError } from '../../guardrails/errors.ts';
import { MAX_GOALS } from '../../guardrails/goals.ts';
import { shadowSchema } from '../../guardrails/policy.ts';
import { describeFaults } from '../../guardrails/wording.ts';
import type { Json } from '../../guardrails/types.ts';
import { message, run } from './shapes.ts';

// `object` admits a value whose type is an interface, which `Json` alone does not. The runtime checks the rest.
const json = z.unknown() as z.ZodType<Json | object>;

/** An id or a tenant. It has to survive a URL, a header, a log line and a store's key. */
export const name = z
  .string()
  .min(1)
  .max(200)
  .refine((text) => text.isWellFormed() && !/\p{Cc}/u.test(text), 'Must hold no control characters')
  .refine((text) => text !== '.' && text !== '..', 'Must be more than dots');

export const inputPart = z.discriminatedUnion(
  'type',
  [
    z.strictObject({ type: z.literal('text'), text: z.string() }),
    z.strictObject({
      type: z.literal('file'),
      mediaType: z.string().max(200),
      /** Bytes, base64 or a `data:` URL. */
      data: z.custom<Uint8Array | string>(
        (data) => typeof data === 'string' || data instanceof Uint8Array,
        'Must be a Uint8Array, or base64',
      ),
      name: z.string().min(1).max(255).optional(),
    }),
  ],
  "Expected { type: 'text', text }, or for an image or a PDF { type: 'file', mediaType, data }",
);

const goalText = z.string().trim().min(1).max(2000);
const goals = z
  .array(z.union([goalText, z.strictObject({ text: goalText, requires: z.string().min(1).optional() })]))
  .max(MAX_GOALS);

const MAX_HISTORY = 5000;
const history = z.array(z.strictObject({ role: message.shape.role, text: z.string() })).max(MAX_HISTORY);

export const startOptions = z.strictObject({
  /** Makes the start safe to repeat. */
  id: name.optional(),
  sessionId: name.optional(),
  tenant: name.optional(),
  /** Who the user is. Tools, rules and instructions receive it; the model does not. */
  context: json.optional(),
  goals: goals.optional(),
  /** The conversation so far, oldest first. Only for a new session. */
  history: history.optional(),
  /** Who asked for the run. An approval with `notStarter` does not count from them. */
  by: name.optional(),
  /** For finding the run, as `key:value`, and for erasing it. */
  labels: z
    .record(
      name.refine((key) => !key.includes(':'), 'Must hold no colon'),
      z.string(),
    )
    .optional(),
  onBusy: z.enum(['queue', 'reject', 'interrupt']).optional(),
});

export const forkOptions = z.strictObject({
  /** The last run to copy. By default, the session's last. */
  afterRunId: name.optional(),
  /** The new session's id, which makes the fork safe to repeat. */
  id: name.optional(),
});

export const steer = z.strictObject({ message: z.string().min(1).optional(), goals: goals.optional() });

const author = {
  by: z.string().max(200).optional(),
  /** How the author was authenticated. The HTTP service puts the token's name here. */
  via: z.string().max(200).optional(),
  /** Who the reply counts as, where `by` is only what the author says. The HTTP service puts the caller's name here. */
  subject: z.string().max(200).optional(),
  roles: z.array(z.string()).readonly().optional(),
};

export const reply = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('approve'),
    /** Edited arguments. They pass Normalize and Policy again. */
    input: json.optional(),
    /** Grants the tool for the rest of the session. Refused for `high`. */
    remember: z.boolean().optional(),
    ...author,
  }),
  z.strictObject({ type: z.literal('reject'), reason: z.string().max(4000).optional(), ...author }),
  z.strictObject({
    type: z.literal('resolve'),
    outcome: z.enum(['applied', 'not_applied']),
    output: json.optional(),
    ...author,
  }),
]);

/** How a suspended call ended. */
export const callResult = z
  .strictObject({
    output: json.optional(),
    error: z.string().min(1).optional(),
    /** With an error, `false` says that nothing was changed. Otherwise the call may have applied. */
    applied: z.boolean().optional(),
  })
  .refine((result) => (result.error === undefined) === 'output' in result, 'Give either output or error')
  .refine(
    ({ error, applied }) => error !== undefined || applied === undefined,
    'applied goes only with error',
  )
  .transform(({ output, error, applied }): FinishedCall =>
    error === undefined ? { output } : { error, applied },
  );

export const workflowEvent = z.looseObject({ type: name });

export const sendOptions = z.strictObject({
  /** Makes the event safe to send again. */
  id: name.optional(),
  /** Keeps an event that the state cannot take until one can. */
  defer: z.boolean().optional(),
});

export const waitOptions = z.object({
  /** `ended` waits through approvals, suspended calls and pauses. */
  until: z.enum(['stopped', 'ended']).optional(),
});

const label = z.string().regex(/^[^:]+:/, 'Must be key:value');

const pageFilter = z.strictObject({
  tenant: name.optional(),
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, 'Must be the cursor of an earlier page')
    .optional(),
  limit: z.int().min(1).max(1000).optional(),
});

export const sessionFilter = pageFilter.extend({ agent: name.optional() });

export const requestFilter = sessionFilter.extend({
  tool: z.string().min(1).optional(),
  /** Words that must all occur, in the tool's name, its arguments, or the run's input or labels. */
  search: z.string().max(1000).optional(),
});

export const erasure = z
  .strictObject({ tenant: name.optional(), label: label.optional() })
  .refine(({ tenant, label }) => (tenant ?? label) !== undefined, 'Give a tenant, a label or both');

export const runFilter = sessionFilter.extend({
  status: run.shape.status.optional(),
  /** The id of a run, for its children. */
  parentId: name.optional(),
  label: label.optional(),
  sessionId: name.optional(),
});

export const guardrailsPatch = z.strictObject({
  /** `null` goes back to the agent's definition. */
  shadow: shadowSchema.nullish(),
  /** Merged into the budget in force, amount by amount. `null` goes back to the agent's definition. */
  budget: budgetSchema.nullish(),
});

export type StartOptions = z.infer<typeof startOptions>;
export type History = z.infer<typeof history>;
export type ForkOptions = z.infer<typeof forkOptions>;
export type InputPart = z.infer<typeof inputPart>;
export type GoalInput = z.infer<typeof goals>[number];
export type Steer = z.infer<typeof steer>;
export type WorkflowEvent = z.infer<typeof workflowEvent>;
export type SendOptions = z.infer<typeof sendOptions>;
export type FinishedCall = { output: Json | object | undefined } | { error: string; applied?: boolean };
export type WaitOptions = z.infer<typeof waitOptions>;
export type Reply = z.infer<typeof reply>;
export type RequestFilter = z.infer<typeof requestFilter>;
export type Erasure = z.infer<typeof erasure>;
export type SessionFilter = z.infer<typeof sessionFilter>;
export type RunFilter = z.infer<typeof runFilter>;
export type GuardrailsPatch = z.infer<typeof guardrailsPatch>;

/** Parses what a caller gave, or says which part of it is wrong. */
export function checked<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new DetentError('invalid_input', `Invalid ${what}. ${describeFaults(result.error.issues)}.`);
}
