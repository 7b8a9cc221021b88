import { asTool, defineAgent } from 'detent';
import { describe, expect, test } from 'vitest';
import { readJournal } from '../../actors/journal/entries.ts';
import { agentWith, calling, open, tool } from '../kernel/support.ts';
import { call, lookup, note, plan, reflect, together } from '../loop/replies.ts';
import { held, ofType, startShop, watch } from '../loop/support.ts';
import { newSqliteStore } from '../support/stores.ts';

const SECRET = 'ann@example.com';
const redact = (text: string) => text.replaceAll(SECRET, '[email]');
const refuse = (text: string) => (text.includes(SECRET) ? { refuse: 'It holds an address.' } : undefined);
const WRITE = { tier: 'mid' };
const quiet = { info() {}, warn() {}, error() {} };

const FAULTS = [
  ['throws', () => Promise.reject(new Error('The filter is down.')), 'hook failed: The filter is down.'],
  ['hangs', () => new Promise(() => {}), 'hook failed: It did not finish within 20 ms.'],
  ['returns false', () => false, 'hook failed: It must return nothing, a string or { refuse: reason }.'],
] as const;

/** Every entry of the journal, also those that are no events, with the snapshot, the rows and the feed. */
async function stored(store, { id, sessionId }) {
  const connection = await store.open().connect({ logger: quiet, now: Date.now });
  const all = [
    await Array.fromAsync(readJournal(connection, sessionId, 0)),
    await connection.session(sessionId),
    await connection.run(id),
    await connection.feed({ limit: 100 }),
  ];
  await connection.close();
  return JSON.stringify(all);
}

async function clerk(script, definition, options = {}) {
  const store = newSqliteStore();
  const agent = agentWith(script, definition);
  const runtime = await open(store, [agent], options);
  async function expectNoSecret(run) {
    expect(await stored(store, run)).not.toContain(SECRET);
    expect(JSON.stringify(agent.model.requests)).not.toContain(SECRET);
  }
  return { store, runtime, expectNoSecret, heard: () => JSON.stringify(agent.model.requests.at(-1).prompt) };
}

const suspending = (text?) => tool('deploy', (_, { suspend }) => suspend({ note: text }), WRITE);

describe('the input hook', () => {
  test('replaces a request, a steer and their goals before they are stored', async () => {
    const seen = [];
    const input = (text, { kind, tenant, context }) => (seen.push([kind, tenant, context]), redact(text));
    const { runtime, expectNoSecret, store } = await clerk([calling('deploy')], {
      tools: [suspending()],
      hooks: { input },
    });
    const options = { tenant: 'north', context: { plan: 1 }, goals: [`Mail ${SECRET}`] };
    const run = await runtime.run('clerk', `I am ${SECRET}`, options);
    await runtime.steer(run.id, { message: `Use ${SECRET}`, goals: [{ text: `Tell ${SECRET}` }] });
    await runtime.start('clerk', `Again, ${SECRET}`, { sessionId: run.sessionId });

    await expectNoSecret(run);
    const all = await stored(store, run);
    for (const word of ['I am', 'Mail', 'Use', 'Tell', 'Again,']) expect(all).toContain(`${word} [email]`);
    const kinds = ['request', 'goal', 'steer', 'goal', 'request'];
    expect(seen).toEqual(kinds.map((kind) => [kind, 'north', { plan: 1 }]));
  });

  test.for([
    ['refuses', refuse, 'hook refused it: It holds an address.'],
    ['leaves nothing', () => '', 'left nothing'],
    ...FAULTS,
  ])('that %s lets no run start', async ([, input, cause]) => {
    const { runtime } = await clerk([], { hooks: { input } }, { limits: { hookMs: 20 } });
    await expect(runtime.start('clerk', SECRET)).rejects.toThrow(cause);
    expect((await runtime.sessions.list()).items).toEqual([]);
  });

  test('may give another text each time, and a repeated start is still recognised', async () => {
    let count = 0;
    const { runtime } = await clerk(['Done.'], { hooks: { input: () => `token ${count++}` } });
    await runtime.run('clerk', SECRET, { id: 'once' });
    expect((await runtime.start('clerk', SECRET, { id: 'once' })).output).toBe('Done.');
  });
});

test('a process that lacks the agent cannot store what a hook must see', async () => {
  const hooks = { input: redact, toolResult: redact };
  const { runtime, store } = await clerk([calling('deploy')], { tools: [suspending()], hooks });
  const { id, receipt } = await runtime.run('clerk', 'Go');
  const client = await open(store, [], { concurrency: 0 });
  await expect(client.steer(id, { message: SECRET })).rejects.toThrow('The input hook of agent "clerk"');
  await expect(client.finishCall(id, receipt[0].callId, { output: SECRET })).rejects.toThrow(
    'toolResult hook',
  );
});

