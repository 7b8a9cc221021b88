// An event from outside. It is taken at once, deferred or refused, and its sender learns which.
import type { AnyEventObject } from 'xstate';
import { DetentError } from '../../guardrails/errors.ts';
import { jsonCopy } from '../../guardrails/json.ts';
import { quoted } from '../../guardrails/wording.ts';
import { leavesOf } from '../kernel/tree.ts';
import type { MessageOf } from '../runs/messages.ts';
import type { Transaction } from '../runs/services.ts';
import type { CompiledWorkflow } from './compiled.ts';
import { decode } from './engine/values.ts';
import { chartOf, isGoingOn, progressOf, updateProgress, workflowNamed } from './progress.ts';
import { catchUp, stepMachine } from './step.ts';

export async function receiveEvent(tx: Transaction, message: MessageOf<'send'>): Promise<void> {
  const { runId, id: eventId, defer } = message;
  if (eventId !== undefined && (await tx.state.control.index.get(`event:${runId}:${eventId}`))) return;
  const workflow = workflowNamed(tx.services, tx.state.key.agent);
  const event = decode(message.event) as AnyEventObject;
  const obstacle = await obstacleTo(tx, workflow, runId, event);
  const refusal = (why: string): DetentError =>
    new DetentError('conflict', `Run "${runId}" cannot take ${quoted(event.type)}: ${why}.`);

  const isActive = tx.tree.work.runId === runId;
  if (isActive ? !isGoingOn(tx) : !isQueued(tx, runId)) throw refusal('it has ended');
  if (obstacle && !workflow.engine.handles(event.type)) throw refusal('no state of its machine takes that');
  if (obstacle && !defer) throw refusal(`${obstacle}. To keep the event until it can, send it with defer`);
  if (obstacle) keep(tx, message);
  const deferred = obstacle ? true : undefined;
  tx.write({ type: 'event.received', event: jsonCopy(event) ?? null, eventId, deferred }, runId);
  if (obstacle) return;
  await stepMachine(tx, workflow, { type: 'event', event });
  // A process that runs no effects makes no `step` decision, and the event may have let a deferred one in.
  if (isGoingOn(tx)) await catchUp(tx);
}

function isQueued({ view }: Transaction, runId: string): boolean {
  return view.runs.has(runId) && !view.runs.get(runId)?.ended;
}

/** Why the run cannot take the event now. Results and timers that came before it are taken first. */
async function obstacleTo(
  tx: Transaction,
  { engine }: CompiledWorkflow,
  runId: string,
  event: AnyEventObject,
): Promise<string | undefined> {
  if (tx.tree.work.runId !== runId || !isGoingOn(tx)) return 'it is still queued';
  if (!chartOf(tx).getSnapshot().hasTag('live')) return 'it is paused';
  const stored = progressOf(tx).machine;
  if (stored && engine.fit(stored).type === 'incompatible') return 'it is incompatible with this machine';
  const machine = await catchUp(tx);
  if (machine && engine.can(machine, event)) return undefined;
  return `it is in state "${leavesOf(tx.view.runs.get(runId)?.state).join(', ')}"`;
}

function keep(tx: Transaction, { runId, event }: MessageOf<'send'>): void {
  const { inboxMessages, workflowBytes } = tx.services.limits;
  const deferred = [...progressOf(tx).deferred, { runId, at: tx.now(), event }];
  const full = (what: string, limit: string): DetentError =>
    new DetentError(
      'too_large',
      `Session "${tx.state.key.id}" can defer ${what} at most. Wait, or raise limits.${limit}.`,
    );
  if (deferred.length > inboxMessages) throw full(`${inboxMessages} events`, 'inboxMessages');
  const bytes = Buffer.byteLength(JSON.stringify(deferred.map((each) => each.event)));
  if (bytes > workflowBytes) throw full(`${workflowBytes} bytes of events`, 'workflowBytes');
  updateProgress(tx, { deferred });
}
