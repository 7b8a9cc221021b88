import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../support/programs.ts';
import { scratch } from '../support/scratch.ts';
import { call, detent, detentJson, root, startServer, withModel } from './command.ts';

const bwrap = findProgram('bwrap', 'bubblewrap');
const reflect = (answer: string) =>
  call('reflect', { conclusion: 'Checked', sideEffects: [], confidence: 1, answer });

test.skipIf(!bwrap)(
  'a model fixes a failing test in a git repository, and runs it in the sandbox',
  async () => {
    const place = await withModel([
      call('shell_read', { command: 'node --test' }),
      call('read_file', { path: 'sum.mjs' }),
      call('edit_file', { path: 'sum.mjs', old_string: 'a - b', new_string: 'a + b' }),
      call('shell', { command: 'node --test' }),
      reflect('sum subtracted. The test passes now [e4].'),
    ]);
    const { cwd } = place;
    const git = (...args: string[]) => execFileSync('git', args, { cwd, encoding: 'utf8' });
    writeFileSync(join(cwd, 'sum.mjs'), 'export const sum = (a, b) => a - b;\n');
    writeFileSync(
      join(cwd, 'sum.test.mjs'),
      "import assert from 'node:assert';\nimport { sum } from './sum.mjs';\nassert.equal(sum(2, 3), 5);\n",
    );
    git('init', '--quiet');
    git('add', '.');

    const first = await detent(place, 'run', 'Fix the failing test');
    expect(first.status).toBe(3);
    expect(first.stdout).toMatch(
      /✗ shell_read[^]*✓ read_file[^]*✓ edit_file.*\+1 -1[^]*Approval needed: shell · tier mid/,
    );
    const second = await detent(place, 'approve', /detent approve (\S+)/.exec(first.stdout)![1]!);
    expect(second.status).toBe(0);
    expect(second.stdout).toMatch(/✓ shell node --test[^]*Reflect[^]*The test passes now[^]*Receipt/);
    expect(spawnSync(process.execPath, ['--test'], { cwd }).status).toBe(0);
    expect(git('status', '--short')).toBe('AM sum.mjs\nA  sum.test.mjs\n');
  },
);

test.skipIf(!bwrap)('a command cannot write outside, reach loopback or read the token', async () => {
  const outside = join(scratch(), 'written');
  const place = await withModel(({ turn }) => {
    const commands = [
      'echo ok > inside',
      `echo no > ${outside}`,
      `node -e "fetch('${server.url}/healthz').catch(() => process.exit(1))"`,
      'grep . .detent/token',
    ];
    return turn < commands.length ? call('shell', { command: commands[turn] }) : reflect('Tried.');
  });
  const server = await startServer(place, '--concurrency', '0');
  const { json: run } = await detentJson(place, 'run', 'Try the limits');
  expect((await detent(place, 'approve', run.id, '--remember')).status).toBe(0);

  const evidence = await server.api(`/runs/${run.id}/evidence`);
  const succeeded = (evidence.items ?? evidence).map(
    (one: { output: { exitCode: number } }) => one.output.exitCode === 0,
  );
  expect(succeeded).toEqual([true, false, false, false]);
  expect([existsSync(join(place.cwd, 'inside')), existsSync(outside)]).toEqual([true, false]);
  expect(JSON.stringify(evidence)).not.toContain(server.token);
  expect(await server.api('/agents/workspace/guardrails')).toMatchObject({ budget: { actions: 1000 } });
});

test('--mcp adds its servers, and that file, .env and the store are out of reach', async () => {
  const reads = ['servers.json', '.env', 'runs.db'].map((path) => ({ tool: 'read_file', input: { path } }));
  const place = await withModel([{ calls: reads }, 'Done.']);
  const files = join(root, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
  const mcpServers = { files: { command: process.execPath, args: [files, scratch()] } };
  writeFileSync(join(place.cwd, 'servers.json'), JSON.stringify({ mcpServers }));
  writeFileSync(join(place.cwd, '.env'), 'DETENT_STORE=runs.db');
  expect((await detent(place, 'run', 'List the allowed directories', '--mcp', 'servers.json')).status).toBe(
    0,
  );

  const { tools, messages } = place.endpoint.requests.at(-1)!;
  expect(tools.map((tool) => tool.function.name).join()).toContain('list_allowed_directories');
  const results = messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  expect(results).toEqual(reads.map(() => expect.stringContaining('out of reach')));
});

test.skipIf(!bwrap)("folders that share a store never do each other's work", async () => {
  const mine = await withModel([call('shell', { command: 'pwd > where' }), reflect('Done.')]);
  mine.env.DETENT_STORE = join(scratch(), 'shared.db');
  const other = { cwd: scratch(), env: mine.env };
  const { json: run } = await detentJson(mine, 'run', 'Say where you are');
  const { json: theirs } = await detentJson(other, 'run', 'Say where you are');
  expect([run.agent, theirs.agent]).toEqual(['workspace', expect.stringMatching(/^workspace-\w{8}$/)]);

  await startServer(other);
  expect((await detent(other, 'approve', run.id)).stdout).toContain('belongs to another folder');
  expect((await detent(mine, 'chat', '--session', run.sessionId)).status).toBe(0);
  expect(readFileSync(join(mine.cwd, 'where'), 'utf8').trim()).toBe(mine.cwd);
  expect(readdirSync(other.cwd)).toEqual(['.detent']);
});
