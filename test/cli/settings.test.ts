import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { redisServer, startRedis } from '../support/redis.ts';
import { scratch } from '../support/scratch.ts';
import { detent, detentJson, withModel } from './command.ts';

const config = (rest = '', names = ['helper']) => `// A comment.
import { defineAgent, defineConfig } from 'detent';
import { scriptedModel } from 'detent/testing';
export default defineConfig({
  agents: ${JSON.stringify(names)}.map((name) => defineAgent({ name, model: scriptedModel(['I am ' + name]) })),
  ${rest}
});
`;

const saved = {
  'a BOM and CRLF': (text: string) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`),
  'UTF-16': (text: string) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
  'big-endian UTF-16 with no mark': (text: string) => Buffer.from(text, 'utf16le').swap16(),
};

function folderWith(files: Record<string, string | Uint8Array>, cwd = scratch()) {
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  return cwd;
}

describe('settings', () => {
  test.each(Object.entries(saved))('a .env and a config load with %s', async (_, save) => {
    const cwd = folderWith({
      '.env': save('FIRST=x\n  # Kept here\n \nexport DETENT_STORE = "my runs.db" # a file\n'),
      'detent.config.ts': save(config()),
    });
    expect((await detentJson({ cwd }, 'run', 'Hi')).json.output).toBe('I am helper');
    expect(existsSync(join(cwd, 'my runs.db'))).toBe(true);
  });

  test.each(['ts', 'mts', 'js', 'mjs'])(
    'detent.config.%s loads in a CommonJS package without detent',
    async (type) => {
      const cwd = folderWith({
        'package.json': '{ "type": "commonjs" }',
        [`detent.config.${type}`]: `export { default } from './agents.${type}';`,
        [`agents.${type}`]: config(),
      });
      const { stdout, stderr } = await detent({ cwd }, 'run', 'Hi');
      expect([stdout, stderr]).toEqual([expect.stringContaining('I am helper'), '']);
    },
  );

  test.each(['cjs', 'cts'])('detent.config.%s loads as CommonJS', async (type) => {
    const cwd = folderWith({
      [`detent.config.${type}`]: `const model = require('detent/testing').scriptedModel(['I am here']);
        module.exports = { agents: [require('detent').defineAgent({ name: 'a', model })] };`,
    });
    expect((await detent({ cwd }, 'run', 'Hi')).stdout).toContain('I am here');
  });

  test('a file that looks like a config and is not loaded is named', async () => {
    const cwd = folderWith({ 'detent.config.ts.txt': config() });
    expect((await detent({ cwd }, 'runs')).stderr).toMatch(/detent\.config\.ts\.txt is not loaded/);
  });

  test('a config may require detent and zod without installing them', async () => {
    const cwd = folderWith({
      'detent.config.js': `const { defineAgent } = require('detent');
        const { scriptedModel } = require('detent/testing');
        const name = require('zod').z.string().parse('helper');
        module.exports = { agents: [defineAgent({ name, model: scriptedModel(['I am ' + name]) })] };`,
    });
    const { stdout, stderr } = await detent({ cwd }, 'run', 'Hi');
    expect([stdout, stderr]).toEqual([expect.stringContaining('I am helper'), '']);
  });

  test('a flag outranks a variable, which outranks .env, which outranks the config', async () => {
    const cwd = folderWith({ 'detent.config.mjs': config("store: 'config.db'") });
    const env = { DETENT_STORE: 'variable.db' };
    expect((await detent({ cwd }, 'runs')).stdout).toContain('config.db');
    folderWith({ '.env': 'DETENT_STORE=file.db' }, cwd);
    expect((await detent({ cwd }, 'runs')).stdout).toContain('file.db');
    expect((await detent({ cwd, env }, 'runs')).stdout).toContain('variable.db');
    expect((await detent({ cwd, env }, '--store', 'flag.db', 'runs')).stdout).toContain('flag.db');
  });

  test("--agent chooses an agent, and --model replaces the config's model", async () => {
    const place = await withModel(['From the endpoint']);
    folderWith({ 'detent.config.mjs': config('', ['one', 'two']) }, place.cwd);
    expect((await detentJson(place, 'run', 'Hi', '--agent', 'two')).json.output).toBe('I am two');
    const { json } = await detentJson(place, 'run', 'Hi', '--agent', 'two', '--model', 'compatible:other');
    expect(json.output).toBe('From the endpoint');
  });

  test('a folder named .env is passed over', async () => {
    const cwd = scratch();
    mkdirSync(join(cwd, '.env'));
    expect((await detent({ cwd }, 'runs')).status).toBe(0);
  });
});

describe('bad input names its cause and remedy, and leaves nothing behind', () => {
  async function expectRefusal(args: string[], message: RegExp, files: Record<string, string> = {}) {
    const cwd = folderWith(files);
    const { status, stdout, stderr } = await detent({ cwd }, ...args);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/^\s+at |hunter2/m);
    expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
    expect(readdirSync(cwd).sort()).toEqual(Object.keys(files).sort());
  }

  test.each<[string, RegExp, Record<string, string>?]>([
    ['aprove 7', /unknown command 'aprove'[^]*Did you mean approve/],
    ['help aprove', /detent: unknown command/],
    ['runs --store 127.0.0.1:6379', /looks like an address.*redis:\/\//],
    ['runs', /looks like an address/, { '.env': 'DETENT_STORE=:hunter2@localhost:6379/2' }],
    ['runs', /'Agent'.*import type/, { 'detent.config.ts': "import { Agent } from 'detent';" }],
    ['--port many', /--port.*whole number/],
    ['worker --retention 30', /--retention.*such as 30d/],
    ['resolve 7', /--outcome/],
    ['approve 7 --input {', /--input.*Give JSON/],
    ['show 7', /no run 7 in .*detent\.db.*detent runs/],
    ['run', /no task.*detent run "/],
    ['run Hi', /No model is set.*DETENT_MODEL/],
    ['run Hi --model deepseek:deepseek-flash', /needs an API key.*DEEPSEEK_API_KEY/],
    ['run Hi --model gpt', /does not name a model.*provider:model/],
    ['run Hi --agent nobody', /no agent "nobody".*workspace/],
    ['run Hi --workspace absent', /absent is not a folder.*--workspace/],
    ['run Hi --config absent.ts', /no config file .*absent\.ts/],
    ['run Hi --model ollama:x --mcp mcp.json', /mcp\.json:1:\d+/, { 'mcp.json': '{ "mcpServers": ' }],
    ['runs --store postgres://me:hunter2@127.0.0.1/db', /no postgres store.*redis:\/\//],
    ['runs --store notes.txt', /notes\.txt.*database/, { 'notes.txt': 'Not a database. '.repeat(20) }],
    ['runs', /\.env:2: DETENT_API_KEY has no "="/, { '.env': '#\nDETENT_API_KEY: hunter2' }],
    ['--port 0', /DETENT_TOKEN.*no spaces/, { '.env': 'DETENT_TOKEN=hunter2 and more' }],
    ['run Hi', /--agent: a, b/, { 'detent.config.js': config('', ['a', 'b']) }],
    [
      'run Hi',
      /detent\.config\.ts:2 cannot be loaded/,
      { 'detent.config.ts': '\nexport default { agents: [ };' },
    ],
    ['run Hi', /no default export.*defineConfig/, { 'detent.config.ts': 'export const agents = [];' }],
    ['run Hi', /detent\.config\.js.*"stroe"/, { 'detent.config.js': config("stroe: 'x.db'") }],
    ['run Hi', /leaseMs/, { 'detent.config.js': config("leaseMs: 'soon'") }],
    [
      'run Hi',
      /DEEPSEEK_API_KEY/,
      { 'detent.config.js': "export default { agents: [{ name: 'a', model: 'deepseek:x' }] };" },
    ],
    ['--port 0', /allowedOrigins/, { 'detent.config.js': config("allowedOrigins: ['*']") }],
  ])('detent %s: %s', (line, message, files) => expectRefusal(line.split(' '), message, files));

  test('a Node that is too old', async () => {
    const cwd = folderWith({
      'old.cjs': "Object.defineProperty(process.versions, 'node', { value: '22.12.0' });",
    });
    const { status, stderr } = await detent({ cwd, env: { NODE_OPTIONS: '--require ./old.cjs' } }, 'runs');
    expect([status, stderr]).toEqual([2, expect.stringMatching(/22\.12\.0 is too old.*22\.13/)]);
  });

  test('a port in use', async () => {
    const other = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void other.close());
    await once(other, 'listening');
    await expectRefusal(['serve', '--port', String((other.address() as AddressInfo).port)], /in use.*--port/);
  });

  test.skipIf(!redisServer)('a Redis that has stopped', async () => {
    const redis = await startRedis();
    await redis.stop();
    const store = `redis://:hunter2@127.0.0.1:${redis.port}`;
    await expectRefusal(['serve', '--port', '0', '--store', store], /Redis at 127\.0\.0\.1.*is running/);
  });
});
