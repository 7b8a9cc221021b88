// A model call that has to wait for its turn. The retry chart stores that it waits, and the limiter wakes it.
import type { RetrySettings } from '../../harness/agent/agent.ts';
import type { CompiledAgent } from '../../harness/agent/compiled.ts';
import type { ModelResult } from '../../harness/models/call.ts';
import { LONGEST_WAIT_MS } from '../../machines/retry.ts';
import { type CallEnd, type LimiterHost, ModelLimiter } from '../runs/limiter.ts';
import type { Services, Transaction, Worker } from '../runs/services.ts';

export function limitersOf(agents: Iterable<CompiledAgent>, host: LimiterHost): Services['limiters'] {
  const limiters: Services['limiters'] = new Map();
  for (const { given, traits } of [...agents].flatMap(({ models }) => models)) {
    if (!limiters.has(given)) limiters.set(given, new ModelLimiter(host, traits.concurrency));
  }
  return limiters;
}

/** If this fails, the call still asks again at its deadline. */
export async function admitQueuedCall(worker: Worker, sessionId: string): Promise<void> {
  const admit = (tx: Transaction): void => {
    for (const { actor } of tx.tree.work.deadlines) tx.trySend(actor, { type: 'admit', at: tx.now() });
  };
  await worker.command(sessionId, admit).catch(() => {});
}

/** What a result tells the limiter. There is none if no request was made. */
export function toCallEnd(
  result: ModelResult | undefined,
  at: number,
  { baseMs, maxMs }: RetrySettings,
): CallEnd {
  if (result?.ok) return { type: 'succeeded' };
  if (!result?.failure.isRateLimit) return { type: 'released' };
  // A longer wait fails the run. It would fail the others too, and they should not wait to learn that.
  const { retryAfterMs = Infinity } = result.failure;
  return {
    type: 'rateLimited',
    at,
    baseMs,
    maxMs,
    ...(retryAfterMs <= LONGEST_WAIT_MS && retryAfterMs > 0 && { retryAfterMs }),
  };
}
