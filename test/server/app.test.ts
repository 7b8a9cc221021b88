import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Hono } from 'hono';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createApp } from 'detent/server';
import { consoleFiles } from '../../server/http/console.ts';
import { ownPackage } from '../../server/package.ts';
import { scratch } from '../support/scratch.ts';
import { clientOf, listen, recordingLogger, service, shop, TOKENS } from './support.ts';

const token = { token: 'hush-hush', name: 'ops', scopes: ['read'] };

test.each([
  [undefined, 'no way to authenticate'],
  [{ tokens: [] }, 'no way to authenticate'],
  [{ tokens: [token], authenticate() {} }, 'not both'],
  [{ tokens: [{ ...token, token: '' }] }, 'tokens.0.token'],
  [{ tokens: [{ ...token, token: undefined }] }, 'tokens.0.token'],
  [{ tokens: [{ ...token, token: 'hush-hush\n' }] }, 'tokens.0.token'],
  [{ tokens: [{ ...token, scopes: ['write'] }] }, 'tokens.0.scopes'],
  [{ tokens: [{ ...token, tennant: 'acme' }] }, 'tennant'],
  [{ tokens: [{ ...token, tenant: '' }] }, 'tokens.0.tenant'],
  [{ tokens: [token, { ...token, name: 'other' }] }, 'same secret'],
  [{ tokens: [token], allowedOrigins: ['*'] }, 'allowedOrigins.0'],
  [{ tokens: [token], allowedOrigins: ['https://app.test/'] }, 'allowedOrigins.0'],
  [{ tokens: [token], limits: { openStreams: 0 } }, 'limits.openStreams'],
])('createApp refuses %j, and quotes no secret', async (options, words) => {
  const { runtime } = await shop();
  expect(() => createApp(runtime, options)).toThrow(words);
  expect(() => createApp(runtime, options)).not.toThrow('hush');
});

test('a token learns its own name, scopes and tenant', async () => {
  const { call } = await service();
  expect((await call('GET /v1/me', { as: 'only-run' })).body).toEqual({ name: 'only-run', scopes: ['run'] });
  expect((await call('GET /v1/me', { as: 'acme' })).body.tenant).toBe('acme');
});

describe('authenticate', () => {
  const withFunction = (authenticate) => service({ app: { tokens: undefined, authenticate } });

  test('names the caller, or refuses', async () => {
    const ada = { name: 'ada', scopes: ['read'], tenant: 'acme' };
    const { call } = await withFunction(
      async ({ headers }) => headers.has('cookie') && { ...ada, hash: 'x' },
    );
    expect((await call('GET /v1/me', { headers: { cookie: 'a=b' } })).body).toEqual(ada);
    expect((await call('GET /v1/me')).status).toBe(401);
  });

  test('refuses when it throws, and what it threw stays out of the log', async () => {
    const { call, log } = await withFunction(({ headers }) => {
      throw new TypeError(`Cannot verify ${headers.get('authorization')}`);
    });
    expect((await call('GET /v1/runs')).status).toBe(401);
    expect(log[0]).toMatchObject({ level: 'warn', thrown: 'TypeError' });
    expect(JSON.stringify(log)).not.toContain('secret');
  });

  test.each(['tenantId', 'tenant_id', 'Tenant', 'tennant'])(
    'lets nobody in with %s for a tenant',
    async (key) => {
      const { call, log } = await withFunction(() => ({ name: 'ada', scopes: ['read'], [key]: 'acme' }));
      expect((await call('GET /v1/runs')).status).toBe(500);
      expect(log[0]).toMatchObject({ level: 'error', error: expect.stringContaining(key) });
    },
  );

  test('warns once of another key in a caller with no tenant', async () => {
    const { call, log } = await withFunction(() => ({ name: 'ada', scopes: ['read'], org: 'acme' }));
    expect([(await call('GET /v1/runs')).status, (await call('GET /v1/runs')).status]).toEqual([200, 200]);
    expect(log.filter(({ level }) => level === 'warn')).toMatchObject([{ key: 'org' }]);
  });

  test('lets nobody in with a tenant that it failed to find', async () => {
    const { call, log } = await withFunction(() => ({ name: 'ada', scopes: ['read'], tenant: null }));
    const { status, body } = await call('GET /v1/runs');
    expect([status, body.code, body.detail]).toEqual([
      500,
      'internal',
      expect.not.stringContaining('tenant'),
    ]);
    expect(log[0]).toMatchObject({ level: 'error', error: expect.stringContaining('tenant') });
  });
});

