// What an outside system tells a run. Its token may be able to do nothing else, so no response holds the run.
import { callerOf } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { accepts, type Service } from '../service.ts';
import { visibleRun } from '../tenancy.ts';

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
}
