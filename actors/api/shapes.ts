// What the runtime returns. The types are inferred from these schemas, and so is the OpenAPI document.
import { z } from 'zod';
import { EFFECTS, TIERS } from '../../guardrails/tiers.ts';
import type { Json } from '../../guardrails/types.ts';
import type { StateValue } from './workflow.ts';

// Size and depth are limits of the runtime, which checks them itself.
export const json = z.unknown() as z.ZodType<Json>;
const instant = z.iso.datetime();
const tier = z.enum(TIERS);
const effects = z.array(z.enum(EFFECTS));

const outcome = z.enum([
  'pending',
  'succeeded',
  'failed',
  'timed_out',
  'invalid',
  'denied',
  'blocked',
  'rejected',
  'expired',
  'superseded',
  'simulated',
  'cancelled',
  'unknown',
]);

const requestBase = z.object({
  id: z.string(),
  runId: z.string(),
  callId: z.string(),
  agent: z.string(),
  tenant: z.string().optional(),
  createdAt: instant,
  tool: z.string(),
  input: json,
  /** What the tool gets, when its schema transforms `input` into something else. Show it first. */
  effectiveInput: json.optional(),
  /** Why a person is asked. */
  reason: z.string(),
});

export const request = z.discriminatedUnion('type', [
  requestBase.extend({
    type: z.literal('approval'),
    tier,
    effects,
    /** Of the tool and its input. Exactly this runs, or nothing does. */
    digest: z.string(),
    preview: z.string().optional(),
    /** When true, the call is only simulated, whatever shadow mode is by the time of the reply. */
    shadow: z.boolean(),
    expiresAt: instant,
    /** How many different people must approve, and the roles that are eligible now. Absent in format 1. */
    needs: z.object({ quorum: z.number(), roles: z.array(z.string()).optional() }).optional(),
    /** Who has approved so far. */
    approvals: z.array(z.object({ by: z.string(), at: instant })).optional(),
    /** The first untrusted result that this session read. For one that a parent or a child read, see `reason`. */
    untrustedEvidence: z.object({ runId: z.string(), id: z.string(), tool: z.string() }).optional(),
  }),
  requestBase.extend({ type: z.literal('unknown_outcome') }),
]);

const goal = z.object({
  id: z.string(),
  text: z.string(),
  status: z.enum(['open', 'covered', 'simulated', 'answered', 'dropped']),
  evidence: z.array(z.string()),
  reason: z.string().optional(),
  requires: z.string().optional(),
});

const modelUsage = z.object({
  inputTokens: z.number(),
  /** The part of the input that the provider read from its cache. */
  cachedInputTokens: z.number(),
  outputTokens: z.number(),
  /** The part of the output that was reasoning. */
  reasoningTokens: z.number(),
  modelCalls: z.number(),
  /** By the `prices` given to `languageModel`. Absent if no model that was called has any. */
  usd: z.number().optional(),
  estimated: z.boolean(),
});

export const run = z.object({
  id: z.string(),
  agent: z.string(),
  sessionId: z.string(),
  tenant: z.string().optional(),
  /** The run and the call that started it, if it is a child. */
  parent: z.object({ runId: z.string(), callId: z.string() }).optional(),
  /** Who started it, or its root. */
  startedBy: z.string().optional(),
  labels: z.record(z.string(), z.string()).optional(),
  /** The beginning of the input, for lists. */
  title: z.string(),
  createdAt: instant,
  updatedAt: instant,
  /** `waiting` means that only something from outside can advance it: see `requests` and `blockedOn`. */
  status: z.enum(['queued', 'running', 'waiting', 'paused', 'completed', 'failed', 'cancelled']),
  finishReason: z.enum(['stop', 'error', 'cancelled']).optional(),
  output: z.string().optional(),
  /** The answer, parsed, for an agent with an `output` schema. For a workflow, its machine's output. */
  object: json.optional(),
  /** The state value of a workflow's machine. */
  state: (z.unknown() as z.ZodType<StateValue>).optional(),
  outputKind: z.enum(['answer', 'question', 'guarded']).optional(),
  guardReason: z.string().optional(),
  error: z.object({ code: z.string(), message: z.string() }).optional(),
  /** Its own, and those of its children. */
  requests: z.array(request),
  /** What else it waits for, such as a `call`, a `child`, a `retry`, a `model`, a `worker` or its `session`'s earlier runs. */
  blockedOn: z
    .object({ reason: z.string(), detail: z.string().optional(), until: instant.optional() })
    .optional(),
  goals: z.array(goal),
  /** Every call that is not `readOnly`. Show it beside the output: Detent wrote it, and the model did not. */
  receipt: z.array(
    z.object({
      callId: z.string(),
      tool: z.string(),
      tier,
      outcome,
      mayHaveApplied: z.literal(true).optional(),
      evidenceId: z.string().optional(),
      /** What the tool got, or would have. A long one is the beginning of its JSON, as text. */
      input: json.optional(),
      approvedBy: z.array(z.string()).optional(),
      edited: z.literal(true).optional(),
      /** The child run that made the call, and that holds its evidence. */
      runId: z.string().optional(),
    }),
  ),
  /** With that of its children. */
  usage: modelUsage.extend({
    toolCalls: z.number(),
    /** By `provider:model`. */
    models: z.record(z.string(), modelUsage),
  }),
});

