// What counts of a `useChat` request: one message. The session has the history, so the rest is never read.
import type { Reply } from 'detent';
import { z } from 'zod';
import { checked, type InputPart, name } from '../../actors/api/inputs.ts';
import { bounded } from '../http/limits.ts';
import { replies, startOptions } from '../http/schemas.ts';

export const chatBody = z.looseObject({
  id: name.describe("The chat's id, which is the session's."),
  messages: z.array(z.unknown()).describe('Only the one that `messageId` names is read, or else the last.'),
  trigger: z.enum(['submit-message', 'regenerate-message']).optional(),
  messageId: z.string().optional(),
  detent: startOptions
    .pick({ tenant: true, context: true, goals: true, history: true, labels: true, onBusy: true })
    .optional(),
});

export type ChatBody = z.infer<typeof chatBody>;

const message = z.object({ id: name, role: z.enum(['user', 'assistant']), parts: z.array(z.unknown()) });

export type ChatMessage = z.infer<typeof message>;

const userParts = bounded(
  z.array(
    z.discriminatedUnion('type', [
      z.object({ type: z.literal('text'), text: z.string() }),
      z.object({
        type: z.literal('file'),
        mediaType: z.string(),
        url: z.string().startsWith('data:', 'Must be a data: URL, since no address is fetched'),
        filename: z.string().optional(),
      }),
    ]),
  ),
);

/** Enough base64 to hold any image's signature. */
const SIGNATURE_CHARS = 64;

const verdicts = bounded(
  z.array(z.object({ id: z.string(), approved: z.boolean(), reason: replies.reject.shape.reason })),
);

/** A user's message starts a run. An assistant's message is a run, to be carried on. */
export function messageOf({ messages, messageId }: ChatBody): ChatMessage {
  const named = messageId === undefined ? undefined : messages.find((each) => Object(each).id === messageId);
  return checked(message, named ?? messages.at(-1), 'last message');
}

export function inputOf({ parts }: ChatMessage): Promise<InputPart[]> {
  // A data part is for the page, and the AI SDK shows none to a model either.
  const content = parts.filter((part) => !String(Object(part).type).startsWith('data-'));
  return Promise.all(
    checked(userParts, content, "parts of the user's message").map(async (part): Promise<InputPart> =>
      part.type === 'text'
        ? part
        : { type: 'file', mediaType: await typeOf(part), data: part.url, name: part.filename || undefined },
    ),
  );
}

/** A browser takes the type from the file's name, and many a photo named .jpg is a WebP or a PNG. */
async function typeOf({ mediaType, url }: { mediaType: string; url: string }): Promise<string> {
  if (!mediaType.startsWith('image/')) return mediaType;
  const start = url.indexOf(',') + 1;
  const { detectMediaType } = await import('@ai-sdk/provider-utils');
  const found = detectMediaType({ data: Buffer.from(url.slice(start, start + SIGNATURE_CHARS), 'base64') });
  return found?.startsWith('image/') ? found : mediaType;
}

/** The replies in an assistant's message, by the id of their request. */
export function repliesOf({ parts }: ChatMessage): Map<string, Reply> {
  const answered = parts.map(Object).filter(({ state }) => state === 'approval-responded');
  const given = checked(
    verdicts,
    answered.map(({ approval }) => approval),
    'approvals',
  );
  return new Map(
    given.map(({ id, approved, reason }) => [
      id,
      approved ? { type: 'approve' } : { type: 'reject', reason },
    ]),
  );
}

/** What a client already shows of a run. It decides what is sent again, and nothing else. */
export interface Shown {
  known: Set<unknown>;
  /** The calls whose results it has. */
  settled: Set<unknown>;
  /** The approval that it shows on each call without a result. */
  approvals: Map<string, string>;
  /** Its last step has no call, so that step is sent again whole. */
  endsInText: boolean;
}

export function shownIn(given: unknown[]): Shown {
  const parts = given.map(Object);
  const calls = parts.filter(isCall);
  const hasResult = ({ state }: { state: unknown }): boolean => String(state).startsWith('output-');
  const asked = calls.filter((call) => typeof call.approval?.id === 'string' && !hasResult(call));
  const lastStep = parts.findLastIndex(({ type }) => type === 'step-start');
  return {
    known: new Set(calls.map(({ toolCallId }) => toolCallId)),
    settled: new Set(calls.filter(hasResult).map(({ toolCallId }) => toolCallId)),
    approvals: new Map(asked.map(({ toolCallId, approval }) => [toolCallId, approval.id])),
    endsInText: lastStep > parts.findLastIndex(isCall),
  };
}

function isCall({ toolCallId }: { toolCallId?: unknown }): boolean {
  return typeof toolCallId === 'string';
}
