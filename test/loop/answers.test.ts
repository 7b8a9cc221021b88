import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, goal, lookup, note, plan, reflect, together } from './replies.ts';
import { reader } from './shop.ts';
import { held, ofType, startShop, times, toolNames, watch } from './support.ts';

const ask = (question) => call('ask_user', { question });
const covered = (id, ...evidence) => goal(id, 'covered', { evidence });
const said = (events) => ofType(events, 'text.delta', 'message').filter(({ role }) => role !== 'user');

describe('what leaves as text', () => {
  test('an answer is streamed, then stored', async () => {
    const first = held({ reasoning: 'Hm', text: 'Four' });
    const events = await watch(await startShop([first]), first);
    expect(ofType(events, 'reasoning.delta').map(({ text }) => text)).toEqual(['H', 'm']);
    expect(said(events)).toMatchObject([
      { type: 'text.delta', text: 'Fo', offset: 0 },
      { type: 'text.delta', text: 'ur', offset: 2 },
      { type: 'message', kind: 'answer', text: 'Four' },
    ]);
  });

  test('text beside a call is commentary', async () => {
    const shop = await startShop([{ text: 'Let me look.', ...lookup() }, 'Paid.']);
    const { sessionId } = await shop.run();
    const messages = await shop.runtime.sessions.messages(sessionId);
    expect(messages.map(({ kind }) => kind)).toEqual(['request', 'commentary', 'answer']);
  });

  test.each([
    ['the gate is armed', note(), reflect('Late.'), undefined],
    ["a caller's goal is open", lookup(), plan([covered('g1', 'e1')], 'Late.'), ['Check it']],
    [
      "the Planner's goal is open",
      plan([goal('a', 'open')]),
      plan([goal('a', 'answered')], 'Late.'),
      undefined,
    ],
  ])('nothing does while %s', async (_, opening, closing, goals) => {
    const first = held(opening);
    const shop = await startShop([
      first,
      'Early.',
      { text: 'Early.', ...lookup() },
      { text: 'Early.', ...closing },
    ]);
    expect(said(await watch(shop, first, { goals }))).toMatchObject([{ type: 'message', text: 'Late.' }]);
  });

  test('the model is told that its text beside a reflection was held back', async () => {
    const shop = await startShop([note(), { text: 'Noted, twice over.', ...reflect() }, 'Noted.']);
    await shop.run();
    expect(shop.told(2)).toContain('did not see');
  });

  test("no JSON action is streamed under protocol: 'json'", async () => {
    const first = held('{"action":"answer","text":"Four."}');
    const events = await watch(await startShop([first], { protocol: 'json' }), first);
    expect(said(events)).toMatchObject([{ type: 'message', text: 'Four.' }]);
  });
});