/** An image or a PDF. `sessions.file` gives its content. */
const file = z.object({
  id: z.string(),
  name: z.string(),
  mediaType: z.string(),
  bytes: z.number(),
  /** An estimate of what it takes of a model's window. */
  tokens: z.number(),
});

export const evidence = z.object({
  id: z.string(),
  callId: z.string(),
  tool: z.string(),
  input: json,
  outcome,
  mayHaveApplied: z.literal(true).optional(),
  /** As the tool returned it. For a simulated call, its preview. */
  output: json.optional(),
  error: z.string().optional(),
  artifacts: z.array(
    z.object({
      name: z.string(),
      mediaType: z.string().optional(),
      uri: z.string().optional(),
      text: z.string().optional(),
      base64: z.string().optional(),
      /** Of one that was attached with `show`: the file, or why it was refused. */
      file: file.optional(),
      error: z.string().optional(),
    }),
  ),
  summary: z.string(),
  /** Whether an answer can rest on it. That does not make the task complete: see `openGoals`. */
  answerReadiness: z.boolean(),
  openGoals: z.array(z.string()),
  durationMs: z.number(),
});

export const session = z.object({
  id: z.string(),
  agent: z.string(),
  tenant: z.string().optional(),
  context: json.optional(),
  status: z.enum(['ready', 'running', 'compacting', 'ended']),
  activeRunId: z.string().optional(),
  queuedRunIds: z.array(z.string()),
  /** The tools that a person approved for the rest of the session. */
  grants: z.array(z.string()),
  /** The session that it was copied from, and the last run of that one which it has. */
  forkedFrom: z.object({ sessionId: z.string(), runId: z.string().optional() }).optional(),
  createdAt: instant,
  updatedAt: instant,
});

export const message = z.object({
  /** Empty for imported history. In a fork, it may be a run of the session that was copied. */
  runId: z.string(),
  at: instant,
  role: z.enum(['user', 'assistant']),
  kind: z.enum(['request', 'steer', 'commentary', 'answer', 'question', 'guarded']),
  text: z.string(),
  files: z.array(file).optional(),
});

export const sessionExport = z.object({
  format: z.literal(1),
  session,
  messages: z.array(message),
  /** Oldest first: its own, and then those of their children. */
  runs: z.array(run.extend({ evidence: z.array(evidence) })),
  /** The content of the messages' files. An artifact holds its own. */
  files: z.array(z.object({ id: z.string(), base64: z.string() })),
});

const budgetUse = z.object({ actions: z.number(), amounts: z.record(z.string(), z.number()) });

export const guardrails = z.object({
  shadow: z.union([z.boolean(), z.array(z.string())]),
  budget: z.object({ actions: z.number(), amounts: z.record(z.string(), z.number()), timeZone: z.string() }),
  /** Today, in the budget's time zone. */
  day: z.iso.date(),
  used: budgetUse,
  /** When no tenant was named: the 50 that have taken the most actions today, if any has. */
  tenants: z.array(z.object({ tenant: z.string(), used: budgetUse })).optional(),
});

export const agent = z.object({ name: z.string(), model: z.string(), plugins: z.array(z.string()) });

export const workflow = z.object({
  name: z.string(),
  version: z.union([z.string(), z.number()]).optional(),
  inputSchema: json.optional(),
  /** Those that it takes from outside. Without `events` in its definition, all that its machine has a transition for. */
  events: z.array(z.object({ type: z.string(), schema: json.optional() })),
});

export const tool = z.object({
  name: z.string(),
  description: z.string(),
  plugin: z.string().optional(),
  /** Why it cannot be called. */
  disabled: z.string().optional(),
  /** Absent when a function of the input gives it. */
  tier: tier.optional(),
  effects,
  readOnly: z.boolean(),
  /** It starts a child run. */
  delegates: z.literal(true).optional(),
  inputSchema: json.optional(),
});

export const plugin = z.object({
  name: z.string(),
  state: z.enum(['PENDING', 'LOADING', 'ACTIVE', 'FAILED', 'UNLOADING', 'DISPOSED']),
  agents: z.array(z.string()),
  needs: z.array(z.string()),
  provides: z.array(z.string()),
  tools: z.array(z.string()),
  missing: z.array(z.string()).optional(),
  /** It is ACTIVE, but has lost what its tools call, such as an MCP server. `error` has the cause. */
  disconnected: z.literal(true).optional(),
  error: z.string().optional(),
  disabledTools: z.array(z.object({ name: z.string(), reason: z.string() })).optional(),
});

export type Run = z.infer<typeof run>;
export type RunStatus = Run['status'];
export type Request = z.infer<typeof request>;
export type Evidence = z.infer<typeof evidence>;
export type Session = z.infer<typeof session>;
export type SessionExport = z.infer<typeof sessionExport>;
export type Message = z.infer<typeof message>;
export type Guardrails = z.infer<typeof guardrails>;
export type AgentInfo = z.infer<typeof agent>;
export type WorkflowInfo = z.infer<typeof workflow>;
export type ToolInfo = z.infer<typeof tool>;
export type PluginInfo = z.infer<typeof plugin>;

export interface Page<Item> {
  items: Item[];
  /** Pass it back for the next page. Absent on the last. */
  cursor?: string;
}
