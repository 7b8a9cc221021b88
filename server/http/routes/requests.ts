import { authorOf, callerOf } from '../callers.ts';
import { recordOf, requestRecord } from '../request-record.ts';
import * as schemas from '../schemas.ts';
import { accepts, gives, type Service } from '../service.ts';
import { confined, visibleRun } from '../tenancy.ts';
import { awaited } from './runs.ts';

export function requestRoutes(service: Service): void {
  const { api, runtime } = service;

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/requests',
      access: 'read',
      operationId: 'listRequests',
      summary: 'List everything that waits for a person',
      request: { query: schemas.requestQuery },
      responses: { 200: gives('A page of requests, oldest first', schemas.requestPage) },
    }),
    async (c) => c.json(await runtime.requests(confined(callerOf(c), c.req.valid('query')))),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs/{id}/requests/{requestId}',
      access: 'read',
      operationId: 'getRequest',
      summary: 'Get a request that this run made, and how it was closed',
      request: { params: schemas.byId.extend({ requestId: schemas.byId.shape.id }) },
      responses: { 200: gives('The request as it last stood', requestRecord) },
    }),
    async (c) => {
      const { id, requestId } = c.req.valid('param');
      await visibleRun(runtime, callerOf(c), id);
      return c.json(await recordOf(runtime, id, requestId));
    },
  );

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/runs/{id}/requests/{requestId}',
      access: 'approve',
      operationId: 'respond',
      summary: 'Approve or reject a call, or resolve an unknown outcome',
      request: {
        params: schemas.byId.extend({ requestId: schemas.byId.shape.id }),
        query: schemas.waitQuery,
        body: accepts(schemas.reply),
      },
      responses: { 200: gives('The run, once the reply is stored', schemas.run) },
    }),
    async (c) => {
      const caller = callerOf(c);
      const { id, requestId } = c.req.valid('param');
      await visibleRun(runtime, caller, id);
      const run = await runtime.respond(id, requestId, { ...c.req.valid('json'), ...authorOf(caller) });
      return c.json(await awaited(c, runtime, run, c.req.valid('query')));
    },
  );
}
