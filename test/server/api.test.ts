import { Validator } from '@seriousme/openapi-schema-validator';
import { Hono } from 'hono';
import { OpenAPIClientAxios } from 'openapi-client-axios';
import { describe, expect, test } from 'vitest';
import { createApp } from 'detent/server';
import * as shapes from '../../actors/api/shapes.ts';
import { approve, heldScript, listen, readFrames, refundCall, service, shop, TOKENS } from './support.ts';

const start = { agent: 'support', input: 'Refund order 7' };
const replyRoute = (run) => `POST /v1/runs/${run.id}/requests/${run.requests[0].id}`;

describe('runs', () => {
  test('a run is started, approved and finished, and reads as it does in the library', async () => {
    const { call, runtime, refunds } = await service();
    const started = await call('POST /v1/runs?wait=true', { json: start });
    expect(started).toMatchObject({ status: 201, body: { status: 'waiting' } });
    expect((await call('GET /v1/requests')).body).toEqual({ items: started.body.requests, total: 1 });

    const { body: run } = await call(`${replyRoute(started.body)}?wait=true`, { json: { type: 'approve' } });
    expect(run).toMatchObject({ status: 'completed', output: 'All settled.' });
    expect(refunds).toEqual([{ orderId: '7', usd: 20 }]);

    const evidence = await runtime.evidence(run.id);
    const mirrors = [
      [`/v1/runs/${run.id}`, await runtime.get(run.id), shapes.run],
      [`/v1/runs/${run.id}/evidence`, evidence, shapes.evidence.array()],
      [`/v1/runs/${run.id}/evidence/e2`, evidence[1], shapes.evidence],
      [`/v1/sessions/${run.sessionId}`, await runtime.sessions.get(run.sessionId), shapes.session],
      [
        `/v1/sessions/${run.sessionId}/messages`,
        await runtime.sessions.messages(run.sessionId),
        shapes.message.array(),
      ],
      ['/v1/agents', runtime.agents(), shapes.agent.array()],
      ['/v1/agents/support/tools', await runtime.tools('support'), shapes.tool.array()],
      ['/v1/agents/support/guardrails', await runtime.guardrails('support'), shapes.guardrails],
      ['/v1/plugins', runtime.plugins.list(), shapes.plugin.array()],
    ] as const;
    for (const [path, value, shape] of mirrors) {
      const { body } = await call(`GET ${path}`);
      expect(body, path).toEqual(value);
      expect(shape.parse(body), path).toEqual(body);
    }
    expect((await call(`GET /v1/runs/${run.id}/evidence/e9`)).status).toBe(404);
  });

  test("a reply records the token's name, which the body cannot set", async () => {
    const { call, runtime } = await service();
    const run = await runtime.run('support', start.input);
    const forged = await call(replyRoute(run), {
      json: { type: 'approve', via: 'root' },
      as: 'only-approve',
    });
    expect(forged).toMatchObject({ status: 400, body: { detail: expect.stringContaining('via') } });

    await call(replyRoute(run), { json: { type: 'approve', by: 'Ada' }, as: 'only-approve' });
    const events = await Array.fromAsync(runtime.events(run.id));
    const { reply } = events.find(({ type }) => type === 'request.closed');
    expect(reply).toEqual({ type: 'approve', by: 'Ada', via: 'only-approve' });
  });

  test('the same reply again succeeds, and a different one is a conflict', async () => {
    const { call, runtime, refunds } = await service();
    const route = `${replyRoute(await runtime.run('support', start.input))}?wait=true`;
    expect((await call(route, { json: { type: 'approve' } })).status).toBe(200);
    expect((await call(route, { json: { type: 'approve' } })).status).toBe(200);
    expect(await call(route, { json: { type: 'reject' } })).toMatchObject({
      status: 409,
      body: { code: 'conflict' },
    });
    expect(refunds).toHaveLength(1);
  });

  test('a client that hangs up while it waits cancels nothing', async () => {
    const { script, asked, release } = heldScript();
    const { call, log } = await service({ script });
    const hangUp = new AbortController();
    const waiting = call('POST /v1/runs?wait=true', { json: { ...start, id: 'r' }, signal: hangUp.signal });
    await asked;
    hangUp.abort();
    await expect(waiting).rejects.toThrow(/abort/);
    await expect.poll(() => log).toMatchObject([{ level: 'info', status: 499 }]);

    expect((await call('GET /v1/runs/r')).body.status).toBe('running');
    const finished = call('GET /v1/runs/r?wait=true');
    release();
    expect((await finished).body).toMatchObject({ status: 'completed', output: 'At last.' });
  });

  test('a run is paused, resumed, steered and cancelled', async () => {
    const { call, runtime } = await service({
      script: [{ calls: [refundCall()] }, { calls: [refundCall('7', 10)] }],
    });
    const run = await runtime.run('support', start.input);
    const rested = async (command, json) => {
      expect((await call(`POST /v1/runs/${run.id}/${command}`, { json })).status).toBe(200);
      return runtime.wait(run.id);
    };
    expect((await rested('pause')).status).toBe('paused');
    expect((await rested('resume', {})).status).toBe('waiting');
    expect((await rested('steer', { message: 'Make it 10' })).requests[0].id).not.toBe(run.requests[0].id);
    expect((await rested('cancel')).status).toBe('cancelled');
  });

  test('an id with a slash, a percent sign and an emoji survives the path', async () => {
    const { call, runtime } = await service();
    const id = 'order/7 100% ✅?';
    await runtime.start('support', start.input, { id });
    expect((await call(`GET /v1/runs/${encodeURIComponent(id)}`)).body.id).toBe(id);
  });

  test.each(['runs', 'requests', 'sessions'])('%s come in pages', async (kind) => {
    const { call, runtime } = await service();
    for (let count = 0; count < 3; count++) await runtime.run('support', start.input);
    const first = (await call(`GET /v1/${kind}?limit=2`)).body;
    const second = (await call(`GET /v1/${kind}?limit=2&cursor=${first.cursor}`)).body;
    expect([first.items.length, second.items.length, second.cursor]).toEqual([2, 1, undefined]);
    expect([...first.items, ...second.items]).toEqual((await call(`GET /v1/${kind}`)).body.items);
  });
});

