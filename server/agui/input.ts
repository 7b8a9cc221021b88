import { ResumeEntrySchema, UserMessageSchema } from '@ag-ui/core/schemas';
import { DetentError, type StartOptions } from 'detent';
import { z } from 'zod';
import { checked, name, startOptions } from '../../actors/api/inputs.ts';

const message = z.looseObject({
  role: z.string(),
  toolCalls: z.array(z.object({ id: z.string() })).nullish(),
});

/** The part of AG-UI's `RunAgentInput` that counts. The session has the history, and the agent has its tools. */
export const runInput = z.looseObject({
  threadId: name,
  runId: name,
  messages: z.array(message),
  resume: z.array(ResumeEntrySchema.omit({ metadata: true })).optional(),
  forwardedProps: z.unknown().optional(),
});

export type RunInput = z.infer<typeof runInput>;

const forwarded = startOptions.pick({ tenant: true, context: true, goals: true }).optional();

/** The user's message, if the conversation ends with one. */
export function newMessageOf({ messages }: RunInput): unknown {
  const last = messages.findLast(({ role }) => role !== 'system' && role !== 'developer');
  return last?.role === 'user' ? last : undefined;
}

export function startOf(input: RunInput): StartOptions & { input: string } {
  const options = checked(forwarded, Object(input.forwardedProps).detent, 'forwardedProps.detent');
  // A queued run would hang behind an interrupt that this client may not know of.
  return { ...options, input: textOf(input), id: input.runId, sessionId: input.threadId, onBusy: 'reject' };
}

function textOf(input: RunInput): string {
  const last = newMessageOf(input);
  if (!last) {
    throw new DetentError(
      'invalid_input',
      "There is nothing to run. End messages with the user's, or give resume.",
    );
  }
  const { content } = checked(UserMessageSchema.pick({ content: true }), last, "user's message");
  if (typeof content === 'string') return content;
  const texts = content.map((part) => {
    if (part.type === 'text') return part.text;
    throw new DetentError('invalid_input', `A run's input is text. Remove the message's ${part.type} part.`);
  });
  return texts.join('\n');
}
