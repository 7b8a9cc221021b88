import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mcp, mcpServers } from 'detent/mcp';
import { afterEach, expect, test, vi } from 'vitest';
import { hosted } from '../plugins/hosting.ts';
import { scratch } from '../support/scratch.ts';
import { fixture, listed } from './servers.ts';

afterEach(() => void vi.unstubAllEnvs());

function read(content) {
  const file = join(scratch(), 'mcp.json');
  writeFileSync(file, content);
  return mcpServers(file);
}

const one = (server) => JSON.stringify({ mcpServers: { shop: server } });

const TYPED = `{
  // Ours
  "mcpServers": {
    "文件": { "type": "stdio", "command": "files", "autoApprove": [], "env": null, },
    /* Theirs */
    "old": { "type": "sse", "url": "\${NOT_SET}", "disabled": true },
    "off": { "command": "off", "enabled": false },
    "web": { "type": "streamable-http", "url": "http://127.0.0.1:1/mcp" },
  },
}`;

test.each([
  ['comments and trailing commas', TYPED],
  ['a BOM and CRLF', `\ufeff${TYPED.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\ufeff${TYPED}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\ufeff${TYPED}`, 'utf16le').swap16()],
  ['UTF-16 and no BOM', Buffer.from(TYPED, 'utf16le')],
  ["VS Code's key", TYPED.replace('mcpServers', 'servers')],
])('a file with %s loads', (_, content) => {
  expect(read(content).map(({ name }) => name)).toEqual(['文件', 'web']);
});

test('a long id that is written as a number reaches the server with its digits', async () => {
  const id = '1834567890123456789';
  const { call } = await hosted(read(one({ ...fixture().stdio, env: { GUILD: JSON.rawJSON(id) } })));
  expect(JSON.parse(await call('shop__env')).GUILD).toBe(id);
});

test('variables and options reach the server', async () => {
  vi.stubEnv('SHOP_REGION', 'eu');
  const env = {
    A: 'in ${SHOP_REGION}',
    B: '${env:SHOP_REGION}',
    C: '${NOT_SET:-none}',
    D: 8080,
    E: '$SHOP_REGION',
  };
  const { call, registry } = await hosted(
    read(one({ ...fixture().stdio, env, tiers: { env: 'low' }, timeoutMs: 9000 })),
  );
  expect(JSON.parse(await call('shop__env'))).toMatchObject({
    A: 'in eu',
    B: 'eu',
    C: 'none',
    D: '8080',
    E: 'eu',
  });
  expect(registry.get('shop__env').tool).toMatchObject({ tier: 'low', timeoutMs: 9000 });
});

test.each([
  ['{\n  "mcpServers": {}\n  "x": 1 }', 'mcp.json:3:3: this is not valid JSON (comma expected)'],
  ['', 'mcp.json:1:1: this is not valid JSON'],
  ['{ "mcpServers": { "a": {}, "a": {} } }', 'mcp.json:1:28: "a" is given twice'],
  ['{ "mcpservers": {} }', 'mcp.json: mcpServers: expected an object'],
  [Buffer.from('{ "café": 1 }', 'latin1'), 'mcp.json is not UTF-8 or UTF-16'],
])('a mistake in the file names the place: %s', (content, message) => {
  expect(() => read(content)).toThrow(message);
});

