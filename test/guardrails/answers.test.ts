import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { evaluate } from '../../guardrails/evaluate.ts';
import { applyPlan, MAX_GOALS } from '../../guardrails/goals.ts';
import { guardedFacts } from '../../guardrails/guarded.ts';
import { fenced } from './arbitraries.ts';

const goal = {
  id: 'g1',
  text: 'Refund order 7',
  status: 'open',
  evidence: [],
  source: 'caller',
  requires: 'refund',
};

describe('goals', () => {
  const evidence = new Map([
    ['e1', { tool: 'refund', outcome: 'succeeded' }],
    ['e2', { tool: 'refund', outcome: 'failed' }],
    ['e3', { tool: 'refund', outcome: 'simulated' }],
    ['e4', { tool: 'lookup', outcome: 'succeeded' }],
  ]);
  const plan = (goals: object[], ...updates: object[]) =>
    applyPlan(
      goals,
      updates.map((update) => ({ id: 'g1', text: 'Look at it', ...update })),
      (id) => evidence.get(id),
    );

  test("succeeded evidence covers a goal, in the caller's words", () => {
    const covered = { status: 'covered', evidence: ['e4', 'e1'] };
    expect(plan([goal], covered)).toEqual({ goals: [{ ...goal, ...covered }], refusals: [] });
  });

  test.each([
    [{ status: 'covered' }, 'give the id'],
    [{ status: 'covered', evidence: ['e1', 'e2'] }, 'e2 is failed'],
    [{ status: 'covered', evidence: ['e9'] }, 'no evidence "e9"'],
    [{ status: 'covered', evidence: ['e4'] }, 'call of refund'],
    [{ status: 'answered' }, 'call of refund'],
    [{ status: 'dropped', reason: ' ' }, 'without a reason'],
  ])('%j is refused, and changes nothing', (update, words) => {
    expect(plan([goal], update)).toEqual({ goals: [goal], refusals: [expect.stringContaining(words)] });
  });

  test('simulated evidence closes a goal as simulated, which an answer cannot improve on', () => {
    const { goals, refusals } = plan(
      [],
      { status: 'covered', evidence: ['e1', 'e3'] },
      { status: 'answered' },
    );
    expect(goals).toMatchObject([{ status: 'simulated' }]);
    expect(refusals[0]).toContain('not covered');
  });

  test('a goal that is left out stays, and a refused new one is open', () => {
    expect(plan([goal], { id: 'g2', status: 'covered' }).goals).toEqual([
      goal,
      { id: 'g2', text: 'Look at it', status: 'open', evidence: [], source: 'planner' },
    ]);
  });

  test('past the limit no goal is added, but the others can still change', () => {
    const many = Array.from({ length: 150 }, (_, n) => ({ id: `n${n}`, status: 'open' }));
    const { goals, refusals } = plan([goal], ...many, { status: 'dropped', reason: 'No such order' });
    expect(goals).toHaveLength(MAX_GOALS);
    expect(goals[0]).toMatchObject({ status: 'dropped', reason: 'No such order' });
    expect(refusals).toEqual([expect.stringContaining('51 were not added')]);
  });
});

describe('evaluate', () => {
  const hasEvidence = (id: string) => id === 'e1';
  const call = '{"name":"refund","arguments":{}}';

  test.each([
    'Refunded [e1].',
    'Use `a[e2]` or ``b[e3]``.',
    `Like this:\n${fenced('a[e2] <|im_end|>')}`,
    `A call looks like <tool_call>${call}</tool_call> on the wire.`,
    `For example:\n<tool_call>${call}</tool_call>`,
    '{"name":"Ann"}',
  ])('%j passes', (text) => {
    expect(evaluate(text, { hasEvidence })).toEqual({ ok: true });
  });

  test.each([
    [' \n', 'empty'],
    ['Refunded [e1, e2].', '[e2]'],
    ['Done.<|im_end|>', '<|im_end|>'],
    ['{"action":"answer","text":"Hi"}', 'written as text'],
    [`I will do it now.\n<tool_call>${call}</tool_call>`, 'written as text'],
  ])('%j is flawed', (text, words) => {
    expect(evaluate(text, { hasEvidence })).toEqual({ ok: false, flaw: expect.stringContaining(words) });
  });

  test('structured output is read bare or fenced, and must fit', () => {
    const checks = { hasEvidence, output: z.object({ action: z.string(), usd: z.number().default(0) }) };
    for (const text of ['{"action":"plan"}', `Here:\n${fenced('{"action":"plan"}')}`]) {
      expect(evaluate(text, checks)).toEqual({ ok: true, object: { action: 'plan', usd: 0 } });
    }
    expect(evaluate('{"action":"a","usd":"x"}', checks).flaw).toContain('usd:');
    expect(evaluate('{"action":"a', checks).flaw).toContain('cut off');
    expect(evaluate('{"action":"See [e5]"}', checks).flaw).toContain('[e5]');
  });
});

describe('guarded facts', () => {
  const line = (tool: string, outcome: string, more = {}) => ({
    callId: 'c',
    tool,
    tier: 'mid',
    outcome,
    ...more,
  });

  test('say why the run stopped, what changed and what is open', () => {
    const receipt = [
      line('tag', 'succeeded'),
      line('tag', 'succeeded'),
      line('mail', 'failed', { mayHaveApplied: true }),
      line('refund', 'denied'),
    ];
    expect(
      guardedFacts({ reason: 'policy_denied', detail: 'No refunds today.', goals: [goal], receipt }).split(
        '\n',
      ),
    ).toEqual([
      'The run stopped because a rule denied a call. No refunds today.',
      'Changed: tag ×2.',
      'May have changed: mail (failed).',
      'Not applied: refund (denied).',
      'Still open: "Refund order 7".',
    ]);
  });

  test('say that nothing changed only when that is certain', () => {
    const facts = (outcome: string) =>
      guardedFacts({ reason: 'step_limit', goals: [], receipt: [line('mail', outcome)] });
    expect(facts('simulated')).toContain('Nothing was changed.');
    expect(facts('unknown')).not.toContain('Nothing was changed.');
  });

  test('stay short however long the run', () => {
    const receipt = Array.from({ length: 10_000 }, (_, n) => line(`tool_${n}`, 'succeeded'));
    const goals = Array.from({ length: 100 }, () => ({ ...goal, text: 'x'.repeat(9000) }));
    const facts = guardedFacts({ reason: 'step_limit', detail: 'y'.repeat(9000), goals, receipt });
    expect(facts.length).toBeLessThan(3000);
    expect(facts).toContain('and 9990 more');
  });
});
