// AG-UI: a thread is a session, and an interrupt is a request. One of its runs lasts until Detent's run ends or
// waits for a person, so a run of Detent's can span several.
import { type Event, EventType, PROTOCOL_VERSION } from '@ag-ui/core';
import { DetentError, type Run } from 'detent';
import { callerOf } from '../http/callers.ts';
import { problemOf } from '../http/problems.ts';
import { byName } from '../http/schemas.ts';
import { accepts, type Service, streamOf } from '../http/service.ts';
import type { Frame } from '../http/streams.ts';
import { startAs } from '../http/tenancy.ts';
import { follow } from './follow.ts';
import { type RunInput, runInput, startOf } from './input.ts';
import { interruptOf, resume } from './interrupts.ts';
import { Translator } from './translator.ts';

/** The part of a run that one response tells. */
interface Stretch {
  runId: string;
  /** On a resume, the client has seen everything before the first of these requests closed. */
  answered: string[];
  /** The ids in the resume that name no interrupt of the thread. */
  ignored: string[];
}

export function aguiRoute(service: Service): void {
  const { api, runtime, streams } = service;

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/agents/{name}/agui',
      access: 'run',
      operationId: 'runAgui',
      summary: 'Start or resume a run over the AG-UI protocol',
      description: 'A body with `resume` also needs the scope `approve`.',
      request: { params: byName, body: accepts(runInput) },
      responses: { 200: streamOf('AG-UI events, until the run ends or waits for a person') },
    }),
    (c) => {
      const agent = c.req.valid('param').name;
      const input = c.req.valid('json');
      return streams.respond(c, async (signal) => {
        const caller = callerOf(c);
        const resumed = input.resume?.length ? await resume(runtime, caller, agent, input) : undefined;
        const stretch = {
          runId: resumed?.runId ?? (await startAs(runtime, caller, { agent, ...startOf(input) })).id,
          answered: resumed?.runId === undefined ? [] : resumed.answered,
          ignored: resumed?.ignored ?? [],
        };
        return framed(tell(service, input, stretch, signal));
      });
    },
  );
}

async function* tell(
  { runtime, settings }: Service,
  { threadId, runId }: RunInput,
  stretch: Stretch,
  signal: AbortSignal,
): AsyncGenerator<Event> {
  yield { type: EventType.RUN_STARTED, threadId, runId, protocolVersion: PROTOCOL_VERSION };
  for (const interruptId of stretch.ignored) {
    const message = 'This thread has no such interrupt, so its answer was ignored.';
    yield { type: EventType.CUSTOM, name: 'detent.warning', value: { interruptId, message } };
  }
  const translator = new Translator(runId);
  let isNews = stretch.answered.length === 0;
  try {
    for await (const item of follow(runtime, stretch.runId, signal)) {
      if (item.type === 'rest') {
        yield* translator.close();
        yield endingOf(item.run, { threadId, runId });
        return;
      }
      isNews ||= item.type === 'request.closed' && stretch.answered.includes(item.requestId);
      // Old events are translated too, so that a call which the client knows is not announced again.
      const events = [...translator.take(item)];
      if (isNews) yield* events;
    }
    // A client takes a stream that just stops for a success.
    throw new DetentError('store_unavailable', 'The server is stopping. Send the same request again.');
  } catch (error) {
    if (signal.aborted) return;
    const { code, detail } = problemOf(error, settings.logger);
    yield { type: EventType.RUN_ERROR, code, message: detail };
  }
}

function endingOf(run: Run, ids: { threadId: string; runId: string }): Event {
  if (run.error) return { type: EventType.RUN_ERROR, ...run.error, metadata: { run } };
  const finished = { type: EventType.RUN_FINISHED, ...ids } as const;
  if (run.status === 'cancelled') return { ...finished, outcome: { type: 'cancelled' }, metadata: { run } };
  if (run.status === 'completed') return { ...finished, outcome: { type: 'success' }, result: run };
  return { ...finished, outcome: { type: 'interrupt', interrupts: run.requests.map(interruptOf) } };
}

async function* framed(events: AsyncIterable<Event>): AsyncGenerator<Frame> {
  for await (const data of events) yield { data };
}
