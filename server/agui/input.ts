import { ResumeEntrySchema, UserMessageSchema } from '@ag-ui/core/schemas';
import { DetentError, type Json, type StartOptions } from 'detent';
import { z } from 'zod';
import { checked, type InputPart, name } from '../../actors/api/inputs.ts';
import { bounded } from '../http/limits.ts';
import { startOptions } from '../http/schemas.ts';

const userMessage = bounded(UserMessageSchema.pick({ content: true }));

/** The part of AG-UI's `RunAgentInput` that counts. The session has the history, and the agent has its tools. */
export const runInput = z.looseObject({
  threadId: name,
  runId: name,
  messages: z.array(z.unknown()).describe("The last is the user's new message, unless this is a resume."),
  resume: bounded(z.array(ResumeEntrySchema.omit({ metadata: true }))).optional(),
  forwardedProps: z.unknown().optional(),
});

export type RunInput = z.infer<typeof runInput>;

const forwarded = startOptions.pick({ tenant: true, context: true, goals: true }).optional();

/** The user's message, if the conversation ends with one. */
export function newMessageOf({ messages }: RunInput): unknown {
  const last = messages.findLast((message) => !['system', 'developer'].includes(Object(message).role));
  return Object(last).role === 'user' ? last : undefined;
}

/** The ids of the calls that the client has been told of. */
export function knownCallsOf({ messages }: RunInput): Set<unknown> {
  const calls: unknown[] = messages.flatMap((message) => Object(message).toolCalls ?? []);
  return new Set(calls.map((call) => Object(call).id));
}

/** The ids of the calls whose results the client has. */
export function settledCallsOf({ messages }: RunInput): Set<unknown> {
  return new Set(messages.map((message) => Object(message).toolCallId));
}

export function startOf(
  input: RunInput,
  { isWorkflow }: { isWorkflow: boolean },
): StartOptions & { input: Json | InputPart[] } {
  const options = checked(forwarded, Object(input.forwardedProps).detent, 'forwardedProps.detent');
  // A queued run would hang behind an interrupt that this client may not know of.
  return {
    ...options,
    input: isWorkflow ? jsonIn(contentOf(input)) : contentOf(input),
    id: input.runId,
    sessionId: input.threadId,
    onBusy: 'reject',
  };
}

function jsonIn(content: string | InputPart[]): Json {
  const [part, ...others] =
    typeof content === 'string' ? [{ type: 'text', text: content } as const] : content;
  try {
    return JSON.parse(part?.type === 'text' && others.length === 0 ? part.text : '') as Json;
  } catch (cause) {
    throw new DetentError(
      'invalid_input',
      "A workflow's input is JSON. Give that as the message's only text.",
      { cause },
    );
  }
}

function contentOf(input: RunInput): string | InputPart[] {
  const last = newMessageOf(input);
  if (!last) {
    throw new DetentError(
      'invalid_input',
      "There is nothing to run. End messages with the user's, or give resume.",
    );
  }
  const { content } = checked(userMessage, last, "user's message");
  if (typeof content === 'string') return content;
  return content.map((part) => {
    if (part.type === 'text') return { type: 'text', text: part.text };
    const { source, metadata } = part;
    if (source.type === 'file' || (source.type === 'url' && !source.value.startsWith('data:'))) {
      throw new DetentError(
        'invalid_input',
        `The message's ${part.type} part only refers to its content, and no address is fetched. Give a source of type data.`,
      );
    }
    const mediaType = source.mimeType ?? /^data:([^;,]*)/.exec(source.value)?.[1] ?? '';
    return { type: 'file', mediaType, data: source.value, name: metadata?.filename ?? metadata?.name };
  });
}