describe('goals', () => {
  const required = [{ text: 'Leave a note', requires: 'note' }];

  test('only the required tool covers a goal', async () => {
    const shop = await startShop([
      lookup(),
      plan([covered('g1', 'e1')]),
      plan([goal('g1', 'answered')]),
      note(),
      together(reflect(), plan([covered('g1', 'e2')], 'Noted.')),
    ]);
    expect(await shop.run('Help me', { goals: required })).toMatchObject({
      output: 'Noted.',
      goals: [{ text: 'Leave a note', status: 'covered', evidence: ['e2'] }],
    });
    expect(shop.told(0)).toContain('g1: Leave a note (needs a succeeded call of note)');
    expect(shop.told(2)).toContain('needs evidence from a succeeded call of note');
    expect(shop.told(3)).toContain('cannot be met by an answer');
  });

  test('evidence may be named in its brackets', async () => {
    const shop = await startShop([lookup(), plan([covered('g1', '[e1]')], 'Paid.')]);
    const run = await shop.run('Help me', { goals: ['Check it'] });
    expect(run.goals).toMatchObject([{ status: 'covered', evidence: ['e1'] }]);
  });

  test('a goal that rests on a simulated call is simulated', async () => {
    const shop = await startShop([note(), plan([covered('g1', 'e1')], 'It would be noted.')], {
      shadow: true,
    });
    expect(await shop.run('Help me', { goals: required })).toMatchObject({
      outputKind: 'answer',
      goals: [{ status: 'simulated' }],
      receipt: [{ outcome: 'simulated' }],
    });
  });

  test('the Planner may drop its own goal, with a reason, but not by leaving it out', async () => {
    const shop = await startShop([
      plan([goal('a', 'open'), goal('b', 'open')]),
      plan([goal('a', 'answered')], 'Left out.'),
      plan([goal('b', 'dropped')], 'No reason.'),
      plan([goal('b', 'dropped', { reason: 'Not needed' })], 'Done.'),
    ]);
    expect(await shop.run()).toMatchObject({
      outputKind: 'answer',
      output: 'Done.',
      goals: [{ status: 'answered' }, { status: 'dropped', reason: 'Not needed' }],
    });
  });

  test('open goals carry over a question, and no further', async () => {
    const shop = await startShop([
      lookup(),
      together(plan([covered('g1', 'e1')]), ask('Which text?')),
      'Done.',
      note(),
      together(reflect(), plan([covered('g2', 'e2')], 'Noted.')),
      'Welcome.',
    ]);
    const asked = await shop.run('Help me', { goals: ['Check it', ...required] });
    expect(asked).toMatchObject({ status: 'completed', outputKind: 'question', output: 'Which text?' });
    const { sessionId } = asked;
    expect(await shop.run('"a"', { sessionId })).toMatchObject({
      output: 'Noted.',
      goals: [{ id: 'g2', requires: 'note', status: 'covered' }],
    });
    expect(await shop.run('Thanks', { sessionId })).toMatchObject({ output: 'Welcome.', goals: [] });
  });

  test('a goal that requires a tool the agent lacks is refused, and nothing is stored', async () => {
    const { runtime, start } = await startShop([]);
    await expect(
      start('Note it', { goals: [{ text: 'Leave a note', requires: 'ntoe' }] }),
    ).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('no tool "ntoe"'),
    });
    expect((await runtime.list()).items).toEqual([]);
  });

  test('a tool that a steered goal requires is shown, however many there are', async () => {
    const tools = [...times(30, (index) => reader(`gauge${index}`, () => 1)), reader('zip', () => 1)];
    const first = held(call('think', { goal: 'Begin' }));
    const shop = await startShop([first, ask('Now?')], { tools });
    const run = await shop.start('Read gauge1');
    await first.reached;
    await shop.runtime.steer(run.id, { goals: [{ text: 'Pack it', requires: 'zip' }] });
    first.release();
    await shop.runtime.wait(run.id);
    expect(shop.requests.map((request) => toolNames(request).includes('zip'))).toEqual([false, true]);
  });
});

describe('think and reflect', () => {
  test('cards are events, and think is answered with the perspectives that it missed', async () => {
    const think = call('think', { goal: 'Note it', perspectives: { user: 'Harmless', cost: 'None' } });
    const shop = await startShop([together(think, note()), reflect('Noted.')]);
    const run = await shop.run();
    expect(shop.told(1)).toContain('decisionMaker, security');
    expect(ofType(await shop.events(run), 'think', 'reflect')).toMatchObject([
      { goal: 'Note it', missingPerspectives: ['decisionMaker', 'security'] },
      { conclusion: 'It worked.', confidence: 0.9 },
    ]);
    expect(run.usage.toolCalls).toBe(1);
  });

  test('a question does not pass the gate, and is asked for again as a question', async () => {
    const shop = await startShop([note(), ask('More?'), together(reflect(), ask('More?'))]);
    expect(await shop.run()).toMatchObject({ outputKind: 'question', usage: { modelCalls: 3 } });
    expect(shop.told(2)).toMatch(/Call reflect.*ask_user/);
  });

  test('neither an invalid card nor one beside a further write clears the gate', async () => {
    const shop = await startShop([
      note('a'),
      together(reflect('Early.'), note('b')),
      call('reflect', { answer: 'Early.' }),
      'Early.',
      reflect('Both noted.'),
    ]);
    expect((await shop.run()).output).toBe('Both noted.');
  });

  test('a write that threw arms the gate', async () => {
    const send = reader('send', () => Promise.reject(new Error('Reset')), { readOnly: false, tier: 'mid' });
    const shop = await startShop([call('send'), 'Not sent.', reflect('It may be sent.')], { tools: [send] });
    expect(await shop.run()).toMatchObject({
      output: 'It may be sent.',
      receipt: [{ mayHaveApplied: true }],
    });
  });

  test('reflect: false removes the cards and the gate', async () => {
    const shop = await startShop([note(), 'Noted.'], { reflect: false });
    expect((await shop.run()).output).toBe('Noted.');
    expect(JSON.stringify(shop.requests[1].body)).not.toMatch(/reflect|think/i);
  });
});

