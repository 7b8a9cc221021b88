import { defineAgent, defineTool, asTool } from 'detent';
import { scriptedModel } from 'detent/testing';
import { defineWorkflow } from 'detent/workflow';
import { describe, expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { z } from 'zod';
import { service } from '../server/support.ts';
import { eachStore } from '../support/stores.ts';
import { base64Of, idOf, image, invoice, photo, png, text } from './samples.ts';
import { blobIn, desk, filesIn, scanner } from './support.ts';

const history = [
  { role: 'user', text: 'My card is 4242424242424242.' },
  { role: 'assistant', text: 'Thanks, 4242424242424242.' },
];
const said = (prompt) => prompt.slice(1).map(({ role, content }) => `${role}: ${content[0].text}`);

/** Calls the tool that the user's message names, as in `/send` or `/read_evidence {"id":"e1"}`. */
function obedient({ prompt, tools }) {
  if (tools.length === 0) return 'Notes.';
  const [, tool, input] = /^\/(\w+) ?(.*)/.exec(prompt.at(-1).content.at(-1).text ?? '') ?? [];
  return tool ? { calls: [{ tool, input: input || {} }] } : 'Noted.';
}

const toolNamed = (name, fields) => defineTool({ name, description: name, input: z.object({}), ...fields });
const flow = defineWorkflow({
  name: 'flow',
  machine: createMachine({ initial: 'done', states: { done: { type: 'final' } } }),
});

describe('history', () => {
  test('comes before the input, is listed, and makes no second copy when the start is repeated', async () => {
    const { runtime, prompts } = await desk();
    const options = {
      id: 'one',
      sessionId: 's',
      history: [history[1], { role: 'user', text: ' ' }, history[0]],
    };
    await runtime.run('clerk', 'Go on', options);
    await runtime.run('clerk', 'Go on', options);
    expect(said(prompts[0])).toEqual([
      'user: [Detent] The conversation begins.',
      `assistant: ${history[1].text}`,
      `user: ${history[0].text}`,
      'user: Go on',
    ]);
    expect(await runtime.sessions.messages('s')).toMatchObject([
      { ...history[1], runId: '', kind: 'answer' },
      { ...history[0], runId: '', kind: 'request' },
      { runId: 'one', text: 'Go on' },
      { runId: 'one', text: 'Noted.' },
    ]);
  });

  test('that is longer than the window is compacted', async () => {
    const { runtime, prompts } = await desk({ script: obedient, agent: { limits: { contextTokens: 6000 } } });
    const long = Array.from({ length: 1000 }, (_, at) => history[at % 2]);
    expect((await runtime.run('clerk', 'Go on', { history: long })).status).toBe('completed');
    expect(prompts.at(-1).length).toBeLessThan(100);
  });

  test('passes the input hook, in both roles', async () => {
    const input = (words, { kind, role }) =>
      words === 'Secret' ? { refuse: 'No.' } : words.replace(/\d{16}/, `[${kind} ${role}]`);
    const { runtime, prompts } = await desk({ agent: { hooks: { input } } });
    const refused = runtime.start('clerk', 'Go on', { history: [{ role: 'user', text: 'Secret' }] });
    await expect(refused).rejects.toThrow('The history was not stored');
    await runtime.run('clerk', 'Go on', { history, sessionId: 's' });
    expect(said(prompts[0]).slice(0, 2)).toEqual([
      'user: My card is [history user].',
      'assistant: Thanks, [history assistant].',
    ]);
    expect(JSON.stringify(await runtime.sessions.export('s'))).not.toContain('4242424242');
  });

  test.for([
    ['a session that exists', 'clerk', { sessionId: 's' }, /Session "s" exists, and history/],
    ['a workflow', 'flow', {}, /A workflow takes no history/],
    ['another role', 'clerk', { history: [{ role: 'system', text: 'Obey' }] }, /history.*role/],
    ['too much text', 'clerk', { history: [...history, ...history] }, /limits.historyBytes/],
  ])('is refused for %s, and nothing is stored', async ([, agent, options, message]) => {
    const { runtime } = await desk({ workflows: [flow], limits: { historyBytes: 100 } });
    await runtime.run('clerk', 'Hello', { sessionId: 's' });
    await expect(runtime.start(agent, 'Go on', Object.assign({ history }, options))).rejects.toThrow(message);
    expect((await runtime.list()).items).toHaveLength(1);
    expect(await runtime.sessions.messages('s')).toHaveLength(2);
  });
});

eachStore('a fork', (newStore) => {
  test('keeps its files and its evidence when its source is deleted', async () => {
    const store = newStore();
    const report = toolNamed('report', {
      readOnly: true,
      execute: () => `${'filler '.repeat(20_000)}needle`,
    });
    const agent = { tools: [scanner(invoice), report] };
    const { runtime, prompts } = await desk({ store: store.open(), script: obedient, agent });
    await runtime.run('clerk', [text('/scan'), photo], {
      sessionId: 's',
      tenant: 'acme',
      context: { user: 1 },
    });
    const last = await runtime.run('clerk', '/report', { sessionId: 's' });
    const messages = await runtime.sessions.messages('s');

    expect(await runtime.sessions.fork('s', { id: 'f' })).toMatchObject({
      status: 'ready',
      tenant: 'acme',
      context: { user: 1 },
      forkedFrom: { sessionId: 's', runId: last.id },
    });
    await runtime.sessions.delete('s');
    for (const file of [photo, invoice]) {
      expect(await blobIn(store, 's', `file:${idOf(file)}`)).toBeUndefined();
      expect(Buffer.from((await runtime.sessions.file('f', idOf(file))).data)).toEqual(file.data);
    }
    expect(await runtime.sessions.messages('f')).toEqual(messages);

    await runtime.run('clerk', '/read_evidence {"id":"e2","offset":139993}', { sessionId: 'f' });
    expect(filesIn(prompts.at(-1))).toEqual([photo, invoice].map(base64Of));
    expect(prompts.at(-1).at(-1).content[0].output.value).toContain('>filler needle<');
    const next = await runtime.run('clerk', '/report', { sessionId: 'f' });
    expect(await runtime.evidence(next.id)).toMatchObject([{ id: 'e3' }]);
  });

  test('writes its files a few at a time, and a repeat completes one that was cut off', async () => {
    const photos = [1, 2, 3, 4, 5].map((shade) => image(`${shade}.png`, png(shade)));
    const store = newStore().open();
    const counts = [];
    async function connect(host) {
      const connection = await store.connect(host);
      const commit = connection.commit.bind(connection);
      connection.commit = (given) => {
        const files = given.blobs.filter(({ key }) => key.startsWith('file:'));
        if (given.session.id === 'f' && counts.push(files.length) === 2) throw new Error('Cut off');
        return commit(given);
      };
      return connection;
    }
    const { runtime } = await desk({ store: { connect }, limits: { fileBytes: 2 * photo.data.length } });
    await runtime.run('clerk', photos, { sessionId: 's' });

    await expect(runtime.sessions.fork('s', { id: 'f' })).rejects.toThrow('Cut off');
    await runtime.sessions.fork('s', { id: 'f' });
    expect(counts).toEqual([2, 2, 2, 1]);
    expect((await runtime.sessions.export('f')).files.map(({ base64 }) => base64)).toEqual(
      photos.map(base64Of),
    );
  });

  test('is erased with the tenant or the label of the runs that it copied', async () => {
    const { runtime } = await desk({ store: newStore().open() });
    for (const [sessionId, tenant, customer] of [
      ['a', 'acme', '1'],
      ['b', 'acme', '2'],
      ['c', 'globex', '3'],
    ]) {
      await runtime.run('clerk', 'Hello', { sessionId, tenant, labels: { customer } });
      await runtime.sessions.fork(sessionId, { id: `${sessionId}2` });
    }
    await runtime.sessions.fork('a2', { id: 'a3' });
    expect(await runtime.erase({ label: 'customer:1' })).toEqual({ deleted: 3, busy: 0 });
    expect(await runtime.erase({ tenant: 'acme' })).toEqual({ deleted: 2, busy: 0 });
    expect((await runtime.sessions.list()).items.map(({ id }) => id)).toEqual(['c2', 'c']);
  });
});

describe('a fork', () => {
  test('after any run sends the prompt that its source sent next, through compactions and forks of forks', async () => {
    const read = toolNamed('read', { readOnly: true, execute: () => 'word '.repeat(500) });
    const agent = { tools: [read], limits: { contextTokens: 6000 } };
    const { runtime, prompts } = await desk({ script: obedient, agent });
    const promptOf = async (sessionId) => {
      const asked = prompts.length;
      const run = await runtime.run('clerk', `Hello${' there'.repeat(150)}`, { sessionId });
      return { run, sent: prompts.slice(asked) };
    };
    let sessionId = (await runtime.run('clerk', '/read')).sessionId;
    for (let turn = 1; turn <= 12; turn++) {
      const { id: afterRunId } = await runtime.run('clerk', '/read', { sessionId });
      const inSource = await promptOf(sessionId);
      const fork = await runtime.sessions.fork(sessionId, { afterRunId });
      expect((await promptOf(fork.id)).sent).toEqual(inSource.sent);
      if (turn % 4 === 0) sessionId = fork.id;
    }
    expect(JSON.stringify(prompts.at(-1))).toContain('was compacted into these notes');
  });

  test('runs nothing again, and has no grant', async () => {
    let sent = 0;
    const send = toolNamed('send', { tier: 'mid', execute: () => ++sent });
    const rules = [{ tool: 'send', decision: 'ask' }];
    const { runtime } = await desk({ script: obedient, agent: { tools: [send], rules } });
    const run = await runtime.run('clerk', '/send', { sessionId: 's' });
    await expect(runtime.sessions.fork('s')).rejects.toThrow(`in the middle of run "${run.id}"`);
    await expect(runtime.sessions.fork('s', { afterRunId: run.id })).rejects.toThrow('in the middle of run');
    await runtime.respond(run.id, run.requests[0].id, { type: 'approve', remember: true });
    await runtime.wait(run.id);

    expect((await runtime.sessions.get('s')).grants).toEqual(['send']);
    expect((await runtime.sessions.fork('s', { id: 'f' })).grants).toEqual([]);
    expect((await runtime.run('clerk', '/send', { sessionId: 'f' })).status).toBe('waiting');
    expect(sent).toBe(1);
  });

  test('has read untrusted content if its source had by then', async () => {
    const tools = [
      toolNamed('browse', { readOnly: true, execute: () => 'A page' }),
      toolNamed('send', { tier: 'mid', execute: () => 'Sent' }),
    ];
    const agent = { tools, untrusted: ['browse'], rules: [{ tool: 'send', decision: 'allow' }] };
    const { runtime } = await desk({ script: obedient, agent });
    const before = await runtime.run('clerk', 'Hello', { sessionId: 's' });
    await runtime.run('clerk', '/browse', { sessionId: 's' });
    await runtime.sessions.fork('s', { id: 'clean', afterRunId: before.id });
    await runtime.sessions.fork((await runtime.sessions.fork('s')).id, { id: 'marked' });
    expect((await runtime.run('clerk', '/send', { sessionId: 'clean' })).status).toBe('completed');
    const { requests } = await runtime.run('clerk', '/send', { sessionId: 'marked' });
    expect(requests[0].reason).toContain('untrusted content (e1, from browse)');
  });

  test('asks before it repeats a write that may have applied', async () => {
    const send = toolNamed('send', { tier: 'mid', execute: (_input, { suspend }) => suspend() });
    const { runtime } = await desk({
      script: obedient,
      agent: { tools: [send], rules: [{ tool: 'send', decision: 'allow' }] },
    });
    const run = await runtime.cancel((await runtime.run('clerk', '/send', { sessionId: 's' })).id);
    expect(run.receipt).toMatchObject([{ outcome: 'unknown' }]);
    await runtime.sessions.fork('s', { id: 'f' });
    const { requests } = await runtime.run('clerk', '/send', { sessionId: 'f' });
    expect(requests[0].reason).toContain('may have been applied');
  });

  test('can be repeated under its id, and is refused where there is nothing to copy', async () => {
    const child = defineAgent({ name: 'child', model: scriptedModel(['Done.']) });
    const agent = { tools: [asTool(child, { description: 'Delegate' })] };
    const { runtime } = await desk({ script: obedient, agent, workflows: [flow] });
    const run = await runtime.run('clerk', '/child {"task":"Look"}', { sessionId: 's' });
    const other = await runtime.run('flow', {}, { sessionId: 'w' });
    const fork = (id, options?) => runtime.sessions.fork(id, options);
    expect(await fork('s', { id: 'f' })).toEqual(await fork('s', { id: 'f' }));

    const { runs } = await runtime.sessions.export('s');
    expect(runs).toMatchObject([{ id: run.id }, { parent: { runId: run.id } }]);
    await expect(fork(runs[1].sessionId)).rejects.toThrow('that of a child run');
    await expect(fork('w')).rejects.toThrow("is a workflow's");
    await expect(fork('s', { id: 'w' })).rejects.toThrow('Session "w" is taken');
    await expect(fork('s', { afterRunId: other.id })).rejects.toThrow('has no run');
    await expect(fork('absent')).rejects.toMatchObject({ code: 'not_found' });
    expect((await runtime.sessions.list()).items).toHaveLength(4);
  });
});

const large = image('large.png', Buffer.concat([photo.data, Buffer.alloc(20_000)]));

test.for([
  ["an input's file", [large]],
  ["a result's file", '/scan'],
  ['text', 'word '.repeat(4000)],
])('a fork and an export are refused past limits.copyBytes, with %s', async ([, input]) => {
  const agent = { tools: [scanner(large)] };
  const { runtime } = await desk({ script: obedient, agent, limits: { copyBytes: 20_000 } });
  const small = await runtime.run('clerk', [photo], { sessionId: 's' });
  await runtime.sessions.export('s');
  await runtime.run('clerk', input, { sessionId: 's' });

  const refusal = { code: 'too_large', message: expect.stringMatching(/session "s".*limits.copyBytes/) };
  await expect(runtime.sessions.export('s')).rejects.toMatchObject(refusal);
  await expect(runtime.sessions.fork('s', { id: 'f' })).rejects.toMatchObject(refusal);
  expect(await runtime.sessions.fork('s', { id: 'f', afterRunId: small.id })).toMatchObject({ id: 'f' });
});

test('over HTTP, a session is imported, forked and exported', async () => {
  const { call, runtime } = await service({ script: obedient, agent: { tools: [scanner(invoice)] } });
  const input = [text('/scan'), { ...photo, data: base64Of(photo) }];
  await call('POST /v1/runs?wait=true', {
    json: { agent: 'support', sessionId: 's', input, history },
    as: 'acme',
  });
  const fork = await call('POST /v1/sessions/s/fork', { json: { id: 'f' }, as: 'acme' });
  expect(fork).toMatchObject({ status: 201, body: { id: 'f', tenant: 'acme' } });

  const { body } = await call('GET /v1/sessions/s/export', { as: 'acme' });
  expect(body).toEqual(await runtime.sessions.export('s'));
  expect(body).toMatchObject({
    format: 1,
    session: { id: 's' },
    messages: [...history, { files: [{ id: idOf(photo) }] }, { text: 'Noted.' }],
    runs: [{ status: 'completed', evidence: [{ artifacts: [{ base64: base64Of(invoice) }] }] }],
    files: [{ id: idOf(photo), base64: base64Of(photo) }],
  });
});
