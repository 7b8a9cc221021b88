import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createRuntime, defineAgent } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { skills } from 'detent/tools';
import iconv from 'iconv-lite';
import { expect, onTestFinished, test } from 'vitest';
import { png } from '../files/samples.ts';
import { scratch } from '../support/scratch.ts';

const skill = (name, more = '') =>
  `---\nname: ${name}\ndescription: >\n  For the café's\n  refunds.\n${more}---\n\nLook the order up.\n\n---\n\nThen pay.\n`;

function folderWith(files, folder = scratch()) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

async function use(plugin, ...inputs) {
  const calls = inputs.map((input) => ({ tool: 'read_skill', input }));
  const model = scriptedModel(calls.length > 0 ? [{ calls }, 'Done.'] : ['Done.']);
  const agents = [defineAgent({ name: 'support', model, plugins: [plugin], reflect: false })];
  const runtime = await createRuntime({ agents, store: sqliteStore(':memory:') });
  onTestFinished(() => runtime.close());
  async function ask() {
    const { id } = await runtime.run('support', 'Help');
    const evidence = await runtime.evidence(id);
    const results = inputs.map((input) =>
      evidence.find((each) => JSON.stringify(each.input) === JSON.stringify(input)),
    );
    return {
      prompt: model.requests.at(-1).prompt[0].content,
      results: results.map(({ output, error }) => output ?? error),
    };
  }
  return { runtime, ask, ...(await ask()) };
}

test.each([
  ['UTF-8', (text) => text],
  ['a byte order mark and CRLF', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['UTF-16', (text) => iconv.encode(text, 'utf-16')],
  ['Windows-1252', (text) => iconv.encode(text, 'windows-1252')],
])('a skill in %s is listed in the prompt, and read on demand', async (_, save) => {
  const dir = folderWith({ 'a/SKILL.md': save(skill('refunds')), 'README.md': '', 'notes/todo.md': '' });
  const { prompt, results } = await use(skills(dir), { name: 'refunds' });
  expect(prompt).toContain("- refunds: For the café's refunds.");
  expect(prompt).not.toContain('Look the order up.');
  expect(results[0]).toMatch(/^Look the order up\.\n\n---\n\nThen pay\./);
});

test("a skill's files can be read, and nothing else", async () => {
  const dir = folderWith({
    'a/SKILL.md': skill('a'),
    'a/ref/limits.csv': 'de,50',
    'a/.env': 'KEY',
    secret: 'KEY',
  });
  symlinkSync('../secret', join(dir, 'a/link'));
  const paths = ['ref/limits.csv', '../secret', 'link', '.env', 'absent'];
  const { results } = await use(skills(dir), ...paths.map((path) => ({ name: 'a', path })), { name: 'b' });
  const refusals = ['outside', 'outside', 'out of reach', 'no file absent', 'Choose from: a.'];
  expect(results).toEqual(['de,50', ...refusals.map((words) => expect.stringContaining(words))]);
});

test.each([
  ['is empty', '', 'between two lines of ---'],
  ['never closes its front matter', '---\nname: b\n', 'between two lines of ---'],
  ['has bad YAML', '---\nname: b\ndescription: Use when: asked\n---\n', 'line 3'],
  ['has a bare colon', '---\nname: b\ndescription: For: refunds\n---\n', 'Put quotes around'],
  ['has no description', '---\nname: b\n---\n', 'description'],
  ['has a list for a name', skill('[b]'), 'name'],
  ["has another's name", skill('a'), 'also named "a"'],
  ['is binary', png(), 'not a valid skill'],
])('a SKILL.md that %s gets an error that names it', async (_, content, words) => {
  const dir = folderWith({ 'a/SKILL.md': skill('a'), 'b/SKILL.md': content });
  expect(() => skills(dir)).toThrow(join(dir, 'b/SKILL.md'));
  const errors = [];
  const { prompt } = await use(skills(dir, { onError: (error) => errors.push(error) }));
  expect(errors).toMatchObject([{ code: 'invalid_input', message: expect.stringContaining(words) }]);
  expect(prompt).toContain('- a: ');
});

test('a skill that the model may not invoke is left out, and a reload finds a new one', async () => {
  const dir = folderWith({ 'a/SKILL.md': skill('deploy', 'disable-model-invocation: true\n') });
  const { prompt, runtime, ask } = await use(skills([dir, folderWith({ 'SKILL.md': skill('deploy') })]));
  expect(prompt).not.toContain('read_skill');
  folderWith({ 'b/skill.md': skill('404') }, dir);
  await runtime.plugins.reload('skills');
  expect((await ask()).prompt).toContain('- 404: ');
});

test('a link that leads nowhere, or to itself, hides no skill beside it', async () => {
  const dir = folderWith({ 'a/SKILL.md': skill('refunds') });
  symlinkSync('absent', join(dir, 'dangling'));
  symlinkSync('loop', join(dir, 'loop'));
  expect((await use(skills(dir))).prompt).toContain('- refunds:');
});
