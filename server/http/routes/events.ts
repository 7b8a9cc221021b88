import type { RunEvent } from 'detent';
import { callerOf } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { type Service, streamOf } from '../service.ts';
import { type Frame, positionOf } from '../streams.ts';
import { confined, visibleRun } from '../tenancy.ts';

export function eventRoutes(service: Service): void {
  const { api, runtime, streams } = service;

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs/{id}/events',
      access: 'read',
      operationId: 'streamEvents',
      summary: "Stream a run's events",
      request: { params: schemas.byId, ...schemas.resumable() },
      responses: { 200: streamOf('The journal, then live events, until the run ends') },
    }),
    async (c) => {
      const run = await visibleRun(runtime, callerOf(c), c.req.valid('param').id);
      return streams.respond(c, (signal) => framed(runtime.events(run.id, { after: positionOf(c), signal })));
    },
  );

  const feed = schemas.resumable(/^(\d{1,15}|now)$/);
  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/feed',
      access: 'read',
      operationId: 'streamFeed',
      summary: 'Stream the run and request events of all runs',
      request: { query: feed.query.extend(schemas.byTenant.shape), headers: feed.headers },
      responses: { 200: streamOf('Past events, unless `after` is `now`, and then live ones') },
    }),
    (c) => {
      const { tenant } = confined(callerOf(c), c.req.valid('query'));
      return streams.respond(c, (signal) => framed(runtime.feed({ after: positionOf(c), tenant, signal })));
    },
  );
}

async function* framed(events: AsyncIterable<RunEvent>): AsyncGenerator<Frame> {
  for await (const event of events) yield { id: event.id, event: event.type, data: event };
}
