// What a chat's message does: a user's starts a run, and an assistant's answers that run's approvals.
import { createHash } from 'node:crypto';
import { DetentError, type Run, type Runtime, type StartOptions } from 'detent';
import type { InputPart } from '../../actors/api/inputs.ts';
import { authorOf, requireScope } from '../http/callers.ts';
import type { Caller } from '../http/options.ts';
import { isForeign, startAs } from '../http/tenancy.ts';
import { ifFound } from '../if-found.ts';
import { type ChatBody, type ChatMessage, inputOf, repliesOf } from './input.ts';

export interface Chat {
  runtime: Runtime;
  caller: Caller;
  agent: string;
  sessionId: string;
}

/** The run's id follows from the message's, so a message that is sent again runs nothing twice. */
export async function ask(chat: Chat, message: ChatMessage, { trigger, detent }: ChatBody): Promise<Run> {
  const { sessionId } = chat;
  const input = await inputOf(message);
  for (let attempt = 1; ; attempt++) {
    const digest = createHash('sha256').update(JSON.stringify([sessionId, message.id, attempt]));
    const id = `run_${digest.digest('hex').slice(0, 32)}`;
    const earlier = trigger === 'regenerate-message' ? await runOf(chat, id) : undefined;
    if (earlier?.status === 'failed' || earlier?.status === 'cancelled') continue;
    // A queued run would hang behind an approval that this client may not know of.
    return earlier ?? start(chat, input, { onBusy: 'reject', ...detent, id });
  }
}

/** A transport sends the same body with every message, so `history` counts only for the one that opens the chat. */
async function start(
  chat: Chat,
  input: InputPart[],
  { history, ...options }: StartOptions & { id: string },
): Promise<Run> {
  const { runtime, caller, agent, sessionId } = chat;
  const startWith = (past?: typeof history): Promise<Run> =>
    startAs(runtime, caller, { ...options, agent, input, sessionId, history: past });
  if (history && !(await ifFound(runtime.sessions.get(sessionId)))) return startWith(history);
  try {
    return await startWith();
  } catch (error) {
    if (!isConflict(error) || !(await runOf(chat, options.id))) throw error;
  }
  // The message has a run. If that one opened the chat, it is a repeat only with its history.
  try {
    if (history) return await startWith(history);
  } catch (error) {
    if (!isConflict(error)) throw error;
  }
  throw new DetentError(
    'conflict',
    'This message was sent before, with other content or options, and what its run did stands. Send a new message, or fork the session.',
  );
}

function isConflict(error: unknown): boolean {
  return error instanceof DetentError && error.code === 'conflict';
}

/** Gives the run as it was before the replies. A request that has closed meanwhile is left for the stream to tell. */
export async function answer(chat: Chat, message: ChatMessage): Promise<Run> {
  const { runtime, caller } = chat;
  const replies = repliesOf(message);
  if (replies.size > 0) requireScope(caller, 'approve');
  const run = await runOf(chat, message.id);
  if (!run) {
    throw new DetentError(
      'not_found',
      `This chat has no answer "${message.id}". End messages with the user's, or with an answer as it came.`,
    );
  }
  for (const { id } of run.requests) {
    const reply = replies.get(id);
    if (reply) await runtime.respond(run.id, id, { ...reply, ...authorOf(caller) });
  }
  return run;
}

/** The run that the chat is at, if it has one. Another tenant's chat is like one that has not begun. */
export async function activeRun(chat: Chat): Promise<Run | undefined> {
  const session = await ifFound(chat.runtime.sessions.get(chat.sessionId));
  const id = session?.activeRunId ?? session?.queuedRunIds[0];
  return id === undefined ? undefined : runOf(chat, id);
}

async function runOf({ runtime, caller, agent, sessionId }: Chat, id: string): Promise<Run | undefined> {
  const run = await ifFound(runtime.get(id));
  return run?.agent === agent && run.sessionId === sessionId && !isForeign(caller, run) ? run : undefined;
}
