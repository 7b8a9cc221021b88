import { estimateTokens } from '../../harness/models/tokens.ts';
import type { DeltaEvent } from '../api/events.ts';
import { iso } from '../environment.ts';
import { activeRun } from '../runs/active-run.ts';
import type { EffectContext, LiveReply, Transaction } from '../runs/services.ts';
import { topic } from '../stores/topics.ts';
import { latestPrefixTokens } from './prompt-prefix.ts';
import { transcriptOf } from './transcript.ts';

interface ReplyStream {
  /** Takes each piece of the reply as it arrives. A piece with a `type` is also shown to readers. */
  receive: (text: string, type?: DeltaEvent['type']) => void;
  /** Takes back what was shown. It travels with the deltas, since a stored event could overtake them. */
  withdraw: () => void;
}

export function openReply(ctx: EffectContext): ReplyStream {
  const { liveReplies, store, env } = ctx.services;
  const sessionId = ctx.state.key.id;
  const runId = activeRun(ctx).id;
  const reply: LiveReply = { received: '', shown: new Map() };
  liveReplies.set(sessionId, reply);
  ctx.onEnd(() => liveReplies.get(sessionId) === reply && liveReplies.delete(sessionId));

  function show(type: DeltaEvent['type'], text: string, before: string): void {
    const delta = { type, runId, text, at: iso(env.now()), offset: before.length };
    reply.shown.set(type, { ...delta, text: before + text, offset: 0 });
    store.notifier.publish(topic.deltas(sessionId), JSON.stringify(delta));
  }
  return {
    receive(text, type) {
      reply.received += text;
      if (type) show(type, text, reply.shown.get(type)?.text ?? '');
    },
    withdraw() {
      // Once the effect is dropped, the session's next reply may already be streaming.
      if (!ctx.controller.signal.aborted) for (const type of reply.shown.keys()) show(type, '', '');
    },
  };
}

/** A model call that was cut off was still paid for. Its output is known only to the worker that received it. */
export async function recordAbandonedCall(
  tx: Transaction,
  { alternative }: { alternative: number },
): Promise<void> {
  const outputTokens = estimateTokens(tx.services.liveReplies.get(tx.state.key.id)?.received ?? '');
  const inputTokens = latestPrefixTokens(activeRun(tx)) + (await transcriptOf(tx)).tokens;
  const usage = { inputTokens, outputTokens, estimated: true };
  // A client that cancels the run need not know its agent.
  const model = tx.services.agents.get(tx.state.key.agent)?.modelAt(alternative);
  tx.write({ type: 'spent', usage: model?.charge(usage) ?? usage });
}
