import { defaultToolTier, missingPerspectives, ReflectGate } from 'detent/guardrails';
import { describe, expect, test } from 'vitest';
import { budgetSchema, capsOf, chargeOf, dayOf, shortfall, usageOf } from '../../guardrails/budget.ts';
import { isShadowed, judge, ruleSchema } from '../../guardrails/policy.ts';
import { armsGate } from '../../guardrails/reflect.ts';

const mid = {
  tool: 'git.push',
  input: { force: true },
  tier: 'mid',
  effects: [],
  readOnly: false,
  workspaceBound: true,
};
const verdict = (call: object, facts: object) =>
  judge({ ...mid, ...call }, { rules: [], granted: false, ...facts });
const [allow, ask, deny] = ['allow', 'ask', 'deny'].map((decision) => ({ decision }));

describe('policy', () => {
  test.each([
    [
      'a deny rule comes first',
      { tier: 'high' },
      { rules: [allow, deny], shortfall: 'Spent.', granted: true },
      'deny',
    ],
    ['a spent budget blocks before anyone is asked', { tier: 'high' }, { shortfall: 'Spent.' }, 'block'],
    ['a spent budget lets reads through', { readOnly: true }, { shortfall: 'Spent.' }, 'allow'],
    ['nothing lifts high', { tier: 'high' }, { rules: [allow], granted: true }, 'ask'],
    ['nothing lifts a doubt', {}, { rules: [allow], granted: true, doubt: 'It may have run.' }, 'ask'],
    ['an ask rule beats an allow rule', { tier: 'low' }, { rules: [allow, ask] }, 'ask'],
    ['a grant lifts an ask rule', {}, { rules: [ask], granted: true }, 'allow'],
    ['a mid call that reaches out asks', { effects: ['write', 'network'] }, {}, 'ask'],
    ['an allow rule covers that', { effects: ['process'] }, { rules: [allow] }, 'allow'],
    ['a low process runs', { tier: 'low', effects: ['process'] }, {}, 'allow'],
    ['a mid write runs', { effects: ['write'] }, {}, 'allow'],
  ])('%s', (_, call, facts, decision) => {
    expect(verdict(call, facts)).toEqual({ decision, reason: expect.stringMatching(/\w/) });
  });

  test.each([
    [{ tool: 'git.*' }, 'deny'],
    [{ tool: '*t*sh' }, 'deny'],
    [{ tool: 'git' }, 'allow'],
    [{ tool: 'g.t.push' }, 'allow'],
    [{ tool: 'git.push*push' }, 'allow'],
    [{ tool: '*', effects: ['network'] }, 'allow'],
    [{ when: (call) => call.input.force }, 'deny'],
    [{ tool: '*', when: (call) => !call.input.force }, 'allow'],
  ])('a rule matches by all that it gives: %j', (rule, decision) => {
    expect(verdict({}, { rules: [{ ...rule, ...deny }] }).decision).toBe(decision);
  });

  test('the person sees the doubt on a high call too', () => {
    expect(verdict({ tier: 'high' }, { doubt: 'e3 may have run.' }).reason).toContain('e3 may have run.');
  });

  test.each([(call) => call.input.no.such, () => Promise.reject(new Error('late'))])(
    'a failing rule is named',
    (when) => {
      expect(() => verdict({}, { rules: [ask, { tool: 'git.*', when, ...deny }] })).toThrow(
        'Rule 2 (deny git.*)',
      );
    },
  );

  test('a misspelt rule is refused, since it would match every call', () => {
    expect(ruleSchema.safeParse({ tools: 'read', ...allow }).success).toBe(false);
    expect(ruleSchema.safeParse({ tool: 'read', when: () => true, ...allow }).success).toBe(true);
  });

  test('shadow mode simulates only mutations of the chosen tools', () => {
    expect([true, ['git.push'], ['other'], false].map((shadow) => isShadowed(shadow, mid))).toEqual([
      true,
      true,
      false,
      false,
    ]);
    expect(isShadowed(true, { ...mid, readOnly: true })).toBe(false);
    expect(isShadowed(true, { ...mid, tier: 'low' })).toBe(false);
  });

  test.each([
    [{ readOnly: true }, 'low'],
    [{ readOnly: true, effects: ['network'] }, 'mid'],
    [{ workspaceBound: true }, 'mid'],
    [{}, 'high'],
    ['get_user', 'high'],
  ])('%j is %s', (tool, tier) => {
    expect(defaultToolTier(tool)).toBe(tier);
  });
});

