import { clip } from '../../guardrails/wording.ts';
import type { Progress } from '../../harness/tools/tool.ts';
import type { EffectContext } from '../runs/services.ts';
import type { CallView } from '../runs/view.ts';
import { findCall } from './call.ts';

/** Each report costs a commit. After this many, the gaps grow with the call's age, so a flood stores few. */
const FREE_REPORTS = 20;
const LEAST_GAP_MS = 1000;
const MESSAGE_CHARS = 500;

/** Gives what journals a running call's progress. */
export function progressReporter(
  ctx: EffectContext,
  { id: callId, runId, tool }: CallView,
  { withMessages }: { withMessages: boolean },
): (report: Progress) => void {
  const { env } = ctx.services;
  const startedAt = env.now();
  let count = 0;
  let nextAt = startedAt;
  return ({ progress, total, message }) => {
    const now = env.now();
    if (!Number.isFinite(progress) || now < nextAt) return;
    if (++count >= FREE_REPORTS) nextAt = now + Math.max(LEAST_GAP_MS, (now - startedAt) / FREE_REPORTS);
    const report = {
      progress,
      total: Number.isFinite(total) ? total : undefined,
      message: withMessages && typeof message === 'string' ? clip(message, MESSAGE_CHARS) : undefined,
    };
    ctx.deliverLate((tx) => {
      if (findCall(tx.tree, callId)) tx.write({ type: 'call.progress', callId, tool, ...report }, runId);
    });
  };
}