test('a session is ended, then deleted', async () => {
  const { call, runtime } = await service({ script: ['Hello.'] });
  const { id, sessionId } = await runtime.run('support', 'Hello');
  expect((await call(`POST /v1/sessions/${sessionId}/end`)).body.status).toBe('ended');
  expect((await call(`DELETE /v1/sessions/${sessionId}`)).status).toBe(204);
  expect((await call(`GET /v1/runs/${id}`)).status).toBe(404);
});

test('shadow mode is switched on, and the next refund is only simulated', async () => {
  const { call, runtime, refunds } = await service();
  expect((await call('PATCH /v1/agents/support/guardrails', { json: { shadow: true } })).body.shadow).toBe(
    true,
  );
  const run = await approve(runtime, await runtime.run('support', start.input));
  expect(run.receipt).toMatchObject([{ tool: 'refund', outcome: 'simulated' }]);
  expect(refunds).toEqual([]);
});

test('a plugin is unloaded and reloaded', async () => {
  const { call } = await service();
  expect((await call('POST /v1/plugins/audit/unload')).body.state).toBe('DISPOSED');
  expect((await call('POST /v1/plugins/audit/reload')).body.state).toBe('ACTIVE');
});

describe('a token that is bound to a tenant', () => {
  test('starts runs in its tenant, whichever it names', async () => {
    const { call } = await service();
    for (const tenant of [undefined, 'globex']) {
      expect((await call('POST /v1/runs', { as: 'acme', json: { ...start, tenant } })).body.tenant).toBe(
        'acme',
      );
    }
  });

  test('finds only its own in lists, the feed and the budget, whichever it asks for', async () => {
    const { call, send, runtime } = await service();
    const foreign = await approve(runtime, await runtime.run('support', start.input, { tenant: 'globex' }));
    await runtime.run('support', start.input, { tenant: 'globex' });
    await runtime.run('support', start.input);
    const own = await runtime.run('support', start.input, { tenant: 'acme' });

    for (const query of ['', '?tenant=globex']) {
      for (const kind of ['runs', 'requests', 'sessions']) {
        expect((await call(`GET /v1/${kind}${query}`, { as: 'acme' })).body.items).toMatchObject([
          { tenant: 'acme' },
        ]);
      }
      const feed = await readFrames(
        send(`GET /v1/feed${query}`, { as: 'acme' }),
        (f) => f.event === 'request.opened',
      );
      expect(feed.map(({ data }) => data.runId)).toEqual([own.id, own.id]);
      expect(
        (await call(`GET /v1/agents/support/guardrails${query}`, { as: 'acme' })).body.used.actions,
      ).toBe(0);
    }
    expect((await call('GET /v1/agents/support/guardrails?tenant=globex')).body.used.actions).toBe(1);
    expect((await call(`GET /v1/runs?sessionId=${foreign.sessionId}`, { as: 'acme' })).body.items).toEqual(
      [],
    );
  });

  test.each([{ tenant: 'globex' }, {}])('cannot reuse the ids of a run of %j', async (owner) => {
    const { call, runtime } = await service();
    const run = await runtime.run('support', start.input, owner);
    for (const ids of [{ id: run.id }, { sessionId: run.sessionId, onBusy: 'interrupt' }]) {
      const { status, body } = await call('POST /v1/runs', { as: 'acme', json: { ...start, ...ids } });
      expect(status).toBe(404);
      expect(body.detail).not.toContain('globex');
    }
    expect((await runtime.list()).items).toEqual([run]);
  });
});

describe('the OpenAPI document', () => {
  test('is valid OpenAPI 3.1', async () => {
    const { body } = await (await service()).call('GET /openapi.json', { as: null });
    const validator = new Validator();
    expect(await validator.validate(body)).toEqual({ valid: true });
    expect(validator.version).toBe('3.1');
    expect(body.components.schemas.Run.properties.requests.items).toEqual({
      $ref: '#/components/schemas/Request',
    });
  });

  test.each(['/', '/agents'])(
    'makes a client that drives an approval, when mounted at %s',
    async (prefix) => {
      const { runtime, refunds } = await shop();
      const url = await listen(new Hono().route(prefix, createApp(runtime, { tokens: TOKENS })));
      const documentUrl = `${url}${prefix.replace(/\/$/, '')}/openapi.json`;
      const definition = await (await fetch(documentUrl)).json();
      const baseURL = new URL(definition.servers[0].url, documentUrl).href;
      const headers = { authorization: 'Bearer secret-root' };
      const axiosConfigDefaults = { baseURL, headers, proxy: false };
      const client = await new OpenAPIClientAxios({ definition, axiosConfigDefaults }).init();

      await client.startRun({ wait: true }, start);
      const [request] = (await client.listRequests({ limit: 1 })).data.items;
      const edited = { type: 'approve', input: { orderId: '7', usd: 15 } };
      const { data } = await client.respond({ id: request.runId, requestId: request.id, wait: true }, edited);
      expect(data.status).toBe('completed');
      expect(refunds).toEqual([edited.input]);
    },
  );
});
