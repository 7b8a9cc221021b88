import type { Run, Runtime } from 'detent';
import type { Context } from 'hono';
import { z } from 'zod';
import { callerOf } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { accepts, gives, type Service } from '../service.ts';
import { confined, startAs, visibleRun } from '../tenancy.ts';

const COMMANDS = [
  ['pause', 'Pause a run at its next step'],
  ['resume', 'Resume a paused run'],
  ['cancel', 'Cancel a run'],
] as const;

/** The run, once it has got as far as the query asks. A client that hangs up ends the wait and nothing else. */
export async function awaited(
  c: Context,
  runtime: Runtime,
  run: Run,
  { wait, until }: schemas.WaitQuery,
): Promise<Run> {
  return wait === 'true' || until ? runtime.wait(run.id, { until, signal: c.req.raw.signal }) : run;
}

export function runRoutes(service: Service): void {
  const { api, runtime } = service;

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/runs',
      access: 'run',
      takesFiles: true,
      operationId: 'startRun',
      summary: 'Start a run',
      request: { query: schemas.waitQuery, body: accepts(schemas.start) },
      responses: { 201: gives('The run, once it is stored', schemas.run) },
    }),
    async (c) => {
      const run = await startAs(runtime, callerOf(c), c.req.valid('json'));
      return c.json(await awaited(c, runtime, run, c.req.valid('query')), 201);
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs',
      access: 'read',
      operationId: 'listRuns',
      summary: 'List runs',
      request: { query: schemas.runQuery },
      responses: { 200: gives('A page of runs, newest first', schemas.runPage) },
    }),
    async (c) => c.json(await runtime.list(confined(callerOf(c), c.req.valid('query')))),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs/{id}',
      access: 'read',
      operationId: 'getRun',
      summary: 'Get a run',
      request: { params: schemas.byId, query: schemas.waitQuery },
      responses: { 200: gives('The run', schemas.run) },
    }),
    async (c) => {
      const run = await visibleRun(runtime, callerOf(c), c.req.valid('param').id);
      return c.json(await awaited(c, runtime, run, c.req.valid('query')));
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs/{id}/evidence',
      access: 'read',
      operationId: 'listEvidence',
      summary: "List a run's evidence",
      request: { params: schemas.byId },
      responses: { 200: gives('The evidence, oldest first', z.array(schemas.evidence)) },
    }),
    async (c) => {
      const run = await visibleRun(runtime, callerOf(c), c.req.valid('param').id);
      // Streamed, since a run's results together can be larger than a string may be.
      const body = ReadableStream.from(jsonArray(runtime.streamEvidence(run.id)));
      return c.body(body, 200, { 'Content-Type': 'application/json' }) as never;
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/runs/{id}/evidence/{evidenceId}',
      access: 'read',
      operationId: 'getEvidence',
      summary: 'Get one piece of evidence',
      request: { params: schemas.byId.extend({ evidenceId: schemas.byId.shape.id }) },
      responses: { 200: gives('The evidence', schemas.evidence) },
    }),
    async (c) => {
      const { id, evidenceId } = c.req.valid('param');
      await visibleRun(runtime, callerOf(c), id);
      const [found] = await Array.fromAsync(runtime.streamEvidence(id, { id: evidenceId }));
      return c.json(found);
    },
  );

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/runs/{id}/steer',
      access: 'run',
      operationId: 'steerRun',
      summary: 'Add a message or goals to a run, and supersede its approvals',
      request: { params: schemas.byId, body: accepts(schemas.steer) },
      responses: { 200: gives('The run', schemas.run) },
    }),
    async (c) => {
      const run = await visibleRun(runtime, callerOf(c), c.req.valid('param').id);
      return c.json(await runtime.steer(run.id, c.req.valid('json')));
    },
  );

  for (const [command, summary] of COMMANDS) {
    api.openapi(
      service.route({
        method: 'post',
        path: `/v1/runs/{id}/${command}`,
        access: 'run',
        operationId: `${command}Run`,
        summary,
        request: { params: schemas.byId },
        responses: { 200: gives('The run', schemas.run) },
      }),
      async (c) => {
        const run = await visibleRun(runtime, callerOf(c), c.req.valid('param').id);
        return c.json(await runtime[command](run.id));
      },
    );
  }
}

async function* jsonArray(items: AsyncIterable<object>): AsyncGenerator<Uint8Array> {
  let before = '[';
  for await (const item of items) {
    yield Buffer.from(before + JSON.stringify(item));
    before = ',';
  }
  yield Buffer.from(before === '[' ? '[]' : ']');
}