test('a misspelt hook is refused, and one that a child run passes by is warned of', async () => {
  expect(() => agentWith([], { hooks: { toolResults: redact } })).toThrow('toolResults');
  const child = defineAgent({ ...agentWith([]), name: 'child', hooks: { input: redact } });
  const warnings = [];
  const logger = { ...quiet, warn: (_, message) => warnings.push(message) };
  const tools = [asTool(child, { description: 'Help' })];
  await clerk([], { tools, hooks: { toolResult: redact } }, { logger });
  expect(warnings).toEqual([
    expect.stringContaining('input hook'),
    expect.stringContaining('toolResult hook'),
  ]);
});

describe('the toolResult hook', () => {
  const summarize = () => ({ summary: `Found ${SECRET}`, textField: 'body' });
  const SOURCES = {
    'a text': tool('it', () => SECRET, WRITE),
    'an object': tool('it', () => ({ to: [SECRET] }), WRITE),
    'an error': tool('it', () => Promise.reject(new Error(`No ${SECRET}`)), WRITE),
    'an artifact': tool('it', (_, { attach }) => attach({ name: 'log', text: SECRET }), WRITE),
    'a summary and a text field': tool('it', () => ({ body: SECRET, to: SECRET }), { ...WRITE, summarize }),
  };

  describe.for(Object.entries(SOURCES))('on %s', ([name, it]) => {
    test.for([
      ['replaces it', redact, '[email]'],
      ['withholds it', refuse, 'This was withheld. The toolResult hook refused it: It holds an address.'],
    ])('%s, and leaves the receipt true', async ([, toolResult, left]) => {
      const { runtime, expectNoSecret } = await clerk([calling('it'), 'Done.'], {
        tools: [it],
        hooks: { toolResult },
      });
      const run = await runtime.run('clerk', 'Go');
      await expectNoSecret(run);
      expect(JSON.stringify(await runtime.evidence(run.id))).toContain(left);
      const ending =
        name === 'an error' ? { outcome: 'failed', mayHaveApplied: true } : { outcome: 'succeeded' };
      expect(run.receipt).toMatchObject([ending]);
    });
  });

  test.for(FAULTS)('that %s withholds the result, and tells the model why', async ([, toolResult, cause]) => {
    const definition = { tools: [SOURCES['a text']], hooks: { toolResult } };
    const { runtime, expectNoSecret, heard } = await clerk([calling('it'), 'Done.'], definition, {
      limits: { hookMs: 20 },
    });
    const run = await runtime.run('clerk', 'Go');
    await expectNoSecret(run);
    expect(heard()).toContain(cause);
    expect(run.receipt).toMatchObject([{ outcome: 'succeeded' }]);
  });

  test('sees knowledge, and a value keeps its shape', async () => {
    const { runtime, expectNoSecret } = await clerk([call('retrieve', { query: 'who' }), 'Done.'], {
      knowledge: () => [{ source: 'crm', text: SECRET }],
      hooks: { toolResult: redact },
    });
    const run = await runtime.run('clerk', 'Go');
    await expectNoSecret(run);
    expect(await runtime.evidence(run.id)).toMatchObject([{ output: [{ source: 'crm', text: '[email]' }] }]);
  });

  test.for([
    [{ output: { by: SECRET } }, { outcome: 'succeeded', output: { by: '[email]' } }],
    [
      { error: SECRET, applied: false },
      { outcome: 'failed', error: '[email]' },
    ],
  ])('sees the note of a call that waits, and its result %j', async ([result, evidence]) => {
    const tools = new Set();
    const { runtime, expectNoSecret } = await clerk([calling('deploy'), 'Done.'], {
      tools: [suspending(`Asked ${SECRET}`)],
      hooks: { toolResult: (text, details) => (tools.add(details.tool), redact(text)) },
    });
    const { id, receipt } = await runtime.run('clerk', 'Go');
    await runtime.finishCall(id, receipt[0].callId, result);
    await runtime.finishCall(id, receipt[0].callId, result);
    await expectNoSecret(await runtime.wait(id));
    expect(await runtime.evidence(id)).toMatchObject([evidence]);
    expect([...tools]).toEqual(['deploy']);
  });

  const lost = (more?) =>
    tool('it', (_, { suspend }) => suspend({ timeoutMs: 1 }), { ...WRITE, timeoutMs: 50, ...more });

  test('sees what reconcile finds', async () => {
    const tools = [lost({ reconcile: () => ({ outcome: 'applied', output: SECRET }) })];
    const { runtime, expectNoSecret } = await clerk([calling('it'), 'Done.'], {
      tools,
      hooks: { toolResult: redact },
    });
    const run = await runtime.run('clerk', 'Go', { until: 'ended' });
    await expectNoSecret(run);
    expect(await runtime.evidence(run.id)).toMatchObject([{ outcome: 'succeeded', output: '[email]' }]);
  });

  test('sees what a person reports of a lost call, and the result that then arrives late', async () => {
    const late = held(`Late for ${SECRET}`);
    const tools = [tool('it', late, { ...WRITE, timeoutMs: 20 })];
    const { runtime, expectNoSecret, store } = await clerk([calling('it'), 'Done.'], {
      tools,
      hooks: { toolResult: redact },
    });
    const { id, requests } = await runtime.run('clerk', 'Go');
    await runtime.respond(id, requests[0].id, {
      type: 'resolve',
      outcome: 'applied',
      output: `Seen by ${SECRET}`,
    });
    const run = await runtime.wait(id);
    late.release();
    await expect.poll(() => stored(store, run), { timeout: 10_000 }).toContain('Late for [email]');
    expect(await stored(store, run)).toContain('Seen by [email]');
    await expectNoSecret(run);
  });
});

