import { describe, expect, test } from 'vitest';
import { idOf, photo, text } from '../files/samples.ts';
import { SCOPES, service } from './support.ts';

const OPEN = ['GET /healthz', 'GET /openapi.json', 'GET /*'];
/** It takes either of two scopes. */
const SEND = 'POST /v1/runs/:id/send';
const SHARED = /^(PATCH .*guardrails|POST \/v1\/plugins|GET \/metrics)/;

const BODIES = {
  'POST /v1/runs': { agent: 'support', input: 'Refund order 7' },
  'POST /v1/runs/:id/steer': { message: 'Make it 10' },
  'POST /v1/runs/:id/requests/:requestId': { type: 'approve' },
  'POST /v1/runs/:id/calls/:callId/result': { output: 'Refunded' },
  'POST /v1/runs/:id/send': { event: { type: 'paid' } },
  'POST /v1/erase': { label: 'customer:none' },
  'POST /v1/sessions/:id/fork': {},
  'PATCH /v1/agents/:name/guardrails': { shadow: true },
  'POST /v1/agents/:name/chat': {
    id: 'c',
    messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hello' }] }],
  },
  'POST /v1/agents/:name/agui': { threadId: 't', runId: 'r', messages: [{ role: 'user', content: 'Hello' }] },
};

function scopeOf(route) {
  if (route === 'GET /v1/me') return undefined;
  if (route.startsWith('GET')) return 'read';
  if (route.includes('/requests/')) return 'approve';
  if (route.endsWith('/result')) return 'signal';
  return /^(PATCH|DELETE|POST \/v1\/(plugins|erase))/.test(route) ? 'admin' : 'run';
}

/** Every route in the app's own table, aimed at a run that waits for an approval. */
async function walk(options = {}) {
  const world = await service({ app: { limits: { bodyBytes: 1_000_000 } } });
  const run = await world.runtime.run('support', [text('Refund order 7'), photo], options);
  const patterns = new Set(world.app.routes.map(({ method, path }) => `${method} ${path}`));
  const routes = [...patterns]
    .filter((pattern) => !pattern.startsWith('ALL') && !OPEN.includes(pattern))
    .map((pattern) => ({
      pattern,
      json: BODIES[pattern],
      route: pattern
        .replace('runs/:id', `runs/${run.id}`)
        .replace('sessions/:id', `sessions/${run.sessionId}`)
        .replace('agents/:name', 'agents/support')
        .replace('plugins/:name', 'plugins/audit')
        .replace(':requestId', run.requests[0].id)
        .replace(':callId', run.requests[0].callId)
        .replace(':chatId', run.sessionId)
        .replace(':fileId', idOf(photo))
        .replace(':step', '1')
        .replace(':evidenceId', 'e1'),
    }));
  expect(routes.length).toBeGreaterThanOrEqual(30);

  async function expectNothingChanged() {
    expect((await world.runtime.list()).items).toEqual([run]);
    expect((await world.runtime.guardrails('support')).shadow).toBe(false);
    expect(world.runtime.plugins.list()[0].state).toBe('ACTIVE');
    expect(world.refunds).toEqual([]);
    expect(world.log.filter(({ level }) => level === 'error')).toEqual([]);
  }
  return { ...world, run, routes, expectNothingChanged };
}

function expectProblem(response, status, code, route) {
  expect(response.body, route).toEqual({
    status,
    code,
    title: expect.any(String),
    detail: expect.any(String),
  });
  expect(response.status, route).toBe(status);
  expect(response.headers.get('content-type'), route).toBe('application/problem+json');
  expect(response.body.detail, route).not.toMatch(/\n\s+at /);
}

