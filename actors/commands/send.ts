import { DetentError } from '../../guardrails/errors.ts';
import { quoted } from '../../guardrails/wording.ts';
import { checked, type SendOptions, sendOptions, type WorkflowEvent, workflowEvent } from '../api/inputs.ts';
import { checkedJson, checkSize } from '../api/limits.ts';
import { deliver } from '../kernel/deliver.ts';
import { findRow } from '../runs/rows.ts';
import type { Worker } from '../runs/services.ts';
import { isReserved } from '../workflow/engine/engine.ts';
import { workflowNamed } from '../workflow/progress.ts';

export async function sendEvent(
  worker: Worker,
  runId: string,
  given: WorkflowEvent,
  options: SendOptions = {},
): Promise<void> {
  const { services } = worker;
  const { type } = checked(workflowEvent, given, 'event');
  if (isReserved(type)) {
    throw new DetentError(
      'invalid_input',
      `The event type ${quoted(type)} is XState's own, so nobody can send it.`,
    );
  }
  checkedJson(given, 'The event', services.limits, 'inputBytes');
  const { id, defer } = checked(sendOptions, options, 'options');
  const { run } = await findRow(services, runId);
  const event = await workflowNamed(services, run.agent).acceptEvent(given);
  checkSize(JSON.stringify(event), 'The event', services.limits, 'inputBytes');
  await deliver(worker, run.sessionId, { type: 'send', runId, event, id, defer });
}
