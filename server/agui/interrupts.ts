// Requests as interrupts, and their answers as replies.
import { authorOf } from '../http/callers.ts';
import { isDeepStrictEqual } from 'node:util';
import type { Interrupt } from '@ag-ui/core';
import { DetentError, type Reply, type Request, type Run, type Runtime } from 'detent';
import { z } from 'zod';
import { checked } from '../../actors/api/inputs.ts';
import { json } from '../../actors/api/shapes.ts';
import { blockerText } from '../wording.ts';
import type { Stop } from '../follow.ts';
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

/** The payload that resumes a run which waits for no person. */
const lookAgain = z.strictObject({ wait: z.boolean().optional() });

/** Stands in an interrupt's id where a request's would. */
const WAITING = 'waiting';

/**
 * An id names the run, since a resume names only the thread. The run's own events do not show when a child's
 * request closes or a wait ends, so those ids also say how far the client has read.
 */
export function interruptsOf({ run, position }: Stop): Interrupt[] {
  const interrupts = run.requests.map((request) =>
    interruptOf(`${run.id}/${request.id}${request.runId === run.id ? '' : `@${position}`}`, request),
  );
  if (interrupts.length > 0) return interrupts;
  const { blockedOn } = run;
  return [
    {
      id: `${run.id}/${WAITING}@${position}`,
      reason: 'detent:waiting',
      message: blockedOn ? `The run waits for ${blockerText(blockedOn)}.` : 'The run waits.',
      responseSchema: z.toJSONSchema(lookAgain),
      metadata: { run },
    },
  ];
}

function interruptOf(id: string, request: Request): Interrupt {
  const isApproval = request.type === 'approval';
  return {
    id,
    reason: isApproval ? 'tool_call' : 'detent:unknown_outcome',
    message: request.reason,
    toolCallId: request.callId,
    responseSchema: RESPONSE_SCHEMAS[request.type],
    expiresAt: isApproval ? request.expiresAt : undefined,
    metadata: { request },
  };
}

/** What became of a resume's entries. */
export interface Resumed {
  /** The run to follow, as it was before the answers. Absent if the thread's new message should start one. */
  run?: Run;
  answered: Answer[];
  /** The ids that name no interrupt of this thread. AG-UI has the run go on without them, with a warning. */
  ignored: string[];
}

export interface Answer {
  interruptId: string;
  runId: string;
  requestId: string;
  /** The id of the last event that the client had, if the interrupt's id says. */
  position: number | undefined;
  /** Absent for a cancelled interrupt. */
  reply: Reply | { type: 'look'; wait?: boolean } | undefined;
}

/** Gives the replies, in order. None is given until all of them have been read. */
export async function resume(
  runtime: Runtime,
  caller: Caller,
  agent: string,
  input: RunInput,
): Promise<Resumed> {
  if (input.resume?.some(({ interruptId }) => idsOf(interruptId).requestId !== WAITING))
    requireScope(caller, 'approve');
  const answers = answersOf(input);
  const run = await interruptedRun(runtime, caller, { agent, sessionId: input.threadId }, answers);
  const movesOn = run ? await hasNewMessage(runtime, run, input) : newMessageOf(input) !== undefined;
  // A client keeps its interrupts after a RUN_ERROR, and sends no message without a resume for them.
  if (run && movesOn && run.status !== 'failed') {
    throw new DetentError('invalid_input', 'A resume takes no new message. Send the resume alone first.');
  }

  const resumed: Resumed = { run: movesOn ? undefined : run, answered: [], ignored: [] };
  for (const answer of answers) {
    const isGiven = answer.runId === run?.id && (await unlessNotFound(give(runtime, run, answer, caller)));
    if (isGiven) resumed.answered.push(answer);
    else resumed.ignored.push(answer.interruptId);
  }
  if (movesOn || resumed.answered.length > 0) return resumed;
  throw new DetentError('not_found', 'This thread has no such interrupt. Answer those of its last run.');
}

