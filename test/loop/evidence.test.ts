import { describe, expect, test } from 'vitest';
import { call, note, reflect, together } from './replies.ts';
import { reader } from './shop.ts';
import { held, startShop, times, toolNames } from './support.ts';

const LOG = times(10_000, (line) => `line ${line}`).join('\n');

describe('retrieve', () => {
  const retrieve = (query) => call('retrieve', { query });

  test('gives passages as evidence that an answer can cite', async () => {
    const knowledge = (query) => [{ source: 'policy.md:3', text: `About ${query}: 30 days.` }];
    const shop = await startShop(
      [together(retrieve('returns'), note(), retrieve('fees')), reflect('30 days [e1].')],
      { knowledge },
    );
    const run = await shop.run();
    expect(run).toMatchObject({ output: '30 days [e1].', receipt: [{ tool: 'note' }] });
    expect(shop.told(1)).toMatch(/policy.md:3.*About returns[^]*\[e2\][^]*About fees/);
  });

  test.each([
    ['throws', () => Promise.reject(new Error('No index')), 'No index'],
    ['returns something else', () => 'text', 'must return a list'],
  ])('is a Recoverable failure when the retriever %s', async (_, knowledge, error) => {
    const shop = await startShop([retrieve('x'), 'I could not search.'], { knowledge });
    expect(await shop.outcomes(await shop.run())).toEqual(['failed']);
    expect(shop.told(1)).toContain(error);
  });

  test('is not offered without knowledge', async () => {
    const shop = await startShop([retrieve('x'), 'Sorry.']);
    expect(await shop.outcomes(await shop.run())).toEqual(['invalid']);
    expect(toolNames(shop.requests[0])).not.toContain('retrieve');
  });
});

describe('a large result', () => {
  const tools = [reader('log', () => LOG)];

  test('is stored whole and shown as head and tail, and read_evidence has the rest', async () => {
    const readOn = ({ messages }) => {
      const offset = Number(/from offset (\d+)/.exec(messages.at(-1).content)[1]);
      return call('read_evidence', { id: 'e1', offset, limit: 100 });
    };
    const shop = await startShop([call('log'), readOn, call('read_evidence', { id: 'e1' }), 'Read.'], {
      tools,
    });
    const run = await shop.run();
    expect((await shop.runtime.evidence(run.id))[0].output).toBe(LOG);
    const [head, tail] = shop
      .told(1)
      .split(/<\/?tool_output>/)[1]
      .split(/\n\[….*…\]\n/);
    expect(head.length + tail.length).toBe(24_000);
    expect(LOG.endsWith(tail)).toBe(true);
    expect(head + shop.told(2).split(/<\/?tool_output>/)[1]).toBe(LOG.slice(0, head.length + 100));
    expect(shop.told(3)).toContain(`24000 of ${LOG.length} characters`);
  });

  test('can be read in a later run of its session, and from no other', async () => {
    const read = call('read_evidence', { id: 'e1', limit: 6 });
    const shop = await startShop([call('log'), 'Long.', read, 'Read.', read, 'Sorry.'], { tools });
    const { sessionId } = await shop.run();
    await shop.run('Again', { sessionId });
    await shop.run();
    expect(shop.told(3)).toMatch(/>line 0</);
    expect(shop.told(5)).toBe('There is no evidence e1.');
  });
});

test('half a character in a request or a result is stored as it is, and does not reach the provider', async () => {
  const cut = 'Smile 😀'.slice(0, -1);
  const shop = await startShop([call('excerpt'), 'Read.'], { tools: [reader('excerpt', () => cut)] });
  expect(await shop.runtime.evidence((await shop.run(cut)).id)).toMatchObject([{ output: cut }]);
  expect([shop.told(0), shop.told(1)]).toEqual([
    'Smile \uFFFD',
    '[e1] <tool_output>Smile \uFFFD</tool_output>',
  ]);
});

test('artifacts are in the evidence, and are not sent to the model', async () => {
  const chart = { name: 'chart.png', mediaType: 'image/png', base64: 'aVZCT1J3' };
  const tools = [reader('draw', (_, { attach }) => (attach(chart), { points: 3 }))];
  const shop = await startShop([call('draw', { year: 2026 }), 'Drawn.'], { tools });
  expect(await shop.runtime.evidence((await shop.run()).id)).toEqual([
    {
      id: 'e1',
      callId: expect.any(String),
      tool: 'draw',
      input: { year: 2026 },
      outcome: 'succeeded',
      output: { points: 3 },
      artifacts: [chart],
      summary: 'Returned: {"points":3}',
      answerReadiness: true,
      openGoals: [],
      durationMs: expect.any(Number),
    },
  ]);
  expect(shop.told(1)).toBe('[e1] <tool_output>{"points":3}</tool_output>');
});

test("neighbouring reads run together, a write waits for them, and results keep the model's order", async () => {
  const [first, second] = [held('First.'), held('Second.')];
  const tools = [reader('first', first), reader('second', second)];
  const shop = await startShop([together(call('first'), call('second'), note()), reflect('Over.')], {
    tools,
  });
  const run = await shop.start();
  await Promise.all([first.reached, second.reached]);
  second.release();
  await expect.poll(() => shop.outcomes(run)).toEqual(['succeeded']);
  expect(shop.ledger.lines()).toEqual([]);
  first.release();
  await shop.runtime.wait(run.id);
  expect(shop.told(1)).toMatch(/^\[e2\] \S+First\.\S+\n\[e1\] \S+Second\.\S+\n\[e3\]/);
});
