// The AI SDK's UI message stream, for `useChat`: a chat is a session, and an assistant's message is a run. One
// response lasts until the run ends or asks for an approval.
import { DetentError, type Run, type Runtime } from 'detent';
import type { Context } from 'hono';
import { ChildCalls } from '../child-calls.ts';
import { follow, type Stop } from '../follow.ts';
import { callerOf } from '../http/callers.ts';
import { problemOf } from '../http/problems.ts';
import { byName } from '../http/schemas.ts';
import { accepts, type Service, streamOf } from '../http/service.ts';
import { DONE, type Frame } from '../http/streams.ts';
import type { Chunk } from './chunks.ts';
import { chatBody, messageOf, type Shown, shownIn } from './input.ts';
import { Translator } from './translator.ts';
import { activeRun, answer, ask } from './turn.ts';

export function chatRoutes(service: Service): void {
  const { api, runtime, streams } = service;

  /** `find` gives the run, and the parts that the client has of its message. */
  function respond(c: Context, find: () => Promise<{ run: Run; parts: unknown[] }>): Promise<Response> {
    return streams.respond(c, async (signal) => {
      const { run, parts } = await find();
      c.header('x-vercel-ai-ui-message-stream', 'v1');
      return framed(service, tell(runtime, run, shownIn(parts), signal), signal);
    });
  }

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/agents/{name}/chat',
      access: 'run',
      takesFiles: true,
      operationId: 'chat',
      summary: "Send a message, or answer approvals, as the AI SDK's useChat does",
      description: 'A message that answers an approval also needs the scope `approve`.',
      request: { params: byName, body: accepts(chatBody) },
      responses: { 200: streamOf('A UI message stream, until the run ends or asks for an approval') },
    }),
    (c) => {
      const body = c.req.valid('json');
      const chat = { runtime, caller: callerOf(c), agent: c.req.valid('param').name, sessionId: body.id };
      const message = messageOf(body);
      return respond(c, async () =>
        message.role === 'user'
          ? { run: await ask(chat, message, body), parts: [] }
          : { run: await answer(chat, message), parts: message.parts },
      );
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/agents/{name}/chat/{chatId}/stream',
      access: 'read',
      operationId: 'resumeChat',
      summary: "Stream a chat's unfinished answer again, from its beginning",
      request: { params: byName.extend({ chatId: chatBody.shape.id }) },
      responses: {
        200: streamOf('A UI message stream, until the run ends or asks for an approval'),
        204: { description: 'The chat has no unfinished run' },
      },
    }),
    async (c) => {
      const { name: agent, chatId } = c.req.valid('param');
      if (![...runtime.agents(), ...runtime.workflows()].some(({ name }) => name === agent)) {
        throw new DetentError(
          'not_found',
          `There is no agent "${agent}". GET /v1/agents lists those there are.`,
        );
      }
      const run = await activeRun({ runtime, caller: callerOf(c), agent, sessionId: chatId });
      return run ? respond(c, async () => ({ run, parts: [] })) : c.body(null, 204);
    },
  );
}

async function* tell(runtime: Runtime, run: Run, shown: Shown, signal: AbortSignal): AsyncGenerator<Chunk> {
  yield { type: 'start', messageId: run.id };
  if (shown.endsInText) yield { type: 'reset-step' };
  const translator = new Translator(run.id, shown);
  const childCalls = new ChildCalls(runtime, shown, run);
  const position = await positionOf(runtime, run.id, shown);
  for await (const item of follow(runtime, run.id, { signal, endsAt: asksForApproval })) {
    const isNews = item.type === 'stop' || (item.id ?? Infinity) > position;
    if (isNews && (item.type === 'stop' || item.type === 'call.ended')) {
      for await (const result of childCalls.results()) yield* translator.result(result);
    }
    if (item.type === 'stop') {
      yield* translator.close(item.run);
      return yield endingOf(item.run);
    }
    // Old events are translated too, so that the translator knows the calls that they opened.
    const chunks = [...translator.take(item)];
    if (isNews) yield* chunks;
  }
}

/** The event that announced the client's last call. It has all that came before. */
async function positionOf(runtime: Runtime, runId: string, { known }: Shown): Promise<number> {
  const unmet = new Set(known);
  let position = 0;
  if (unmet.size === 0) return position;
  for await (const event of runtime.events(runId, { follow: false })) {
    const call = event.type === 'request.opened' ? event.request : event;
    if (call.type !== 'call.decided' && 'callId' in call && unmet.delete(call.callId))
      position = event.id ?? 0;
  }
  return position;
}

/** The stream stays open through every other wait: the protocol has no way to end on one. */
function asksForApproval({ run }: Stop): boolean {
  return run.status === 'waiting' && run.requests.some(({ type }) => type === 'approval');
}

function endingOf({ status, error }: Run): Chunk {
  if (error) return { type: 'error', errorText: error.message };
  const unanswered = status === 'waiting' ? 'tool-calls' : 'other';
  return { type: 'finish', finishReason: status === 'completed' ? 'stop' : unanswered };
}

async function* framed(
  { settings }: Service,
  chunks: AsyncIterable<Chunk>,
  signal: AbortSignal,
): AsyncGenerator<Frame> {
  try {
    for await (const data of chunks) yield { data };
  } catch (error) {
    if (signal.aborted) return;
    yield { data: { type: 'error', errorText: problemOf(error, settings.logger).detail } satisfies Chunk };
  }
  yield { data: DONE };
}
