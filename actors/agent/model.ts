import { messageOf } from '../../guardrails/errors.ts';
import type { ModelFailure, ModelResult } from '../../harness/models/call.ts';
import { textIn } from '../../harness/models/reply.ts';
import { activeRun, agentOf, failRun, loopOf } from '../runs/active-run.ts';
import type { Change, EffectContext, Transaction } from '../runs/services.ts';
import { answerFilterOf } from './answer-hook.ts';
import { type Attempt, failAttempt, failModel, type Question, type RetryActor } from './attempt.ts';
import { openReply } from './live-reply.ts';
import { normalizeReply, withholdsText } from './normalize.ts';
import { type PromptPrefix, prefixOf } from './prompt-prefix.ts';
import { recordPrompt } from './prompt-record.ts';
import { transcriptFold, transcriptOf } from './transcript.ts';
import { learnWindow } from './window.ts';

/** Asks the model to go on from the transcript. Gives only a message if the request could not be made. */
async function continueTranscript(
  ctx: EffectContext,
  attempt: Attempt,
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
    result: await attempt.ask({ ...options, prompt, history, tools: prefix.exposure.tools }),
  };
}

/** The Planner's step. */
export async function plan(ctx: EffectContext, attempt: Attempt): Promise<Change> {
  const isProse = agentOf(ctx).definition.protocol !== 'json';
  const { receive, withdraw } = openReply(ctx);
  const filter = answerFilterOf(ctx);
  const asked = await continueTranscript(ctx, attempt, {
    toolUse: 'auto',
    onDelta(kind, text) {
      if (filter) receive(text);
      else if (kind === 'reasoning') receive(text, 'reasoning.delta');
      else receive(text, isProse && !withholdsText(ctx.latestState()) ? 'text.delta' : undefined);
    },
  });
  if ('result' in asked && !asked.result.ok) withdraw();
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
      if (attempt.isModelsFault(result.failure)) return failModel(tx, retry, result.failure);
      return reportRejection(tx, attempt, result.failure, prefix);
    }
    const said = result.ok ? { reply: result.reply } : { refused: result.failure.message };
    tx.send(retry, { type: 'succeed' });
    await normalizeReply(tx, { exposure: prefix.exposure, usage: result.usage, objection, problem, ...said });
  };
}

/** For a failure that the prompt is the cause of, or that nothing can mend. */
async function reportRejection(
  tx: Transaction,
  { model }: Attempt,
  { kind, message }: ModelFailure,
  prefix: PromptPrefix,
): Promise<void> {
  if (kind === 'context_overflow') {
    const transcript = await transcriptOf(tx);
    const fit = { agent: agentOf(tx), transcript, runId: activeRun(tx).id, prefixTokens: prefix.tokens };
    tx.write(learnWindow(model.name, message, fit));
    return tx.send(loopOf(tx), { type: 'overflowed', message });
  }
  if (kind === 'model_refusal') tx.write({ type: 'refused' });
  failRun(tx, kind, message);
}

/** For a guarded answer: a call with tool use off. If no model answers it, the facts stand alone. */
export async function explain(ctx: EffectContext, attempt: Attempt): Promise<Change> {
  const filter = answerFilterOf(ctx);
  const asked = await continueTranscript(ctx, attempt, { toolUse: 'none' });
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
        const failure = result.ok ? undefined : result.failure;
        if (failure?.kind === 'model_refusal') tx.write({ type: 'refused' });
        if (failure && attempt.hasFallback && attempt.isModelsFault(failure))
          return failModel(tx, retry, failure);
      } else {
        tx.write({ type: 'replied', parts, origin: reply?.origin, actions: [], calls: [], usage });
        tx.write({ type: 'drafted', text });
      }
    }
    tx.send(retry, { type: 'succeed' });
  };
}
