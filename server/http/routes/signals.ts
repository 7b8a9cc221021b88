// What an outside system tells a run. Its token may be able to do nothing else, and is then told nothing of the run.
import { callerOf, requireScope } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { accepts, gives, type Service } from '../service.ts';
import { visibleRun } from '../tenancy.ts';
import { awaited } from './runs.ts';

export function signalRoutes(service: Service): void {
  const { api, runtime } = service;

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/runs/{id}/calls/{callId}/result',
      access: 'signal',
      operationId: 'finishCall',
      summary: 'Give a suspended call its result',
      request: {
        params: schemas.byId.extend({ callId: schemas.byId.shape.id }),
        body: accepts(schemas.callResult),
      },
      responses: { 204: { description: 'The result is stored, or the same one was before' } },
    }),
    async (c) => {
      const { id, callId } = c.req.valid('param');
      await visibleRun(runtime, callerOf(c), id);
      await runtime.finishCall(id, callId, c.req.valid('json'));
      return c.body(null, 204);
    },
  );

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/runs/{id}/send',
      access: ['signal', 'run'],
      operationId: 'sendEvent',
      summary: 'Send a workflow an event',
      request: { params: schemas.byId, query: schemas.waitQuery, body: accepts(schemas.send) },
      responses: {
        200: gives('The run, for a caller with the scope `run`', schemas.run),
        204: { description: 'The event is stored, and the caller has only the scope `signal`' },
      },
    }),
    async (c) => {
      const [caller, query] = [callerOf(c), c.req.valid('query')];
      if (query.wait === 'true' || query.until) requireScope(caller, 'run');
      const { id } = await visibleRun(runtime, caller, c.req.valid('param').id);
      const { event, ...options } = c.req.valid('json');
      const run = await runtime.send(id, event, options);
      return caller.scopes.includes('run')
        ? c.json(await awaited(c, runtime, run, query), 200)
        : c.body(null, 204);
    },
  );
}
