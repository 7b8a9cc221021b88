import type { Runtime } from 'detent';
import { z } from 'zod';
import type { TraceStep } from '../../../actors/api/diagnostics.ts';
import { inspectionEvents } from '../../inspector/events.ts';
import { callerOf } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { gives, type Service, streamOf } from '../service.ts';
import { type Frame, positionOf } from '../streams.ts';
import { visibleRun } from '../tenancy.ts';

export function chartRoutes(service: Service): void {
  const { api, runtime, streams } = service;

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/machines',
      access: 'read',
      operationId: 'listMachines',
      summary: 'List the statecharts',
      responses: {
        200: gives(
          'Diagnostics, which may change in any release',
          z.array(z.object({ name: z.string() }).loose()),
        ),
      },
    }),
    (c) => c.json(runtime.diagnostics.machines()),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs/{id}/trace',
      access: 'read',
      operationId: 'streamTrace',
      summary: 'Stream the path that a run takes through the statecharts',
      request: { params: schemas.byId, ...schemas.resumable(/^\d{1,15}(-\d{1,9})?$/) },
      responses: { 200: streamOf('A `step` for each event that the machines took, until the run ends') },
    }),
    async (c) => {
      const run = await visibleRun(runtime, callerOf(c), c.req.valid('param').id);
      return streams.respond(c, (signal) => {
        const steps = runtime.diagnostics.trace(run.id, { follow: true, signal });
        return stepFrames(steps, positionOf(c) ?? '0');
      });
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs/{id}/prompts/{step}',
      access: 'read',
      operationId: 'getPrompt',
      summary: 'Get what the model was sent at one step of a run',
      request: { params: schemas.byId.extend({ step: z.coerce.number().int().positive() }) },
      responses: {
        200: gives(
          'Diagnostics, which may change in any release',
          z.object({ step: z.number(), steps: z.number(), model: z.string(), system: z.string() }).loose(),
        ),
      },
    }),
    async (c) => {
      const { id, step } = c.req.valid('param');
      const run = await visibleRun(runtime, callerOf(c), id);
      return c.json(await runtime.diagnostics.prompt(run.id, step), 200);
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs/{id}/inspect',
      access: 'read',
      operationId: 'streamInspection',
      summary: 'Stream a run as Stately inspection events',
      request: { params: schemas.byId, ...schemas.resumable() },
      responses: { 200: streamOf('Actors, events and snapshots, without messages, arguments or results') },
    }),
    async (c) => {
      const run = await visibleRun(runtime, callerOf(c), c.req.valid('param').id);
      return streams.respond(c, (signal) => {
        const steps = runtime.diagnostics.trace(run.id, { follow: true, signal });
        return inspectionFrames(runtime, run.id, steps, Number(positionOf(c) ?? 0));
      });
    },
  );
}

/** Steps share their commit's id, and a connection can break between two. So `7-2` is the second of commit 7. */
async function* stepFrames(steps: AsyncIterable<TraceStep>, position: string): AsyncGenerator<Frame> {
  const [lastCommit = 0, lastPlace = Infinity] = position.split('-').map(Number);
  let commit = 0;
  let place = 0;
  for await (const step of steps) {
    place = step.id === commit ? place + 1 : 1;
    commit = step.id;
    const isNew = commit > lastCommit || (commit === lastCommit && place > lastPlace);
    if (isNew) yield { id: `${commit}-${place}`, event: 'step', data: step };
  }
}

/** Each event depends on the steps before it, so resuming reads the trace from its start. */
async function* inspectionFrames(
  runtime: Runtime,
  runId: string,
  steps: AsyncIterable<TraceStep>,
  after: number,
): AsyncGenerator<Frame> {
  for await (const event of inspectionEvents(runId, runtime.diagnostics.machines(), steps)) {
    if (Number(event.id) > after) yield { id: event.id, event: event.type, data: event };
  }
}
