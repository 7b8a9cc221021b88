// One attempt at a model call, for any of the effects that make one. The retry chart says which model it goes to.
import type { ActorRefFrom } from 'xstate';
import { clip } from '../../guardrails/wording.ts';
import type { AgentModel } from '../../harness/agent/models.ts';
import {
  callModel,
  type ModelFailure,
  type ModelRequest,
  type ModelResult,
} from '../../harness/models/call.ts';
import {
  alternativeOf,
  type RetryFact,
  type RetryFailure,
  type retry as retryChart,
} from '../../machines/retry.ts';
import { iso } from '../environment.ts';
import { agentOf, missing } from '../runs/active-run.ts';
import type { ModelLimiter } from '../runs/limiter.ts';
import { type Change, type EffectContext, observe, type Transaction } from '../runs/services.ts';
import { inSpan, providerName } from '../runs/telemetry.ts';
import { fileSourceOf } from './files.ts';
import { toCallEnd } from './queueing.ts';

export type RetryActor = ActorRefFrom<typeof retryChart>;
export type Question = Pick<ModelRequest, 'prompt' | 'history' | 'tools' | 'toolUse' | 'onDelta'>;

export interface Attempt {
  model: AgentModel;
  /** The agent has a model after this one. */
  hasFallback: boolean;
  ask(question: Question): Promise<ModelResult>;
  /** Whether the model is at fault and the prompt is not, so that a later attempt or another model may do. */
  isModelsFault(failure: ModelFailure): boolean;
}

const FAILURE_CHARS = 1500;

/** Makes an effect handler of work that calls the agent's model. The work begins only if the limiter has room. */
export function attempting(
  work: (ctx: EffectContext, attempt: Attempt) => Promise<Change>,
): (ctx: EffectContext, retry: RetryActor) => Promise<Change> {
  return async (ctx, retry) => {
    const agent = agentOf(ctx);
    const model = agent.modelAt(alternativeOf(retry.getSnapshot().context));
    const hasFallback = model !== agent.models.at(-1);
    const limiter = ctx.services.limiters.get(model.given) ?? missing('limiter');
    if (!limiter.acquire(ctx.state.key)) {
      return hasFallback && limiter.isPaused ? passOver(ctx, model) : waitForTurn(ctx, model, limiter);
    }
    let latest: ModelResult | undefined;
    try {
      return await work(ctx, {
        model,
        hasFallback,
        async ask(question) {
          latest = await askModel(ctx, model, question);
          if (!latest.ok && latest.failure.isRateLimit) latest.failure.isBesideOthers = limiter.inFlight > 1;
          return latest;
        },
        isModelsFault: ({ kind }) =>
          kind === 'transient' ||
          (agent.models.length > 1 && (kind === 'model_auth' || kind === 'model_quota')) ||
          // A fallback that is set up wrongly must not cost the retries of the models before it.
          (kind === 'model_request' && model !== agent.models[0]),
      });
    } finally {
      limiter.release(toCallEnd(latest, ctx.services.env.now(), agent.retry));
    }
  };
}

function passOver(ctx: EffectContext, { name }: AgentModel): Change {
  const message = `The model ${name} was not asked, since it is waiting out a rate limit.`;
  return (tx) => {
    const retry = ctx.actorIn<RetryActor>(tx);
    if (retry) failModel(tx, retry, { kind: 'transient', message });
  };
}

function waitForTurn(ctx: EffectContext, { name }: AgentModel, limiter: ModelLimiter): Change {
  const { key } = ctx.state;
  // Only once the chart is stored as waiting, or it could be woken too early to take its turn.
  ctx.onEnd(() => limiter.enqueue(key));
  return (tx) => {
    const retry = ctx.actorIn<RetryActor>(tx);
    if (retry) tx.send(retry, { type: 'defer', at: tx.now(), jitter: tx.services.env.random(), model: name });
  };
}

async function askModel(ctx: EffectContext, chosen: AgentModel, question: Question): Promise<ModelResult> {
  const { services, controller, telemetry } = ctx;
  const agent = agentOf(ctx);
  const model = chosen.resolve();
  const startedAt = performance.now();
  const result = await inSpan<ModelResult>(
    telemetry,
    {
      operation: 'chat',
      subject: model.modelId,
      attributes: {
        'gen_ai.provider.name': providerName(model.provider),
        'gen_ai.request.model': model.modelId,
      },
      describe: (ended) => ({
        'gen_ai.usage.input_tokens': ended.usage.inputTokens,
        'gen_ai.usage.output_tokens': ended.usage.outputTokens,
        'gen_ai.usage.cache_read.input_tokens': ended.usage.cachedInputTokens,
        'error.type': ended.ok ? undefined : ended.failure.kind,
      }),
    },
    () =>
      callModel({
        ...question,
        model,
        files: fileSourceOf(ctx),
        settings: agent.definition.settings,
        silenceMs: services.limits.modelSilenceMs,
        clock: services.env,
        signal: controller.signal,
        onWarning: (warning) => services.logger.warn({ agent: agent.name }, warning),
      }),
  );
  const usage = chosen.charge(result.usage);
  const failure = result.ok ? undefined : result.failure.kind;
  observe(services, {
    type: 'model',
    agent: agent.name,
    result: failure && controller.signal.aborted ? 'aborted' : (failure ?? 'ok'),
    durationMs: performance.now() - startedAt,
    model: chosen.name,
    inputTokens: usage.inputTokens,
    cachedInputTokens: usage.cachedInputTokens ?? 0,
    outputTokens: usage.outputTokens,
    reasoningTokens: usage.reasoningTokens ?? 0,
    usd: usage.usd,
  });
  return { ...result, usage };
}

/** The retry chart decides whether there is another attempt. The message goes into the snapshot, so it is bounded. */
export function failAttempt(tx: Transaction, retry: RetryActor, { message, ...failure }: RetryFailure): void {
  const jitter = tx.services.env.random();
  tx.send(retry, { type: 'fail', at: tx.now(), jitter, message: clip(message, FAILURE_CHARS), ...failure });
}

/** For a failure that is the model's fault. */
export function failModel(
  tx: Transaction,
  retry: RetryActor,
  { kind, message, retryAfterMs, isBesideOthers }: ModelFailure,
): void {
  const agent = agentOf(tx);
  const isPermanent = kind !== 'transient';
  // Another model may hide this from every run, and it needs a person.
  if (isPermanent) tx.services.logger.warn({ agent: agent.name, code: kind }, message);
  const wait = retryAfterMs
    ? ` It asked for a wait of ${Math.ceil(retryAfterMs / 1000)} s (Retry-After).`
    : '';
  failAttempt(tx, retry, {
    message: message + wait,
    code: isPermanent ? kind : undefined,
    retryAfterMs,
    isPermanent,
    isExcused: isBesideOthers,
    alternatives: agent.models.length,
  });
}

export function recordRetry(
  tx: Transaction,
  { attempt, alternative, retryAt, reason }: Extract<RetryFact, { type: 'retry.scheduled' }>,
): void {
  const fallback = alternative > 0 ? agentOf(tx).modelAt(alternative).name : undefined;
  tx.write({ type: 'retry', attempt, until: iso(retryAt), reason, fallback });
}