test('each token has its own requests a second', async () => {
  const { call } = await service({ app: { limits: { requestsPerSecond: 2 } } });
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  expect([(await call('GET /v1/me')).status, (await call('GET /v1/me')).status]).toEqual([200, 200]);

  const refused = await call('GET /v1/me');
  expect(refused.body).toMatchObject({ status: 429, detail: expect.stringContaining('requestsPerSecond') });
  expect(refused.headers.get('retry-after')).toBe('1');
  expect((await call('GET /v1/me', { as: 'acme' })).status).toBe(200);
  vi.setSystemTime(Date.now() + 1000);
  expect((await call('GET /v1/me')).status).toBe(200);
});

test('a client whose streamed body was cut off is told not to use that connection again', async () => {
  const { call } = await service({ app: { limits: { bodyBytes: 100 } } });
  const body = new Blob(['x'.repeat(1000)]).stream();
  const { status, headers } = await call('POST /v1/runs', { body, duplex: 'half' });
  expect([status, headers.get('connection')]).toEqual([413, 'close']);
});

describe('a page', () => {
  const app = { allowedOrigins: ['https://app.test'] };

  test('of another origin is refused, even with credentials', async () => {
    const { call, runtime } = await service({ app });
    const run = await runtime.run('support', 'Refund order 7');
    for (const origin of ['https://other.test', 'null', 'http://127.0.0.1:1']) {
      const { status, headers } = await call(`POST /v1/runs/${run.id}/cancel`, { headers: { origin } });
      expect([status, headers.get('access-control-allow-origin')]).toEqual([403, null]);
    }
    expect((await runtime.get(run.id)).status).toBe('waiting');
  });

  test('of the same origin is served, also through a proxy', async () => {
    const { call, url } = await service();
    expect((await call('GET /v1/me', { headers: { origin: url } })).status).toBe(200);
    const proxied = { origin: 'https://agents.test', 'sec-fetch-site': 'same-origin' };
    expect((await call('GET /v1/me', { headers: proxied })).status).toBe(200);
  });

  test('of an allowed origin passes its preflight, and can read results, problems and streams', async () => {
    const { send } = await service({ app });
    const origin = 'https://app.test';
    const asking = {
      origin,
      'access-control-request-method': 'PATCH',
      'access-control-request-headers': 'authorization',
    };
    const preflight = await send('OPTIONS /v1/agents/support/guardrails', { as: null, headers: asking });
    expect(preflight.status).toBe(204);
    expect(preflight.headers.get('access-control-allow-headers')).toBe('authorization');
    for (const [route, as] of [['GET /v1/me'], ['GET /v1/me', null], ['GET /v1/feed']]) {
      const { headers } = await send(route, { as, headers: { origin } });
      expect(headers.get('access-control-allow-origin')).toBe(origin);
    }
  });
});

test.each(['GET /', 'GET /v1/runs', 'GET /v1/runs/absent'])(
  '%s carries the security headers',
  async (route) => {
    const { headers } = await (await service()).call(route);
    expect(headers.get('content-security-policy')).toMatch(
      /^default-src 'none'; script-src 'self'; .*frame-ancestors 'none'/,
    );
    expect(headers.get('content-security-policy')).not.toContain('unsafe');
    expect(headers.get('x-content-type-options')).toBe('nosniff');
    expect(headers.get('referrer-policy')).toBe('no-referrer');
    expect(headers.get('cache-control')).toMatch(/no-store|no-cache/);
    expect(headers.has('cross-origin-opener-policy')).toBe(false);
  },
);

test("a parameter of the host's prefix is never taken for one of its own", async () => {
  const { runtime } = await shop();
  const logger = recordingLogger();
  const app = createApp(runtime, { tokens: TOKENS, logger });
  const { call } = clientOf(await listen(new Hono().route('/orgs/:id', app).route('/shops/:shop', app)));
  await runtime.run('support', 'Refund order 7', { id: '1' });
  await runtime.run('support', 'Refund order 7', { id: '2' });

  expect((await call('POST /orgs/1/v1/runs/2/cancel')).status).toBe(500);
  expect(logger.lines[0].error).toContain('Rename ":id"');
  expect((await call('POST /shops/1/v1/runs/2/cancel')).body).toMatchObject({ id: '2', status: 'cancelled' });
  expect((await runtime.get('1')).status).toBe('waiting');
});

