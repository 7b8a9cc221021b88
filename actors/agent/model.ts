import type { ActorRefFrom } from 'xstate';
import { messageOf } from '../../guardrails/errors.ts';
import { clip } from '../../guardrails/wording.ts';
import {
  callModel,
  type ModelFailure,
  type ModelRequest,
  type ModelResult,
} from '../../harness/models/call.ts';
import { textIn } from '../../harness/models/reply.ts';
import type { RetryFact, retry as retryChart } from '../../machines/retry.ts';
import { iso } from '../environment.ts';
import { activeRun, agentOf, failRun, loopOf } from '../runs/active-run.ts';
import { type Change, type EffectContext, observe, type Transaction } from '../runs/services.ts';
import { inSpan, providerName } from '../runs/telemetry.ts';
import { answerFilterOf } from './answer-hook.ts';
import { fileSourceOf } from './files.ts';
import { openReply } from './live-reply.ts';
import { normalizeReply, withholdsText } from './normalize.ts';
import { type PromptPrefix, prefixOf } from './prompt-prefix.ts';
import { recordPrompt } from './prompt-record.ts';
import { transcriptFold, transcriptOf } from './transcript.ts';
import { learnWindow } from './window.ts';

export type RetryActor = ActorRefFrom<typeof retryChart>;

const FAILURE_CHARS = 1500;

type Question = Pick<ModelRequest, 'prompt' | 'history' | 'tools' | 'toolUse' | 'onDelta'>;

/** One attempt at one model call. */
export async function askModel(ctx: EffectContext, question: Question): Promise<ModelResult> {
  const { services, controller, telemetry } = ctx;
  const agent = agentOf(ctx);
  const [chosen] = agent.models;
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

/** Asks the model to go on from the transcript. Gives only a message if the request could not be made. */
async function continueTranscript(
  ctx: EffectContext,
  options: Pick<Question, 'toolUse' | 'onDelta'>,
): Promise<{ prefix: PromptPrefix; result: ModelResult } | { unsent: string }> {
  const history = ctx.viewOf(transcriptFold(ctx.services)).turns.slice();
  let prefix: PromptPrefix;
  try {
    prefix = await prefixOf(ctx);
  } catch (error) {
    return { unsent: messageOf(error) };
  }
  const prompt = [{ role: 'system' as const, content: prefix.system }];
  return {
    prefix,
    result: await askModel(ctx, { ...options, prompt, history, tools: prefix.exposure.tools }),
  };
}

/** The Planner's step. */
export async function plan(ctx: EffectContext): Promise<Change> {
  const isProse = agentOf(ctx).definition.protocol !== 'json';
  const receive = openReply(ctx);
  const filter = answerFilterOf(ctx);
  const asked = await continueTranscript(ctx, {
    toolUse: 'auto',
    onDelta(kind, text) {
      if (filter) receive(text);
      else if (kind === 'reasoning') receive(text, 'reasoning.delta');
      else receive(text, isProse && !withholdsText(ctx.latestState()) ? 'text.delta' : undefined);
    },
  });
  const filtered =
    filter && 'result' in asked ? await filter.plan(asked.result, asked.prefix.exposure) : undefined;
  return async (tx) => {
    const retry = ctx.actorIn<RetryActor>(tx);
    if (!retry) return;
    if ('unsent' in asked) return failAttempt(tx, retry, { code: 'model_request', message: asked.unsent });
    const { result, prefix, objection, problem, fault } = { ...asked, ...filtered };
    recordPrompt(tx, prefix, 'auto');
    if (fault) {
      tx.write({ type: 'spent', usage: result.usage, isStep: true });
      return failRun(tx, 'hook_failed', fault);
    }
    if (!result.ok && result.failure.kind !== 'call_refused') {
      tx.write({ type: 'spent', usage: result.usage, isStep: true });
      return reportFailure(tx, retry, result.failure, prefix);
    }
    const said = result.ok ? { reply: result.reply } : { refused: result.failure.message };
    tx.send(retry, { type: 'succeed' });
    await normalizeReply(tx, { exposure: prefix.exposure, usage: result.usage, objection, problem, ...said });
  };
}

async function reportFailure(
  tx: Transaction,
  retry: RetryActor,
  { kind, message, retryAfterMs }: ModelFailure,
  prefix: PromptPrefix,
): Promise<void> {
  if (kind === 'context_overflow') {
    const transcript = await transcriptOf(tx);
    const fit = { agent: agentOf(tx), transcript, runId: activeRun(tx).id, prefixTokens: prefix.tokens };
    tx.write(learnWindow(fit.agent.models[0].name, message, fit));
    return tx.send(loopOf(tx), { type: 'overflowed', message });
  }
  if (kind === 'model_refusal') tx.write({ type: 'refused' });
  if (kind !== 'transient') return failRun(tx, kind, message);
  const wait = retryAfterMs
    ? ` It asked for a wait of ${Math.ceil(retryAfterMs / 1000)} s (Retry-After).`
    : '';
  failAttempt(tx, retry, { retryAfterMs, message: message + wait });
}

/** The retry chart decides whether there is another attempt. The message goes into the snapshot, so it is bounded. */
function failAttempt(
  tx: Transaction,
  retry: RetryActor,
  { message, ...failure }: { message: string; code?: string; retryAfterMs?: number },
): void {
  const jitter = tx.services.env.random();
  tx.send(retry, { type: 'fail', at: tx.now(), jitter, message: clip(message, FAILURE_CHARS), ...failure });
}

export function recordRetry(
  tx: Transaction,
  { attempt, retryAt, reason }: Extract<RetryFact, { type: 'retry.scheduled' }>,
): void {
  tx.write({ type: 'retry', attempt, until: iso(retryAt), reason });
}

/** For a guarded answer: one call with tool use off, whose failure only leaves the facts to stand alone. */
export async function explain(ctx: EffectContext): Promise<Change> {
  const filter = answerFilterOf(ctx);
  const asked = await continueTranscript(ctx, { toolUse: 'none' });
  if (filter && 'result' in asked) asked.result = await filter.explanation(asked.result);
  return (tx) => {
    const retry = ctx.actorIn<RetryActor>(tx);
    if (!retry) return;
    if ('result' in asked) {
      const { result, prefix } = asked;
      recordPrompt(tx, prefix, 'none');
      const reply = result.ok && !result.reply.cutOff ? result.reply : undefined;
      const parts = reply?.parts.filter((part) => part.type !== 'call') ?? [];
      const text = textIn(parts);
      const { usage } = result;
      if (text.trim() === '') {
        tx.write({ type: 'spent', usage, isStep: true });
        if (!result.ok && result.failure.kind === 'model_refusal') tx.write({ type: 'refused' });
      } else {
        tx.write({ type: 'replied', parts, origin: reply?.origin, actions: [], calls: [], usage });
        tx.write({ type: 'drafted', text });
      }
    }
    tx.send(retry, { type: 'succeed' });
  };
}