describe('the answer hook', () => {
  const SAID = `Write to ${SECRET}.`;
  const json = (...actions) => JSON.stringify(actions);
  const card = { conclusion: 'Fine.', sideEffects: [], confidence: 1 };
  const WAYS = [
    ['text', 'native', { text: SAID, reasoning: `I will say: ${SAID}` }],
    ['reflect', 'native', reflect(SAID)],
    ['plan', 'native', plan([], SAID)],
    ['a question', 'native', call('ask_user', { question: SAID })],
    ['a JSON answer', 'json', json({ action: 'answer', text: SAID })],
    ['a JSON reflect', 'json', json({ action: 'reflect', ...card, answer: SAID })],
    ['a JSON question', 'json', json({ action: 'ask_user', question: SAID })],
    ['prose under JSON', 'json', SAID],
  ] as const;

  test.for(WAYS)('replaces an answer given as %s', async ([, protocol, reply]) => {
    const { runtime, expectNoSecret } = await clerk([reply], {
      protocol,
      reflect: true,
      hooks: { answer: redact },
    });
    const run = await runtime.run('clerk', 'Go');
    expect(run.output).toBe('Write to [email].');
    await expectNoSecret(run);
  });

  test.for(WAYS)('sends back an answer given as %s', async ([, protocol, reply]) => {
    const definition = { protocol, reflect: true, hooks: { answer: refuse } };
    const { runtime, expectNoSecret, heard } = await clerk([reply, 'Write to us.'], definition);
    const run = await runtime.run('clerk', 'Go');
    expect(run).toMatchObject({ output: 'Write to us.', outputKind: 'answer' });
    expect(heard()).toContain('That was not delivered. The answer hook refused it: It holds an address.');
    await expectNoSecret(run);
  });

  test.for([
    [redact, /^Write to \[email]\.\n\nThe run stopped/],
    [refuse, /^The run stopped/],
  ])('sees the explanation of a guarded answer, after three refusals', async ([onGuarded, output]) => {
    const answer = (text, { kind }) => (kind === 'guarded' ? onGuarded(text) : refuse(text));
    const { runtime, expectNoSecret } = await clerk([SAID, SAID, SAID, SAID], { hooks: { answer } });
    const run = await runtime.run('clerk', 'Go');
    expect(run).toMatchObject({ guardReason: 'evaluation_failed', output: expect.stringMatching(output) });
    await expectNoSecret(run);
  });

  test.for(FAULTS)('that %s fails the run, with the cause', async ([, answer, cause]) => {
    const { runtime, expectNoSecret } = await clerk(
      [SAID],
      { hooks: { answer } },
      { limits: { hookMs: 20 } },
    );
    const run = await runtime.run('clerk', 'Go');
    expect(run.error).toEqual({ code: 'hook_failed', message: `The answer ${cause}` });
    expect(run.usage.modelCalls).toBe(1);
    await expectNoSecret(run);
  });

  test('keeps an unreadable reply out of the store', async () => {
    const script = [`{"action":"answer","text":"${SAID}`, 'Done.'];
    const { runtime, expectNoSecret } = await clerk(script, { protocol: 'json', hooks: { answer: redact } });
    const run = await runtime.run('clerk', 'Go');
    expect(run.output).toBe('Done.');
    await expectNoSecret(run);
  });

  test('gets the receipt and the commentary, leaves the calls as they were, and lets nothing stream', async () => {
    const seen = [];
    function answer(text, { kind, receipt }) {
      seen.push([kind, receipt.map(({ tool, outcome }) => `${tool} ${outcome}`)]);
      return redact(text);
    }
    const begin = held({ text: SAID, ...together(lookup(), note('kept')) });
    const shop = await startShop([begin, SAID], { reflect: false, hooks: { answer } });
    const events = await watch(shop, begin);
    expect(JSON.stringify(events)).not.toContain(SECRET);
    expect(ofType(events, 'text.delta')).toEqual([]);
    expect(ofType(events, 'call.started').map(({ input }) => input)).toEqual([
      { order: '7' },
      { text: 'kept' },
    ]);
    expect(seen).toEqual([
      ['commentary', []],
      ['answer', ['note succeeded']],
    ]);
  });
});