describe('every route', () => {
  test('is refused without a valid token in the Authorization header', async () => {
    const { call, routes, expectNothingChanged } = await walk();
    for (const { route, json } of routes) {
      const attempts = [
        call(route, { json, as: null }),
        call(route, { json, as: 'roo' }),
        call(route, { json, headers: { authorization: 'Basic secret-root' } }),
        call(`${route}?token=secret-root&access_token=secret-root`, { json, as: null }),
      ];
      for (const response of await Promise.all(attempts)) {
        expectProblem(response, 401, 'unauthorized', route);
        expect(response.headers.get('www-authenticate')).toBe('Bearer');
      }
    }
    await expectNothingChanged();
  });

  test('is refused to a token with every scope but its own', async () => {
    const { call, routes, expectNothingChanged } = await walk();
    for (const { pattern, route, json } of routes.filter(({ pattern }) => scopeOf(pattern))) {
      const as = pattern === SEND ? 'no-run-or-signal' : `no-${scopeOf(pattern)}`;
      expectProblem(await call(route, { json, as }), 403, 'forbidden', route);
    }
    await expectNothingChanged();
  });

  test('needs no scope but its own', async () => {
    const { send, routes } = await walk();
    const deletingLast = routes.toSorted(
      (a, b) => a.route.startsWith('DELETE') - b.route.startsWith('DELETE'),
    );
    for (const { pattern, route, json } of deletingLast) {
      const response = await send(route, { json, as: `only-${scopeOf(pattern) ?? SCOPES[1]}` });
      await response.body?.cancel();
      // The run is an agent's, which takes no event.
      expect(pattern === SEND ? [400] : [200, 201, 204, 409], route).toContain(response.status);
    }
  });

  test.each([
    ["another tenant's", { tenant: 'globex' }],
    ["no tenant's", {}],
  ])('hides %s run and session from a bound token, as if there were none', async (_, options) => {
    const { call, run, routes, expectNothingChanged } = await walk(options);
    for (const { route, json } of routes.filter(({ pattern }) => pattern.includes(':id'))) {
      const id = route.includes('/runs/') ? run.id : run.sessionId;
      const foreign = await call(route, { json, as: 'acme' });
      const absent = await call(route.replace(id, 'absent'), { json, as: 'acme' });
      expectProblem(foreign, 404, 'not_found', route);
      expect(foreign.body.detail.replace(id, 'absent')).toBe(absent.body.detail);
    }
    await expectNothingChanged();
  });

  test('that concerns all tenants is refused to a bound token', async () => {
    const { call, routes, expectNothingChanged } = await walk();
    const shared = routes.filter(({ pattern }) => SHARED.test(pattern));
    expect(shared).toHaveLength(4);
    for (const { route, json } of shared) {
      expectProblem(await call(route, { json, as: 'acme' }), 403, 'forbidden', route);
    }
    await expectNothingChanged();
  });

  test.each([
    ['malformed', '{"agent": "supp'],
    ['null', 'null'],
    ['a list', '[]'],
    ['binary', new Uint8Array([0xff, 0xfe, 0, 1])],
    ['of unknown fields', '{"__proto__": {"type": "approve"}, "constructor": 1}'],
    ['nested lists', '['.repeat(200_000) + ']'.repeat(200_000)],
    ['nested objects', '{"input":'.repeat(50_000) + '1' + '}'.repeat(50_000)],
    [
      'a long list of wrong items',
      JSON.stringify({ goals: Array(200_000).fill(0), messages: Array(200_000).fill(0) }),
    ],
  ])('refuses a body that is %s', async (_, body) => {
    const { call, routes, expectNothingChanged } = await walk();
    for (const { route } of routes.filter(({ route }) => !route.startsWith('GET'))) {
      expectProblem(await call(route, { body }), 400, 'invalid_input', route);
    }
    await expectNothingChanged();
  });

  test('that takes a body refuses an empty one, and one that is not called JSON', async () => {
    const { call, routes, expectNothingChanged } = await walk();
    for (const { route, json } of routes.filter(({ json }) => json)) {
      expectProblem(await call(route), 400, 'invalid_input', route);
      expectProblem(await call(route, { body: '' }), 400, 'invalid_input', route);
      const headers = { 'content-type': 'text/plain' };
      expectProblem(await call(route, { json, headers }), 415, 'invalid_input', route);
    }
    await expectNothingChanged();
  });

  test('refuses an oversized body, whether or not it declares its length', async () => {
    const { app, routes, expectNothingChanged } = await walk();
    const body = JSON.stringify({ input: 'x'.repeat(1_000_000) });
    for (const { route } of routes.filter(({ route }) => !route.startsWith('GET'))) {
      const [method, path] = route.split(' ');
      for (const length of [{}, { 'content-length': String(body.length) }]) {
        const headers = {
          authorization: 'Bearer secret-root',
          'content-type': 'application/json',
          ...length,
        };
        const response = await app.request(path, { method, body, headers });
        const problem = await response.json();
        expectProblem(
          { status: response.status, headers: response.headers, body: problem },
          413,
          'too_large',
          route,
        );
        expect(problem.detail).toContain('limits.bodyBytes');
      }
    }
    await expectNothingChanged();
  });

  test('refuses deep nesting inside a body that is otherwise right', async () => {
    const { call, run, expectNothingChanged } = await walk();
    const deep = '['.repeat(100_000) + ']'.repeat(100_000);
    const user = '"messages": [{ "role": "user", "content": "Hello" }]';
    const attempts = {
      'POST /v1/runs': `{ "agent": "support", "input": "Hello", "context": ${deep} }`,
      [`POST /v1/runs/${run.id}/requests/${run.requests[0].id}`]: `{ "type": "approve", "input": ${deep} }`,
      'POST /v1/agents/support/agui': `{ "threadId": "t", "runId": "r", ${user},
        "forwardedProps": { "detent": { "context": ${deep} } } }`,
    };
    for (const [route, body] of Object.entries(attempts)) {
      expectProblem(await call(route, { body }), 413, 'too_large', route);
    }
    await expectNothingChanged();
  });

  test('refuses a huge list of wrong items without examining each', async () => {
    const { call, run, expectNothingChanged } = await walk();
    const wrong = Array(300_000).fill(0);
    const agui = BODIES['POST /v1/agents/:name/agui'];
    const attempts = [
      ['POST /v1/runs', { agent: 'support', input: 'Hello', goals: wrong }],
      [`POST /v1/runs/${run.id}/steer`, { goals: wrong }],
      ['PATCH /v1/agents/support/guardrails', { shadow: wrong }],
      ['POST /v1/agents/support/chat', { id: 'c', messages: [{ id: 'm', role: 'user', parts: wrong }] }],
      ['POST /v1/agents/support/agui', { ...agui, resume: wrong }],
      ['POST /v1/agents/support/agui', { ...agui, messages: [{ role: 'user', content: wrong }] }],
      ['POST /v1/agents/support/agui', { ...agui, forwardedProps: { detent: { goals: wrong } } }],
    ];
    for (const [route, json] of attempts) {
      const response = await call(route, { json });
      expectProblem(response, 400, 'invalid_input', route);
      expect(response.body.detail).toContain('at most 20000 values');
    }
    await expectNothingChanged();
  });

  test.each(['%00', '%E0%A4%A', '%ED%A0%80', 'x'.repeat(2000), '__proto__', 'a%2Fb'])(
    'refuses an odd name in its path (%#)',
    async (odd) => {
      const { call, routes, expectNothingChanged } = await walk();
      for (const { pattern, json } of routes.filter(({ pattern }) => pattern.includes(':'))) {
        const { status, body } = await call(pattern.replaceAll(/:\w+/g, odd), { json });
        expect([`400 invalid_input`, `404 not_found`], pattern).toContain(`${status} ${body.code}`);
      }
      await expectNothingChanged();
    },
  );

  test('is in the OpenAPI document, with its scope', async () => {
    const { call, routes } = await walk();
    const { paths } = (await call('GET /openapi.json', { as: null })).body;
    for (const { pattern } of routes) {
      const [method, path] = pattern.replaceAll(/:(\w+)/g, '{$1}').split(' ');
      const scopes = [scopeOf(pattern)].filter(Boolean);
      expect(paths[path][method.toLowerCase()].security, pattern).toEqual([
        ...(pattern === SEND ? [{ bearer: ['signal'] }] : []),
        { bearer: scopes },
      ]);
    }
  });
});