test.each([
  [one('npx shop'), 'mcp.json: mcpServers.shop: '],
  [one({ comand: 'x' }), 'mcp.json: mcpServers.shop.command: give a command to run, or a url'],
  [one({ command: 'x', args: '--fast' }), 'mcpServers.shop.args: '],
  [one({ command: 'x', disabled: 'yes' }), 'mcpServers.shop.disabled: '],
  [
    one({ command: 'x', url: 'http://127.0.0.1' }),
    'mcpServers.shop.command: give a command or a url, not both',
  ],
  [one({ url: 'localhost:3000' }), 'mcpServers.shop.url: expected an http:// or https:// address'],
  [one({ url: 'http://me:pw@127.0.0.1' }), 'mcpServers.shop.url: move the user and password'],
  [
    one({ url: 'http://127.0.0.1', headers: { Key: 'a\nb' } }),
    'mcpServers.shop.headers.Key: expected one line',
  ],
  [one({ type: 'ws', url: 'http://127.0.0.1' }), 'mcpServers.shop.type: expected "stdio", "http" or "sse"'],
  [one({ command: 'x', tiers: { read: 'safe' } }), 'mcpServers.shop.tiers.read: '],
  [one({ command: 'x', env: { KEY: '${NOT_SET}' } }), 'mcpServers.shop.env.KEY: NOT_SET is not set'],
  [
    one({ command: 'x', env: { KEY: '${input:api-key}' } }),
    'env.KEY: only an editor can fill in ${input:api-key}',
  ],
  [one({ command: 'x', env: { KEY: '$DETENT_TOKEN' } }), "env.KEY: DETENT_TOKEN is Detent's own"],
  [one({ command: 'x', disabledTools: 'drop' }), 'mcpServers.shop.disabledTools: '],
  [one({ command: 'x', args: ['${DETENT_TOKEN}'] }), "mcpServers.shop.args.0: DETENT_TOKEN is Detent's own"],
])('a mistake in an entry fails its plugin, and names the place: %s', async (content, message) => {
  const { info } = await hosted(read(content));
  expect(info('shop')).toMatchObject({ state: 'FAILED', error: expect.stringContaining(message) });
});

test('a bad entry leaves the others working', async () => {
  const { info } = await hosted(
    read(JSON.stringify({ mcpServers: { bad: { args: [] }, good: fixture().stdio } })),
  );
  expect([info('bad').state, info('good').state]).toEqual(['FAILED', 'ACTIVE']);
});

test('servers may stand at the top of the file, under no key', () => {
  expect(read('{"camera":{"command":"cam"}}').map(({ name }) => name)).toEqual(['camera']);
});

test.each(['.', '.vscode'])('${workspaceFolder} is the project, for a file in %s', async (place) => {
  const project = scratch();
  mkdirSync(join(project, place), { recursive: true });
  const file = join(project, place, 'mcp.json');
  writeFileSync(file, one({ ...fixture().stdio, env: { SCRIPT: '${workspaceFolder}/server.js' } }));
  const { call } = await hosted(mcpServers(file));
  expect(JSON.parse(await call('shop__env')).SCRIPT).toBe(join(project, 'server.js'));
});

test.each([{ disabledTools: ['drop'] }, { excludeTools: ['drop'] }, { includeTools: ['find'] }])(
  '%o keeps a tool from the model',
  async (filter) => {
    const { stdio } = fixture({ tools: [listed('find'), listed('drop')] });
    const { info, logs } = await hosted(read(one({ ...stdio, ...filter })));
    expect(info('shop')).toMatchObject({ tools: ['shop__find'], disabledTools: [{ name: 'shop__drop' }] });
    expect(logs).toEqual([]);
  },
);

test('each key and form that has no effect is named in a warning, which quotes no value', async () => {
  const env = { A: 'pa$sword', B: '%APPDATA%', C: '{env:KEY}', D: '${{ secrets.KEY }}' };
  const others = {
    envFile: '.env',
    autoApprove: ['drop'],
    headers: { a: 'b' },
    alwaysAllow: [],
    description: 'Shop',
  };
  const file = { mcpServers: { shop: { ...fixture().stdio, env, ...others } }, mcp: { excluded: ['shop'] } };
  const { info, logs } = await hosted(read(JSON.stringify(file)));
  const named = ['"mcp"', '"envFile"', '"autoApprove"', '"headers"', 'env.A', 'env.B', 'env.C', 'env.D'];
  expect(logs.map(({ message }) => message)).toEqual(named.map((name) => expect.stringContaining(name)));
  expect(JSON.stringify(logs)).not.toContain('sword');
  expect(info('shop').state).toBe('ACTIVE');
});

test('mcp() warns of an option that it does not have', async () => {
  const { logs } = await hosted([mcp('shop', fixture().stdio, { disableTools: ['write'] })]);
  expect(logs).toMatchObject([{ message: expect.stringContaining('"disableTools"') }]);
});

test('a missing file is named', () => {
  expect(() => mcpServers(join(scratch(), 'absent.json'))).toThrow('absent.json cannot be read');
});

test('mcp() checks its settings at once, and takes process.env', () => {
  expect(() => mcp('shop', { command: 'x' }, { trusted: 'false' })).toThrow(
    'MCP server "shop": options.trusted',
  );
  expect(mcp('shop', { command: 'x', env: process.env }).name).toBe('shop');
});
