// OpenTelemetry spans, under the GenAI conventions' names. They hold no message, argument or result.
import {
  type Attributes,
  type Context,
  context,
  isSpanContextValid,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import type { ParentSpan } from './messages.ts';
import type { SessionState, Transaction } from './services.ts';

const tracer = trace.getTracer('detent');

/** The conventions' well-known providers, where Detent or the AI SDK spells them another way. */
const PROVIDER_NAMES: [RegExp, string][] = [
  [/vertex/i, 'gcp.vertex_ai'],
  [/^google\b/, 'gcp.gemini'],
  [/^(amazon-)?bedrock\b/, 'aws.bedrock'],
  [/^azure\b/, 'azure.ai.openai'],
  [/^mistral\b/, 'mistral_ai'],
  [/^moonshot(ai)?\b/, 'moonshot_ai'],
  [/^xai\b/, 'x_ai'],
];

/** The value of `gen_ai.provider.name`. The AI SDK appends the API to the provider, as in `openai.responses`. */
export function providerName(provider: string): string {
  return PROVIDER_NAMES.find(([pattern]) => pattern.test(provider))?.[1] ?? provider.replace(/\..*/, '');
}

/** A run can wait for days and move between workers, so each stretch on one worker is a span of its own. */
export class RunSpan {
  context: Context = ROOT_CONTEXT;
  #open: { runId: string; span: Span } | undefined;

  follow({ state, tree, records }: Transaction, keepsLease: boolean): void {
    for (const { runId, entry } of records) {
      if (entry.type !== 'run.ended' || entry.status !== 'failed') continue;
      // A run can fail before it has any effect, and so any span.
      this.#spanOf(state, runId)
        .setAttribute('error.type', entry.error?.code ?? '_OTHER')
        .setStatus({ code: SpanStatusCode.ERROR });
    }
    if (keepsLease && tree.work.runId !== undefined) this.#spanOf(state, tree.work.runId);
    else this.end();
  }

  #spanOf({ key, profile }: SessionState, runId: string): Span {
    if (this.#open?.runId === runId) return this.#open.span;
    this.end();
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': key.agent,
      'gen_ai.conversation.id': key.id,
      'detent.run.id': runId,
    };
    const parent = profile.parentSpan
      ? trace.setSpanContext(ROOT_CONTEXT, { ...profile.parentSpan, isRemote: true })
      : ROOT_CONTEXT;
    const span = tracer.startSpan(`invoke_agent ${key.agent}`, { attributes }, parent);
    this.#open = { runId, span };
    this.context = trace.setSpan(ROOT_CONTEXT, span);
    return span;
  }

  end(): void {
    this.#open?.span.end();
    this.#open = undefined;
  }
}

/** Records the call that starts a child run, and gives what the child's spans nest under. */
export function spanOfDelegation(parent: Context, tool: string, callId: string): ParentSpan | undefined {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': tool,
    'gen_ai.tool.call.id': callId,
  };
  const span = tracer.startSpan(`execute_tool ${tool}`, { attributes }, parent);
  span.end();
  const { traceId, spanId, traceFlags } = span.spanContext();
  return isSpanContextValid(span.spanContext()) ? { traceId, spanId, traceFlags } : undefined;
}

export interface SpanPlan<Result> {
  operation: 'chat' | 'execute_tool';
  subject: string;
  attributes: Attributes;
  /** What to add once the work is done. An `error.type` marks the span as failed. */
  describe(result: Result): Attributes;
}

/** Runs work that never throws inside a span, so that the spans it makes itself nest there. */
export async function inSpan<Result>(
  parent: Context,
  plan: SpanPlan<Result>,
  work: () => Promise<Result>,
): Promise<Result> {
  const { operation, subject } = plan;
  const kind = operation === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL;
  const attributes = { 'gen_ai.operation.name': operation, ...plan.attributes };
  const span = tracer.startSpan(`${operation} ${subject}`, { kind, attributes }, parent);
  if (!span.isRecording()) return work();
  const result = await context.with(trace.setSpan(parent, span), work);
  const described = plan.describe(result);
  if (described['error.type']) span.setStatus({ code: SpanStatusCode.ERROR });
  span.setAttributes(described).end();
  return result;
}
