import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { defineTool } from 'detent';
import { workspaceTools } from 'detent/tools';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { calling, running } from '../plugins/runtime.ts';
import { folderOf } from './workspace.ts';

const read = { tool: 'read_file', input: { path: 'a' } };
const write = { tool: 'write_file', input: { path: 'a', content: 'new\n' } };
const edit = (old_string, new_string) => ({
  tool: 'edit_file',
  input: { path: 'a', old_string, new_string },
});
const asking = ['write_file', 'edit_file'].map((tool) => ({ tool, decision: 'ask' }));

/** Each worker has tools and a runtime of its own, so they share only the store and the folder. */
function site(files, rules = asking) {
  const folder = folderOf(files);
  const worker = (script) =>
    running(
      script,
      { tools: workspaceTools(folder.root, { sandbox: false }), rules },
      join(folder.outside, 'runs.db'),
    );

  async function ask(...replies) {
    const { runtime } = await worker(replies.map((calls) => ({ calls })));
    const run = await runtime.run('main', 'Change it');
    await runtime.close();
    return run;
  }
  async function approve(run) {
    const { runtime } = await worker(() => 'Done.');
    for (const { id } of run.requests) await runtime.respond(run.id, id, { type: 'approve' });
    await expect.poll(async () => (await runtime.get(run.id)).status).toBe('completed');
    return runtime.evidence(run.id);
  }
  return { ...folder, worker, ask, approve };
}

test.each([
  ['write_file after a read', [[read], [write]]],
  ['write_file with only its preview', [[write]]],
  ['write_file with a read in the same reply', [[read, write]]],
  ['edit_file after a read', [[read], [edit('one', '1')]]],
  ['edit_file with only its preview', [[edit('one', '1')]]],
])("another worker refuses an approved %s, and keeps a person's change", async (_, replies) => {
  const { ask, approve, put, text } = site({ a: 'one\n' });
  const run = await ask(...replies);
  put('a', 'one\nmine\n');
  expect((await approve(run)).at(-1)).toMatchObject({
    outcome: 'failed',
    error: expect.stringMatching(/changed since/),
  });
  expect(text('a')).toBe('one\nmine\n');
});

test('another worker does not replace a file that appeared while its creation awaited approval', async () => {
  const { ask, approve, put, text } = site({});
  const run = await ask([write]);
  put('a', 'mine\n');
  await approve(run);
  expect(text('a')).toBe('mine\n');
});

test('another worker does not bring back a file that was deleted while a write awaited approval', async () => {
  const { ask, approve, at } = site({ a: 'one\n' });
  const run = await ask([write]);
  rmSync(at('a'));
  expect((await approve(run)).at(-1).error).toMatch(/changed since/);
});

test('another worker applies two approved edits of an unchanged file', async () => {
  const { ask, approve, text } = site({ a: 'one two\n' });
  await approve(await ask([edit('one', '1'), edit('two', '2')]));
  expect(text('a')).toBe('1 2\n');
});

test('a read in an earlier turn, on another worker, guards a write that needs no approval', async () => {
  const { worker, put, text } = site({ a: 'one\n' }, []);
  const first = await worker([{ calls: [read] }, 'Read.']);
  await first.runtime.run('main', 'Read it', { sessionId: 's' });
  await first.runtime.close();
  put('a', 'mine\n');

  const seen = [];
  const look = (reply) => () => (seen.push(text('a')), reply);
  const steps = [{ calls: [write] }, look({ calls: [read] }), { calls: [write] }, look('Done.')];
  const { runtime } = await worker(() => {
    const step = steps.shift();
    return typeof step === 'function' ? step() : step;
  });
  await runtime.run('main', 'Replace it', { sessionId: 's' });
  expect(seen).toEqual(['mine\n', 'new\n']);
});

test("a session's memo keeps its latest 500 keys, and refuses a long value", async () => {
  const tool = (name, execute) =>
    defineTool({ name, description: name, input: z.object({}), readOnly: true, execute });
  const tools = [
    tool('fill', (_, { memo }) => Array.from({ length: 501 }, (_item, n) => memo.set(`k${n}`, 'v')).length),
    tool('peek', (_, { memo }) => ['k0', 'k1', 'k500'].map((key) => memo.get(key) ?? 'gone')),
    tool('stuff', (_, { memo }) => memo.set('k', 'v'.repeat(200))),
  ];
  const { runtime } = await running([...tools.map(({ name }) => calling(name)), 'Done.'], { tools });
  const [, peek, stuff] = await runtime.evidence((await runtime.run('main', 'Go')).id);
  expect(peek.output).toEqual(['gone', 'v', 'v']);
  expect(stuff.error).toMatch(/200 characters/);
});