test('a streamed body that the host has read is still taken, and still bounded', async () => {
  const { runtime } = await shop();
  const site = new Hono()
    .use((c, next) => c.req.text().then(next))
    .route('/', createApp(runtime, { tokens: TOKENS, limits: { bodyBytes: 100 } }));
  const { call } = clientOf(await listen(site));
  const start = (input) => {
    const body = new Blob([JSON.stringify({ agent: 'support', input })]).stream();
    return call('POST /v1/runs', { body, duplex: 'half' });
  };
  expect([(await start('Hi')).status, (await start('x'.repeat(100))).status]).toEqual([201, 413]);
});

test.each(['/agents', ''])(
  'mounted at "%s", it keeps its errors and middleware to itself',
  async (prefix) => {
    const { runtime } = await shop();
    const site = new Hono();
    site.route(prefix, createApp(runtime, { tokens: TOKENS }));
    site.get(`${prefix}/about`, (c) => c.text('About us'));
    site.get('/broken', () => Promise.reject(new Error('Oops')));
    site.onError((_, c) => c.text("The site's error page", 500));
    site.notFound((c) => c.text("The site's 404 page", 404));
    const { call } = clientOf(await listen(site));

    const about = await call(`GET ${prefix}/about`, { as: null, headers: { origin: 'https://other.test' } });
    expect([about.body, about.headers.get('content-security-policy')]).toEqual(['About us', null]);
    expect((await call('GET /broken')).body).toBe("The site's error page");
    expect((await call('GET /absent')).body).toBe("The site's 404 page");

    expect((await call(`GET ${prefix}/v1/runs`)).body).toEqual({ items: [] });
    expect((await call(`GET ${prefix}/v1/runs`, { as: null })).body.code).toBe('unauthorized');
    expect((await call(`GET ${prefix}/v1/runs?limit=0`)).body.code).toBe('invalid_input');
    expect((await call(`GET ${prefix}/v1/absent`)).body.code).toBe('not_found');
    expect((await call(`GET ${prefix}/`, { as: null })).body).toMatch(/^<!doctype html>/i);
  },
);

describe('the console', () => {
  function built(prefix) {
    const folder = join(scratch(), 'console');
    mkdirSync(join(folder, 'assets'), { recursive: true });
    writeFileSync(join(folder, 'index.html'), '<script src="./assets/app-1a.js"></script>');
    writeFileSync(join(folder, 'assets', 'app-1a.js'), 'start()');
    writeFileSync(join(folder, '..', 'private.txt'), 'private');
    return new Hono().route(prefix, new Hono().get('/*', consoleFiles(folder)));
  }

  test("is looked for in the package's dist folder", () => {
    expect(ownPackage().consoleFolder).toBe(join(import.meta.dirname, '../../dist/console'));
  });

  test.each([
    ['/', '/'],
    ['/agents', '/agents'],
    ['/agents', '/agents/'],
    ['/:team/agents', '/blue/agents'],
  ])('mounted at %s and opened at %s, finds its assets', async (prefix, path) => {
    const page = await fetch((await listen(built(prefix))) + path);
    const script = await fetch(new URL(/src="(.*)"/.exec(await page.text())[1], page.url));
    expect(await script.text()).toBe('start()');
    expect(script.headers.get('content-type')).toContain('javascript');
    expect(script.headers.get('cache-control')).toContain('immutable');
    expect(script.headers.get('x-content-type-options')).toBe('nosniff');
  });

  test.each([
    '/..%2Fprivate.txt',
    '/assets/..%2F..%2Fprivate.txt',
    '/assets/..%5C..%5Cprivate.txt',
    '/assets',
    '/assets/absent.js',
  ])('has nothing at %s', async (path) => {
    expect((await built('/').request(path)).status).toBe(404);
  });

  test('says how to build it when it is not there', async () => {
    const page = await new Hono().get('/*', consoleFiles(scratch())).request('/');
    expect(await page.text()).toContain('npm run build');
  });
});