describe('budget', () => {
  test('amounts add exactly', () => {
    const caps = capsOf({ amounts: { usd: 0.3 } });
    expect(shortfall(chargeOf({ usd: 0.2 }), chargeOf({ usd: 0.1 }), caps)).toBeUndefined();
    expect(shortfall(chargeOf({ usd: 0.2000001 }), chargeOf({ usd: 0.1 }), caps)).toContain('0.1 of 0.3');
  });

  test('an amount called actions is its own counter', () => {
    expect(usageOf(chargeOf({ actions: 7 }))).toEqual({ actions: 1, amounts: { actions: 7 } });
  });

  test('the default is 100 actions, and no cap on amounts', () => {
    expect(usageOf(capsOf({}))).toEqual({ actions: 100, amounts: {} });
    expect(shortfall(chargeOf({ usd: 1e6 }), {}, capsOf({}))).toBeUndefined();
    expect(shortfall(chargeOf(), {}, capsOf({ actions: 0 }))).toContain('0 of 0 actions');
  });

  test('a huge charge stays a safe integer, and passes any cap', () => {
    const charge = chargeOf({ usd: 1e305 });
    expect(Object.values(charge).every(Number.isSafeInteger)).toBe(true);
    expect(shortfall(charge, {}, capsOf({ amounts: { usd: 1e300 } }))).toContain('usd');
  });

  test.each([-1, Number.NaN, Infinity, '5'])('an amount of %s is refused by name', (usd) => {
    expect(() => chargeOf({ usd })).toThrow('"usd"');
    expect(budgetSchema.safeParse({ amounts: { usd } }).success).toBe(false);
  });

  test('a name with half a character is refused, since a store would count it under another', () => {
    expect(() => chargeOf({ '\ud800': 1 })).toThrow('half a character');
  });

  test('the day follows the time zone', () => {
    const at = Date.parse('2025-03-01T02:00Z');
    expect([dayOf(at), dayOf(at, 'America/Los_Angeles')]).toEqual(['2025-03-01', '2025-02-28']);
    expect(budgetSchema.safeParse({ timeZone: 'Mars/Olympus' }).success).toBe(false);
  });
});

describe('reflection', () => {
  test.each([
    [{ outcome: 'succeeded', dispatched: true }, true],
    [{ outcome: 'unknown', dispatched: true }, true],
    [{ outcome: 'failed', dispatched: true, mayHaveApplied: true }, true],
    [{ outcome: 'failed', dispatched: true }, false],
    [{ outcome: 'simulated', dispatched: true }, false],
    [{ outcome: 'cancelled', dispatched: false }, false],
  ])('%j arms the gate: %s', (end, arms) => {
    expect(armsGate(mid, end)).toBe(arms);
    expect(armsGate({ ...mid, readOnly: true }, end)).toBe(false);
  });

  test('the gate is pending from a mutation to a reflection, and can be restored', () => {
    const gate = new ReflectGate();
    expect(gate.isPending).toBe(false);
    gate.afterMutation();
    const restored = new ReflectGate(gate.isPending);
    gate.onReflect();
    expect([gate.isPending, restored.isPending]).toEqual([false, true]);
  });

  test('blank and absent perspectives are missing, also under reasoning', () => {
    const card = { goal: 'g', perspectives: { user: 'Safe', cost: ' ' } };
    expect(missingPerspectives(card)).toEqual(['decisionMaker', 'security', 'cost']);
    expect(missingPerspectives({ action: 'think', reasoning: card })).toEqual(missingPerspectives(card));
  });
});
