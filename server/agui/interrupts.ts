// Requests as interrupts, and their answers as replies.
import type { Interrupt } from '@ag-ui/core';
import { DetentError, type Reply, type Request, type Run, type Runtime } from 'detent';
import { z } from 'zod';
import { checked } from '../../actors/api/inputs.ts';
import { json } from '../../actors/api/shapes.ts';
import { requireScope } from '../http/callers.ts';
import type { Caller } from '../http/options.ts';
import { replies, reply } from '../http/schemas.ts';
import { visibleRun } from '../http/tenancy.ts';
import { knownCallsOf, newMessageOf, type RunInput } from './input.ts';

/** What AG-UI's own approval widgets send. */
const verdict = z.strictObject({
  approved: z.boolean(),
  editedArgs: json.optional(),
  reason: replies.reject.shape.reason,
});

const RESPONSE_SCHEMAS = {
  approval: z.toJSONSchema(z.union([replies.approve, replies.reject, verdict])),
  unknown_outcome: z.toJSONSchema(replies.resolve),
};

export function interruptOf(request: Request): Interrupt {
  const isApproval = request.type === 'approval';
  return {
    // A resume names only the thread, and the run may no longer be its active one.
    id: `${request.runId}/${request.id}`,
    reason: isApproval ? 'tool_call' : 'detent:unknown_outcome',
    message: request.reason,
    toolCallId: request.callId,
    responseSchema: RESPONSE_SCHEMAS[request.type],
    expiresAt: isApproval ? request.expiresAt : undefined,
    metadata: { request },
  };
}

/**
 * Gives the replies, in order. None is given until all of them have been read. The result is the run to follow, or
 * nothing if the thread's new message should start one.
 */
export async function resume(
  runtime: Runtime,
  caller: Caller,
  agent: string,
  input: RunInput,
): Promise<{ runId: string; answered: string[] } | undefined> {
  requireScope(caller, 'approve');
  const answers = (input.resume ?? []).map(({ interruptId, status, payload }) => ({
    ...idsOf(interruptId),
    reply: status === 'resolved' ? replyOf(payload) : undefined,
  }));
  const run = await visibleRun(runtime, caller, answers[0]?.runId ?? '');
  if (
    run.agent !== agent ||
    run.sessionId !== input.threadId ||
    answers.some(({ runId }) => runId !== run.id)
  ) {
    throw new DetentError('not_found', 'This thread has no such interrupt. Answer those of its last run.');
  }
  const movesOn = await hasNewMessage(runtime, run, input);
  // A client keeps its interrupts after a RUN_ERROR, and sends no message without a resume for them.
  if (movesOn && run.status !== 'failed') {
    throw new DetentError('invalid_input', 'A resume takes no new message. Send the resume alone first.');
  }

  for (const { requestId, reply } of answers) {
    if (reply) await runtime.respond(run.id, requestId, { ...reply, via: caller.name });
    else await abandon(runtime, run, requestId, caller);
  }
  return movesOn ? undefined : { runId: run.id, answered: answers.map(({ requestId }) => requestId) };
}

function idsOf(interruptId: string): { runId: string; requestId: string } {
  const [, runId, requestId] = /^(.{1,200})\/([^/]{1,200})$/s.exec(interruptId) ?? [];
  if (runId && requestId) return { runId, requestId };
  throw new DetentError('invalid_input', "Invalid interruptId. Give the interrupt's id as it came.");
}

function replyOf(payload: unknown): Reply {
  if (!('approved' in Object(payload))) return checked(reply, payload, 'resume payload');
  const { approved, editedArgs, reason } = checked(verdict, payload, 'resume payload');
  return approved ? { type: 'approve', input: editedArgs } : { type: 'reject', reason };
}

/** Whether the last message was written after the interrupt, and is not the one that started the run. */
async function hasNewMessage(runtime: Runtime, run: Run, input: RunInput): Promise<boolean> {
  if (!newMessageOf(input)) return false;
  const known = knownCallsOf(input);
  const calls = [...run.requests, ...run.receipt, ...(await runtime.evidence(run.id))];
  return calls.some(({ callId }) => known.has(callId));
}

/** A cancelled interrupt. One that has expired, or was answered elsewhere, is let go, so the thread can move on. */
async function abandon(runtime: Runtime, run: Run, requestId: string, caller: Caller): Promise<void> {
  const request = run.requests.find(({ id }) => id === requestId);
  try {
    // Nobody may guess at an unknown outcome, so the run ends with the doubt in its receipt.
    if (request?.type === 'unknown_outcome') await runtime.cancel(run.id);
    else await runtime.respond(run.id, requestId, { type: 'reject', via: caller.name });
  } catch (error) {
    if (!(error instanceof DetentError) || error.code !== 'conflict') throw error;
  }
}
