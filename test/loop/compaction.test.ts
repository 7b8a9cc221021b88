import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { eachStore, newSqliteStore } from '../support/stores.ts';
import { call, goal, note, plan, reflect, refusal, together } from './replies.ts';
import { pages } from './shop.ts';
import { held, ofType, startShop, times } from './support.ts';

const STATED =
  "This model's maximum context length is 8000 tokens. Please reduce the length of the messages.";
const UNSTATED = 'Your input exceeds the context window of this model.';
const SMALL = { tools: [pages(40)], limits: { contextTokens: 8000 } };

/** The provider's own count, which is not Detent's estimate. */
const tokensOf = ({ messages, tools }) => Math.ceil(JSON.stringify([messages, tools]).length / 4);
const isSummary = ({ tools }) => tools.length === 0;
const textOf = ({ messages }) => messages.map(({ content }) => content).join('\n');
const page = (number) => call('page', { number });
/** Previews cannot shorten what the model itself wrote, so these steps lead to a summary. */
const wordy = (number) => ({
  text: `Reading page ${number}. ${'Let me see. '.repeat(150)}`,
  ...page(number),
});

/** Gives the Planner's replies in order, and hands each request for a summary to `summarize`. */
function planner(replies, summarize: (request) => unknown = () => 'The notes.') {
  let step = 0;
  return (request) => (isSummary(request) ? summarize(request) : replies[step++]);
}

eachStore('a window of 8k tokens and 50k tokens of results', (newStore) => {
  const shapes = {
    'in twenty steps': [230, times(20, page)],
    'in one reply': [230, [together(...times(20, page))]],
    'each nearly as large as the window': [660, times(7, page)],
    'beside much text': [230, times(20, wordy)],
  };

  test.each([
    ['in twenty steps', STATED, 8000],
    ['in twenty steps', STATED, undefined],
    ['in twenty steps', UNSTATED, 8000],
    ['in twenty steps', UNSTATED, undefined],
    ['in one reply', STATED, undefined],
    ['in one reply', UNSTATED, undefined],
    ['each nearly as large as the window', UNSTATED, undefined],
    ['beside much text', UNSTATED, undefined],
  ])('%s, refused with "%s", with contextTokens %s', async (shape, message, contextTokens) => {
    const [lines, steps] = shapes[shape];
    const next = planner([...steps, 'Read it all.']);
    const script = (request) => (tokensOf(request) > 8000 ? refusal(400, message) : next(request));
    const shop = await startShop(
      script,
      { tools: [pages(lines)], limits: { contextTokens } },
      { store: newStore() },
    );
    const run = await shop.run('Read the book');
    expect(run).toMatchObject({ outputKind: 'answer', output: 'Read it all.' });

    const isOver = shop.requests.map((request) => tokensOf(request) > 8000);
    expect(isOver.some((over, index) => over && isOver[index + 1])).toBe(false);
    const allowed = contextTokens ? 0 : message === STATED ? 1 : 2;
    expect(isOver.filter(Boolean).length).toBeLessThanOrEqual(allowed);
    expect(textOf(shop.requests.at(-1))).toContain('Read the book');
    const outputs = (await shop.runtime.evidence(run.id)).map(({ output }) => output);
    expect(JSON.stringify(outputs).length / 4).toBeGreaterThan(50_000);
  });
});

test('old results become previews first, with no model call, and can still be read', async () => {
  const script = planner([...times(14, page), call('read_evidence', { id: 'e1' }), 'Read.']);
  const shop = await startShop(script, SMALL);
  const [compacted] = ofType(await shop.events(await shop.run()), 'compacted');
  expect(compacted.tokensAfter).toBeLessThan(compacted.tokensBefore);
  expect(shop.requests.filter(isSummary)).toEqual([]);
  expect(textOf(shop.requests.at(-1))).toContain('read_evidence has all of e1');
  expect(shop.told(-1).match(/lazy dog/g)).toHaveLength(40);
});

test.each([
  ['works', () => 'The notes.', 'The notes.'],
  ['fails', () => refusal(500, 'Oops'), 'Called note'],
  ['says nothing', () => '', 'Called note'],
  ['will not stop', () => 'On and on. '.repeat(9000), 'On and on.'],
])(
  'the request, the goals, the receipt and the gate survive a summary model that %s',
  async (_, summarize, notes) => {
    const closing = [plan([goal('g1', 'answered')], 'Early.'), reflect('Done.')];
    const shop = await startShop(planner([note(), ...times(12, wordy), ...closing], summarize), SMALL);
    const run = await shop.run('Read the book', { goals: ['Name the hero'] });
    expect(run).toMatchObject({ output: 'Done.', usage: { modelCalls: shop.requests.length } });
    const after = shop.requests
      .slice(shop.requests.findIndex(isSummary))
      .find((request) => !isSummary(request));
    for (const kept of ['Read the book', 'g1: Name the hero', 'Changed: note.', notes]) {
      expect(textOf(after)).toContain(kept);
    }
    expect(Math.max(...shop.requests.map(tokensOf))).toBeLessThan(8000);
  },
);