test.each([
  'GET /v1/runs?limit=0',
  'GET /v1/runs?limit=many',
  'GET /v1/runs?limit=1&limit=2',
  'GET /v1/runs?status=asleep',
  'GET /v1/runs?tennant=acme',
  'GET /v1/runs/any?wait=maybe',
  'GET /v1/runs/any?until=later',
  'GET /v1/runs/any?until=ended&wait=false',
  'GET /v1/requests?cursor=-1',
  'GET /v1/sessions?tenant=%00',
  'GET /v1/feed?after=1e400',
  'GET /v1/runs/any/events?after=now',
])('%s is refused, and the problem names the parameter', async (route) => {
  const response = await (await service()).call(route);
  expectProblem(response, 400, 'invalid_input', route);
  expect(response.body.detail).toContain(/\?(\w+)/.exec(route)[1]);
});

test('every stream refuses a Last-Event-ID that it could not have sent', async () => {
  const { call, routes } = await walk();
  const streams = routes.filter(({ route }) => /(events|feed|trace|inspect)$/.test(route));
  expect(streams).toHaveLength(4);
  for (const { route } of streams) {
    for (const id of ['abc', '-1', '1.5', '9'.repeat(40)]) {
      expectProblem(await call(route, { headers: { 'last-event-id': id } }), 400, 'invalid_input', route);
    }
  }
});

test('an unknown route is a problem too', async () => {
  const { call } = await service();
  for (const route of ['GET /v1/nothing', 'PUT /v1/runs', 'GET /nothing', 'POST /']) {
    expectProblem(await call(route), 404, 'not_found', route);
  }
});
