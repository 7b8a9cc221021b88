import { AbstractChat, DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from 'ai';
import { expect, onTestFinished, vi } from 'vitest';

class Chat extends AbstractChat {}

/** What `useChat` makes, without React. `server.url` is read at each request, so the server may move. */
export function chatWith(server, { as = 'root', id = 'chat-1', messages = [], body } = {}) {
  const state = {
    status: 'ready',
    messages: structuredClone(messages),
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
    snapshot: (value) => structuredClone(value),
  };
  const seen = { data: [], finished: 0 };
  const chat = new Chat({
    id,
    state,
    transport: new DefaultChatTransport({
      api: '/v1/agents/support/chat',
      headers: { authorization: `Bearer secret-${as}` },
      body,
      fetch: (path, init) => fetch(server.url + path, init),
    }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onData: (part) => seen.data.push(part),
    onFinish: () => seen.finished++,
    onToolCall: () => expect.unreachable('The client was asked to run a tool'),
  });
  onTestFinished(() => chat.stop());
  return Object.assign(chat, { seen });
}

/** The last message, a line for each part. */
export function shown(chat) {
  return chat.lastMessage.parts.flatMap((part) => {
    if (part.toolCallId) return `${part.type} ${part.state}`;
    return 'text' in part ? `${part.type}: ${part.text}` : part.type === 'file' ? part.url : [];
  });
}

export const runOf = (chat) => chat.lastMessage.parts.find(({ type }) => type === 'data-run').data;

export const until = (check) => vi.waitFor(check, { timeout: 10_000, interval: 5 });

/** Clicks on every approval that the last message shows, as a person would. */
export async function click(chat, verdict = { approved: true }) {
  for (const { state, approval } of chat.lastMessage.parts) {
    if (state === 'approval-requested') await chat.addToolApprovalResponse({ id: approval.id, ...verdict });
  }
}

/** The same, and waits for the response that follows. */
export async function decide(chat, verdict) {
  const { finished } = chat.seen;
  await click(chat, verdict);
  await until(() => expect(chat.seen.finished).toBe(finished + 1));
}

/** A model that stops after the "…" in a text, until `release`. */
export function halting(model) {
  let gate = Promise.withResolvers();
  async function doStream(options) {
    const { stream } = await model.doStream(options);
    async function transform(part, out) {
      if (part.type !== 'text-delta' || !part.delta.includes('…')) return out.enqueue(part);
      const [first, rest] = part.delta.split(/(?<=…)/);
      out.enqueue({ ...part, delta: first });
      await gate.promise;
      out.enqueue({ ...part, delta: rest ?? '' });
    }
    return {
      stream: stream.pipeThrough(new TransformStream({ transform }), { signal: options.abortSignal }),
    };
  }
  function release() {
    gate.resolve();
    gate = Promise.withResolvers();
  }
  return { ...model, doStream, release };
}
