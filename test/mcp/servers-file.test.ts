import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mcp, mcpServers } from 'detent/mcp';
import { afterEach, expect, test, vi } from 'vitest';
import { hosted } from '../plugins/hosting.ts';
import { scratch } from '../support/scratch.ts';
import { fixture } from './servers.ts';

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

test('variables and options reach the server', async () => {
  vi.stubEnv('SHOP_REGION', 'eu');
  const env = { A: 'in ${SHOP_REGION}', B: '${env:SHOP_REGION}', C: '${NOT_SET:-none}', D: 8080, E: '$HOME' };
  const { call, registry } = await hosted(
    read(one({ ...fixture().stdio, env, tiers: { env: 'low' }, timeoutMs: 9000 })),
  );
  expect(JSON.parse(await call('shop__env'))).toMatchObject({
    A: 'in eu',
    B: 'eu',
    C: 'none',
    D: '8080',
    E: '$HOME',
  });
  expect(registry.get('shop__env').tool).toMatchObject({ tier: 'low', timeoutMs: 9000 });
});

test.each([
  ['{\n  "mcpServers": {}\n  "x": 1 }', 'mcp.json:3:3: this is not valid JSON (comma expected)'],
  ['', 'mcp.json:1:1: this is not valid JSON'],
  ['{ "mcpServers": { "a": {}, "a": {} } }', 'mcp.json:1:28: "a" is given twice'],
  ['{ "mcpservers": {} }', 'mcp.json: mcpServers: expected an object'],
  [Buffer.from('{ "café": 1 }', 'latin1'), 'mcp.json is not UTF-8 or UTF-16'],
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
  [one({ type: 'sse', url: 'http://127.0.0.1' }), 'mcpServers.shop.type: expected "stdio" or "http"'],
  [one({ command: 'x', tiers: { read: 'safe' } }), 'mcpServers.shop.tiers.read: '],
  [one({ command: 'x', env: { KEY: '${NOT_SET}' } }), 'mcpServers.shop.env.KEY: NOT_SET is not set'],
  [
    one({ command: 'x', env: { KEY: '${input:api-key}' } }),
    'env.KEY: only an editor can fill in ${input:api-key}',
  ],
  [
    one({ command: 'x', args: ['${workspaceFolder}/a'] }),
    'args.0: only an editor can fill in ${workspaceFolder}',
  ],
  [one({ command: 'x', args: ['${DETENT_TOKEN}'] }), "mcpServers.shop.args.0: DETENT_TOKEN is Detent's own"],
])('a mistake names the file and the place: %s', (content, message) => {
  expect(() => read(content)).toThrow(message);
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
