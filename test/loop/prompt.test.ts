// What the model reads from Detent itself.
import { workspaceTools } from 'detent/tools';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { tool } from '../plugins/hosting.ts';
import { running } from '../plugins/runtime.ts';
import { scratch } from '../support/scratch.ts';
import { call, goal, plan, reflect, together } from './replies.ts';

const save = tool('save', { tier: 'mid', execute: () => 'Saved.' });

async function play(script, agent = {}, start?) {
  const { runtime, model, reply } = await running(script, { reflect: true, tools: [save], ...agent });
  let run = await runtime.run('main', 'Help me', start);
  if (run.requests.length > 0) run = await reply(run);
  const [{ prompt, tools }] = model.requests;
  /** The last message of a request. */
  function told(index) {
    const [part] = model.requests[index].prompt.at(-1).content;
    return part.text ?? part.output.value;
  }
  const control = (wanted) => tools.find(({ name }) => name === wanted);
  return { runtime, run, system: prompt[0].content as string, tools, control, told };
}

describe('finishing', () => {
  test('has one rule, which the control tools do not restate', async () => {
    const { system, tools } = await play(['Hi.']);
    expect(system.split('\n').filter((line) => /reflect|plan\b|plain text/.test(line))).toHaveLength(1);
    expect(JSON.stringify(tools)).not.toMatch(/your (final )?reply/i);
  });

  test('a write asks for one reflection, after the last change', async () => {
    const { run, told } = await play([call('save'), call('save'), reflect('Both saved.')]);
    expect(told(1)).toContain('once, after your last change');
    expect(run.output).toBe('Both saved.');
  });

  test('a refused answer gets every objection at once, and one reply meets them', async () => {
    const last = together(reflect(), plan([goal('g1', 'covered', { evidence: ['e1'] })], 'Saved.'));
    const { run, told } = await play([call('save'), 'Saved [e9].<|end|>', last], {}, { goals: ['Save it'] });
    for (const objection of ['not reflected', 'g1: Save it', '[e9]', '<|end|>'])
      expect(told(2)).toContain(objection);
    expect(run).toMatchObject({ outputKind: 'answer', output: 'Saved.' });
  });

  test('a structured answer gets its faults together', async () => {
    const { told } = await play(['{"size":"[e9]"}', '{"size":1}'], {
      output: z.object({ size: z.number() }),
    });
    expect(told(1)).toMatch(/does not fit[^]*\[e9\]/);
  });

  test('the model is told to keep evidence ids out of its answer', async () => {
    expect((await play(['Hi.'])).system).toMatch(/ids.*out of your answer/);
  });

  test.each(['covered', 'answered'])('a goal that is %s keeps its reason', async (status) => {
    const closing = plan([goal('g1', status, { evidence: ['e1'], reason: 'It was saved.' })]);
    const script = [call('save'), closing, plan([goal('g1', status)], 'Done.')];
    const { run } = await play(script, { reflect: false }, { goals: ['Save it'] });
    expect(run.goals).toMatchObject([{ status, reason: 'It was saved.' }]);
  });

  test('a plan cannot close a goal that a steer added while it was written, but the next one can', async () => {
    const closing = plan([goal('g1', 'answered')], 'Done.');
    const statuses = [];
    const { runtime } = await running(async ({ turn }) => {
      if (turn === 0) await runtime.steer('r', { goals: ['Say it in German'] });
      else statuses.push((await runtime.get('r')).goals[0].status);
      return closing;
    });
    const run = await runtime.run('main', 'Help me', { id: 'r' });
    expect(statuses).toEqual(['open']);
    expect(run.goals).toMatchObject([{ text: 'Say it in German', status: 'answered' }]);
  });

  test('a script that forgets to reflect fails with the name of the gate, and the fields', async () => {
    const { run } = await play([call('save'), 'Saved.']);
    expect(run.error.message).toMatch(/ReflectGate.*conclusion, sideEffects, confidence/);
  });
});

describe('the fixed part of a prompt', () => {
  test('is at most 550 tokens with every control tool, at four characters each', async () => {
    const plugins = [{ name: 'idle', setup() {} }];
    const { system, tools } = await play(['Hi.'], { tools: [], knowledge: () => [], plugins });
    expect(tools).toHaveLength(7);
    const texts = tools.map(
      ({ name, description, inputSchema }) => name + description + JSON.stringify(inputSchema),
    );
    expect((system + texts.join('')).length / 4).toBeLessThanOrEqual(550);
  });

  test.each(['native', 'json'])('has only the bounds that somebody chose (%s)', async (protocol) => {
    const count = tool('count', { input: z.object({ any: z.int(), few: z.int().max(77) }) });
    const { system, tools } = await play(['{"any":1,"few":2}'], {
      protocol,
      tools: [count],
      output: count.input,
    });
    expect(system + JSON.stringify(tools)).not.toContain('9007199254740991');
    expect(system + JSON.stringify(tools)).toContain('"maximum":77');
  });

  test('does not ask for reasoning', async () => {
    expect(JSON.stringify((await play(['Hi.'])).control('think'))).not.toMatch(/reasoning/i);
  });
});

describe('read_evidence', () => {
  const text = `${'a'.repeat(40_000)} Total (net): $5 ${'b'.repeat(40_000)} TOTAL (net): $6 ${'c'.repeat(40_000)}`;
  async function read(input) {
    const tools = [tool('dump', { readOnly: true, execute: () => text })];
    const played = await play([call('dump'), call('read_evidence', { id: 'e1', ...input }), 'Done.'], {
      tools,
    });
    return { ...played, result: played.told(2) };
  }

  test('finds exact text in any case, with offsets to read on from', async () => {
    const { result } = await read({ query: 'total (net): $' });
    const excerpts = [...result.matchAll(/From offset (\d+): ([^<\n]*)/g)];
    expect(excerpts.map(([, , excerpt]) => excerpt.match(/\$\d/)[0])).toEqual(['$5', '$6']);
    for (const [, offset, excerpt] of excerpts) expect(text.startsWith(excerpt, Number(offset))).toBe(true);
  });

  test('says so when nothing matches, and where to go on when too much does', async () => {
    expect((await read({ query: 'a.*b' })).result).toContain('No match');
    const { result } = await read({ query: 'b', limit: 1000 });
    expect(result).toMatch(/search again with offset \d+/);
    expect(result.length).toBeLessThan(1200);
  });

  test('states its cap, beforehand and when it applies', async () => {
    const { control, result } = await read({ limit: 100_000 });
    expect(control('read_evidence').description).toContain('24000');
    expect(result).toContain('at most 24000');
  });
});

test.each([
  [1, '[e1] failed:\n<tool_output>Exit code 1.\nsaid "no"\n\tbye\n</tool_output>'],
  [0, '[e1] <tool_output>Exit code 0.\nsaid "no"\n\tbye\n</tool_output>'],
])('a command that exits with %i is read as its code, then its output as text', async (code, shown) => {
  const tools = workspaceTools(scratch(), { sandbox: false });
  const command = String.raw`printf 'said "no"\n\tbye\n'; exit ${code}`;
  const script = [call('shell', { command }), call('read_evidence', { id: 'e1' }), 'Done.'];
  const { runtime, run, told } = await play(script, { tools, reflect: false });
  expect(told(1)).toBe(shown);
  expect(told(2)).toMatch(/:\n<tool_output>said "no"\n\tbye\n<\/tool_output>$/);
  expect(await runtime.evidence(run.id)).toMatchObject([{ output: { exitCode: code } }]);
});