function answersOf({ resume: entries = [] }: RunInput): Answer[] {
  const answers = new Map<string, Answer>();
  for (const { interruptId, status, payload } of entries) {
    const ids = idsOf(interruptId);
    const answer = {
      interruptId,
      ...ids,
      reply: status === 'resolved' ? replyOf(ids.requestId, payload) : undefined,
    };
    if (!isDeepStrictEqual(answers.get(interruptId) ?? answer, answer)) {
      throw new DetentError('invalid_input', 'An interrupt has two different answers. Give each one entry.');
    }
    answers.set(interruptId, answer);
  }
  return [...answers.values()];
}

/** The latest run of this thread that an answer names. */
async function interruptedRun(
  runtime: Runtime,
  caller: Caller,
  thread: Pick<Run, 'agent' | 'sessionId'>,
  answers: Answer[],
): Promise<Run | undefined> {
  let latest: Run | undefined;
  for (const runId of new Set(answers.map((answer) => answer.runId))) {
    const run = await unlessNotFound(visibleRun(runtime, caller, runId));
    if (run?.agent !== thread.agent || run.sessionId !== thread.sessionId) continue;
    if (!latest || run.createdAt > latest.createdAt) latest = run;
  }
  return latest;
}

async function give(runtime: Runtime, run: Run, { requestId, reply }: Answer, caller: Caller): Promise<true> {
  if (!reply) await abandon(runtime, run, requestId, caller);
  else if (reply.type !== 'look') await runtime.respond(run.id, requestId, { ...reply, ...authorOf(caller) });
  return true;
}

function unlessNotFound<Value>(work: Promise<Value>): Promise<Value | undefined> {
  return work.catch((error: unknown) => {
    if (error instanceof DetentError && error.code === 'not_found') return undefined;
    throw error;
  });
}

function idsOf(interruptId: string): Pick<Answer, 'runId' | 'requestId' | 'position'> {
  const [, runId, requestId, position] =
    /^(.{1,200})\/([^/@]{1,200})(?:@(\d{1,15}))?$/s.exec(interruptId) ?? [];
  if (runId && requestId) return { runId, requestId, position: position ? Number(position) : undefined };
  throw new DetentError('invalid_input', "Invalid interruptId. Give the interrupt's id as it came.");
}

function replyOf(requestId: string, payload: unknown): Answer['reply'] {
  if (requestId === WAITING) return { type: 'look', ...checked(lookAgain, payload ?? {}, 'resume payload') };
  if (!('approved' in Object(payload))) return checked(reply, payload, 'resume payload');
  const { approved, editedArgs, reason } = checked(verdict, payload, 'resume payload');
  return approved ? { type: 'approve', input: editedArgs } : { type: 'reject', reason };
}

/** Whether the last message was written after the interrupt, and is not the one that started the run. */
async function hasNewMessage(runtime: Runtime, run: Run, input: RunInput): Promise<boolean> {
  if (!newMessageOf(input)) return false;
  const known = knownCallsOf(input);
  for await (const event of runtime.events(run.id, { follow: false })) {
    if ('callId' in event && known.has(event.callId)) return true;
  }
  return false;
}

/** A cancelled interrupt. One that has expired, or was answered elsewhere, is let go, so the thread can move on. */
async function abandon(runtime: Runtime, run: Run, requestId: string, caller: Caller): Promise<void> {
  const request = run.requests.find(({ id }) => id === requestId);
  try {
    if (requestId === WAITING) {
      if (run.status === 'waiting') await runtime.cancel(run.id);
    }
    // Nobody may guess at an unknown outcome, so the run ends with the doubt in its receipt.
    else if (request?.type === 'unknown_outcome') await runtime.cancel(run.id);
    else await runtime.respond(run.id, requestId, { type: 'reject', ...authorOf(caller) });
  } catch (error) {
    if (!(error instanceof DetentError) || error.code !== 'conflict') throw error;
  }
}