test('a later summary starts from the whole of the earlier one', async () => {
  const notes = times(900, (fact) => `fact ${fact}`).join('\n');
  const steps = times(12, (number) => ({ ...page(number), text: 'Let me see. '.repeat(2000) }));
  const shop = await startShop(
    planner([...steps, 'Read.'], () => notes),
    { ...SMALL, limits: { contextTokens: 40_000 } },
  );
  await shop.run();
  const firstPieces = shop.requests.filter(
    (request, at) => isSummary(request) && !isSummary(shop.requests[at - 1]),
  );
  expect(textOf(firstPieces[1]).includes(notes)).toBe(true);
});

test('a steer during a summary is heard after it, and a cancel ends it', async () => {
  let current = held('The notes.');
  const shop = await startShop(
    planner(times(40, wordy), () => current()),
    SMALL,
  );
  const { id, sessionId } = await shop.start();
  await current.reached;
  expect((await shop.runtime.sessions.get(sessionId)).status).toBe('compacting');
  await shop.runtime.steer(id, { message: 'Skip the preface' });
  await shop.runtime.pause(id);
  current.release();
  await shop.runtime.wait(id);
  current = held('Never.');
  await shop.runtime.resume(id);
  await current.reached;
  expect(textOf(shop.requests.at(-2))).toContain('Skip the preface');
  expect((await shop.runtime.cancel(id)).status).toBe('cancelled');
  expect((await shop.runtime.sessions.get(sessionId)).status).toBe('ready');
});

test('a session goes on after an input that could never fit', async () => {
  const script = (request) => (tokensOf(request) > 8000 ? refusal(400, UNSTATED) : 'Hello.');
  const shop = await startShop(script);
  const { error, sessionId } = await shop.run('word '.repeat(100_000));
  expect(error.code).toBe('context_overflow');
  expect((await shop.run('Hello?', { sessionId })).output).toBe('Hello.');
});

/** Leaves a run to workers in other processes, and kills each while it waits for a summary. */
async function crashWhileCompacting(crashes) {
  const store = newSqliteStore();
  let worker;
  const summarize = () => (worker?.kill('SIGKILL') ? { hang: true } : 'The notes.');
  const script = planner([...times(12, wordy), 'Read.'], summarize);
  const shop = await startShop(script, SMALL, { store, concurrency: 0 });
  const run = await shop.start();
  onTestFinished(() => void worker?.kill('SIGKILL'));
  for (let crash = 0; crash < crashes; crash++) {
    const file = join(import.meta.dirname, 'worker.ts');
    worker = spawn(process.execPath, ['--conditions=detent-source', file, shop.url, store.location]);
    expect(await once(worker, 'exit')).toEqual([null, 'SIGKILL']);
  }
  worker = undefined;
  await shop.open({ concurrency: 1 });
  return { shop, run: await shop.runtime.wait(run.id) };
}

test('kill -9 in the middle of a summary loses nothing, and repeats no call', async () => {
  const { shop, run } = await crashWhileCompacting(1);
  expect(run).toMatchObject({ output: 'Read.', usage: { toolCalls: 12 } });
  expect(textOf(shop.requests.find(isSummary))).toContain('Reading page 0.');
  expect(textOf(shop.requests.filter(isSummary)[1])).toContain('Reading page 0.');
  expect(textOf(shop.requests.at(-1))).toContain('The notes.');
});

test('five crashes on one summary are Terminal', { timeout: 180_000 }, async () => {
  const { run } = await crashWhileCompacting(5);
  expect(run).toMatchObject({ status: 'failed', error: { code: 'crash_loop' } });
});

test('in 400 steps the prompt stays inside a 32k window, and between compactions only grows', async () => {
  const limits = { steps: 500, contextTokens: 32_000 };
  const shop = await startShop(planner([...times(400, page), 'Read.']), { ...SMALL, limits });
  const run = await shop.run();
  expect(run).toMatchObject({ output: 'Read.', usage: { toolCalls: 400 } });
  expect(Math.max(...shop.requests.map(tokensOf))).toBeLessThan(32_000);

  const prompts = shop.requests.flatMap((request) =>
    isSummary(request) ? [] : JSON.stringify([request.tools, ...request.messages]).slice(0, -1),
  );
  const rewritten = prompts.filter((prompt, step) => step > 0 && !prompt.startsWith(prompts[step - 1]));
  const compactions = ofType(await shop.events(run), 'compacted');
  expect(rewritten).toHaveLength(compactions.length);
  expect(compactions.length).toBeLessThan(25);
  expect(shop.requests.some(isSummary)).toBe(true);
});
