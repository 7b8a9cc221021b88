import { messageOf } from '../../guardrails/errors.ts';
import { isDroppedOnCaller } from '../../guardrails/goals.ts';
import {
  callModel,
  type ModelFailure,
  type ModelRequest,
  type ModelResult,
} from '../../harness/models/call.ts';
import { iso } from '../environment.ts';
import type { Transaction } from '../kernel/transaction.ts';
import { observe } from '../runs/services.ts';
import type { SessionState } from '../kernel/state.ts';
import { type RetryActor, stateOf } from '../kernel/tree.ts';
import { textIn } from './turns.ts';
import { type PromptPrefix, prefixFor } from './prompt-prefix.ts';
import type { Change, EffectContext } from '../kernel/program.ts';
import { inSpan, providerName } from '../runs/telemetry.ts';
import { learnWindow } from './window.ts';

type Question = Pick<ModelRequest, 'prompt' | 'history' | 'tools' | 'toolUse' | 'onDelta'>;

/** One attempt at one model call. */
export async function askModel(
  { agent, services, controller, telemetry }: EffectContext,
  question: Question,
): Promise<ModelResult> {
  const model = agent.model();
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
        'error.type': ended.ok ? undefined : ended.failure.kind,
      }),
    },
    () =>
      callModel({
        ...question,
        model,
        settings: agent.definition.settings,
        silenceMs: services.limits.modelSilenceMs,
        signal: controller.signal,
        onWarning: (warning) => services.logger.warn({ agent: agent.name }, warning),
      }),
  );
  const failure = result.ok ? undefined : result.failure.kind;
  observe(services, {
    type: 'model',
    agent: agent.name,
    result: failure && controller.signal.aborted ? 'aborted' : (failure ?? 'ok'),
    durationMs: performance.now() - startedAt,
    inputTokens: result.usage.inputTokens,
    outputTokens: result.usage.outputTokens,
  });
  return result;
}

/** Asks the model to go on from the transcript. Gives only a message if the request could not be made. */
async function continueTranscript(
  ctx: EffectContext,
  options: Pick<Question, 'toolUse' | 'onDelta'>,
): Promise<{ prefix: PromptPrefix; result: ModelResult } | { unsent: string }> {
  const { agent, state, run } = ctx;
  const history = state.view.transcript.turns.slice();
  let prefix: PromptPrefix;
  try {
    prefix = await prefixFor(agent, state, run);
  } catch (error) {
    return { unsent: messageOf(error) };
  }
  const prompt = [{ role: 'system' as const, content: prefix.system }];
  return {
    prefix,
    result: await askModel(ctx, { ...options, prompt, history, tools: prefix.exposure.tools }),
  };
}

/** Whether text from the model would be refused as an answer, and so may not be shown as it comes. */
export function withholdsText({ tree, view }: SessionState): boolean {
  const goals = view.runs.get(tree.runId ?? '')?.goals ?? [];
  return (
    tree.loop?.getSnapshot().context.mustReflect === true ||
    goals.some((goal) => goal.status === 'open' || isDroppedOnCaller(goal))
  );
}

/** The Planner's step. */
export async function plan(ctx: EffectContext): Promise<Change> {
  const isProse = ctx.agent.definition.protocol !== 'json';
  const asked = await continueTranscript(ctx, {
    toolUse: 'auto',
    onDelta(kind, text) {
      if (kind === 'reasoning') ctx.stream('reasoning.delta', text);
      else if (isProse && !withholdsText(ctx.latestState())) ctx.stream('text.delta', text);
    },
  });
  return (tx) => {
    const effect = ctx.findIn(tx);
    if (effect?.kind !== 'plan') return;
    if ('unsent' in asked) return tx.fail('model_request', asked.unsent);
    const { result, prefix } = asked;
    if (!result.ok && result.failure.kind !== 'call_refused') {
      tx.write({ type: 'spent', usage: result.usage });
      return reportFailure(tx, effect.retry, result.failure, prefix);
    }
    const said = result.ok ? { reply: result.reply } : { refused: result.failure.message };
    tx.planned = { exposure: prefix.exposure, usage: result.usage, ...said };
    tx.send(effect.retry, { type: 'succeed' });
  };
}

function reportFailure(
  tx: Transaction,
  retry: RetryActor,
  { kind, message, retryAfterMs }: ModelFailure,
  prefix: PromptPrefix,
): void {
  if (kind === 'context_overflow') {
    const { agent, view, run } = tx;
    const fit = { agent, transcript: view.transcript, runId: run.id, prefixTokens: prefix.tokens };
    tx.write(learnWindow(message, fit));
    return tx.send(tx.loop, { type: 'overflowed', message });
  }
  if (kind === 'model_refusal') tx.write({ type: 'refused' });
  if (kind !== 'transient') return tx.fail(kind, message);

  const wait = retryAfterMs
    ? ` It asked for a wait of ${Math.ceil(retryAfterMs / 1000)} s (Retry-After).`
    : '';
  const jitter = tx.services.env.random();
  tx.send(retry, { type: 'fail', at: tx.now(), jitter, retryAfterMs, message: message + wait });
  if (stateOf(retry) !== 'retrying.waiting') return;
  const { attempt, retryAt } = retry.getSnapshot().context;
  tx.write({ type: 'retry', attempt: attempt + 1, until: iso(retryAt), reason: message });
}

/** For a guarded answer: one call with tool use off, whose failure only leaves the facts to stand alone. */
export async function explain(ctx: EffectContext): Promise<Change> {
  const asked = await continueTranscript(ctx, { toolUse: 'none' });
  return (tx) => {
    const effect = ctx.findIn(tx);
    if (effect?.kind !== 'explain') return;
    if ('result' in asked) {
      const { result } = asked;
      const reply = result.ok && !result.reply.cutOff ? result.reply : undefined;
      const parts = reply?.parts.filter((part) => part.type !== 'call') ?? [];
      const text = textIn(parts);
      const { usage } = result;
      if (text.trim() === '') {
        tx.write({ type: 'spent', usage });
        if (!result.ok && result.failure.kind === 'model_refusal') tx.write({ type: 'refused' });
      } else {
        tx.write({ type: 'replied', parts, origin: reply?.origin, actions: [], calls: [], usage });
        tx.answer = { text };
      }
    }
    tx.send(effect.retry, { type: 'succeed' });
  };
}

/** A call that was cut off was still paid for. Its prompt is all that is known of it. */
export function noteLostModelCall(tx: Transaction): void {
  tx.write({
    type: 'spent',
    usage: { inputTokens: tx.view.transcript.tokens, outputTokens: 0, estimated: true },
  });
}