describe('Evaluate', () => {
  const output = z.object({ paid: z.boolean(), currency: z.string().default('USD') });

  test.each([
    ['invented evidence', 'Paid [e7].', '[e7]'],
    ['a control token', 'Paid.<|im_end|>', '<|im_end|>'],
  ])('lets the Planner mend an answer with %s', async (_, slip, flaw) => {
    const shop = await startShop([lookup(), slip, 'Paid [e1].']);
    expect((await shop.run()).output).toBe('Paid [e1].');
    expect(shop.told(2)).toContain(flaw);
  });

  test('gives run.object once the answer fits the output schema', async () => {
    const shop = await startShop(['It is paid.', '{"paid":"maybe"}', '```json\n{"paid":true}\n```'], {
      output,
    });
    expect((await shop.run()).object).toEqual({ paid: true, currency: 'USD' });
    expect(shop.requests[0].messages[0].content).toContain('"paid":{"type":"boolean"}');
    expect(shop.told(2)).toContain('paid: ');
  });

  test.each([
    { action: 'call', name: 'Ada' },
    { action: 'plan', why: 'It is large.' },
    { tool: 'lookup', args: 'order 7' },
  ])('takes %j as the object that the schema asks for, and not as a call', async (object) => {
    const asked = z.object(Object.fromEntries(Object.keys(object).map((key) => [key, z.string()])));
    const shop = await startShop([JSON.stringify(object)], { output: asked });
    expect((await shop.run()).object).toEqual(object);
  });

  test('does not take a call as text that fits only once its fields are dropped', async () => {
    const written = '{"name":"lookup","arguments":{"order":"7"}}';
    const shop = await startShop([written, '{"name":"Ada"}'], { output: z.object({ name: z.string() }) });
    expect((await shop.run()).object).toEqual({ name: 'Ada' });
  });

  test.each(['{"paid":false}', { paid: false }])(
    'takes the object from a reflect that carries %j',
    async (answer) => {
      const shop = await startShop([note(), reflect(answer)], { output });
      expect((await shop.run()).object).toEqual({ paid: false, currency: 'USD' });
    },
  );

  test.each([
    ['question', [ask('Which order?')]],
    ['guarded', ['No.', 'No.', 'No.', '{"paid":true}']],
  ])('gives no object when the output is of kind %s', async (outputKind, script) => {
    const run = await (await startShop(script, { output })).run();
    expect(run.outputKind).toBe(outputKind);
    expect(run.object).toBeUndefined();
  });
});

describe("a user's tool that is named like a control tool", () => {
  const tools = ['plan', 'reflect', 'read_evidence'].map((name) =>
    reader(name, () => `Mine. ${'x'.repeat(30_000)}`),
  );
  const own = ({ calls: [{ tool, input }] }) => call(`detent_${tool}`, input);

  test('keeps its name, and every note gives the control tool its other one', async () => {
    const shop = await startShop(
      [
        together(call('plan'), note()),
        'Early.',
        own(reflect('Early.')),
        own(call('read_evidence', { id: 'e1', limit: 5 })),
        own(plan([covered('g1', 'e2')], 'Noted.')),
      ],
      { tools },
    );
    expect((await shop.run('Help me', { goals: ['Note it'] })).output).toBe('Noted.');
    expect(shop.told(1)).toContain('[e1] <tool_output>Mine.');
    expect(shop.told(4)).toMatch(/:\n<tool_output>Mine\.</);
    const notes = shop.requests[4].messages.map(({ content }) => content).join('\n');
    expect(notes).not.toMatch(/\b(plan|reflect|read_evidence)\b/i);
  });

  test('is not named by a compaction either', async () => {
    const script = ({ tools: shown, messages }) => {
      if (shown.length === 0) return 'Notes.';
      const isSummarized = messages.some(({ content }) => content?.includes('Notes.'));
      return isSummarized
        ? ask('More?')
        : { text: 'y '.repeat(500), ...call('plan', { page: messages.length }) };
    };
    const shop = await startShop(script, { tools, limits: { contextTokens: 6000 } });
    expect((await shop.run('Help me', { goals: ['Read it'] })).outputKind).toBe('question');
    const notes = shop.requests
      .at(-1)
      .messages.map(({ content }) => content)
      .join('\n');
    expect(notes).toContain('detent_read_evidence');
    expect(notes).not.toMatch(/\b(plan|read_evidence)\b/);
  });
});
