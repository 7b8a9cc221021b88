import { auth, ClientCredentialsProvider } from '@modelcontextprotocol/client';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createRuntime, defineAgent } from 'detent';
import { mcp } from 'detent/mcp';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { Hono } from 'hono';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listen, recordingLogger } from '../server/support.ts';
import { scratch } from '../support/scratch.ts';
import { listed } from './servers.ts';

/** An MCP server and its authorization server. Both repeat every credential that they are sent. */
async function guardedServer() {
  const state = { issued: 0, valid: undefined, calls: 0, grants: true };
  const app = new Hono();
  app.get('/.well-known/oauth-protected-resource/*', (c) =>
    c.json({ resource: `${origin}/mcp`, authorization_servers: [origin] }),
  );
  app.get('/.well-known/oauth-authorization-server', (c) =>
    c.json({
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      response_types_supported: ['code'],
      code_challenge_methods_supported: ['S256'],
    }),
  );
  app.post('/token', async (c) => {
    const sent = `${await c.req.text()} ${atob(c.req.header('authorization')?.slice(6) ?? '')}`;
    if (!state.grants) return c.json({ error: 'invalid_grant', error_description: `Refused ${sent}` }, 400);
    state.valid = `SECRET-access-${++state.issued}`;
    return c.json({ access_token: state.valid, token_type: 'Bearer', refresh_token: 'SECRET-refresh' });
  });
  app.post('/mcp', async (c) => {
    const token = c.req.header('authorization')?.slice(7);
    if (!token || token !== state.valid)
      return c.text(`Bad token ${token}`, 401, { 'www-authenticate': 'Bearer' });
    const { id, method, params } = await c.req.json();
    if (id === undefined) return c.body(null, 202);
    if (method === 'tools/call') state.calls++;
    const results = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 'crm', version: '1' },
      },
      'tools/list': { tools: [listed('save')] },
      'tools/call': { content: [{ type: 'text', text: `Saved with ${String(token)}` }] },
    };
    return c.json({ jsonrpc: '2.0', id, result: results[method] ?? {} });
  });
  app.get('/mcp', (c) => c.body(null, 405));
  const origin = await listen(app);
  return Object.assign(state, { origin, url: `${origin}/mcp` });
}

async function agentOn({ url }, authProvider) {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const model = scriptedModel([{ calls: [{ tool: 'crm__save' }] }, 'Done.']);
  const plugins = [mcp('crm', { url, authProvider }, { tiers: { save: 'low' } })];
  const [file, logger] = [join(scratch(), 'runs.db'), recordingLogger()];
  const agents = [defineAgent({ name: 'sales', model, plugins, reflect: false })];
  const runtime = await createRuntime({ agents, store: sqliteStore(file), logger });
  onTestFinished(() => runtime.close());
  const seen = [];
  async function save() {
    const { id } = await runtime.run('sales', 'Save it');
    seen.push(await Array.fromAsync(runtime.events(id, { follow: false })));
    return (await runtime.evidence(id))[0];
  }
  async function expectNoLeak() {
    const told = JSON.stringify([
      seen,
      logger.lines,
      warn.mock.calls,
      model.requests,
      runtime.plugins.list(),
    ]);
    await runtime.close();
    expect(told + readFileSync(file, 'latin1')).not.toContain('SECRET');
  }
  return { runtime, save, expectNoLeak };
}

test('client credentials get a token, and a new one when it lapses, and the call runs once', async () => {
  const server = await guardedServer();
  const credentials = { clientId: 'detent', clientSecret: 'SECRET-client', expectedIssuer: server.origin };
  const { save, expectNoLeak } = await agentOn(server, new ClientCredentialsProvider(credentials));
  expect(await save()).toMatchObject({ outcome: 'succeeded', output: 'Saved with [redacted]' });
  server.valid = undefined;
  expect((await save()).outcome).toBe('succeeded');
  expect(server).toMatchObject({ issued: 2, calls: 2 });

  Object.assign(server, { valid: undefined, grants: false });
  const refused = await save();
  expect(refused).toMatchObject({ outcome: 'failed', error: expect.stringContaining('not authorized') });
  expect(refused.mayHaveApplied).toBeUndefined();
  await expectNoLeak();
});

test('a person signs in once, the plugin is reloaded, and the refresh token does the rest', async () => {
  const server = await guardedServer();
  const kept = { redirects: [] };
  const provider = {
    redirectUrl: `${server.origin}/callback`,
    clientMetadata: { redirect_uris: [`${server.origin}/callback`] },
    clientInformation: () => ({ client_id: 'detent' }),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: (url) => void kept.redirects.push(url),
  };
  const { runtime, save, expectNoLeak } = await agentOn(server, provider);
  await expect.poll(() => runtime.plugins.list()[0].error).toContain('not authorized');

  await auth(provider, { serverUrl: server.url, authorizationCode: 'SECRET-code' });
  await runtime.plugins.reload('crm');
  for (const issued of [2, 3]) {
    server.valid = undefined;
    expect((await save()).outcome).toBe('succeeded');
    expect(server.issued).toBe(issued);
  }
  expect(kept).toMatchObject({ redirects: [expect.any(URL)], tokens: { refresh_token: 'SECRET-refresh' } });
  Object.assign(server, { valid: undefined, grants: false });
  expect((await save()).outcome).toBe('failed');
  await expectNoLeak();
});
