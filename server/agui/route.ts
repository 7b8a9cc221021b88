// AG-UI: a thread is a session, and an interrupt is a request. One of its runs lasts until Detent's run ends or
// waits, so a run of Detent's can span several.
import { type Event, EventType, PROTOCOL_VERSION } from '@ag-ui/core';
import type { RunEvent } from 'detent';
import { ChildCalls } from '../child-calls.ts';
import { follow, type Stop } from '../follow.ts';
import { callerOf } from '../http/callers.ts';
import { problemOf } from '../http/problems.ts';
import { byName } from '../http/schemas.ts';
import { accepts, type Service, streamOf } from '../http/service.ts';
import type { Frame } from '../http/streams.ts';
import { startAs } from '../http/tenancy.ts';
import { knownCallsOf, type RunInput, runInput, settledCallsOf, startOf } from './input.ts';
import { type Answer, interruptsOf, resume, type Resumed } from './interrupts.ts';
import { resultOf, Translator } from './translator.ts';

/** The part of a run that one response tells. */
interface Stretch extends Resumed {
  runId: string;
}

export function aguiRoute(service: Service): void {
  const { api, runtime, streams } = service;

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/agents/{name}/agui',
      access: 'run',
      takesFiles: true,
      operationId: 'runAgui',
      summary: 'Start or resume a run over the AG-UI protocol',
      description: 'A body with `resume` for a request also needs the scope `approve`.',
      request: { params: byName, body: accepts(runInput) },
      responses: { 200: streamOf('AG-UI events, until the run ends or waits') },
    }),
    (c) => {
      const agent = c.req.valid('param').name;
      const input = c.req.valid('json');
      return streams.respond(c, async (signal) => {
        const caller = callerOf(c);
        const resumed = input.resume?.length ? await resume(runtime, caller, agent, input) : undefined;
        const isWorkflow = runtime.workflows().some(({ name }) => name === agent);
        const stretch = {
          run: resumed?.run,
          runId:
            resumed?.run?.id ??
            (await startAs(runtime, caller, { agent, ...startOf(input, { isWorkflow }) })).id,
          answered: resumed?.run ? resumed.answered : [],
          ignored: resumed?.ignored ?? [],
        };
        return framed(tell(service, input, stretch, signal));
      });
    },
  );
}

async function* tell(
  { runtime, settings }: Service,
  input: RunInput,
  stretch: Stretch,
  signal: AbortSignal,
): AsyncGenerator<Event> {
  const { threadId, runId } = input;
  yield { type: EventType.RUN_STARTED, threadId, runId, protocolVersion: PROTOCOL_VERSION };
  for (const interruptId of stretch.ignored) {
    const message = 'This thread has no such interrupt, so its answer was ignored.';
    yield { type: EventType.CUSTOM, name: 'detent.warning', value: { interruptId, message } };
  }
  const translator = new Translator(runId);
  const seen = { known: knownCallsOf(input), settled: settledCallsOf(input) };
  const childCalls = new ChildCalls(runtime, seen, stretch.run);
  const endsAt = (stop: Stop): boolean => isInterrupt(stop, stretch.answered);
  let isNews = stretch.answered.length === 0;
  try {
    for await (const item of follow(runtime, stretch.runId, { signal, endsAt })) {
      if (item.type === 'stop') {
        yield* translator.close();
        for await (const result of childCalls.results()) yield resultOf(result);
        for (const request of childCalls.unannounced(item.run)) yield* translator.announce(request);
        yield endingOf(item, { threadId, runId });
        return;
      }
      isNews ||= stretch.answered.some((answer) => comesAfter(item, answer));
      if (isNews && item.type === 'call.ended') {
        for await (const result of childCalls.results()) yield resultOf(result);
      }
      // Old events are translated too, so that a call which the client knows is not announced again.
      const events = [...translator.take(item)];
      if (isNews) yield* events;
    }
  } catch (error) {
    if (signal.aborted) return;
    const { code, detail } = problemOf(error, settings.logger);
    yield { type: EventType.RUN_ERROR, code, message: detail };
  }
}

/** The stream stays open through a pause, and through a wait that the client has asked to sit out. */
function isInterrupt({ run }: Stop, answered: Answer[]): boolean {
  const staysOpen = answered.some(({ reply }) => reply?.type === 'look' && reply.wait);
  return run.status === 'waiting' && (run.requests.length > 0 || !staysOpen);
}

/** Whether the client cannot have seen this event when it gave that answer. */
function comesAfter(event: RunEvent, { requestId, position }: Answer): boolean {
  if (position !== undefined) return (event.id ?? 0) > position;
  return event.type === 'request.closed' && event.requestId === requestId;
}

function endingOf(stop: Stop, ids: { threadId: string; runId: string }): Event {
  const { run } = stop;
  if (run.error) return { type: EventType.RUN_ERROR, ...run.error, metadata: { run } };
  const finished = { type: EventType.RUN_FINISHED, ...ids } as const;
  if (run.status === 'cancelled') return { ...finished, outcome: { type: 'cancelled' }, metadata: { run } };
  if (run.status === 'completed') return { ...finished, outcome: { type: 'success' }, result: run };
  return { ...finished, outcome: { type: 'interrupt', interrupts: interruptsOf(stop) } };
}

async function* framed(events: AsyncIterable<Event>): AsyncGenerator<Frame> {
  for await (const data of events) yield { data };
}
