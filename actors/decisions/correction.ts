import type { CallResult } from '../../harness/tools/evidence.ts';
import type { Draft } from '../host/draft.ts';
import { mayHaveApplied } from './evidence.ts';

/** A result that arrives after its call has ended outranks whatever was said in its absence. */
export function correctReceipt(draft: Draft, callId: string, result: CallResult): void {
  const call = draft.view.unheard.get(callId);
  // A throw proves nothing, so it corrects nothing.
  if (!call?.ended || result.effect === 'unknown') return;
  const { tool, runId, reserved, ended } = call;
  const { outcome, output } = result;

  const wasReleased = ended.own?.released === true;
  // It has happened, so it counts even past the cap.
  if (reserved && wasReleased !== (result.effect === 'none')) draft.spend(reserved, wasReleased ? 1 : -1);
  const summary = `Its result arrived late. ${result.summary}`;
  draft.write(
    {
      type: 'run.corrected',
      callId,
      tool,
      outcome,
      mayHaveApplied: mayHaveApplied(call, outcome, result),
      output,
      summary,
    },
    runId,
  );
  if (outcome !== ended.outcome) {
    const text = `Correction to [${ended.evidenceId}], the call of ${tool}: it ${outcome}. ${summary}`;
    draft.write({ type: 'noted', text }, runId);
  }
}
